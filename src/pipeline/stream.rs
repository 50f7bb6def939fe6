//! One stream at work: its engine, and the accounting of what goes into it.

use std::sync::Arc;

use super::Context;
use super::decode::{Decoded, DecodedBatch, Decoder};
use super::keeper::Keeper;
use super::ledger::Ledger;
use crate::engine::{Engine, EngineSettings, Limit};
use crate::error::{Error, Result};
use crate::kinds::{Event, EventBody, Kind, Run};
use crate::model::wording::grouped;
use crate::model::{Outcome, PartitionId, Reject, RejectReason, Span, Stage, StreamId, Time};
use crate::source::{Batch, Frame};
use crate::window::{ClosedBy, Shape, Watermark};

const EVENTS_AHEAD: usize = 3;
/// Every row of the tables has a copy of its group's key.
const LONGEST_GROUP_KEY: usize = 1_000;
/// The rejects of all streams wait in memory until they come to this.
const REJECT_BYTES_FOR_A_FILE: usize = 16 << 20;

/// The events of a batch that are neither skipped nor rejected so far.
pub struct Sifted<Body> {
    pub events: Vec<Event<Body>>,
    /// For each event, the place of its record in the batch.
    pub frames: Vec<usize>,
    pub batch: Batch,
}

impl<Body> Sifted<Body> {
    pub fn iter(&self) -> impl Iterator<Item = &Event<Body>> {
        self.events.iter()
    }
}

pub struct Stream<'a, K: Kind> {
    pub context: &'a Context,
    pub engine: Engine<K>,
    pub keeper: Keeper<'a>,
    pub ledger: Ledger,
    /// Whether the window is still to be chosen from the input.
    pub shape_is_open: bool,
    /// Whether this run has got an event out of any record, if only a late one.
    pub has_decoded: bool,
    kind: Arc<K>,
    decoder: Arc<Decoder<K>>,
}

impl<'a, K: Kind> Stream<'a, K> {
    /// Recovers the stream from its last checkpoint, or starts it.
    pub fn open(context: &'a Context, kind: &Arc<K>, id: StreamId) -> Result<Self> {
        let keeper = Keeper::recover(context, id, context.config.window.shape(K::WINDOW)?)?;
        let mut engine = new_engine(context, kind, &keeper);
        keeper.restore(&mut engine)?;
        let shape_is_open =
            K::WINDOW.from_rate && context.config.window.is_unset() && keeper.is_fresh() && context.shards.is_none();
        let decoder = Arc::new(Decoder::new(kind.clone(), &context.config.source));
        Ok(Self {
            context,
            engine,
            keeper,
            ledger: Ledger::default(),
            shape_is_open,
            has_decoded: false,
            kind: kind.clone(),
            decoder,
        })
    }

    /// Settles the window, before any event is admitted.
    pub fn choose_shape(&mut self, shape: Shape) {
        self.shape_is_open = false;
        self.keeper.state.shape = shape;
        self.engine = new_engine(self.context, &self.kind, &self.keeper);
    }

