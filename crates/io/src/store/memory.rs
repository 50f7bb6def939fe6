//! A store in memory, for the history of an output that has none yet.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use fitstream_core::model::Time;
use fitstream_core::pool::lock;

use super::{Backend, Entry};
use crate::runtime::Fault;

/// Clones share their files. All files count as written long ago.
#[derive(Clone, Default)]
pub struct Memory(pub Arc<Mutex<BTreeMap<String, Bytes>>>);

impl Backend for Memory {
    fn probe(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Fault> {
        let mut files = lock(&self.0);
        Ok(!files.contains_key(path) && files.insert(path.to_owned(), bytes).is_none())
    }

    fn link(&self, from: &str, to: &str) -> Result<Option<bool>, Fault> {
        self.read(from)?.map(|bytes| self.create(to, bytes)).transpose()
    }

    fn sync(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, Fault> {
        Ok(lock(&self.0).get(path).cloned())
    }

    fn swap(&self, path: &str, old: &Bytes, new: Bytes) -> Result<bool, Fault> {
        Ok(lock(&self.0).get_mut(path).filter(|file| *file == old).map(|file| *file = new).is_some())
    }

    fn describe(&self, folder: &str) -> Result<Vec<Entry>, Fault> {
        let (files, prefix) = (lock(&self.0), format!("{folder}/"));
        let below = files.range(prefix.clone()..).take_while(|(path, _)| path.starts_with(&prefix));
        Ok(below
            .map(|(path, it)| Entry { path: path.clone(), bytes: it.len() as u64, modified: Time::EPOCH })
            .collect())
    }

    fn remove(&self, paths: &[String]) -> Result<(), Fault> {
        paths.iter().for_each(|path| _ = lock(&self.0).remove(path));
        Ok(())
    }
}
