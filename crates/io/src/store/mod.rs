//! The output store: a folder or an S3 prefix, in which a file is created whole, and replaced only whole.

mod folder;
mod memory;
mod s3;

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use fitstream_core::model::Time;
use itertools::Itertools;
pub use memory::Memory;

use crate::error::{Error, Result};
use crate::runtime::{Fault, MOST_THREADS, RetryPolicy};

/// Where a file waits until it is whole. An erasure clears it, so a writer may have to write its draft again.
pub const DRAFTS: &str = "_state/drafts";

/// A file as a listing describes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub path: String,
    pub bytes: u64,
    pub modified: Time,
}

/// A lock on a folder, which tells whether a run is at work in it. It ends with the value, or with its process.
pub struct Presence(#[expect(dead_code, reason = "the lock lasts while the file is open")] File);

#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    /// Waits for whoever is alone there.
    Shared,
    /// Fails while anybody else is there.
    Alone,
}

/// Paths are relative to the output and use `/`. Every call may be repeated after a failure.
pub trait Backend: Send + Sync {
    /// Makes sure that files can be created, listed and removed here, and that an existing one is never replaced.
    fn probe(&self) -> Result<(), Fault>;

    /// Creates a file unless it exists, and says whether it did. No reader ever sees a part of it.
    fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Fault>;

    /// Writes a file under a name that nobody else uses, and nobody reads before the next [`Backend::sync`].
    fn stage(&self, path: &str, bytes: Bytes) -> Result<(), Fault> {
        self.create(path, bytes).map(drop)
    }

    /// Creates `to` from the bytes of `from`, like [`Backend::create`]. `None` if `from` is missing.
    fn link(&self, from: &str, to: &str) -> Result<Option<bool>, Fault>;

    /// After this, all that was created, staged and linked survives a power cut.
    fn sync(&self) -> Result<(), Fault>;

    fn read(&self, path: &str) -> Result<Option<Bytes>, Fault>;

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Bytes>, Fault> {
        let too_short = || Fault::Lasting("it is shorter than it should be".to_owned());
        let part = |file: Bytes| {
            (range.end <= file.len() as u64).then(|| file.slice(range.start as usize..range.end as usize))
        };
        self.read(path)?.map(|file| part(file).ok_or_else(too_short)).transpose()
    }

    /// Replaces a file in one step if it still holds `old`, and says whether it did.
    fn swap(&self, path: &str, old: &Bytes, new: Bytes) -> Result<bool, Fault>;

    /// Every file below a folder, at any depth and in any order.
    fn describe(&self, folder: &str) -> Result<Vec<Entry>, Fault>;

    /// The paths of [`Backend::describe`], where those alone are quicker to get.
    fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        Ok(self.describe(folder)?.into_iter().map(|entry| entry.path).collect())
    }

    /// How many files are worth reading side by side.
    fn reads_at_once(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
    }

    /// `None` if it is refused, or the store has no locks. Nothing's safety may rest on it.
    fn attend(&self, _company: Company) -> Option<Presence> {
        None
    }

    /// Files that are gone already are no fault.
    fn remove(&self, paths: &[String]) -> Result<(), Fault>;
}

/// A backend whose passing faults are retried.
#[derive(Clone, derive_more::Display)]
#[display("{location}")]
pub struct Store {
    backend: Arc<dyn Backend>,
    location: Arc<str>,
    retries: RetryPolicy,
}

impl Store {
    /// Opens a folder or `s3://bucket/prefix`, and touches nothing yet.
    pub fn open(location: &str, ambient_credentials: bool, retries: RetryPolicy) -> Result<Self> {
        let backend: Arc<dyn Backend> = match location.split_once("://") {
            Some(("s3", address)) => Arc::new(s3::S3::new(address, ambient_credentials)?),
            Some((scheme, _)) => {
                return Err(Error::setting("output.path", format!("use a folder or s3://, not {scheme}://")));
            }
            None if location.is_empty() => return Err(Error::setting("output.path", "is empty")),
            None => Arc::new(folder::Folder::new(location)),
        };
        Ok(Self::new(backend, location, retries))
    }

