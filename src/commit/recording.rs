//! What a stream gives to history between two checkpoints.

use std::sync::{Arc, Mutex};

use fitstream_core::engine::{ClosedWindow, Engine, WindowRows};
use fitstream_core::kinds::{Event, Kind, Standing};
use fitstream_core::model::{Outcome, Stage, Time};
use fitstream_core::pool::{Threads, lock};
use fitstream_core::tables::TableName;
use fitstream_core::window::ClosedBy;
use fitstream_io::checkpoint::{Delivery, Format};
use fitstream_io::error::Result;
use fitstream_io::history::Recorder;
use fitstream_io::runtime::concurrently;
use fitstream_io::tables::FileName;

use super::Committer;
use super::stager::stage_window;

/// A window of so many rows is written before the next one closes. A slow store would otherwise add to the peak of memory.
const MANY_ROWS: usize = 200_000;

fn is_large(rows: &WindowRows) -> bool {
    rows.count() >= MANY_ROWS
}

#[derive(Default)]
pub(super) struct Recording {
    /// The stager's thread works on it.
    recorder: Option<Arc<Mutex<Recorder>>>,
    /// The last window. Its open rows are written only if no other window closes before the commit.
    last_window: Option<Arc<WindowRows>>,
}

impl Committer<'_> {
    fn recorder(&mut self) -> Arc<Mutex<Recorder>> {
        let new = || Arc::new(Mutex::new(Recorder::new(self.chain.staging_area(), self.id, self.chain.next_number())));
        self.recording.recorder.get_or_insert_with(new).clone()
    }

    /// Call it before the next window closes, so that two are never in memory.
    pub fn drop_last_window(&mut self) -> Result<()> {
        if self.recording.last_window.take().is_some_and(|rows| is_large(&rows)) { self.wait() } else { Ok(()) }
    }

    pub fn stage_window(&mut self, ClosedWindow { snapshot, rows }: ClosedWindow) -> Result<()> {
        let (end, is_last): (Time, _) =
            (snapshot.windows[0].window_end, snapshot.windows[0].closed_by == ClosedBy::End);
        let another_follows = !self.context.is_live() && !is_last && !is_large(&rows);
        self.staged_windows.push(end);
        self.staged_alerts.extend(snapshot.alerts.iter().cloned());
        self.state.tables.extend([TableName::Windows, TableName::Clusters, TableName::Members, TableName::Features]);
        let name = FileName::of_window(end, &self.context.config.timezone, self.id);
        let (chain, timings, recorder) = (self.chain.clone(), self.context.stats.timings.clone(), self.recorder());
        // After the last window, nothing else keeps the other cores busy. But the slots of many days take room to write.
        let side_by_side = is_last && (snapshot.meters.is_empty() || !is_large(&rows));
        let rows = Arc::new(rows);
        self.recording.last_window = (!is_last).then(|| rows.clone());
        self.submit(move || {
            let files = || Stage::Write.measure(&*timings, || stage_window(&chain, &name, &snapshot, another_follows));
            let record = || {
                let (mut recorder, threads) =
                    (lock(&recorder), if another_follows { Threads::One } else { Threads::All });
                recorder.add_window(&snapshot)?;
                recorder.add_rows(Standing::Settled, rows.blocks(Standing::Settled), threads)?;
                if is_last {
                    recorder.add_rows(Standing::Open, rows.blocks(Standing::Open), threads)?;
                    recorder.end_step()?;
                }
                Ok(Vec::new())
            };
            let record = || Stage::History.measure(&*timings, record);
            let parts: Vec<&(dyn Fn() -> Result<_> + Sync)> = vec![&files, &record];
            let staged = if side_by_side {
                concurrently(parts, |part| part())
            } else {
                parts.iter().map(|part| part()).collect()
            };
            let files = staged.into_iter().collect::<Result<Vec<_>>>()?.concat();
            Ok(Some(Delivery { window: Some(end), ..Delivery::of(files) }))
        })?;
        // The budget has room for one window on its way out, and not for a queue of them.
        if self.context.budget.is_half_used() {
            self.wait()?;
        }
        Ok(())
    }

    fn stage_open_rows(&mut self) -> Result<()> {
        let Some(rows) = self.recording.last_window.take() else { return Ok(()) };
        let (recorder, timings) = (self.recorder(), self.context.stats.timings.clone());
        let record = move || lock(&recorder).add_rows(Standing::Open, rows.blocks(Standing::Open), Threads::All);
        self.submit(move || Stage::History.measure(&*timings, record).map(|()| None))
    }

    /// Gives history the events that missed all their windows, and returns their outcomes. With `and_held`, also those
    /// that missed only the last one.
    pub fn revise<K: Kind>(
        &mut self,
        engine: &mut Engine<K>,
        late: Vec<Event<K::Body>>,
        and_held: bool,
    ) -> Result<Vec<Outcome>> {
        self.memories_have_changed |= !late.is_empty();
        let stragglers = engine.stragglers(late, and_held.then_some(self.recorded_until));
        let Some((stragglers, open_from)) = stragglers.zip(engine.late_before()) else { return Ok(Vec::new()) };
        self.stage_open_rows()?;
        self.wait()?;
        let (recorder, context) = (self.recorder(), self.context);
        let revise = || {
            let mut recorder = lock(&recorder);
            let staged = recorder.end_step()?;
            let stored = stragglers
                .stored_period
                .map(|period| context.history.stored_rows(staged, &stragglers.entities, period));
            let revised = engine.revise(stragglers, stored.transpose()?.unwrap_or_default());
            recorder.revise(revised.rows, open_from).map(|()| revised.outcomes)
        };
        Stage::History.measure(&*context.stats.timings, revise).inspect_err(|_| self.has_failed = true)
    }

    /// Stages the rest, as the delivery that follows those of the windows.
    pub(super) fn finish_recording(&mut self) -> Result<()> {
        self.stage_open_rows()?;
        let Some(recorder) = self.recording.recorder.take() else { return Ok(()) };
        let timings = self.context.stats.timings.clone();
        self.submit(move || {
            let changes = Stage::History.measure(&*timings, || lock(&recorder).finish())?;
            Ok(changes.map(|changes| Delivery { history: Some(changes), ..Delivery::default() }))
        })
    }

    /// Gives history what the snapshots have, if it has nothing of this stream.
    pub(super) fn catch_history_up(&mut self, outbox: &[Delivery], open_from: Option<Time>) -> Result<()> {
        let (history, checkpoint) = (&self.context.history, self.chain.next_number() - 1);
        outbox.iter().try_for_each(|delivery| delivery.publish(history))?;
        if self.state.progress.open.is_some() && history.checkpoint_of(self.id)?.is_none() {
            let news = format!("making the history of stream {} from its snapshots", self.id.0);
            match self.state.format {
                Format::FIRST => tracing::info!("{news}"),
                _ => tracing::warn!("{news}; it will lack expired windows, late readings and most text"),
            }
            (self.is_outdated, self.recorded_until) = (true, Default::default());
            history.catch_up(history.store(), self.chain.staging_area(), (self.id, checkpoint), open_from)?;
        }
        Ok(())
    }
}
