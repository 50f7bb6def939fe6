//! Staging what a stream's windows add to history, for its next checkpoint.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use fitstream_core::kinds::Standing;
use fitstream_core::model::{ClusterId, StreamId, Text, Time};
use fitstream_core::pool::Threads;
use fitstream_core::tables::{
    BLOCK_ROWS, Block, HistoryColumns, HistoryRow, HistoryTable, MemberColumns, Snapshot, TimelineRow, TopicRow,
    WindowRow,
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::files::{DataFile, Encoded, FileWriter};
use crate::error::Result;
use crate::store::StagingArea;

/// What one checkpoint adds to history, as staged files. Manifests store it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub(super) stream: StreamId,
    pub(super) checkpoint: u64,
    /// Each replaces the rows of the table, and of the steps before it, that have the same group and id.
    pub(super) rows: Vec<Step>,
    pub(super) timeline: Vec<DataFile>,
    pub(super) windows: Vec<DataFile>,
    /// The topics that began and ended between two checkpoints, and so are whole.
    pub(super) whole_topics: Vec<DataFile>,
    /// What the windows tell of the others, to be added to what the table has.
    pub(super) topic_updates: Vec<DataFile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub files: Vec<DataFile>,
    /// A revision may replace settled rows too, and moves no row to another cluster.
    pub is_revision: bool,
}

/// One table's rows on their way into staged files.
struct Staging<T> {
    writer: FileWriter<T>,
    /// Windows bring a few rows each, and a block for each would be slow to encode.
    few: Vec<T>,
    files: Vec<DataFile>,
}

impl<T: HistoryTable> Staging<T> {
    fn new(stream: StreamId, standing: Standing) -> Self {
        Self { writer: FileWriter::new(stream, standing), few: Vec::new(), files: Vec::new() }
    }

    fn stage(&mut self, area: &StagingArea, encoded: Option<Encoded>) -> Result<()> {
        let Some((file, bytes)) = encoded else { return Ok(()) };
        area.stage("staged", bytes).map(|path| self.files.push(DataFile { path, ..file }))
    }

    fn push(&mut self, area: &StagingArea, block: Block<T>, threads: Threads) -> Result<()> {
        let full = self.writer.push(block, threads);
        self.stage(area, full)
    }

    fn extend(&mut self, area: &StagingArea, rows: impl IntoIterator<Item = T>) -> Result<()> {
        for row in rows {
            self.few.push(row);
            if self.few.len() >= BLOCK_ROWS / 4 {
                let block = Block::of_rows(&std::mem::take(&mut self.few));
                self.push(area, block, Threads::One)?;
            }
        }
        Ok(())
    }

    fn finish(&mut self, area: &StagingArea, threads: Threads) -> Result<Vec<DataFile>> {
        if !self.few.is_empty() {
            let block = Block::of_rows(&std::mem::take(&mut self.few));
            self.push(area, block, threads)?;
        }
        let rest = self.writer.finish(threads);
        self.stage(area, rest).map(|()| std::mem::take(&mut self.files))
    }
}

pub struct Recorder {
    area: StagingArea,
    changes: Changes,
    settled: Staging<HistoryRow>,
    open: Staging<HistoryRow>,
    timeline: Staging<TimelineRow>,
    windows: Staging<WindowRow>,
    whole_topics: Staging<TopicRow>,
    topic_updates: Staging<TopicRow>,
    /// Those of the windows since the last step that are not whole.
    topics: BTreeMap<ClusterId, TopicRow>,
}

impl Recorder {
    pub fn new(area: StagingArea, stream: StreamId, checkpoint: u64) -> Self {
        let settled = Standing::Settled;
        Self {
            area,
            changes: Changes { stream, checkpoint, ..Changes::default() },
            settled: Staging::new(stream, settled),
            open: Staging::new(stream, Standing::Open),
            timeline: Staging::new(stream, settled),
            windows: Staging::new(stream, settled),
            whole_topics: Staging::new(stream, settled),
            topic_updates: Staging::new(stream, Standing::Open),
            topics: BTreeMap::new(),
        }
    }

