//! What a server remembers between questions. A file of history never changes, so nothing here goes out of date.

use std::any::{Any, TypeId};
use std::fmt::Debug;
use std::sync::Arc;

use fitstream_core::model::ByteSize;
use fitstream_core::tables::HistoryTable;
use fitstream_io::error::Result;
use fitstream_io::history::{DataFile, FileReader};
use itertools::Itertools;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};
use xxhash_rust::xxh3::xxh3_128;

use super::{Archive, Scope};

const ENTRIES_EXPECTED: usize = 1024;

/// Something that is worked out from files, and is far smaller than they are.
pub(super) trait Digest: Any + Send + Sync {
    fn bytes(&self) -> usize;
}

type Key = (TypeId, u128);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Arc<dyn Digest>> for ByBytes {
    fn weight(&self, _: &Key, digest: &Arc<dyn Digest>) -> u64 {
        (size_of::<Key>() + digest.bytes()) as u64
    }
}

pub struct Memo(Cache<Key, Arc<dyn Digest>, ByBytes>);

fn key<D: Digest>(question: impl Debug) -> Key {
    (TypeId::of::<D>(), xxh3_128(format!("{question:?}").as_bytes()))
}

impl Memo {
    pub fn new(room: ByteSize) -> Self {
        let mut options = OptionsBuilder::new();
        options.shards(1).estimated_items_capacity(ENTRIES_EXPECTED).weight_capacity(room.0 as u64);
        let options = options.build().expect("both capacities are given");
        Self(Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default()))
    }
}

impl Archive {
    fn recall<D: Digest>(&self, key: Option<Key>) -> Option<Arc<D>> {
        (self.memo.as_ref()?.0.get(&key?)? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    fn keep<D: Digest>(&self, key: Option<Key>, digest: D) -> Arc<D> {
        let digest = Arc::new(digest);
        self.memo.iter().zip(key).for_each(|(memo, key)| memo.0.insert(key, digest.clone()));
        digest
    }

    /// What `work` makes of each file of the scope's period. Of a file that lies inside the period, that must depend on
    /// nothing but the file and `manner`.
    pub(super) fn digests<T: HistoryTable, D: Digest>(
        &self,
        (scope, manner): (&Scope, impl Debug + Sync),
        work: impl Fn(&FileReader) -> Result<D> + Sync,
    ) -> Result<Vec<Arc<D>>> {
        let key_of = |file: &DataFile| scope.spans(file).then(|| key::<D>((&file.path, &manner)));
        let files = self.files::<T>(scope.period())?;
        let (known, mut made) = (files.iter().map(|file| self.recall(key_of(file))).collect_vec(), Vec::new());
        let unknown = files.iter().zip(&known).filter(|(_, known)| known.is_none()).map(|(file, _)| file);
        let make = |reader: &FileReader| Ok(self.keep(key_of(reader.file), work(reader)?));
        self.scan_files(unknown, make, |digest| {
            made.push(digest);
            Ok(())
        })?;
        let mut made = made.into_iter();
        Ok(known.into_iter().filter_map(|known| known.or_else(|| made.next())).collect())
    }

    /// What `work` makes of all the scope's files together.
    pub(super) fn digest<T: HistoryTable, D: Digest>(
        &self,
        scope: &Scope,
        work: impl FnOnce() -> Result<D>,
    ) -> Result<Arc<D>> {
        let key = Some(key::<D>((scope, self.files::<T>(scope.period())?)));
        self.recall(key).map_or_else(|| Ok(self.keep(key, work()?)), Ok)
    }
}
