//! One stream at work: its engine, and the accounting of what goes into it.

mod late;
mod validate;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fitstream_core::engine::{Engine, EngineSettings, Limit, Progress};
use fitstream_core::kinds::{Event, EventBody, Kind, Run};
use fitstream_core::model::wording::grouped;
use fitstream_core::model::{Outcome, PartitionId, Reject, RejectReason, Span, Stage, StreamId, Time};
use fitstream_core::tables::Snapshot;
use fitstream_core::window::{Shape, Watermark};
use fitstream_io::error::{Error, Result};
use fitstream_io::source::Batch;

use self::late::LateEvents;
use crate::commit::Committer;
use crate::context::Context;
use crate::intake::left_out::FileIntake;
use crate::intake::{DecodedBatch, Decoder, IntakeCounts, ValidEvents};

/// Fewer may be a bad record or two on a quiet topic.
pub const FEWEST_REJECTS_THAT_FAIL: u64 = 10;
/// The checkpoint lists what it is to publish, so a live run does not let that grow for ever.
const MOST_STAGED_WINDOWS: usize = 500;
const EVENTS_AHEAD: usize = 3;
/// Between the windows of a backlog. The first after a commit always looks.
const LOOK_AT_THE_LIST_EVERY: Duration = Duration::from_secs(1);

pub struct Stream<'a, K: Kind> {
    pub context: &'a Context,
    pub engine: Engine<K>,
    pub committer: Committer<'a>,
    pub intake: IntakeCounts,
    /// Whether the window is still to be chosen from the input.
    pub shape_is_open: bool,
    /// Whether this run has got an event out of any record, if only a late one.
    pub has_decoded: bool,
    /// In a run over files, those that it reads.
    pub files: BTreeMap<PartitionId, FileIntake>,
    pub decoder: Arc<Decoder<K>>,
    /// If it is there, closed windows wait in it for the caller, and nothing is written. There is then no history.
    pub unwritten: Option<Vec<Snapshot>>,
    late: LateEvents<K::Body>,
    /// When the list of forgotten ids was last looked at.
    looked: Option<Instant>,
}

impl<'a, K: Kind> Stream<'a, K> {
    /// Recovers the stream from its last checkpoint, or starts it.
    pub fn open(context: &'a Context, kind: &Arc<K>, id: StreamId) -> Result<Self> {
        let committer = Committer::recover(context, id, context.config.window.shape(K::WINDOW)?)?;
        let mut engine = new_engine(context, kind, &committer, committer.state.progress.clone());
        committer.restore(&mut engine)?;
        let shape_is_open =
            K::WINDOW.from_rate && context.config.window.is_unset() && committer.is_fresh() && context.shards.is_none();
        let decoder = Arc::new(Decoder::new(kind.clone()));
        Ok(Self {
            context,
            engine,
            committer,
            intake: IntakeCounts::default(),
            shape_is_open,
            has_decoded: false,
            files: BTreeMap::new(),
            decoder,
            unwritten: None,
            late: LateEvents::default(),
            looked: None,
        })
    }

    /// Settles the window, before any event is admitted.
    pub fn choose_shape(&mut self, shape: Shape) {
        self.shape_is_open = false;
        self.committer.state.shape = shape;
        self.engine = new_engine(self.context, &self.decoder.kind, &self.committer, self.engine.progress().clone());
    }

    /// For a part of an input, before any event is admitted: its windows are whole from this time on.
    pub fn begin_at(&mut self, earliest: Time) {
        let mut progress = self.engine.progress().clone();
        progress.earliest = Some(earliest);
        self.engine = new_engine(self.context, &self.decoder.kind, &self.committer, progress);
    }

