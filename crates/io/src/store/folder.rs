//! A local folder as the store. A hard link is the step that is both atomic and create-only.
//!
//! object_store's local backend is not used: it hides the files that a kill tears from its own
//! listing, so they could never be cleaned up, and it syncs a folder for every file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use fitstream_core::model::Time;
use fitstream_core::pool::lock;
use itertools::Itertools;

use super::{Backend, Company, DRAFTS, Entry, Presence};
use crate::runtime::{Fault, concurrently};

/// From this many files and folders on, syncing the whole file system at once is quicker.
const MANY_TO_SYNC: usize = 64;
const SYNCS_AT_ONCE: usize = 5;

pub struct Folder {
    root: PathBuf,
    /// Files and folders.
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

impl Folder {
    pub fn new(root: impl AsRef<Path>) -> Self {
        Self { root: Path::new(".").join(root), unsynced: Mutex::default() }
    }

    /// Makes the folder that `file` goes in.
    fn prepare(&self, file: &Path) -> io::Result<()> {
        let missing: Vec<_> = file.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
        missing.first().map_or(Ok(()), fs::create_dir_all)?;
        lock(&self.unsynced).extend(missing.iter().filter_map(|folder| folder.parent()).map(Path::to_owned));
        Ok(())
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<bool> {
        let created = match fs::hard_link(from, to) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            linked => linked.map(|()| true)?,
        };
        lock(&self.unsynced).extend(to.parent().map(Path::to_owned));
        Ok(created)
    }

    /// Writes a draft for `place` to put into its place, so that no reader sees a part of it.
    fn by_draft(&self, bytes: &[u8], place: impl FnOnce(&Path) -> io::Result<bool>) -> Result<bool, Fault> {
        let draft = self.root.join(DRAFTS).join(format!("{:016x}", fastrand::u64(..)));
        self.prepare(&draft)?;
        let written =
            File::create_new(&draft).and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all()));
        let placed = written.and_then(|()| place(&draft));
        if_present(fs::remove_file(&draft))?;
        placed.map_err(passing_if_missing)
    }
}

/// Another process has cleared the drafts, or removed a folder that was empty.
fn passing_if_missing(error: io::Error) -> Fault {
    if error.kind() == ErrorKind::NotFound { Fault::Passing(error.to_string()) } else { error.into() }
}

/// A disk serves syncs that wait together with one flush.
fn sync_each(paths: &[&PathBuf]) -> io::Result<()> {
    let sync = |paths: &[&PathBuf]| {
        paths.iter().try_for_each(|path| if_present(File::open(path).and_then(|file| file.sync_all())).map(drop))
    };
    concurrently(paths.chunks(paths.len().div_ceil(SYNCS_AT_ONCE).max(2)).collect(), sync).into_iter().collect()
}

/// Syncs all of the file system that `folder` is on, and says whether this system can.
fn sync_file_system(folder: &Path) -> io::Result<bool> {
    let _folder = File::open(folder)?;
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(_folder)?;
    Ok(cfg!(target_os = "linux"))
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::TimedOut => Self::Passing(error.to_string()),
            _ => Self::Lasting(error.to_string()),
        }
    }
}

impl Backend for Folder {
    fn probe(&self) -> Result<(), Fault> {
        let folder = self.root.join("_state");
        self.prepare(&folder.join("probe"))?;
        let file = tempfile::NamedTempFile::new_in(folder)?;
        let link = file.path().with_added_extension("link");
        let unsupported = |error| Fault::Lasting(format!("its file system cannot make hard links: {error}"));
        fs::hard_link(&file, &link).map_err(unsupported)?;
        Ok(fs::remove_file(link)?)
    }

    fn create(&self, path: &str, bytes: Bytes) -> Result<bool, Fault> {
        let path = self.root.join(path);
        self.by_draft(&bytes, |draft| self.prepare(&path).and_then(|()| self.hard_link(draft, &path)))
    }

