//! One stream at work: its engine, and the accounting of what goes into it.

use std::sync::Arc;

use super::Context;
use super::decode::{Decoded, DecodedBatch, Decoder};
use super::keeper::Keeper;
use super::ledger::Ledger;
use crate::engine::{Engine, EngineSettings};
use crate::error::{Error, Result};
use crate::kinds::{Event, EventBody, Kind};
use crate::model::{Outcome, PartitionId, Reject, RejectReason, Span, Stage, StreamId, Time};
use crate::source::Batch;
use crate::window::{ClosedBy, Shape, Watermark};

const EVENTS_AHEAD: usize = 3;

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
    pub fn sift(&mut self, mut decoded: DecodedBatch<K::Body>, now: Time) -> Result<Vec<Event<K::Body>>> {
        let (items, batch) = (decoded.take_items(), &decoded.batch);
        let Some((first, last)) = batch.frames.first().zip(batch.frames.last()) else { return Ok(Vec::new()) };
        self.ledger.cover(&batch.source, batch.partition, first.offset, last.offset);
        self.context.stats.figures().records += batch.frames.len() as u64;
        let keeps_clocks = self.context.is_live() || self.context.config.source.input.is_empty();
        let mut events: Vec<Event<K::Body>> = Vec::with_capacity(batch.frames.len());
        for (at, item) in items {
            let reject = match item {
                Decoded::Skipped => {
                    self.ledger.count(batch.partition, Outcome::Skipped);
                    continue;
                }
                Decoded::Rejected(reject) => reject,
                Decoded::Event(event) => {
                    let judged = self.check_time(event.time, now).and_then(|()| {
                        self.has_decoded = true;
                        if keeps_clocks {
                            self.keeper.state.clocks.observe(batch.partition, event.time, now);
                        }
                        self.check_lateness(event.time)
                    });
                    match judged {
                        Ok(()) => {
                            events.push(event);
                            continue;
                        }
                        Err(reject) => reject,
                    }
                }
            };
            self.ledger.reject(
                batch,
                &batch.frames[at],
                reject,
                events.last().map(|event| event.time),
                self.context.config.output.text,
            );
        }
        self.ledger.span(batch.partition, events.iter().map(|event| event.time));
        if self.ledger.holds_many_rejects() {
            self.keeper.stage_rejects(self.ledger.take_rejects())?;
        }
        Ok(events)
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

    pub fn admit(&mut self, partition: PartitionId, event: Event<K::Body>) -> Result<()> {
        self.ledger.count(partition, self.engine.admit(event)?);
        Ok(())
    }

    pub fn admit_all(&mut self, partition: PartitionId, events: Vec<Event<K::Body>>) -> Result<()> {
        let timings = &self.context.stats.timings;
        let mut events = events.into_iter();
        timings.measure(Stage::Admit, || {
            while let Some(event) = events.next() {
                events.as_slice().get(EVENTS_AHEAD).inspect(|later| later.body.prefetch());
                self.admit(partition, event)?;
            }
            Ok(())
        })
    }

    /// Closes every window that the watermark has passed, unless a signal comes first.
    pub fn close(&mut self, watermark: Watermark) -> Result<()> {
        while let Some(snapshot) = self.engine.close_next(watermark)? {
            self.context.stats.figures().windows_closed += 1;
            self.keeper.stage_window(snapshot)?;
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
        self.context.config.window.lateness.unwrap_or(K::WINDOW.lateness)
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

fn new_engine<K: Kind>(context: &Context, kind: &Arc<K>, keeper: &Keeper) -> Engine<K> {
    let config = &context.config;
    let settings = EngineSettings {
        kind: config.kind,
        shape: keeper.state.shape,
        zone: config.timezone.clone(),
        max_groups: config.window.max_groups,
        // Streams must not share a group, or their rows of one window could not be told apart.
        ungrouped: if context.shards.is_some() { keeper.id.0.to_string().into() } else { "".into() },
        timings: context.stats.timings.clone(),
    };
    Engine::new(kind.clone(), settings, keeper.state.progress.clone())
}
