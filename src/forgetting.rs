//! The forgotten ids, as the streams of a run share them.

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

use fitstream_core::model::RowKey;
use fitstream_io::error::Result;
use fitstream_io::forgotten::{List, News};
use fitstream_io::store::Store;

#[derive(Default)]
pub struct Forgetting {
    list: RwLock<List>,
    is_erasure_wanted: AtomicBool,
}

impl Forgetting {
    /// It must not be held while waiting for the store.
    pub fn list(&self) -> impl Deref<Target = List> {
        self.list.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn list_mut(&self) -> RwLockWriteGuard<'_, List> {
        self.list.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads what other processes have added to the output's list.
    pub fn refresh(&self, store: &Store) -> Result<()> {
        let files_read = self.list().files_read();
        News::since(&files_read, store)?.into_iter().for_each(|news| self.list_mut().learn(news));
        Ok(())
    }

    /// Keeps an id out at once, before its stream has stored it.
    pub fn add(&self, key: RowKey) {
        self.list_mut().forgotten.0.insert(key);
    }

    /// For a stream that may have published a row while `fitstream forget` was erasing it.
    pub fn want_an_erasure(&self) {
        self.is_erasure_wanted.store(true, Ordering::Relaxed);
    }

    pub fn wishes_for_an_erasure(&self) -> bool {
        self.is_erasure_wanted.load(Ordering::Relaxed)
    }

    pub fn take_wish_for_an_erasure(&self) -> bool {
        self.is_erasure_wanted.swap(false, Ordering::Relaxed)
    }
}