    /// Takes a window's clusters. Its rows come after them.
    pub fn add_window(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.windows.extend(&self.area, snapshot.windows.iter().cloned())?;
        self.timeline.extend(&self.area, snapshot.clusters.iter().map(TimelineRow::of))?;
        let starts = first_times(snapshot);
        for topic in snapshot.clusters.iter().map(TopicRow::of) {
            match self.topics.entry(topic.cluster_id) {
                Entry::Occupied(mut earlier) => earlier.get_mut().extend(topic),
                Entry::Vacant(slot) => {
                    _ = slot.insert(TopicRow { started_at: starts.get(&topic.cluster_id.0).copied(), ..topic })
                }
            }
        }
        // A cluster that its group's next window lacks never comes back.
        let ends: HashMap<&Text, Time> = snapshot.windows.iter().map(|it| (&it.group_key, it.window_end)).collect();
        let is_whole = |_: &ClusterId, topic: &mut TopicRow| {
            topic.first_window.is_some() && ends.get(&topic.group_key).is_some_and(|&end| topic.last_window < end)
        };
        self.whole_topics.extend(&self.area, self.topics.extract_if(.., is_whole).map(|(_, topic)| topic))
    }

    /// Takes the rows that leave with a window, or those that stay after the last window of a step.
    pub fn add_rows(
        &mut self,
        standing: Standing,
        blocks: impl Iterator<Item = Block<HistoryRow>>,
        threads: Threads,
    ) -> Result<()> {
        for block in blocks {
            let clusters = HistoryColumns::of(&block).cluster_id.into_array();
            let mut counts = HashMap::<i64, i64>::default();
            clusters.as_primitive::<Int64Type>().iter().flatten().for_each(|id| *counts.entry(id).or_default() += 1);
            for (id, rows) in counts {
                self.topics.entry(ClusterId(id)).and_modify(|topic| topic.row_count += rows);
            }
            if standing == Standing::Open { &mut self.open } else { &mut self.settled }
                .push(&self.area, block, threads)?;
        }
        Ok(())
    }

    /// Stages all rows so far, so that [`super::History::stored_rows`] can see them.
    pub fn end_step(&mut self) -> Result<&Changes> {
        self.stage_rows(false)?;
        self.topic_updates.extend(&self.area, std::mem::take(&mut self.topics).into_values())?;
        Ok(&self.changes)
    }

    fn stage_rows(&mut self, is_revision: bool) -> Result<()> {
        let files =
            [self.settled.finish(&self.area, Threads::All)?, self.open.finish(&self.area, Threads::All)?].concat();
        self.changes.rows.extend((!files.is_empty()).then_some(Step { files, is_revision }));
        Ok(())
    }

    /// A step of its own, with rows that no window has brought. Those from `open_from` on are in the next window.
    pub fn revise(&mut self, rows: Vec<HistoryRow>, open_from: Time) -> Result<()> {
        self.end_step()?;
        let (open, settled): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.event_time >= Some(open_from));
        self.open.extend(&self.area, open)?;
        self.settled.extend(&self.area, settled)?;
        self.stage_rows(true)
    }

    /// `None` if there is nothing to add.
    pub fn finish(&mut self) -> Result<Option<Changes>> {
        self.end_step()?;
        let changes = Changes {
            timeline: self.timeline.finish(&self.area, Threads::All)?,
            windows: self.windows.finish(&self.area, Threads::All)?,
            whole_topics: self.whole_topics.finish(&self.area, Threads::All)?,
            topic_updates: self.topic_updates.finish(&self.area, Threads::All)?,
            ..std::mem::take(&mut self.changes)
        };
        Ok(Some(changes).filter(|it| !it.rows.is_empty() || !it.windows.is_empty()))
    }
}

/// The time of the earliest row of each cluster.
fn first_times(snapshot: &Snapshot) -> HashMap<i64, Time> {
    let mut first = HashMap::<i64, Time>::default();
    for columns in snapshot.members.iter().map(MemberColumns::of) {
        let (clusters, times) = (columns.cluster_id.into_array(), columns.event_time.into_array());
        let rows = clusters.as_primitive::<Int64Type>().iter().zip(times.as_primitive::<TimestampMicrosecondType>());
        for (id, time) in rows.filter_map(|(id, time)| id.zip(time.map(Time::from_micros))) {
            first.entry(id).and_modify(|first| *first = time.min(*first)).or_insert(time);
        }
    }
    first
}