    /// A function that decodes a batch, for any thread to call.
    pub fn decoding(&self) -> impl Fn(Batch) -> DecodedBatch<K::Body> + Sync + use<'a, K> {
        let (decoder, timings) = (self.decoder.clone(), &*self.context.stats.timings);
        move |batch| Stage::Decode.measure(timings, || decoder.decode(batch))
    }

    /// For a bounded run, which an event over a limit ends.
    pub fn admit(&mut self, partition: PartitionId, event: Event<K::Body>) -> Result<()> {
        let outcome = self.engine.admit(event).map_err(|limit| self.refusal(limit))?;
        self.intake.count(partition, outcome);
        Ok(())
    }

    /// A live run rejects the events that are over a limit, and goes on.
    pub fn admit_all(&mut self, partition: PartitionId, valid: ValidEvents<K::Body>) -> Result<()> {
        let ValidEvents { events, frames, batch } = valid;
        let (context, mut events) = (self.context, events.into_iter());
        Stage::Admit.measure(&*context.stats.timings, || {
            for at in frames {
                events.as_slice().get(EVENTS_AHEAD + 1).inspect(|later| later.body.prefetch());
                let event = events.next().expect("each event has its frame");
                let time = event.time;
                match self.engine.admit(event) {
                    Ok(outcome) => self.intake.count(partition, outcome),
                    Err(limit) if context.is_live() => {
                        let reject = Reject::new(RejectReason::OverLimit, format!("{limit}: {}", self.exceeded(limit)));
                        self.reject(&batch, &batch.frames[at], reject, Some(time))?;
                    }
                    Err(limit) => return Err(self.refusal(limit)),
                }
            }
            Ok(())
        })
    }

    /// What is over the limit, and what to do about it.
    fn exceeded(&self, limit: Limit) -> String {
        let (window, memory) = (&self.context.config.window, self.context.budget.limit);
        let advice = if window.max_memory.is_some() { "raise it" } else { "give the process more memory" };
        match limit {
            Limit::Memory => format!(
                "the open windows need more than {memory}; {advice}, or use a shorter window.size on another output"
            ),
            Limit::Groups => format!(
                "a window has over {} values of group_by; raise it, or group by another field on another output",
                grouped(window.max_groups)
            ),
        }
    }

    fn refusal(&self, limit: Limit) -> Error {
        let or_live =
            if self.context.options.until_end { "; a live run would reject the excess and go on" } else { "" };
        Error::setting(limit, self.exceeded(limit) + or_live)
    }

    /// Closes every window that the watermark has passed, unless a signal comes first.
    pub fn close(&mut self, watermark: Watermark) -> Result<()> {
        loop {
            if self.engine.is_due(watermark) {
                self.forget()?;
                self.revise(false)?;
                self.committer.drop_last_window()?;
            }
            let Some(closed) = self.engine.close_next(watermark)? else { return Ok(()) };
            self.context.stats.figures().windows_closed += 1;
            match &mut self.unwritten {
                Some(snapshots) => snapshots.push(closed.snapshot),
                None => self.committer.stage_window(closed)?,
            }
            let has_staged_many = self.committer.staged_windows() >= MOST_STAGED_WINDOWS;
            if has_staged_many && self.context.is_live() && self.misconfigured().is_none() {
                self.commit()?;
            }
            self.context.retries.stop.check()?;
        }
    }

    /// Takes out of the engine what has been forgotten since, by this process or another.
    fn forget(&mut self) -> Result<()> {
        if self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_AT_THE_LIST_EVERY) {
            self.context.forgetting.refresh(&self.context.store)?;
            self.looked = Some(Instant::now());
        }
        self.engine.forget(&self.context.forgetting.list().forgotten);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        self.engine.end_of_input().into_iter().try_for_each(|watermark| self.close(watermark))
    }

    pub fn lateness(&self) -> Span {
        self.context.config.window.lateness.unwrap_or(K::WINDOW.lateness)
    }

    pub fn refuse_a_second_window(&self) -> Result<()> {
        if self.engine.grid().is_none() && self.engine.progress().open.is_some() {
            let problem = "it holds its one window (window.size=all), and nothing is overwritten; use another output";
            return Err(Error::output(&self.context.store, problem));
        }
        Ok(())
    }

    pub fn has_news(&self) -> bool {
        !self.intake.is_empty() || self.committer.has_news()
    }

    /// Commits, if there is anything new.
    pub fn commit(&mut self) -> Result<()> {
        if !self.has_news() {
            return Ok(());
        }
        if self.has_decoded {
            self.committer.state.decoded_with = Some(self.context.config.decoding());
        }
        self.looked = None;
        self.forget()?;
        self.revise(true)?;
        self.intake.erase_rejects(&self.context.forgetting.list().forgotten);
        self.committer.commit(&mut self.engine, &mut self.intake)?;
        self.looked = None;
        self.intake.warn(self.context.is_live(), self.lateness());
        Ok(())
    }

    /// Like [`Stream::undecodable`], if the settings may be to blame: they have never decoded a record of this output.
    /// A shard is not judged alone, because its keys may never have come up.
    pub fn misconfigured(&self) -> Option<Error> {
        let error = self.undecodable().filter(|_| self.context.shards.is_none())?;
        let has_worked = self.committer.state.decoded_with.iter().any(|stored| self.context.config.decodes_as(stored));
        (!has_worked).then_some(error)
    }

    /// The error of a run that has rejected records and decoded none.
    pub fn undecodable(&self) -> Option<Error> {
        let first = self.intake.first_reject.as_ref().filter(|_| !self.has_decoded)?;
        let (count, at) = (self.intake.tally[Outcome::Rejected], self.context.describe_position(first));
        Some(Error::input(
            &first.source,
            format!("nothing could be read; {count} rejected, the first at {at}: {}", first.detail),
        ))
    }
}

fn new_engine<K: Kind>(context: &Context, kind: &Arc<K>, committer: &Committer, progress: Progress) -> Engine<K> {
    let config = &context.config;
    let settings = EngineSettings {
        kind: config.kind,
        shape: committer.state.shape,
        zone: config.timezone.clone(),
        run: match context.is_live() {
            true => Run::Live,
            false if config.source.input.is_empty() && !committer.is_fresh() => Run::Resumed,
            false => Run::Bounded,
        },
        window: config.window.clone(),
        budget: context.budget.clone(),
        makes_reports: context.is_live() && !config.report.is_empty(),
        // Streams must not share a group, or their rows of one window could not be told apart.
        ungrouped: if context.shards.is_some() { committer.id.0.to_string().into() } else { "".into() },
        timings: context.stats.timings.clone(),
        capture: context.capture.clone(),
    };
    Engine::new(kind.clone(), settings, progress)
}
