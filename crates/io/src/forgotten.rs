//! The output's list of forgotten ids. It holds only their hashes.
//!
//! Each addition is a file of its own, which also says that an erasure is due. Once that is done, the file is merged
//! with the earlier ones.

use std::collections::BTreeSet;

use fitstream_core::model::{Forgotten, RowKey, Time, named_enum};
use itertools::Itertools;

use crate::error::{Error, Result, reading_afresh};
use crate::packing::{pack, unpack};
use crate::store::{Entry, Store, random_id};

const FOLDER: &str = "_state/forgotten";

named_enum! {
    /// The extension of a file of the list.
    pub enum Origin {
        /// By `fitstream forget`.
        Requested = "requested",
        /// By delete notices in the input.
        Noticed = "noticed",
        Erased = "erased",
    }
}

fn origin(path: &str) -> Option<Origin> {
    path.rsplit_once('.')?.1.parse().ok()
}

/// The path and the bytes of a new file of the list.
pub fn addition(keys: impl IntoIterator<Item = RowKey>, origin: Origin) -> (String, Vec<u8>) {
    (format!("{FOLDER}/{}.{origin}", random_id()), pack(&keys.into_iter().sorted_unstable().dedup().collect_vec()))
}

pub fn add(store: &Store, keys: impl IntoIterator<Item = RowKey>, origin: Origin) -> Result<()> {
    let (path, bytes) = addition(keys, origin);
    store.create(&path, bytes.into())?;
    store.sync()
}

/// Whether anything has ever been forgotten here.
pub fn has_begun(store: &Store) -> Result<bool> {
    Ok(!store.list(FOLDER)?.is_empty())
}

/// The additions whose erasure is still due.
pub fn pending(store: &Store) -> Result<Vec<Entry>> {
    let is_pending = |entry: &Entry| origin(&entry.path).is_some_and(|origin| origin != Origin::Erased);
    Ok(store.describe(FOLDER)?.into_iter().filter(is_pending).collect())
}

fn read(store: &Store, path: &str) -> Result<Vec<RowKey>> {
    let way_on = "restore it, or remove it and let the ids that it listed come back";
    unpack(&store.read_listed(path)?)
        .map_err(|why| Error::output(store.place(path), format!("it is damaged: {why}; {way_on}")))
}

/// Notes that the erasure of the additions up to the time `until` is done.
pub fn retire(store: &Store, erased: &[Entry], until: Time) -> Result<()> {
    let mut merged = erased.iter().filter(|entry| entry.modified <= until).cloned().collect_vec();
    if merged.is_empty() {
        return Ok(());
    }
    // Like the carries of a binary counter, this keeps the files few and rewrites a hash few times.
    let earlier = store.describe(FOLDER)?.into_iter().filter(|entry| origin(&entry.path) == Some(Origin::Erased));
    for entry in earlier.sorted_by_key(|entry| entry.bytes) {
        if entry.bytes <= 2 * merged.iter().map(|it| it.bytes).sum::<u64>() {
            merged.push(entry);
        }
    }
    let paths = merged.into_iter().map(|entry| entry.path).collect_vec();
    match paths.iter().map(|path| read(store, path)).flatten_ok().collect::<Result<Vec<_>>>() {
        // Another process is doing the same.
        Err(Error::Vanished { .. }) => Ok(()),
        keys => add(store, keys?, Origin::Erased).and_then(|()| store.remove(&paths)),
    }
}

/// The list, as far as one process has read it.
#[derive(Default)]
pub struct List {
    pub forgotten: Forgotten,
    /// Goes up whenever the list has brought an id that may be from `fitstream forget`.
    pub requests: u64,
    read: BTreeSet<String>,
}

/// The files that a [`List`] lacks.
pub struct News {
    listed: BTreeSet<String>,
    files: Vec<(String, Vec<RowKey>)>,
}

impl List {
    pub fn of(store: &Store) -> Result<Self> {
        let mut list = Self::default();
        News::since(&list.files_read(), store)?.into_iter().for_each(|news| list.learn(news));
        Ok(list)
    }

    pub fn files_read(&self) -> BTreeSet<String> {
        self.read.clone()
    }

    pub fn learn(&mut self, News { listed, files }: News) {
        for (path, keys) in files {
            let before = self.forgotten.0.len();
            self.forgotten.0.extend(keys);
            self.requests += u64::from(self.forgotten.0.len() > before && origin(&path) != Some(Origin::Noticed));
        }
        self.read = listed;
    }
}

impl News {
    /// It needs no lock on the list, which others may use while the store is slow.
    pub fn since(files_read: &BTreeSet<String>, store: &Store) -> Result<Option<Self>> {
        reading_afresh(|| {
            let listed: BTreeSet<_> = store.list(FOLDER)?.into_iter().filter(|path| origin(path).is_some()).collect();
            let files: Vec<_> =
                listed.difference(files_read).map(|it| Ok::<_, Error>((it.clone(), read(store, it)?))).try_collect()?;
            Ok((!files.is_empty()).then_some(Self { listed, files }))
        })
    }
}
