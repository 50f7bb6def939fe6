//! Making a stream's work durable and then visible, exactly once: recover, stage, commit, publish, clean up.

mod compatibility;
mod stager;

pub use compatibility::check_compatibility;
use fitstream_core::engine::{Engine, MOST_EVENTS_OF_A_SEGMENT, Progress};
use fitstream_core::kinds::Kind;
use fitstream_core::kinds::meters::LOOKING_BACK;
use fitstream_core::model::{Outcome, Span, Stage, StreamId, Tally, Time};
use fitstream_core::tables::{RejectRow, Snapshot, Table, TableName};
use fitstream_core::window::{ClosedBy, Shape};
use fitstream_io::checkpoint::{self, Chain, Delivery, Format, Positions, SegmentEntry, State, format_1, pack, unpack};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::wall_clock;
use fitstream_io::tables::{FileName, empty_parquet, from_parquet, to_parquet};

use self::compatibility::{continued, fresh};
use self::stager::{Stager, stage_bytes, stage_window};
use crate::context::Context;
use crate::intake::IntakeCounts;

pub struct Committer<'a> {
    context: &'a Context,
    pub id: StreamId,
    /// As of the last commit, but for the clocks and positions, which the reader keeps up.
    pub state: State,
    committed_positions: Positions,
    chain: Chain,
    stager: Stager,
    staged_windows: Vec<Time>,
    staged_parts: usize,
    counted: (Tally, u64),
    /// Whether the stored state has an older format or other settings, so that a commit is due without any input.
    is_outdated: bool,
    commit_was_tried: bool,
    /// After a failure, what is staged no longer matches the engine, and must never be committed.
    has_failed: bool,
}

impl<'a> Committer<'a> {
    /// Finishes what the last checkpoint promised, and carries on from it.
    pub fn recover(context: &'a Context, id: StreamId, shape: Shape) -> Result<Self> {
        let last = checkpoint::latest(&context.store, id)?;
        let chain = Chain::after(last.as_ref(), context.store.clone(), id);
        let stored = last.as_ref().map(|last| (last.state.settings.clone(), last.state.positions.topic.clone()));
        let (state, outbox) = match last {
            Some(last) => (continued(context, id, last.state, shape)?, last.outbox),
            None => (fresh(context, id, shape)?, Vec::new()),
        };
        let has_changed = stored.is_some_and(|it| it.0 != state.settings || it.1 != state.positions.topic);
        let mut committer = Self {
            context,
            id,
            committed_positions: state.positions.clone(),
            state,
            chain,
            stager: Stager::default(),
            staged_windows: Vec::new(),
            staged_parts: 0,
            counted: Default::default(),
            is_outdated: has_changed && context.options.change_settings,
            commit_was_tried: false,
            has_failed: false,
        };
        // A live run shuts out other writers before it reads. A bounded one commits once, so a failure changes nothing.
        if !context.is_live() && committer.chain.next_number() > 1 {
            committer.deliver(&outbox)?;
        }
        if committer.state.format == Format::FIRST {
            committer.is_outdated = true;
            format_1::migrate(&committer.chain, &mut committer.state, context.config.kind)
                .inspect_err(|_| committer.abandon())?;
        }
        if context.is_live() {
            committer.seal(outbox)?;
        }
        Ok(committer)
    }

    /// Whether no event has ever been committed.
    pub fn is_fresh(&self) -> bool {
        self.state.progress == Progress::new(self.id)
    }

    pub fn restore<K: Kind>(&self, engine: &mut Engine<K>) -> Result<()> {
        if let Some(path) = &self.state.memories {
            engine.restore_memories(self.chain.load(path, unpack)?);
        }
        for segment in &self.state.segments {
            let backdating = if segment.needs_backdating { LOOKING_BACK } else { Span::ZERO };
            engine.restore_events(self.chain.load(&segment.path, unpack)?, backdating);
        }
        engine.mark_stored();
        Ok(())
    }

    pub fn has_news(&self) -> bool {
        self.is_outdated || !self.staged_windows.is_empty() || self.state.positions != self.committed_positions
    }

    pub fn staged_windows(&self) -> usize {
        self.staged_windows.len()
    }

    pub fn stage_window(&mut self, snapshot: Snapshot) -> Result<()> {
        let end = snapshot.windows[0].window_end;
        let another_follows = !self.context.is_live() && snapshot.windows[0].closed_by != ClosedBy::End;
        self.staged_windows.push(end);
        self.state.tables.extend([TableName::Windows, TableName::Clusters, TableName::Members, TableName::Features]);
        let name = FileName::of_window(end, &self.context.config.timezone, self.id);
        let (chain, timings) = (self.chain.clone(), self.context.stats.timings.clone());
        self.submit(move || {
            let files = Stage::Write.measure(&*timings, || stage_window(&chain, &name, snapshot, another_follows))?;
            Ok(Delivery { files, window: Some(end) })
        })?;
        // The budget has room for one window on its way out, and not for a queue of them.
        if self.context.budget.is_half_used() {
            self.stager.wait().inspect_err(|_| self.has_failed = true)?;
        }
        Ok(())
    }

    pub fn stage_rejects(&mut self, rows: Vec<RejectRow>) -> Result<()> {
        self.stage_part(rows)?;
        // Every stream would otherwise have a thread, and a queue, of a flood's rejects.
        self.stager.wait().inspect_err(|_| self.has_failed = true)
    }

