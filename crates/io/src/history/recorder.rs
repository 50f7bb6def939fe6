//! Staging what a stream's windows add to history, for its next checkpoint.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use fitstream_core::kinds::Standing;
use fitstream_core::model::{StoryId, StreamId, Text, Time};
use fitstream_core::pool::Threads;
use fitstream_core::tables::{
    AlertRow, Block, ChangeRow, HistoryColumns, HistoryRow, MemberColumns, MeterRow, Snapshot, StoryRow, TimelineRow,
    TopicRow, WindowRow,
};
use fitstream_core::track::stories::{self, Merger};
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::files::DataFile;
use super::lifetimes::{Gathering, StagedLives};
use super::replacing::Latest;
use super::staging::Staging;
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
    pub(super) alerts: Vec<DataFile>,
    pub(super) topics: StagedLives,
    pub(super) stories: StagedLives,
    pub(super) mergers: Vec<Merger>,
    pub(super) meters: Vec<DataFile>,
    pub(super) meter_changes: Vec<DataFile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Step {
    pub files: Vec<DataFile>,
    /// A revision may replace settled rows too, and moves no row to another cluster.
    pub is_revision: bool,
}

pub struct Recorder {
    area: StagingArea,
    changes: Changes,
    settled: Staging<HistoryRow>,
    open: Staging<HistoryRow>,
    timeline: Staging<TimelineRow>,
    windows: Staging<WindowRow>,
    alerts: Staging<AlertRow>,
    topics: Gathering<TopicRow>,
    stories: Gathering<StoryRow>,
    meters: Latest<MeterRow>,
    meter_changes: Latest<ChangeRow>,
    /// Both sides of each merger. They stay open, because either may be stored.
    merged: HashSet<StoryId>,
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
            alerts: Staging::new(stream, settled),
            topics: Gathering::new(stream),
            stories: Gathering::new(stream),
            meters: Latest::default(),
            meter_changes: Latest::default(),
            merged: HashSet::default(),
        }
    }

    /// Takes a window's clusters. Its rows come after them.
    pub fn add_window(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.windows.extend(&self.area, snapshot.windows.iter().cloned())?;
        self.timeline.extend(&self.area, snapshot.clusters.iter().map(TimelineRow::of))?;
        self.alerts.extend(&self.area, snapshot.alerts.iter().cloned())?;
        self.meters.add(snapshot.meters.iter().cloned());
        self.meter_changes.add(snapshot.changes.iter().cloned());
        // Snapshots of version 0.1.0 do not say when a cluster began.
        let starts = snapshot.clusters.iter().any(|it| it.started_at.is_none()).then(|| first_times(snapshot));
        let start = |topic: &TopicRow| starts.as_ref()?.get(&topic.cluster_id.0).copied();
        self.topics.add(
            snapshot
                .clusters
                .iter()
                .map(TopicRow::of)
                .map(|it| TopicRow { started_at: it.started_at.or(start(&it)), ..it }),
        );
        // A cluster that its group's next window lacks never comes back.
        let ends: HashMap<&Text, Time> = snapshot.windows.iter().map(|it| (&it.group_key, it.window_end)).collect();
        self.topics.stage_whole(&self.area, |it| ends.get(&it.group_key).is_some_and(|&end| it.last_window < end))?;

        self.stories.add(snapshot.stories.iter().cloned());
        self.changes.mergers.extend(&snapshot.mergers);
        self.merged.extend(snapshot.mergers.iter().flat_map(|merger| [merger.gone, merger.into]));
        let Some(window) = snapshot.windows.first() else { return Ok(()) };
        let forgotten_before = window.window_start - stories::memory(window.window_end - window.window_start);
        self.stories
            .stage_whole(&self.area, |it| it.last_window < forgotten_before && !self.merged.contains(&it.story_id))
    }

    /// Takes the rows that leave with a window, or those that stay after the last window of a step.
    pub fn add_rows(
        &mut self,
        standing: Standing,
        blocks: impl Iterator<Item = Block<HistoryRow>>,
        threads: Threads,
    ) -> Result<()> {
        for block in blocks {
            let HistoryColumns { cluster_id, story_id, .. } = HistoryColumns::of(&block);
            self.topics.count_rows(&cluster_id.into_array());
            self.stories.count_rows(&story_id.into_array());
            if standing == Standing::Open { &mut self.open } else { &mut self.settled }
                .push(&self.area, block, threads)?;
        }
        Ok(())
    }

    /// Stages all rows so far, so that [`super::History::stored_rows`] can see them.
    pub fn end_step(&mut self) -> Result<&Changes> {
        self.stage_rows(false)?;
        self.topics.end_step(&self.area)?;
        self.stories.end_step(&self.area)?;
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
            alerts: self.alerts.finish(&self.area, Threads::All)?,
            topics: self.topics.finish(&self.area)?,
            stories: self.stories.finish(&self.area)?,
            meters: self.meters.finish(&self.area, self.changes.stream)?,
            meter_changes: self.meter_changes.finish(&self.area, self.changes.stream)?,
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
