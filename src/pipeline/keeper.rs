//! Keeping one stream durable: recover, stage, commit, publish, clean up.

use super::Context;
use super::ledger::Ledger;
use super::stager::{self, Stager};
use crate::checkpoint::{self, Chain, Delivery, Positions, SegmentEntry, State};
use crate::config::refuse_changes;
use crate::engine::{Engine, Progress};
use crate::error::{Error, Result};
use crate::kinds::Kind;
use crate::model::{Stage, StreamId, Tally, Time};
use crate::tables::{FileName, RejectRow, Snapshot, Table, TableName, empty_parquet};
use crate::window::{Clocks, Shape};

/// A larger segment is not rewritten, and goes whole once its events have expired.
const MOST_EVENTS_MERGED: usize = 100_000;

/// When a run shuts out other writers.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// A live run, before it reads.
    AtOnce,
    /// A bounded run, which commits once. If it fails, the output is as it was.
    AtCommit,
}

pub struct Keeper<'a> {
    context: &'a Context,
    pub id: StreamId,
    /// As of the last commit, but for the clocks and positions, which the reader keeps up.
    pub state: State,
    chain: Chain,
    stager: Stager,
    staged_windows: Vec<Time>,
    staged_parts: usize,
    counted: (Tally, u64),
    commit_was_tried: bool,
}

impl<'a> Keeper<'a> {
    /// Finishes what the last checkpoint promised, and carries on from it.
    pub fn recover(context: &'a Context, id: StreamId, shape: Shape, claim: Claim) -> Result<Self> {
        let last = checkpoint::latest(&context.store, id)?;
        let chain = Chain::after(last.as_ref(), context.store.clone(), id);
        let (state, outbox) = match last {
            Some(last) => (continued(context, last.state, shape)?, last.outbox),
            None => (fresh(context, id, shape)?, Vec::new()),
        };
        let mut keeper = Self {
            context,
            id,
            state,
            chain,
            stager: Stager::default(),
            staged_windows: Vec::new(),
            staged_parts: 0,
            counted: Default::default(),
            commit_was_tried: false,
        };
        if claim == Claim::AtOnce {
            keeper.seal(outbox)?;
        } else if keeper.chain.next_number() > 1 {
            keeper.deliver(&outbox)?;
        }
        Ok(keeper)
    }

    /// Whether no event has ever been committed.
    pub fn is_fresh(&self) -> bool {
        self.state.progress == Progress::new(self.id)
    }

    pub fn restore<K: Kind>(&self, engine: &mut Engine<K>) -> Result<()> {
        for segment in &self.state.segments {
            self.chain.load(&segment.path, |bytes| engine.restore_events(bytes))?;
        }
        self.state.memories.iter().try_for_each(|path| self.chain.load(path, |bytes| engine.restore_memories(bytes)))
    }

    pub fn staged_windows(&self) -> usize {
        self.staged_windows.len()
    }

    pub fn stage_window(&mut self, snapshot: Snapshot) -> Result<()> {
        let end = snapshot.windows[0].window_end;
        self.staged_windows.push(end);
        self.state.tables.extend([TableName::Windows, TableName::Clusters, TableName::Members, TableName::Features]);
        let name = FileName::of_window(end, &self.context.config.timezone, self.id);
        let (shelf, timings) = (self.chain.shelf(), self.context.stats.timings.clone());
        self.stager.submit(move || {
            timings.measure(Stage::Write, || {
                Ok(Delivery { files: stager::stage_window(&shelf, &name, &snapshot)?, messages: None })
            })
        })
    }

    pub fn stage_rejects(&mut self, rows: Vec<RejectRow>) -> Result<()> {
        self.stage_part(rows)
    }

