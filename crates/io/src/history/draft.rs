//! An edit of a table while it is being planned.

use bytes::Bytes;
use fitstream_core::kinds::Standing;
use fitstream_core::model::StreamId;
use fitstream_core::pool::Threads;
use fitstream_core::tables::{BLOCK_ROWS, Block, HistoryTable};

use super::delta::{DeltaTable, Edit, Mark, Version};
use super::files::{DataFile, Encoded, FileWriter, VersionNumber};
use super::reading::{FileReader, Picks};
use crate::error::Result;

/// New files are written at once. If the edit is never committed, the next vacuum removes them.
pub struct Draft<'a, T> {
    pub table: &'a DeltaTable<'a, T>,
    base: &'a Version,
    /// The table's files as the edit leaves them so far.
    pub files: Vec<DataFile>,
}

impl<'a, T: HistoryTable> Draft<'a, T> {
    pub fn new(table: &'a DeltaTable<'a, T>, base: &'a Version) -> Self {
        Self { table, base, files: base.files.clone() }
    }

    fn version(&self) -> VersionNumber {
        self.base.next_number()
    }

    pub(super) fn add_staged(&mut self, staged: &DataFile) -> Result<()> {
        let (file, store) = (staged.named_for(&self.table.folder, self.version()), self.table.store);
        store.link(&staged.path, &file.path)?.ok_or_else(|| store.vanished(&staged.path))?;
        self.files.push(file);
        Ok(())
    }

    fn add_encoded(&mut self, encoded: Option<Encoded>) -> Result<()> {
        let Some((file, bytes)): Option<(DataFile, Bytes)> = encoded else { return Ok(()) };
        let file = file.named_for(&self.table.folder, self.version());
        self.table.store.stage(&file.path, bytes).map(|()| self.files.push(file))
    }

    /// Adds the blocks that `fill` hands over, in as few files as will do.
    pub fn add(
        &mut self,
        (stream, standing): (StreamId, Standing),
        fill: impl FnOnce(&mut dyn FnMut(Block<T>) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let mut writer = FileWriter::new(stream, standing);
        fill(&mut |block| self.add_encoded(writer.push(block, Threads::All)))?;
        self.add_encoded(writer.finish(Threads::All))
    }

    pub fn add_rows(&mut self, sort: (StreamId, Standing), rows: &[T]) -> Result<()> {
        self.add(sort, |push| rows.chunks(BLOCK_ROWS).try_for_each(|rows| push(Block::of_rows(rows))))
    }

    pub fn remove(&mut self, file: &DataFile) {
        self.files.retain(|other| other.path != file.path);
    }

    /// Replaces a file by one without the picked rows.
    pub fn delete(&mut self, reader: &FileReader, picks: &Picks) -> Result<()> {
        if picks.is_empty() {
            return Ok(());
        }
        let (file, others) = (reader.file, picks.others(reader.rows()));
        self.remove(file);
        self.add((file.stream, file.standing), |push| reader.blocks(Some(&others), push))
    }

    /// `None` if it would do nothing.
    pub fn finish(self, mark: Option<(Mark, u64)>) -> Option<Edit> {
        let not_in = |files: &[DataFile], others: &[DataFile]| -> Vec<_> {
            let others: foldhash::HashSet<_> = others.iter().map(|file| &file.path).collect();
            files.iter().filter(|file| !others.contains(&file.path)).cloned().collect()
        };
        let (added, removed) = (not_in(&self.files, &self.base.files), not_in(&self.base.files, &self.files));
        (mark.is_some() || !added.is_empty() || !removed.is_empty()).then_some(Edit {
            added,
            removed,
            mark,
            only_compacts: false,
        })
    }
}
