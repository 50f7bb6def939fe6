//! The output store: a folder or an S3 prefix, in which a file can be created but never changed.

mod folder;
mod s3;

use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use crate::error::{Error, Result};
use crate::runtime::{Fault, RetryPolicy};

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

    /// Every file below a folder, at any depth and in any order.
    fn list(&self, folder: &str) -> Result<Vec<String>, Fault>;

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

    /// Sorted.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.retry("list", folder, || self.backend.list(folder))?.into_iter().sorted_unstable().collect())
    }

    pub fn remove(&self, paths: &[String]) -> Result<()> {
        paths.first().map_or(Ok(()), |first| self.retry("remove", first, || self.backend.remove(paths)))
    }
}