    fn stage_part<T: Table + 'static>(&mut self, rows: Vec<T>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.state.tables.insert(T::NAME);
        let today = wall_clock().date(&self.context.config.timezone);
        let chain = self.chain.clone();
        let name = FileName::of_checkpoint(today, self.id, chain.next_number(), self.staged_parts);
        self.staged_parts += 1;
        self.submit(move || {
            Ok(Delivery { files: vec![stage_bytes(&chain, T::NAME, &name, to_parquet(&rows))?], window: None })
        })
    }

    fn submit(&mut self, job: impl FnOnce() -> Result<Delivery> + Send + 'static) -> Result<()> {
        self.stager.submit(job).inspect_err(|_| self.has_failed = true)
    }

    /// Makes all that was read and closed since the last commit durable, and then visible.
    pub fn commit<K: Kind>(&mut self, engine: &Engine<K>, intake: &mut IntakeCounts) -> Result<()> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(Error::Stopped);
        }
        self.stage_part(intake.take_rejects())?;
        self.stage_part(intake.take_intake(self.chain.next_number(), wall_clock()))?;
        let context = self.context;
        Stage::Commit.measure(&*context.stats.timings, || {
            self.save(engine)?;
            let outbox = self.stager.finish()?;
            self.seal(outbox)
        })?;
        let mut figures = context.stats.figures();
        Outcome::ALL.iter().for_each(|&it| figures.events[it] += intake.tally[it] - self.counted.0[it]);
        figures.late += intake.late - self.counted.1;
        figures.windows_published += self.staged_windows.len() as u64;
        figures.latest_window = figures.latest_window.max(self.staged_windows.last().copied());
        figures.checkpoints += 1;
        self.counted = (intake.tally, intake.late);
        self.staged_windows.clear();
        self.staged_parts = 0;
        self.has_failed = false;
        Ok(())
    }

    /// Stages the events that are new, and the groups' memories if a window has closed.
    fn save<K: Kind>(&mut self, engine: &Engine<K>) -> Result<()> {
        let (chain, state) = (&self.chain, &mut self.state);
        let saved = std::mem::replace(&mut state.progress, engine.progress().clone());
        if state.shape == Shape::All {
            return Ok(());
        }
        let late_before = engine.late_before();
        state.segments.retain(|segment| Some(segment.newest) >= late_before);
        let (mut from, mut events) =
            (saved.next_arrival, (state.progress.next_arrival.0 - saved.next_arrival.0) as usize);
        // Like the carries of a binary counter, this keeps the list short and rewrites an event few times.
        // Segments that were saved together share their arrivals, and stay until their events have expired.
        while let Some((last, before)) = state.segments.split_last()
            && last.events <= events
            && last.events + events <= MOST_EVENTS_OF_A_SEGMENT
            && before.last().is_none_or(|before| before.from != last.from)
        {
            (from, events) = (last.from, events + last.events);
            state.segments.pop();
        }
        let mut segments = engine.save_events(from);
        let mut next = segments.next();
        while let Some(segment) = next.take() {
            let mut bytes = Vec::new();
            rayon::in_place_scope(|pool| {
                pool.spawn(|_| bytes = pack(&segment));
                next = segments.next();
            });
            let (path, events) = (chain.stage("segment", bytes)?, segment.times().count());
            let newest = segment.times().max().expect("a segment has events");
            state.segments.push(SegmentEntry { path, from, events, newest, needs_backdating: false });
        }
        if saved.open != state.progress.open {
            state.memories = Some(chain.stage("memories", pack(&engine.save_memories()))?);
        }
        Ok(())
    }

    fn seal(&mut self, mut outbox: Vec<Delivery>) -> Result<()> {
        let missing = TableName::ALL.iter().filter(|&&table| self.state.tables.insert(table));
        let files =
            missing.map(|&table| stage_bytes(&self.chain, table, &FileName::placeholder(), empty_parquet(table)));
        outbox.insert(0, Delivery { files: files.collect::<Result<_>>()?, window: None });
        self.commit_was_tried = true;
        self.chain.commit(&self.state, &outbox)?;
        (self.commit_was_tried, self.is_outdated) = (false, false);
        self.committed_positions = self.state.positions.clone();
        self.deliver(&outbox)
    }

    fn deliver(&self, outbox: &[Delivery]) -> Result<()> {
        let store = &self.context.store;
        outbox.iter().try_for_each(|delivery| delivery.publish(store))?;
        store.sync()?;
        for delivery in outbox {
            // Staged files are removed only after this, so a window without them has been sent.
            if let (Some(sink), Some(end), Some(clusters)) =
                (&self.context.sink, delivery.window, delivery.files.first())
                && let Some(bytes) = store.read(&clusters.staged)?
            {
                let rows = from_parquet(bytes).map_err(|why| Error::output(store.place(&clusters.staged), why))?;
                sink.send(self.id, end, &rows)?;
            }
        }
        self.chain.clean(&self.state)
    }

    /// Removes what was staged in vain. After a commit whose outcome is unknown, it may be needed.
    pub fn abandon(&mut self) {
        drop(self.stager.finish());
        if !self.commit_was_tried
            && let Err(error) = self.chain.abandon()
        {
            tracing::debug!("staged files are left for the next run to remove: {error}");
        }
    }
}