    fn stage_part<T: Table + 'static>(&mut self, rows: Vec<T>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.state.tables.insert(T::NAME);
        let today = Time::now().date(&self.context.config.timezone);
        let (name, shelf) =
            (FileName::of_checkpoint(today, self.id, self.chain.next_number(), self.staged_parts), self.chain.shelf());
        self.staged_parts += 1;
        self.stager
            .submit(move || Ok(Delivery { files: vec![stager::stage_table(&shelf, &name, &rows)?], messages: None }))
    }

    /// Makes all that was read and closed since the last commit durable, and then visible.
    pub fn commit<K: Kind>(&mut self, engine: &Engine<K>, ledger: &mut Ledger) -> Result<()> {
        self.stage_part(ledger.take_rejects())?;
        self.stage_part(ledger.take_intake(self.chain.next_number(), Time::now()))?;
        let context = self.context;
        context.stats.timings.measure(Stage::Commit, || {
            self.save(engine)?;
            let outbox = self.stager.finish()?;
            self.seal(outbox)
        })?;
        let mut figures = context.stats.figures();
        figures.add_events(self.counted.0, ledger.tally);
        figures.late += ledger.late - self.counted.1;
        figures.windows_published += self.staged_windows.len() as u64;
        figures.latest_window = figures.latest_window.max(self.staged_windows.last().copied());
        figures.checkpoints += 1;
        self.counted = (ledger.tally, ledger.late);
        self.staged_windows.clear();
        self.staged_parts = 0;
        Ok(())
    }

    /// Stages the events that are new, and the groups' memories if a window has closed.
    fn save<K: Kind>(&mut self, engine: &Engine<K>) -> Result<()> {
        let (shelf, state) = (self.chain.shelf(), &mut self.state);
        let saved = std::mem::replace(&mut state.progress, engine.progress().clone());
        if state.shape == Shape::All {
            return Ok(());
        }
        let late_before = engine.late_before();
        state.segments.retain(|segment| segment.newest >= late_before);
        let (mut from, mut events) =
            (saved.next_arrival, (state.progress.next_arrival.0 - saved.next_arrival.0) as usize);
        // Like the carries of a binary counter, this keeps the list short and rewrites an event few times.
        while let Some(last) =
            state.segments.pop_if(|last| last.events <= events && last.events + events <= MOST_EVENTS_MERGED)
        {
            (from, events) = (last.from, events + last.events);
        }
        if let Some(segment) = engine.save_events(from) {
            let path = shelf.put("segment", segment.bytes)?;
            state.segments.push(SegmentEntry { path, from, events: segment.events, newest: Some(segment.newest) });
        }
        if !saved.has_same_open_window(&state.progress) {
            state.memories = Some(shelf.put("memories", engine.save_memories())?);
        }
        Ok(())
    }

    fn seal(&mut self, mut outbox: Vec<Delivery>) -> Result<()> {
        let (shelf, mut placeholders) = (self.chain.shelf(), Delivery::default());
        for &table in TableName::ALL.iter().filter(|&&table| self.state.tables.insert(table)) {
            placeholders.files.push(stager::stage_bytes(
                &shelf,
                table,
                &FileName::placeholder(),
                empty_parquet(table),
            )?);
        }
        outbox.insert(0, placeholders);
        self.commit_was_tried = true;
        self.chain.commit(&self.state, &outbox)?;
        self.commit_was_tried = false;
        self.deliver(&outbox)
    }

    fn deliver(&self, outbox: &[Delivery]) -> Result<()> {
        let store = &self.context.store;
        outbox.iter().try_for_each(|delivery| delivery.publish(store))?;
        store.sync()?;
        self.chain.clean(&self.state)
    }

    /// Removes what was staged in vain. After a commit whose fate is unknown, it may be needed.
    pub fn abandon(&mut self) {
        drop(self.stager.finish());
        if !self.commit_was_tried
            && let Err(error) = self.chain.abandon()
        {
            tracing::debug!("staged files are left for the next run to remove: {error}");
        }
    }
}

fn fresh(context: &Context, id: StreamId, shape: Shape) -> Result<State> {
    let store = &context.store;
    for table in TableName::ALL {
        // Tables are listed first: they appear only after a checkpoint, which another stream may be making.
        if !store.list(table.as_str())?.is_empty() && !checkpoint::any(store)? {
            let problem =
                format!("it has a `{table}` folder but no checkpoint, and nothing is overwritten; use another output");
            return Err(Error::output(store, problem));
        }
    }
    Ok(State {
        settings: context.config.shaping(),
        shape,
        progress: Progress::new(id),
        clocks: Clocks::default(),
        positions: Positions::default(),
        segments: Vec::new(),
        memories: None,
        tables: Default::default(),
    })
}

/// The stored state under the present settings, which must fit it.
fn continued(context: &Context, stored: State, shape: Shape) -> Result<State> {
    let config = &context.config;
    let settings = config.shaping();
    refuse_changes(&stored.settings, &settings, context.options.change_settings)?;
    if !config.window.is_unset() && shape != stored.shape {
        let problem =
            format!("this run has {shape}, but the output was made with {}; use another output", stored.shape);
        return Err(Error::setting("window", problem));
    }
    Ok(State { settings, ..stored })
}
