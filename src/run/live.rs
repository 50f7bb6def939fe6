//! A live run: windows close as the partitions' clocks pass them, and commits follow as they fall due.

use std::time::{Duration, Instant};

use fitstream_core::kinds::Kind;
use fitstream_core::model::{Outcome, PartitionId, Time};
use fitstream_core::window::{Rate, Shape, Watermark};
use fitstream_io::error::{Result, ignoring_a_stop};
use fitstream_io::runtime::wall_clock;

use crate::intake::DecodedBatch;
use crate::stream::{FEWEST_REJECTS_THAT_FAIL, Stream};

/// During a backlog, windows share a commit.
const WINDOWS_WAIT_AT_MOST: Duration = Duration::from_secs(1);
/// After this much silence, what was read is committed without waiting for the next checkpoint.
const QUIET_AFTER: Duration = Duration::from_secs(5);
/// Below this, a partition that runs ahead costs too little memory to be worth pausing.
const HOLD_BACK_FROM_EVENTS: usize = 50_000;
/// When nothing decodes, a run gives up at the end of the backlog, or after this many records of it.
const MOST_REJECTS_ALONE: u64 = 100_000;
const RECORDS_BEFORE_A_SUGGESTION: u64 = 200;

pub struct Live<'a, 'b, K: Kind> {
    pub stream: &'b mut Stream<'a, K>,
    /// The partitions that are so far ahead that they should not be read for now.
    pub held_back: Vec<PartitionId>,
    committed: Instant,
    heard: Instant,
    /// Until a better window has been suggested, or found needless.
    rate: Option<Rate>,
}

impl<'a, 'b, K: Kind> Live<'a, 'b, K> {
    pub fn new(stream: &'b mut Stream<'a, K>) -> Self {
        let rate = std::mem::take(&mut stream.shape_is_open).then(Rate::default);
        Self { stream, held_back: Vec::new(), committed: Instant::now(), heard: Instant::now(), rate }
    }

    pub fn take(&mut self, decoded: DecodedBatch<K::Body>) -> Result<()> {
        let (now, partition, stream) = (wall_clock(), decoded.batch.partition, &mut *self.stream);
        let valid = stream.validate(decoded, now)?;
        self.rate.iter_mut().for_each(|rate| valid.events.iter().for_each(|event| rate.add(event.time)));
        stream.admit_all(partition, valid)?;
        stream.committer.state.positions.idle = false;
        self.heard = Instant::now();
        self.give_up_from(MOST_REJECTS_ALONE)?;
        self.advance(self.stream.committer.state.clocks.watermark(self.stream.lateness(), now), now)
    }

    /// Takes word of the partitions that are read to their end. `caught_up` says that all are.
    pub fn tick(&mut self, at_end: &[PartitionId], caught_up: bool, now: Time) -> Result<()> {
        if caught_up {
            self.give_up_from(FEWEST_REJECTS_THAT_FAIL)?;
        }
        let (lateness, Stream { engine, committer, context, .. }) = (self.stream.lateness(), &mut *self.stream);
        let (grid, idle) = (engine.grid().expect("live runs have windows"), context.config.window.idle);
        let watermark = committer.state.clocks.tick(at_end, grid, idle, lateness, now);
        let all_idle = committer.state.clocks.are_all_idle(idle, now);
        self.advance(watermark, now)?;
        let Stream { engine, committer, .. } = &mut *self.stream;
        let idle = &mut committer.state.positions.idle;
        *idle = *idle || (all_idle && !engine.holds_unpublished());
        Ok(())
    }

    fn give_up_from(&self, rejects: u64) -> Result<()> {
        self.stream
            .misconfigured()
            .filter(|_| self.stream.intake.tally[Outcome::Rejected] >= rejects)
            .map_or(Ok(()), Err)
    }

    fn advance(&mut self, watermark: Option<Watermark>, now: Time) -> Result<()> {
        let (context, clocks) = (self.stream.context, &self.stream.committer.state.clocks);
        for (partition, clock) in clocks.readings(now) {
            context.stats.figures().partitions.entry(partition).or_default().clock = clock;
        }
        let is_crowded = self.stream.engine.held() >= HOLD_BACK_FROM_EVENTS || context.budget.is_half_used();
        let crowded = self.stream.engine.grid().filter(|_| is_crowded);
        let lead = crowded.map(|grid| grid.size + self.stream.lateness());
        self.held_back = lead.map(|lead| clocks.ahead(lead, context.config.window.idle, now)).unwrap_or_default();
        watermark.map_or(Ok(()), |watermark| self.stream.close(watermark))
    }

    /// `waiting` tells that no input is at hand.
    pub fn is_commit_due(&self, waiting: bool) -> bool {
        let (since, every) = (self.committed.elapsed(), self.stream.context.config.output.checkpoint_every);
        let is_time = match self.stream.committer.staged_windows() {
            0 => since >= every.duration() || self.heard.elapsed() >= QUIET_AFTER,
            _ => waiting || since >= WINDOWS_WAIT_AT_MOST,
        };
        is_time && self.stream.has_news()
    }

    /// Commits if that is due, and says whether it did.
    pub fn commit_if_due(&mut self, waiting: bool) -> Result<bool> {
        if self.is_commit_due(waiting) { self.commit() } else { Ok(false) }
    }

    /// Until something decodes, nothing counts as read, so that a run with mended settings starts over.
    pub fn commit(&mut self) -> Result<bool> {
        let stream = &mut *self.stream;
        if !stream.has_news() || stream.misconfigured().is_some() {
            return Ok(false);
        }
        let windows = stream.committer.staged_windows();
        stream.commit()?;
        self.committed = Instant::now();
        if let Some(until) = stream.engine.closed_until().filter(|_| windows > 0) {
            tracing::info!(windows, "published up to {until}");
            self.suggest_a_window();
        }
        Ok(true)
    }

    fn suggest_a_window(&mut self) {
        let seen = self.stream.intake.tally[Outcome::Accepted];
        let Some(rate) = self.rate.take_if(|_| seen >= RECORDS_BEFORE_A_SUGGESTION) else { return };
        if let (better @ Shape::Sliding { size: wanted, .. }, present @ Shape::Sliding { size, .. }) =
            (rate.projected_shape(), self.stream.committer.state.shape)
            && (wanted >= size * 3 || size >= wanted * 3)
        {
            tracing::warn!(
                "no window is set, so this run has {present}; at this rate, {better} on another output would hold a few thousand rows"
            );
        }
    }

    /// Ends the run. A signal closes no window, and loses nothing that was read.
    pub fn finish(&mut self, ended: Result<()>) -> Result<()> {
        ignoring_a_stop(ended)?;
        self.commit()?;
        self.give_up_from(1)
    }
}
