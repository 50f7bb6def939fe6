//! The engine takes events and watermarks, and returns a snapshot of each window that closes.
//!
//! It holds all state, can be saved and restored, and touches no file, socket or wall clock.

mod admitting;
mod analysis;
mod budget;
mod excess;
mod findings;
mod following;
mod group;
mod members;
mod news;
mod repair;
mod revising;
mod saving;
mod standing;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub use admitting::no_time;
pub use analysis::cluster_window;
pub use budget::Budget;
pub use excess::Limit;
use jiff::tz::TimeZone;
pub use news::story_name;
pub use revising::Stragglers;
pub use saving::{MOST_EVENTS_OF_A_SEGMENT, Segment};
use serde::{Deserialize, Serialize};
pub use standing::{ClosedWindow, WindowRows};

use self::budget::Claim;
use self::excess::Excess;
pub use self::group::Memory;
use self::group::{Group, Need};
use self::standing::GroupRows;
use crate::error::Result;
use crate::kinds::{Closing, Held, Kind, Rows, Run};
use crate::model::{ClusterId, Forgotten, KindName, Period, Span, Stage, StageObserver, StoryId, StreamId, Text, Time};
use crate::pool::{Threads, discard};
use crate::tables::Snapshot;
use crate::track::Unused;
use crate::window::{Arrival, ClosedBy, Grid, Pane, Shape, Watermark, Window, WindowIx, WindowSettings};

/// A window of fewer events is done before a thread of the pool would be awake.
const EVENTS_WORTH_THE_POOL: usize = 500;
/// The one pane and window of `window.size = "all"`.
const WHOLE: Pane = Pane { first: WindowIx(0), last: WindowIx(0) };

pub type Capture = Arc<dyn Fn(Window, Rows) + Send + Sync>;

#[derive(Clone)]
pub struct EngineSettings {
    pub kind: KindName,
    pub shape: Shape,
    pub zone: TimeZone,
    pub run: Run,
    pub window: WindowSettings,
    pub budget: Arc<Budget>,
    /// Whether the process reads its windows again for reports, which takes memory too.
    pub makes_reports: bool,
    /// The `group_key` of events that have no group.
    pub ungrouped: Text,
    pub timings: Arc<dyn StageObserver>,
    /// Takes the rows of each window in place of the analysis, so that no snapshot comes of them.
    pub capture: Option<Capture>,
}

/// The engine's counters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The first window that has not closed, once any has.
    pub open: Option<WindowIx>,
    pub earliest: Option<Time>,
    next_cluster: ClusterId,
    /// Absent until there has been a story.
    #[serde(default)]
    next_story: Option<StoryId>,
    pub next_arrival: Arrival,
    #[serde(default)]
    excess: Excess,
    /// Where the input ended, if that closed the last window.
    #[serde(default)]
    cut_at: Option<Time>,
    /// Of the first vector that a post brought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    vector_length: Option<usize>,
}

impl Progress {
    pub fn new(stream: StreamId) -> Self {
        let (next_cluster, next_arrival) = (stream.first_cluster_id(), Arrival::default());
        Self {
            open: None,
            earliest: None,
            next_cluster,
            next_story: None,
            next_arrival,
            excess: Excess::default(),
            cut_at: None,
            vector_length: None,
        }
    }
}

pub struct Engine<K: Kind> {
    kind: Arc<K>,
    settings: EngineSettings,
    /// Absent when all input is one window.
    grid: Option<Grid>,
    groups: BTreeMap<Text, Box<Group<K>>>,
    /// How many groups have events in each open window.
    attendance: BTreeMap<WindowIx, usize>,
    progress: Progress,
    /// The bounds of `progress.open`, and the latest event's pane: both spare time-zone lookups.
    open: Option<Window>,
    latest_pane: (Pane, Range<Time>),
    held: usize,
    /// Of all groups together.
    need: Need,
    claim: Claim,
    horizon: Time,
    revised: Option<Period>,
}