    /// A function that decodes a batch, for any thread to call.
    pub fn decoding(&self) -> impl Fn(Batch) -> DecodedBatch<K::Body> + Sync + use<'a, K> {
        let (decoder, timings) = (self.decoder.clone(), &self.context.stats.timings);
        move |batch| timings.measure(Stage::Decode, || decoder.decode(batch))
    }

    /// Accounts for what is skipped or rejected, and returns the rest.
    pub fn sift(&mut self, mut decoded: DecodedBatch<K::Body>, now: Time) -> Result<Sifted<K::Body>> {
        let (items, batch) = (decoded.take_items(), decoded.batch);
        let (mut events, mut frames) = (Vec::with_capacity(batch.frames.len()), Vec::with_capacity(batch.frames.len()));
        let Some((first, last)) = batch.frames.first().zip(batch.frames.last()) else {
            return Ok(Sifted { events, frames, batch });
        };
        self.ledger.cover(&batch.source, batch.partition, first.offset, last.offset);
        self.context.stats.figures().records += batch.frames.len() as u64;
        let keeps_clocks = self.context.is_live() || self.context.config.source.input.is_empty();
        for (at, item) in items {
            let judged = match item {
                Decoded::Skipped => {
                    self.ledger.count(batch.partition, Outcome::Skipped);
                    continue;
                }
                Decoded::Rejected(reject) => Err(reject),
                Decoded::Event(event) => self.check_time(event.time, now).and_then(|()| {
                    self.has_decoded = true;
                    if keeps_clocks {
                        self.keeper.state.clocks.observe(batch.partition, event.time, now);
                    }
                    self.check_lateness(event.time).and_then(|()| check_group(event))
                }),
            };
            match judged {
                Ok(event) => {
                    events.push(event);
                    frames.push(at);
                }
                Err(reject) => self.reject(&batch, &batch.frames[at], reject, events.last().map(|event| event.time))?,
            }
        }
        self.ledger.span(batch.partition, events.iter().map(|event| event.time));
        if self.context.is_live() {
            self.engine.set_horizon(self.horizon(batch.partition, now));
        }
        Ok(Sifted { events, frames, batch })
    }

    fn reject(&mut self, batch: &Batch, frame: &Frame, reject: Reject, near: Option<Time>) -> Result<()> {
        self.ledger.reject(batch, frame, reject, near, self.context.config.output.text);
        if self.ledger.reject_bytes() >= self.context.budget.share_of(REJECT_BYTES_FOR_A_FILE) {
            self.keeper.stage_rejects(self.ledger.take_rejects())?;
        }
        Ok(())
    }

    /// A window beyond where the partition, or the stream, has come.
    fn horizon(&self, partition: PartitionId, now: Time) -> Time {
        let clock = self.keeper.state.clocks.readings(now).find(|&(other, _)| other == partition).and_then(|it| it.1);
        let size = self.engine.grid().map_or(Span::ZERO, |grid| grid.size());
        clock.max(self.engine.closed_until()).unwrap_or(now) + size + self.lateness()
    }

    fn check_time(&self, time: Time, now: Time) -> Result<(), Reject> {
        let allowed = self.context.config.window.future;
        match time.known() {
            None if self.engine.grid().is_none() => Ok(()),
            None => Err(no_time()),
            Some(time) if !time.is_plausible() => {
                Err(Reject::new(RejectReason::BadTime, "the time is not in the years 1000 to 9000"))
            }
            // Flushing up to such an event would make everything that follows late.
            Some(time) if time > now + allowed && self.engine.grid().is_some() => Err(Reject::new(
                RejectReason::Future,
                format!("{time} is more than window.future ({allowed}) ahead of the clock"),
            )),
            Some(_) => Ok(()),
        }
    }

    fn check_lateness(&self, time: Time) -> Result<(), Reject> {
        match self.engine.late_before() {
            Some(start) if time < start => Err(Reject::new(
                RejectReason::Late,
                format!("{time} is before {start}, where the oldest open window starts"),
            )),
            _ => Ok(()),
        }
    }

    /// For a bounded run, which an event over a limit ends.
    pub fn admit(&mut self, partition: PartitionId, event: Event<K::Body>) -> Result<()> {
        let outcome = self.engine.admit(event)?.map_err(|limit| self.refusal(limit))?;
        self.ledger.count(partition, outcome);
        Ok(())
    }

    /// A live run rejects the events that are over a limit, and goes on.
    pub fn admit_all(&mut self, partition: PartitionId, sifted: Sifted<K::Body>) -> Result<()> {
        let Sifted { events, frames, batch } = sifted;
        let (context, mut events) = (self.context, events.into_iter());
        context.stats.timings.measure(Stage::Admit, || {
            for at in frames {
                events.as_slice().get(EVENTS_AHEAD + 1).inspect(|later| later.body.prefetch());
                let event = events.next().expect("each event has its frame");
                let time = event.time;
                match self.engine.admit(event)? {
                    Ok(outcome) => self.ledger.count(partition, outcome),
                    Err(limit) if context.is_live() => {
                        let (key, problem) = self.exceeded(limit);
                        let reject = Reject::new(RejectReason::OverLimit, format_args!("{key}: {problem}"));
                        self.reject(&batch, &batch.frames[at], reject, Some(time))?;
                    }
                    Err(limit) => return Err(self.refusal(limit)),
                }
            }
            Ok(())
        })
    }

    /// The setting, and what to do about it.
    fn exceeded(&self, limit: Limit) -> (&'static str, String) {
        match limit {
            Limit::Memory => {
                let limit = self.context.budget.limit();
                let advice = match self.context.config.window.max_memory {
                    Some(_) => "raise it",
                    None => "give the process more memory",
                };
                let problem = format!("the open windows need more than {limit}");
                ("window.max_memory", format!("{problem}; {advice}, or use a shorter window.size on another output"))
            }
            Limit::Groups => {
                let limit = grouped(self.context.config.window.max_groups);
                let problem = format!("a window has over {limit} values of group_by");
                ("window.max_groups", format!("{problem}; raise it, or group by another field on another output"))
            }
        }
    }

    fn refusal(&self, limit: Limit) -> Error {
        let (key, problem) = self.exceeded(limit);
        let or_live =
            if self.context.options.until_end { "; a live run would reject the excess and go on" } else { "" };
        Error::setting(key, format_args!("{problem}{or_live}"))
    }

    /// Closes every window that the watermark has passed, unless a signal comes first.
    pub fn close(&mut self, watermark: Watermark) -> Result<()> {
        while let Some(snapshot) = self.engine.close_next(watermark)? {
            self.context.stats.figures().windows_closed += 1;
            self.keeper.stage_window(snapshot)?;
            if self.keeper.has_staged_many() && self.context.is_live() && self.misconfigured().is_none() {
                self.commit()?;
            }
            self.context.stop.check()?;
        }
        Ok(())
    }

    /// Closes the windows up to the first that holds the newest event. Only that one is closed by the end.
    pub fn flush(&mut self) -> Result<()> {
        let Some(last) = self.engine.end_of_input() else { return Ok(()) };
        self.close(Watermark { time: last.time - Span::MICROSECOND, cause: ClosedBy::Watermark })?;
        self.close(last)
    }

    pub fn lateness(&self) -> Span {
        lateness::<K>(self.context)
    }

    pub fn refuse_a_second_whole(&self) -> Result<()> {
        if self.engine.grid().is_none() && self.engine.progress().open_window().is_some() {
            let problem = "it holds its one window (window.size=all), and nothing is overwritten; use another output";
            return Err(Error::output(&self.context.store, problem));
        }
        Ok(())
    }

    pub fn has_news(&self) -> bool {
        !self.ledger.is_empty() || self.keeper.has_news()
    }

    pub fn commit(&mut self) -> Result<()> {
        if self.has_decoded {
            self.keeper.state.decoded_with = Some(self.context.config.decoding());
        }
        self.keeper.commit(&self.engine, &mut self.ledger)?;
        self.ledger.warn(self.context.is_live(), self.lateness());
        Ok(())
    }

    /// Like [`Stream::undecodable`], if the settings may be to blame: they have never decoded a record of this output.
    /// A shard is not judged alone, because its keys may never have come up.
    pub fn misconfigured(&self) -> Option<Error> {
        let error = self.undecodable().filter(|_| self.context.shards.is_none())?;
        (self.keeper.state.decoded_with != Some(self.context.config.decoding())).then_some(error)
    }

    /// The error of a run that has rejected records and decoded none.
    pub fn undecodable(&self) -> Option<Error> {
        let first = self.ledger.first_reject.as_ref().filter(|_| !self.has_decoded)?;
        let (count, at) = (self.ledger.tally[Outcome::Rejected], self.context.describe_position(first));
        Some(Error::input(
            &first.source,
            format!("nothing could be read; {count} rejected, the first at {at}: {}", first.detail),
        ))
    }
}

