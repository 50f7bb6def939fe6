//! Encoding and staging finished windows on a thread of their own, while the next is clustered.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use fitstream_core::pool::Threads;
use fitstream_core::tables::{Block, Snapshot, TableName};
use fitstream_io::checkpoint::{Chain, Delivery, StagedFile};
use fitstream_io::error::Result;
use fitstream_io::runtime::joined;
use fitstream_io::tables::{FileName, blocks_to_parquet, to_parquet};

type Worker = JoinHandle<Result<Vec<Delivery>>>;
type Job = Box<dyn FnOnce() -> Result<Option<Delivery>> + Send>;

/// Runs jobs in order. One may wait, and then the caller does: a slow store holds back the input.
#[derive(Default)]
pub struct Stager {
    worker: Option<(SyncSender<Job>, Worker)>,
    staged: Vec<Delivery>,
}

impl Stager {
    pub fn submit(&mut self, job: impl FnOnce() -> Result<Option<Delivery>> + Send + 'static) -> Result<()> {
        let (jobs, _) = self.worker.get_or_insert_with(|| {
            let (jobs, queue) = sync_channel::<Job>(1);
            (jobs, thread::spawn(move || queue.into_iter().filter_map(|job| job().transpose()).collect()))
        });
        // The thread hangs up only when a job has failed.
        jobs.send(Box::new(job)).or_else(|_| self.wait())
    }

    /// Waits for all that was submitted.
    pub fn wait(&mut self) -> Result<()> {
        let Some((jobs, thread)) = self.worker.take() else { return Ok(()) };
        drop(jobs);
        self.staged.extend(joined(thread.join())?);
        Ok(())
    }

    /// Waits, and hands over all that has been staged.
    pub fn finish(&mut self) -> Result<Vec<Delivery>> {
        self.wait().map(|()| std::mem::take(&mut self.staged))
    }
}

pub fn stage_bytes(chain: &Chain, table: TableName, name: &FileName, bytes: Bytes) -> Result<StagedFile> {
    let staged = chain.stage("staged", bytes)?;
    Ok(StagedFile { optional: *name == FileName::placeholder(), ..StagedFile::new(staged, name.path(table)) })
}

/// `windows` comes last, because it marks the window complete.
pub fn stage_window(
    chain: &Chain,
    name: &FileName,
    snapshot: &Snapshot,
    another_follows: bool,
) -> Result<Vec<StagedFile>> {
    let rows = snapshot.members.iter().map(Block::rows).sum();
    // While the next window is clustered, one thread fills the gaps that it leaves, and more would hold it up.
    let threads = if another_follows { Threads::One } else { Threads::for_rows(rows) };
    let members = || blocks_to_parquet(&snapshot.members, threads);
    let others = || [to_parquet(&snapshot.clusters), to_parquet(&snapshot.features), to_parquet(&snapshot.windows)];
    let (members, [clusters, features, windows]) = threads.both(members, others);
    let files = [
        (TableName::Clusters, clusters),
        (TableName::Members, members),
        (TableName::Features, features),
        (TableName::Windows, windows),
    ];
    files.into_iter().map(|(table, bytes)| stage_bytes(chain, table, name, bytes)).collect()
}
