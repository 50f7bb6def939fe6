//! Making a stream's work durable and then visible, exactly once: recover, stage, commit, publish, clean up.

mod compatibility;
mod recording;
mod stager;

pub use compatibility::check_compatibility;
use fitstream_core::engine::{Engine, MOST_EVENTS_OF_A_SEGMENT, Progress};
use fitstream_core::kinds::Kind;
use fitstream_core::kinds::meters::LOOKING_BACK;
use fitstream_core::model::{Outcome, RowKey, Span, Stage, StreamId, Tally, Time};
use fitstream_core::tables::{AlertRow, RejectRow, Table, TableName};
use fitstream_core::window::{Arrival, Grid, Shape};
use fitstream_io::checkpoint::{
    self, Chain, Delivery, Format, GrowingFile, Positions, SegmentEntry, StagedFile, State, format_1,
};
use fitstream_io::error::{Error, Result};
use fitstream_io::forgotten::{self, Origin};
use fitstream_io::packing::{pack, pack_large, unpack};
use fitstream_io::runtime::wall_clock;
use fitstream_io::tables::{FileName, empty_parquet, from_parquet, to_parquet};

use self::compatibility::{continued, fresh};
use self::recording::Recording;
use self::stager::{Stager, stage_bytes};
use crate::context::Context;
use crate::intake::IntakeCounts;
use crate::{alerts, report};

/// Each checkpoint rewrites the file, so it must stay quick to write.
const BYTES_OF_A_GROWING_FILE: usize = 1 << 20;

/// Of one commit, which may have years of input.
const ALERTS_LOGGED: usize = 20;

