//! Checkpoints in the output store. Creating the next one is both the commit and the fence.
//!
//! Everything that checkpoint N adds is first staged under a name that begins with N. Tables
//! become visible only afterwards, from those staged bytes, so recovery never recomputes.

mod delivery;
pub mod format_1;
mod manifest;
mod repair;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use bytes::Bytes;
pub use delivery::{Delivery, StagedFile};
use fitstream_core::model::StreamId;
use itertools::Itertools;
pub use manifest::{Format, GrowingFile, Manifest, Positions, SegmentEntry, State};
pub use repair::{Loss, Repair, repair};

use crate::error::{Error, Result};
use crate::packing::{decompress, pack, unpack};
use crate::store::{StagingArea, Store, random_id};

const MANIFEST_SUFFIX: &str = "-checkpoint.json";
/// The manifest again, with a checksum. It shows damage that still parses, and undoes any.
const COPY_SUFFIX: &str = "-checkpoint.copy";
/// A listing is not atomic. With older manifests left in place it cannot miss all of them.
const OLDER_MANIFESTS_KEPT: u64 = 2;

/// One stream's chain of checkpoints, as one writer sees it. A clone lets another thread stage files.
#[derive(Clone)]
pub struct Chain {
    store: Store,
    stream: StreamId,
    writer: String,
    /// The last checkpoint that this writer has read or committed. Zero before the first.
    number: u64,
    staged: Arc<AtomicUsize>,
}

fn folder(stream: StreamId) -> String {
    format!("_state/stream-{}", stream.0)
}

fn manifest_path(stream: StreamId, number: u64) -> String {
    format!("{}/{number:010}{MANIFEST_SUFFIX}", folder(stream))
}

fn copy_path(stream: StreamId, number: u64) -> String {
    format!("{}/{number:010}{COPY_SUFFIX}", folder(stream))
}

/// The checkpoint that a file was made for.
fn number_of(path: &str) -> Option<u64> {
    path.rsplit_once('/')?.1.split_once('-')?.0.parse().ok()
}

fn highest(paths: &[String]) -> Option<u64> {
    let committed = paths.iter().filter(|path| path.ends_with(MANIFEST_SUFFIX) || path.ends_with(COPY_SUFFIX));
    committed.filter_map(|path| number_of(path)).max()
}

/// A random name that the first process to ask gives the output.
pub fn output_id(store: &Store) -> Result<String> {
    const PATH: &str = "_state/id";
    loop {
        if let Some(id) = store.read(PATH)? {
            return Ok(String::from_utf8_lossy(&id).into_owned());
        }
        store.create(PATH, random_id().into())?;
    }
}

/// Whether any stream has committed to this output.
pub fn any(store: &Store) -> Result<bool> {
    Ok(highest(&store.list("_state")?).is_some())
}

/// The streams that have a checkpoint, or have staged files for their first.
pub fn streams(store: &Store) -> Result<Vec<StreamId>> {
    let stream_of = |path: &String| path.strip_prefix("_state/stream-")?.split_once('/')?.0.parse().ok().map(StreamId);
    Ok(store.list("_state")?.iter().filter_map(stream_of).sorted().dedup().collect())
}

pub fn latest(store: &Store, stream: StreamId) -> Result<Option<Manifest>> {
    let mut missed = None;
    while let Some(number) = highest(&store.list(&folder(stream))?) {
        match read(store, stream, number)?.manifest {
            Ok(manifest) => return Ok(Some(manifest)),
            // Its writer may have moved on and cleaned up since the listing.
            Err(Flaw::Missing) if missed.replace(number) != Some(number) => {}
            Err(flaw) => return Err(flaw.refusal(store, &manifest_path(stream, number))),
        }
    }
    Ok(None)
}