impl<K: Kind> Engine<K> {
    pub fn new(kind: Arc<K>, settings: EngineSettings, progress: Progress) -> Self {
        let grid = match settings.shape {
            Shape::All => None,
            Shape::Sliding { size, slide } => Some(Grid::new(size, slide, settings.zone.clone())),
        };
        let open = grid.as_ref().zip(progress.open).map(|(grid, open)| grid.window(open));
        let latest_pane = (WHOLE, Time::EPOCH..Time::EPOCH);
        let lateness = settings.window.lateness.unwrap_or(K::WINDOW.lateness);
        // Beside those of a window and its lateness: one that is filling, one begun, and one for all that is ahead.
        let open_panes = |grid: &Grid| ((grid.size + lateness).micros() / grid.slide.micros()) as usize + 3;
        let open_panes = grid.as_ref().filter(|_| settings.run == Run::Live).map(open_panes);
        Self {
            claim: Claim::new(settings.budget.clone(), open_panes),
            kind,
            settings,
            grid,
            groups: BTreeMap::new(),
            attendance: BTreeMap::new(),
            progress,
            open,
            latest_pane,
            held: 0,
            need: Need::default(),
            horizon: Time::MAX,
            revised: None,
        }
    }

    pub fn grid(&self) -> Option<&Grid> {
        self.grid.as_ref()
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// For one window of all posts or records, before it closes: the arrival of each of its `members`.
    pub fn arrivals(&self) -> Vec<Arrival> {
        self.groups.values().flat_map(|group| group.held.arrivals(WHOLE.first)).collect()
    }

    /// Events before this time have missed all their windows, and must not be admitted.
    pub fn late_before(&self) -> Option<Time> {
        self.open.map(|open| open.start)
    }

    /// Every window that ends at or before this time has closed.
    pub fn closed_until(&self) -> Option<Time> {
        Some(self.grid.as_ref()?.end(self.progress.open?.previous()))
    }

    /// Whether some event is in no published window yet.
    pub fn holds_unpublished(&self) -> bool {
        self.newest_time().is_some_and(|newest| Some(newest) >= self.closed_until())
    }

    /// The watermarks that close the windows up to the first with the newest event. Only that one is closed by the end.
    pub fn end_of_input(&self) -> Vec<Watermark> {
        let Some(newest) = self.newest_time() else { return Vec::new() };
        let time = self.grid.as_ref().map_or(newest, |grid| grid.end(grid.first_holding(newest)));
        vec![
            Watermark { time: time - Span::MICROSECOND, cause: ClosedBy::Watermark },
            Watermark { time, cause: ClosedBy::End },
        ]
    }

    pub fn newest_time(&self) -> Option<Time> {
        self.groups.values().filter_map(|group| group.panes.newest_time()).max()
    }

    /// The time up to which history has all that this stream will bring, unless something comes late.
    /// Where windows end at midnight, nothing is added before the next. But a file that ends during a meter's day
    /// leaves that day unfinished.
    pub fn finished_until(&self) -> Option<Time> {
        let (closed_until, next_end) = self.closed_until().zip(self.open.map(|open| open.end))?;
        if self.grid.as_ref()?.slide.whole_days().is_none() {
            return Some(closed_until);
        }
        let ends_early = |cut: Time| cut.max(self.newest_time().unwrap_or(cut)) + self.kind.resolution() < closed_until;
        let is_unfinished = K::TAKES_LATE_EVENTS && self.progress.cut_at.is_some_and(ends_early);
        Some(if is_unfinished { closed_until } else { next_end } - Span::MICROSECOND)
    }

    /// Takes the forgotten rows out of all that is held.
    pub fn forget(&mut self, forgotten: &Forgotten) {
        if !forgotten.is_empty() {
            for group in self.groups.values_mut() {
                group.held.forget(forgotten, &self.settings.zone);
                K::forget(&mut group.memory.carry, forgotten);
            }
        }
    }

    pub fn is_due(&self, watermark: Watermark) -> bool {
        self.open.is_none_or(|open| open.end <= watermark.time) && self.next_due(watermark).is_some()
    }

    /// Closes the next window that the watermark has passed. Call it until it returns `None`.
    pub fn close_next(&mut self, watermark: Watermark) -> Result<Option<ClosedWindow>> {
        if self.open.is_some_and(|open| watermark.time < open.end) {
            return Ok(None);
        }
        while let Some(window) = self.next_due(watermark) {
            let (closing, is_small) = (self.closing(window, watermark.cause), self.held < EVENTS_WORTH_THE_POOL);
            self.progress.cut_at = (watermark.cause == ClosedBy::End).then(|| self.newest_time()?.known()).flatten();
            // From inside the pool, each parallel step starts without putting a thread to sleep and waking another.
            let closed = if is_small { self.close(closing) } else { rayon::scope(|_| self.close(closing)) }?;
            self.set_open(window.index.next());
            if !closed.snapshot.windows.is_empty() {
                return Ok(Some(closed));
            }
        }
        // Empty windows close too, but only after a first one with rows: until then nothing can be late.
        if let Some((grid, open)) = self.grid.as_ref().zip(self.progress.open) {
            self.set_open(grid.first_holding(watermark.time).max(open));
        }
        Ok(None)
    }

    fn set_open(&mut self, index: WindowIx) {
        if self.progress.open.replace(index) == Some(index) {
            return;
        }
        self.attendance = self.attendance.split_off(&index);
        self.progress.excess.forget_before(index);
        self.claim.refill(index);
        self.open = self.grid.as_ref().map(|grid| grid.window(index));
    }

    fn next_due(&self, watermark: Watermark) -> Option<Window> {
        let &first = self.attendance.keys().next()?;
        match &self.grid {
            Some(grid) => Some(grid.window(first)).filter(|window| window.end <= watermark.time),
            None => (watermark.cause == ClosedBy::End).then(|| Window {
                index: WHOLE.first,
                start: self.progress.earliest.unwrap_or(Time::EPOCH),
                end: watermark.time.known().unwrap_or(Time::EPOCH) + Span::MICROSECOND,
            }),
        }
    }

    fn closing(&self, window: Window, cause: ClosedBy) -> Closing {
        let slack = self.kind.resolution();
        let starts_late = self.progress.earliest.is_some_and(|earliest| earliest - slack > window.start);
        let ends_early = || self.newest_time().is_some_and(|newest| newest + slack < window.end);
        let partial = self.grid.is_some() && (starts_late || (cause == ClosedBy::End && ends_early()));
        let next_start = self.grid.as_ref().map(|grid| grid.start(window.index.next()));
        let excess = self.progress.excess.within(window.index);
        Closing { window, next_start, run: self.settings.run, cause, partial, excess }
    }

    fn close(&mut self, closing @ Closing { window, next_start, .. }: Closing) -> Result<ClosedWindow> {
        let (kind, settings, mut snapshot) = (&*self.kind, &self.settings, Snapshot::default());
        let mut groups = Vec::new();
        for (key, group) in &mut self.groups {
            group.forget_the_distant(kind, settings, key, window);
            if group.panes.oldest().is_none_or(|pane| pane.first > window.index) {
                continue;
            }
            let Group { panes, held, memory, .. } = &mut **group;
            let mut rows = Stage::Rows.measure(&*settings.timings, || kind.rows(held, &mut memory.carry, closing))?;
            let (count, events_before, delayed) = (rows.count(), panes.contents().events, panes.close(window.index));
            self.held -= events_before - panes.contents().events;
            let heading = findings::Heading {
                settings,
                closing,
                group: key,
                delayed,
                previous_end: memory.last_end,
                earliest: self.progress.earliest,
            };
            let standings = rows.iter().map(|row| K::standing(held, row, closing)).collect();
            let unused = Unused { cluster: &mut self.progress.next_cluster, story: &mut self.progress.next_story };
            // The rows stand by themselves, so what leaves can make room for the clustering.
            let expire = || match next_start.filter(|_| panes.count() > 0) {
                Some(next_start) => held.expire(window.index, next_start),
                None => *held = K::Held::default(),
            };
            let analyse = || match &settings.capture {
                Some(capture) => capture(window, rows),
                None if count > 0 => {
                    analysis::analyse(kind, &mut rows, &heading, &mut memory.past, unused, &mut snapshot);
                    groups.push(GroupRows::of(&mut rows, standings));
                    discard(rows, count);
                }
                None => {}
            };
            let mut reviewed = Snapshot::default();
            let review = || {
                if settings.capture.is_none() && count > 0 {
                    Stage::Describe
                        .measure(&*settings.timings, || kind.review(key, &mut memory.carry, window, &mut reviewed));
                }
            };
            let beside = if K::IS_REVIEWED && count >= EVENTS_WORTH_THE_POOL { Threads::All } else { Threads::One };
            beside.both(|| Threads::for_rows(count).both(expire, analyse), review);
            snapshot.meters.append(&mut reviewed.meters);
            snapshot.changes.append(&mut reviewed.changes);
            snapshot.alerts.append(&mut reviewed.alerts);
            memory.last_end = Some(window.end);
            memory.unseen_from = self.progress.next_arrival;
            group.weigh(kind, settings, key);
        }
        self.groups.retain(|_, group| !group.is_silent() || group.memory.last_end.is_some());
        self.forget_the_silent();
        self.add_up_needs();
        Ok(ClosedWindow { rows: WindowRows { members: snapshot.members.clone(), groups }, snapshot })
    }
}