pub struct Committer<'a> {
    context: &'a Context,
    pub id: StreamId,
    /// As of the last commit, but for the clocks and positions, which the reader keeps up.
    pub state: State,
    committed_positions: Positions,
    chain: Chain,
    stager: Stager,
    recording: Recording,
    /// History has the held events that arrived before this one, if a closed window has their time.
    recorded_until: Arrival,
    memories_have_changed: bool,
    /// The ids that delete notices have named since the last commit.
    pub noticed: Vec<RowKey>,
    /// How many requests to forget the process knew of at the last commit.
    requests: u64,
    staged_windows: Vec<Time>,
    staged_alerts: Vec<AlertRow>,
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
        let changeable = |state: &State| (state.settings.clone(), state.positions.topic.clone(), state.model.clone());
        let stored = last.as_ref().map(|last| changeable(&last.state));
        let (state, outbox) = match last {
            Some(last) => (continued(context, id, last.state, shape)?, last.outbox),
            None => (fresh(context, id, shape)?, Vec::new()),
        };
        let has_changed = stored.is_some_and(|it| it != changeable(&state));
        let mut committer = Self {
            context,
            id,
            committed_positions: state.positions.clone(),
            recorded_until: state.progress.next_arrival,
            state,
            chain,
            stager: Stager::default(),
            recording: Recording::default(),
            memories_have_changed: false,
            noticed: Vec::new(),
            requests: 0,
            staged_windows: Vec::new(),
            staged_alerts: Vec::new(),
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
        let open_from = match committer.state.shape {
            Shape::Sliding { size, slide } => {
                let grid = Grid::new(size, slide, context.config.timezone.clone());
                committer.state.progress.open.map(|open| grid.start(open))
            }
            Shape::All => None,
        };
        committer.catch_history_up(&outbox, open_from).inspect_err(|_| committer.abandon())?;
        context.forgetting.refresh(&context.store)?;
        committer.requests = context.forgetting.list().requests;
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
        engine.forget(&self.context.forgetting.list().forgotten);
        Ok(())
    }

    pub fn has_news(&self) -> bool {
        self.is_outdated || !self.staged_windows.is_empty() || self.state.positions != self.committed_positions
    }

    pub fn staged_windows(&self) -> usize {
        self.staged_windows.len()
    }

    pub fn stage_rejects(&mut self, rows: Vec<RejectRow>) -> Result<()> {
        self.stage_part(rows, None)?;
        // Every stream would otherwise have a thread, and a queue, of a flood's rejects.
        self.wait()
    }

    /// Rows that are given with their `bytes` go to the end of the day's file, while that is small.
    fn stage_part<T: Table + 'static>(&mut self, rows: Vec<T>, bytes: Option<usize>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.state.tables.insert(T::NAME);
        let (chain, today) = (self.chain.clone(), wall_clock().date(&self.context.config.timezone));
        let mut name = FileName::of_checkpoint(today, self.id, chain.next_number(), self.staged_parts);
        let mut extends = None;
        self.staged_parts += 1;
        if let Some(bytes) = bytes {
            let has_room =
                |file: &GrowingFile| file.name.date() == Some(today) && file.bytes + bytes <= BYTES_OF_A_GROWING_FILE;
            let earlier = self.state.growing.remove(&T::NAME).filter(has_room);
            extends = earlier.as_ref().map(|_| chain.next_number());
            let file = earlier.unwrap_or(GrowingFile { name, bytes: 0 });
            name = file.name.clone();
            self.state.growing.insert(T::NAME, GrowingFile { bytes: file.bytes + bytes, ..file });
        }
        self.submit(move || {
            let file = stage_bytes(&chain, T::NAME, &name, to_parquet(&rows))?;
            Ok(Some(Delivery::of(vec![StagedFile { extends, ..file }])))
        })
    }

    /// For a file that only the output's upkeep reads.
    fn stage_note(&mut self, (target, bytes): (String, Vec<u8>)) -> Result<()> {
        let chain = self.chain.clone();
        self.submit(move || {
            let file = StagedFile::new(chain.stage("staged", bytes)?, target);
            Ok(Some(Delivery::of(vec![file])))
        })
    }

    fn submit(&mut self, job: impl FnOnce() -> Result<Option<Delivery>> + Send + 'static) -> Result<()> {
        self.stager.submit(job).inspect_err(|_| self.has_failed = true)
    }

    fn wait(&mut self) -> Result<()> {
        self.stager.wait().inspect_err(|_| self.has_failed = true)
    }

    /// Makes all that was read and closed since the last commit durable, and then visible.
    pub fn commit<K: Kind>(&mut self, engine: &mut Engine<K>, intake: &mut IntakeCounts) -> Result<()> {
        if std::mem::replace(&mut self.has_failed, true) {
            return Err(Error::Stopped);
        }
        let (context, reject_bytes) = (self.context, intake.reject_bytes);
        self.finish_recording()?;
        self.stage_part(intake.take_rejects(), Some(reject_bytes))?;
        let counts = intake.take_intake(self.chain.next_number(), wall_clock());
        let bytes = size_of_val(&*counts);
        self.stage_part(counts, Some(bytes))?;
        if let Some(period) = engine.take_revised_period().filter(|_| !context.config.report.is_empty()) {
            self.stage_note(report::note_of_revision(period))?;
        }
        if !self.noticed.is_empty() {
            let keys = std::mem::take(&mut self.noticed);
            self.stage_note(forgotten::addition(keys, Origin::Noticed))?;
        }
        // Their notes follow history, from which they are sent.
        let alerts = std::mem::take(&mut self.staged_alerts);
        for alert in &alerts {
            let notes = alerts::notes_of(alert, self.id, &context.destinations);
            notes.into_iter().try_for_each(|note| self.stage_note(note))?;
        }
        Stage::Commit.measure(&*context.stats.timings, || {
            self.save(engine)?;
            let outbox = self.stager.finish()?;
            self.seal(outbox)
        })?;
        // The quote stays out of the log, which no erasure reaches.
        let (unlogged, latest) = alerts.split_at(alerts.len().saturating_sub(ALERTS_LOGGED));
        if !unlogged.is_empty() {
            tracing::info!("{} alerts came before these; history/alerts has all", unlogged.len());
        }
        for alert in latest {
            let group = if alert.group_key.is_empty() { String::new() } else { format!(" in {}", alert.group_key) };
            tracing::info!("alert {}{group}: {}", alert.alert_id, alert.gist());
        }
        context.stats.figures().alerts += alerts.len() as u64;
        Stage::History.measure(&*context.stats.timings, || context.history.compact(self.id))?;
        // `forget` adds to the list and then looks at the files. So it has seen these, or its request is seen here.
        context.forgetting.refresh(&context.store)?;
        let requests = context.forgetting.list().requests;
        if std::mem::replace(&mut self.requests, requests) != requests {
            context.forgetting.want_an_erasure();
        }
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

    /// Stages the events that are new, and the groups' memories if they have changed.
    fn save<K: Kind>(&mut self, engine: &Engine<K>) -> Result<()> {
        let (chain, state) = (&self.chain, &mut self.state);
        let saved = std::mem::replace(&mut state.progress, engine.progress().clone());
        (state.finished_until, self.recorded_until) = (engine.finished_until(), state.progress.next_arrival);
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
        if std::mem::take(&mut self.memories_have_changed) || saved.open != state.progress.open {
            let memories = pack_large(&engine.save_memories(&self.context.forgetting.list().forgotten));
            state.memories = Some(chain.stage("memories", memories)?);
        }
        Ok(())
    }

    fn seal(&mut self, mut outbox: Vec<Delivery>) -> Result<()> {
        let missing = TableName::ALL.iter().filter(|&&table| self.state.tables.insert(table));
        let files =
            missing.map(|&table| stage_bytes(&self.chain, table, &FileName::placeholder(), empty_parquet(table)));
        outbox.insert(0, Delivery::of(files.collect::<Result<_>>()?));
        self.commit_was_tried = true;
        self.chain.commit(&self.state, &outbox)?;
        (self.commit_was_tried, self.is_outdated) = (false, false);
        self.committed_positions = self.state.positions.clone();
        self.deliver(&outbox)
    }

    fn deliver(&self, outbox: &[Delivery]) -> Result<()> {
        let store = &self.context.store;
        outbox.iter().try_for_each(|delivery| delivery.publish(&self.context.history))?;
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
        self.recording = Recording::default();
        if !self.commit_was_tried
            && let Err(error) = self.chain.abandon()
        {
            tracing::debug!("staged files are left for the next run to remove: {error}");
        }
    }
}
