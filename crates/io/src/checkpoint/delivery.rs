//! What a commit has promised to make visible, and keeping that promise.

use fitstream_core::model::Time;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::forgotten;
use crate::history::{Changes, History};
use crate::store::Store;
use crate::tables::codec::Opened;

/// One window, the checkpoint's own records, or its changes to history.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// In the order in which they must appear.
    pub files: Vec<StagedFile>,
    /// The end of the window. Its first file is then that of `clusters`, which Kafka gets too.
    pub window: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<Changes>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    pub staged: String,
    pub target: String,
    /// A placeholder, which any stream may have put there.
    pub optional: bool,
    /// The checkpoint, if its rows go to the end of a file that an earlier one has begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extends: Option<u64>,
}

impl Delivery {
    pub fn of(files: Vec<StagedFile>) -> Self {
        Self { files, ..Self::default() }
    }

    /// Makes it visible. Doing so again, or in two processes at once, changes nothing.
    pub fn publish(&self, history: &History) -> Result<()> {
        self.files.iter().try_for_each(|file| file.publish(history.store()))?;
        self.history.iter().try_for_each(|changes| history.apply(changes))
    }
}

impl StagedFile {
    pub fn new(staged: String, target: String) -> Self {
        Self { staged, target, optional: false, extends: None }
    }

    fn publish(&self, store: &Store) -> Result<()> {
        if let Some(checkpoint) = self.extends {
            return self.extend(store, checkpoint);
        }
        let existed = store.link(&self.staged, &self.target)? == Some(false);
        if existed && !self.optional && self.differs(store)? {
            let problem = "a file that this output did not write is in the way; move it, then run again";
            return Err(Error::output(store.place(&self.target), problem));
        }
        Ok(())
    }

    fn differs(&self, store: &Store) -> Result<bool> {
        let Some((staged, target)) = store.read(&self.staged)?.zip(store.read(&self.target)?) else { return Ok(false) };
        // Since this one was published, a later checkpoint may have extended it, or an erasure changed it.
        let has_moved_on = |file: Opened| Ok(file.extended_by().is_some() || forgotten::has_begun(store)?);
        Ok(staged != target && !Opened::new(target).map_or(Ok::<_, Error>(false), has_moved_on)?)
    }

    fn extend(&self, store: &Store, checkpoint: u64) -> Result<()> {
        let Some(staged) = store.read(&self.staged)? else { return Ok(()) };
        let unreadable = |why| Error::output(store.place(&self.target), why);
        let extended = |old: &bytes::Bytes| {
            let (old, more) = (Opened::new(old.clone())?, (Opened::new(staged.clone())?, checkpoint));
            (old.extended_by() < Some(checkpoint)).then(|| old.rewritten(Ok, Some(more))).transpose()
        };
        while !store.update(&self.target, |old| extended(old).map_err(unreadable))? {
            // The user has deleted the file, so it begins again without rows.
            let empty = Opened::new(staged.clone()).and_then(|it| it.rewritten(|rows| Ok(rows.slice(0, 0)), None));
            store.create(&self.target, empty.map_err(unreadable)?)?;
        }
        Ok(())
    }
}