    pub fn new(backend: Arc<dyn Backend>, location: &str, retries: RetryPolicy) -> Self {
        Self { backend, location: location.into(), retries }
    }

    pub fn with_retry_policy(&self, retries: RetryPolicy) -> Self {
        Self { retries, ..self.clone() }
    }

    /// A path as users would type it.
    pub fn place(&self, path: &str) -> String {
        format!("{}/{path}", self.location.trim_end_matches('/'))
    }

    fn retry<T>(&self, verb: &str, path: &str, attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        self.retries.retry(|| format!("{verb} {}", self.place(path)), attempt)
    }

    pub fn probe(&self) -> Result<()> {
        self.retry("write to", "", || self.backend.probe())
    }

    /// Creates a file unless it exists. After a lost answer, the file that exists may be this one.
    pub fn create(&self, path: &str, bytes: Bytes) -> Result<bool> {
        self.retry("write", path, || self.backend.create(path, bytes.clone()))
    }

    pub fn stage(&self, path: &str, bytes: Bytes) -> Result<()> {
        self.retry("write", path, || self.backend.stage(path, bytes.clone()))
    }

    pub fn link(&self, from: &str, to: &str) -> Result<Option<bool>> {
        self.retry("publish", to, || self.backend.link(from, to))
    }

    pub fn sync(&self) -> Result<()> {
        self.retry("sync", "", || self.backend.sync())
    }

    pub fn read(&self, path: &str) -> Result<Option<Bytes>> {
        self.retry("read", path, || self.backend.read(path))
    }

    /// For a file that a listing has named.
    pub fn read_listed(&self, path: &str) -> Result<Bytes> {
        self.read(path)?.ok_or_else(|| self.vanished(path))
    }

    pub fn read_range(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        self.retry("read", path, || self.backend.read_range(path, range.clone()))?.ok_or_else(|| self.vanished(path))
    }

    pub fn vanished(&self, path: &str) -> Error {
        Error::Vanished { place: self.place(path) }
    }

    /// Replaces a file by what `change` makes of it, unless that is `None`. It never undoes another writer's change,
    /// and never brings back a file that is gone. Returns whether the file was there.
    pub fn update(&self, path: &str, mut change: impl FnMut(&Bytes) -> Result<Option<Bytes>>) -> Result<bool> {
        while let Some(old) = self.read(path)? {
            let Some(new) = change(&old)?.filter(|new| *new != old) else { return Ok(true) };
            if self.retry("replace", path, || self.backend.swap(path, &old, new.clone()))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn reads_at_once(&self) -> usize {
        self.backend.reads_at_once()
    }

    pub fn attend(&self, company: Company) -> Option<Presence> {
        self.backend.attend(company)
    }

    /// Sorted.
    pub fn describe(&self, folder: &str) -> Result<Vec<Entry>> {
        Ok(self.retry("list", folder, || self.backend.describe(folder))?.into_iter().sorted_unstable().collect())
    }

    /// Sorted.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.retry("list", folder, || self.backend.list(folder))?.into_iter().sorted_unstable().collect())
    }

    pub fn remove(&self, paths: &[String]) -> Result<()> {
        paths.first().map_or(Ok(()), |first| self.retry("remove", first, || self.backend.remove(paths)))
    }
}

/// Where one writer puts the files of its next commit.
#[derive(Clone)]
pub struct StagingArea {
    pub(crate) store: Store,
    pub(crate) prefix: String,
    pub(crate) count: Arc<AtomicUsize>,
}

impl StagingArea {
    /// Returns the file's path.
    pub fn stage(&self, extension: &str, bytes: impl Into<Bytes>) -> Result<String> {
        let path = format!("{}{}.{extension}", self.prefix, self.count.fetch_add(1, Ordering::Relaxed));
        self.store.stage(&path, bytes.into()).map(|()| path)
    }
}

/// The standard hasher is keyed by the operating system, so processes that start together differ.
pub(crate) fn random_id() -> String {
    format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0))
}