/// That of the first stream, for what all streams have alike.
pub fn any_state(store: &Store) -> Result<Option<State>> {
    let first = streams(store)?.first().map(|&stream| latest(store, stream)).transpose()?;
    Ok(first.flatten().map(|manifest| manifest.state))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct ManifestCopy {
    manifest: String,
}

struct Stored {
    manifest: Result<Manifest, Flaw>,
    /// `None` unless it is sound.
    copy: Option<Vec<u8>>,
}

fn read(store: &Store, stream: StreamId, number: u64) -> Result<Stored> {
    let copy = store
        .read(&copy_path(stream, number))?
        .and_then(|copy| unpack(&copy).ok())
        .map(|ManifestCopy { manifest }| manifest.into_bytes());
    let Some(bytes) = store.read(&manifest_path(stream, number))? else {
        return Ok(Stored { manifest: Err(Flaw::Missing), copy });
    };
    let is_intact = |manifest: &Manifest| manifest.number == number && copy.as_ref().is_none_or(|copy| *copy == bytes);
    let altered = || Flaw::Damaged("the checkpoint is damaged: it is not what was committed".to_owned());
    let manifest = Manifest::parse(&bytes).and_then(|manifest| Some(manifest).filter(is_intact).ok_or_else(altered));
    Ok(Stored { manifest, copy })
}

/// Whether a segment or a memories file matches its checksum.
fn is_sound(file: &[u8]) -> bool {
    decompress(file).is_ok()
}

/// What is wrong with a file of a checkpoint.
enum Flaw {
    Missing,
    Damaged(String),
    /// It is as it was written, so there is nothing to repair.
    Unsupported(String),
}

impl Flaw {
    fn refusal(self, store: &Store, path: &str) -> Error {
        let way_on = format!("to go on, run `fitstream repair {store}`, which says what is lost");
        let problem = match self {
            Self::Missing => format!("the checkpoint cannot be restored: this file is missing; {way_on}"),
            Self::Damaged(why) => format!("{why}; {way_on}"),
            Self::Unsupported(why) => why,
        };
        Error::output(store.place(path), problem)
    }
}

impl Chain {
    /// Continues after `last`, under a fresh random writer id.
    pub fn after(last: Option<&Manifest>, store: Store, stream: StreamId) -> Self {
        Self { store, stream, writer: random_id(), number: last.map_or(0, |last| last.number), staged: Arc::default() }
    }

    pub fn next_number(&self) -> u64 {
        self.number + 1
    }

    /// Whether any writer has staged files for a checkpoint that is not committed.
    pub fn has_uncommitted_files(&self) -> Result<bool> {
        Ok(self.store.list(&folder(self.stream))?.iter().any(|path| number_of(path) > Some(self.number)))
    }

    /// Removes those files. Their writer must be known to have ended, and have nothing committed to build on.
    pub fn remove_uncommitted_files(&self) -> Result<()> {
        let mut paths = self.store.list(&folder(self.stream))?;
        paths.retain(|path| number_of(path) > Some(self.number));
        self.store.remove(&paths)
    }

    fn staging_prefix(&self) -> String {
        format!("{}/{:010}-{}-", folder(self.stream), self.next_number(), self.writer)
    }

    /// Stages a file for the next checkpoint, and returns its path.
    pub fn stage(&self, extension: &str, bytes: impl Into<Bytes>) -> Result<String> {
        self.staging_area().stage(extension, bytes)
    }

    pub fn staging_area(&self) -> StagingArea {
        StagingArea { store: self.store.clone(), prefix: self.staging_prefix(), count: self.staged.clone() }
    }

    /// Commits the next checkpoint, or fails with [`Error::Fenced`].
    pub fn commit(&mut self, state: &State, outbox: &[Delivery]) -> Result<()> {
        let path = manifest_path(self.stream, self.next_number());
        let bytes = Bytes::from(Manifest::write(self.next_number(), &self.writer, state, outbox));
        self.store.sync()?;
        let ours = self.store.create(&path, bytes.clone())? || self.store.read(&path)?.as_ref() == Some(&bytes);
        self.store.sync()?;
        // The name was also free if a successor has committed past it and cleaned up.
        if !ours || self.is_overtaken(self.next_number())? {
            return Err(Error::Fenced);
        }
        self.number += 1;
        let copy = ManifestCopy { manifest: String::from_utf8_lossy(&bytes).into_owned() };
        // Only the winner writes it. A copy that a crash has torn counts as none.
        self.store.stage(&copy_path(self.stream, self.number), pack(&copy).into())
    }

    fn is_overtaken(&self, number: u64) -> Result<bool> {
        Ok(highest(&self.store.list(&folder(self.stream))?) > Some(number))
    }

    /// Reads a file that the last checkpoint lists.
    pub fn load<T>(&self, path: &str, restore: impl FnOnce(&[u8]) -> Result<T, String>) -> Result<T> {
        let flaw = match self.store.read(path)? {
            Some(bytes) => match restore(&bytes).map_err(|why| format!("the checkpoint cannot be restored: {why}")) {
                Ok(restored) => return Ok(restored),
                Err(why) if is_sound(&bytes) => Flaw::Unsupported(why),
                Err(why) => Flaw::Damaged(why),
            },
            None if self.is_overtaken(self.number)? => return Err(Error::Fenced),
            None => Flaw::Missing,
        };
        Err(flaw.refusal(&self.store, path))
    }

    /// Removes what the last commit no longer needs. Its outbox must have been delivered.
    pub fn clean(&self, state: &State) -> Result<()> {
        self.clean_but(state, |_| false)
    }

    pub(crate) fn clean_but(&self, state: &State, stays: impl Fn(&str) -> bool) -> Result<()> {
        let mut paths = self.store.list(&folder(self.stream))?;
        paths.retain(|path| {
            let is_manifest = path.ends_with(MANIFEST_SUFFIX);
            let margin = if is_manifest { OLDER_MANIFESTS_KEPT + 1 } else { path.ends_with(COPY_SUFFIX).into() };
            number_of(path).is_some_and(|number| number + margin <= self.number) && !state.lists(path) && !stays(path)
        });
        self.store.remove(&paths)
    }

    /// Removes what this writer has staged for a commit that it will not try.
    pub fn abandon(&self) -> Result<()> {
        let (mut paths, prefix) = (self.store.list(&folder(self.stream))?, self.staging_prefix());
        paths.retain(|path| path.starts_with(&prefix));
        self.store.remove(&paths)
    }
}