pub fn no_time() -> Reject {
    Reject::new(
        RejectReason::MissingField,
        "the record has no time; name its field in fields.time, or set window.size=all",
    )
}

fn check_group<Body>(event: Event<Body>) -> Result<Event<Body>, Reject> {
    if event.group.as_ref().is_none_or(|key| key.len() <= LONGEST_GROUP_KEY) {
        return Ok(event);
    }
    Err(Reject::new(RejectReason::TooLarge, format_args!("the value of group_by is over {LONGEST_GROUP_KEY} bytes")))
}

fn lateness<K: Kind>(context: &Context) -> Span {
    context.config.window.lateness.unwrap_or(K::WINDOW.lateness)
}

fn new_engine<K: Kind>(context: &Context, kind: &Arc<K>, keeper: &Keeper) -> Engine<K> {
    let config = &context.config;
    let settings = EngineSettings {
        kind: config.kind,
        shape: keeper.state.shape,
        zone: config.timezone.clone(),
        run: if context.is_live() { Run::Live } else { Run::Bounded },
        lateness: lateness::<K>(context),
        max_groups: config.window.max_groups,
        budget: context.budget.clone(),
        makes_reports: context.is_live() && !config.report.is_empty(),
        // Streams must not share a group, or their rows of one window could not be told apart.
        ungrouped: if context.shards.is_some() { keeper.id.0.to_string().into() } else { "".into() },
        timings: context.stats.timings.clone(),
    };
    Engine::new(kind.clone(), settings, keeper.state.progress.clone())
}