    fn swap(&self, path: &str, old: &Bytes, new: Bytes) -> Result<bool, Fault> {
        let path = self.root.join(path);
        self.by_draft(&new, |draft| {
            let Some(folder) = if_present(File::open(path.parent().unwrap_or(&self.root)))? else { return Ok(false) };
            // A file system without locks leaves a moment between the look and the step.
            _ = folder.lock();
            if if_present(fs::read(&path))?.is_none_or(|present| present != *old) {
                return Ok(false);
            }
            fs::rename(draft, &path)?;
            lock(&self.unsynced).extend(path.parent().map(Path::to_owned));
            Ok(true)
        })
    }

    fn stage(&self, path: &str, bytes: Bytes) -> Result<(), Fault> {
        let path = self.root.join(path);
        self.prepare(&path)?;
        fs::write(&path, bytes)?;
        lock(&self.unsynced).extend(path.ancestors().take(2).map(Path::to_owned));
        Ok(())
    }

    fn link(&self, from: &str, to: &str) -> Result<Option<bool>, Fault> {
        let (from, to) = (self.root.join(from), self.root.join(to));
        if !from.try_exists()? {
            return Ok(None);
        }
        self.prepare(&to)?;
        match self.hard_link(&from, &to) {
            Err(_) if !from.try_exists()? => Ok(None),
            linked => Ok(Some(linked.map_err(passing_if_missing)?)),
        }
    }

    fn sync(&self) -> Result<(), Fault> {
        // The lock is held throughout, so that no caller returns while another syncs its folders.
        let mut unsynced = lock(&self.unsynced);
        // A failed sync may have dropped the data, and a second one would not say so. It is never tried again.
        let lost = |error: io::Error| Fault::Lasting(error.to_string());
        if unsynced.len() < MANY_TO_SYNC || !sync_file_system(&self.root).map_err(lost)? {
            sync_each(&unsynced.iter().filter(|path| !path.as_os_str().is_empty()).collect::<Vec<_>>())
                .map_err(lost)?;
        }
        unsynced.clear();
        Ok(())
    }

    fn read(&self, path: &str) -> Result<Option<Bytes>, Fault> {
        Ok(if_present(fs::read(self.root.join(path)))?.map(Bytes::from))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Bytes>, Fault> {
        let Some(file) = if_present(File::open(self.root.join(path)))? else { return Ok(None) };
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.read_exact_at(&mut bytes, range.start)?;
        Ok(Some(bytes.into()))
    }

    fn describe(&self, folder: &str) -> Result<Vec<Entry>, Fault> {
        let mut entries = Vec::new();
        for path in self.list(folder)? {
            if let Some(facts) = if_present(fs::metadata(self.root.join(&path)))? {
                let modified = jiff::Timestamp::try_from(facts.modified()?).map_or(Time::EPOCH, Time::from);
                entries.push(Entry { path, bytes: facts.len(), modified });
            }
        }
        Ok(entries)
    }

    fn attend(&self, company: Company) -> Option<Presence> {
        let folder = File::open(self.root.join("_state")).ok()?;
        let is_locked =
            if company == Company::Alone { folder.try_lock().is_ok() } else { folder.lock_shared().is_ok() };
        is_locked.then_some(Presence(folder))
    }

    fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        let mut paths = Vec::new();
        for entry in if_present(fs::read_dir(self.root.join(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
            if entry.file_type()?.is_dir() { paths.extend(self.list(&path)?) } else { paths.push(path) }
        }
        Ok(paths)
    }

    fn remove(&self, paths: &[String]) -> Result<(), Fault> {
        paths.iter().try_for_each(|path| if_present(fs::remove_file(self.root.join(path))).map(drop))?;
        // A day of a table goes with its last file.
        let days = paths.iter().filter_map(|path| Some(path.rsplit_once('/')?.0)).filter(|folder| folder.contains('='));
        days.dedup().for_each(|day| _ = fs::remove_dir(self.root.join(day)));
        Ok(())
    }
}
