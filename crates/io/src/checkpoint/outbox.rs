//! What a commit has promised to make visible.

use fitstream_core::model::Time;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::store::Store;

/// One window, or one checkpoint's own records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Delivery {
    /// In the order in which they must appear.
    pub files: Vec<StagedFile>,
    /// The end of the window. Its first file is then that of `clusters`, which Kafka gets too.
    pub window: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    pub staged: String,
    pub target: String,
    /// A placeholder, which any stream may have put there.
    pub optional: bool,
}

impl Delivery {
    /// Makes the files visible. Doing so again, or in two processes at once, changes nothing.
    pub fn publish(&self, store: &Store) -> Result<()> {
        for file in &self.files {
            let existed = store.link(&file.staged, &file.target)? == Some(false);
            if existed && !file.optional && differs(store, file)? {
                let problem = "a file that this output did not write is in the way; move it, then run again";
                return Err(Error::output(store.place(&file.target), problem));
            }
        }
        Ok(())
    }
}

fn differs(store: &Store, file: &StagedFile) -> Result<bool> {
    Ok(store.read(&file.staged)?.zip(store.read(&file.target)?).is_some_and(|(staged, target)| staged != target))
}
