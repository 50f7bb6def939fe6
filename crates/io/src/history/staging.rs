//! One table's rows on their way into staged files.

use fitstream_core::kinds::Standing;
use fitstream_core::model::StreamId;
use fitstream_core::pool::Threads;
use fitstream_core::tables::{BLOCK_ROWS, Block, HistoryTable};

use super::files::{DataFile, Encoded, FileWriter};
use crate::error::Result;
use crate::store::StagingArea;

pub struct Staging<T> {
    writer: FileWriter<T>,
    /// Windows bring a few rows each, and a block for each would be slow to encode.
    few: Vec<T>,
    files: Vec<DataFile>,
}

impl<T: HistoryTable> Staging<T> {
    pub fn new(stream: StreamId, standing: Standing) -> Self {
        Self { writer: FileWriter::new(stream, standing), few: Vec::new(), files: Vec::new() }
    }

    fn stage(&mut self, area: &StagingArea, encoded: Option<Encoded>) -> Result<()> {
        let Some((file, bytes)) = encoded else { return Ok(()) };
        area.stage("staged", bytes).map(|path| self.files.push(DataFile { path, ..file }))
    }

    pub fn push(&mut self, area: &StagingArea, block: Block<T>, threads: Threads) -> Result<()> {
        let full = self.writer.push(block, threads);
        self.stage(area, full)
    }

    pub fn extend(&mut self, area: &StagingArea, rows: impl IntoIterator<Item = T>) -> Result<()> {
        for row in rows {
            self.few.push(row);
            if self.few.len() >= BLOCK_ROWS / 4 {
                let block = Block::of_rows(&std::mem::take(&mut self.few));
                self.push(area, block, Threads::One)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, area: &StagingArea, threads: Threads) -> Result<Vec<DataFile>> {
        if !self.few.is_empty() {
            let block = Block::of_rows(&std::mem::take(&mut self.few));
            self.push(area, block, threads)?;
        }
        let rest = self.writer.finish(threads);
        self.stage(area, rest).map(|()| std::mem::take(&mut self.files))
    }
}
