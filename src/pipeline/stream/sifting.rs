//! Telling the events of a batch that can be admitted from what is skipped or rejected.

use fitstream_core::kinds::{Event, Kind};
use fitstream_core::model::{Outcome, PartitionId, Reject, RejectReason, Span, Time};
use fitstream_io::error::Result;
use fitstream_io::source::{Batch, Frame};

use super::Stream;
use crate::pipeline::decode::{Decoded, DecodedBatch};
use crate::pipeline::fates::{Fate, Reading};

/// Every row of the tables has a copy of its group's key.
const LONGEST_GROUP_KEY: usize = 1_000;
/// The rejects of all streams wait in memory until they come to this.
const REJECT_BYTES_FOR_A_FILE: usize = 16 << 20;

/// What a record holds, with the record's place in its batch.
type Item<Body> = (usize, Decoded<Body>);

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

impl<K: Kind> Stream<'_, K> {
    /// Accounts for what is skipped or rejected, and returns the rest.
    pub fn sift(&mut self, mut decoded: DecodedBatch<K::Body>, now: Time) -> Result<Sifted<K::Body>> {
        let (items, batch) = (decoded.take_items(), decoded.batch);
        let (partition, count) = (batch.partition, batch.frames.len());
        let mut sifted = Sifted { events: Vec::with_capacity(count), frames: Vec::with_capacity(count), batch };
        let Some((first, last)) = sifted.batch.frames.first().zip(sifted.batch.frames.last()) else {
            return Ok(sifted);
        };
        self.context.stats.figures().records += count as u64;
        let mut file = self.files.remove(&partition);
        if let Some(file) = file.as_mut().filter(|file| first.offset < file.first_new) {
            let items = self.worth_counting_anew(items.collect(), &sifted.batch, file, now);
            if !items.is_empty() {
                self.sort_out(items.into_iter(), &mut sifted, Some(file), now)?;
            }
        } else {
            self.ledger.cover(&sifted.batch.source, partition, first.offset, last.offset);
            self.sort_out(items, &mut sifted, file.as_mut(), now)?;
        }
        self.files.extend(file.map(|file| (partition, file)));
        if self.context.is_live() {
            self.engine.set_horizon(self.horizon(partition, now));
        }
        Ok(sifted)
    }

    fn sort_out(
        &mut self,
        items: impl Iterator<Item = Item<K::Body>>,
        sifted: &mut Sifted<K::Body>,
        mut file: Option<&mut Reading>,
        now: Time,
    ) -> Result<()> {
        let Sifted { events, frames, batch } = sifted;
        let keeps_clocks = self.context.is_live() || self.context.config.source.input.is_empty();
        let late_before = self.ledger.late;
        for (at, item) in items {
            let judged = match item {
                Decoded::Skipped => Ok(None),
                Decoded::Rejected(reject) => Err(reject),
                Decoded::Event(event) => self.check_time(event.time, now).and_then(|()| {
                    self.has_decoded = true;
                    if keeps_clocks {
                        self.keeper.state.clocks.observe(batch.partition, event.time, now);
                    }
                    self.check_place(&event).map(|()| Some(event))
                }),
            };
            let fate = match judged {
                Ok(Some(event)) => {
                    events.push(event);
                    frames.push(at);
                    Fate::TAKEN
                }
                Ok(None) => {
                    self.ledger.count(batch.partition, Outcome::Skipped);
                    Fate::SKIPPED
                }
                Err(reject) => {
                    self.reject(batch, &batch.frames[at], reject, events.last().map(|event| event.time))?;
                    Fate::REJECTED
                }
            };
            file.iter_mut().for_each(|file| file.fates.note(batch.frames[at].offset, fate));
        }
        if let Some(file) = file {
            let late = self.ledger.late - late_before;
            (file.late, file.events) = (file.late + late, file.events + late + events.len() as u64);
        }
        self.ledger.span(batch.partition, events.iter().map(|event| event.time));
        Ok(())
    }

    /// A record that an earlier run left out keeps its count, unless it now gives an event.
    fn worth_counting_anew(
        &mut self,
        mut items: Vec<Item<K::Body>>,
        batch: &Batch,
        file: &mut Reading,
        now: Time,
    ) -> Vec<Item<K::Body>> {
        let mut is_kept = vec![false; batch.frames.len()];
        for record in items.chunk_by(|a, b| a.0 == b.0) {
            let (at, offset) = (record[0].0, batch.frames[record[0].0].offset);
            let counted = file.fates.of(offset).counted().filter(|_| offset < file.first_new);
            let events =
                record.iter().filter_map(|(_, item)| if let Decoded::Event(it) = item { Some(it) } else { None });
            let mut verdicts = events.map(|it| self.check_time(it.time, now).and_then(|()| self.check_place(it)));
            if counted.is_some() && verdicts.clone().all(|verdict| verdict.is_err()) {
                file.missed += u64::from(verdicts.any(|it| it.is_err_and(|it| it.reason == RejectReason::Late)));
                continue;
            }
            is_kept[at] = true;
            self.ledger.cover(&batch.source, batch.partition, offset, offset);
            counted.inspect(|&(outcome, events)| self.ledger.withdraw(batch.partition, outcome, events.into()));
        }
        items.retain(|&(at, _)| is_kept[at]);
        items
    }

    pub(super) fn reject(&mut self, batch: &Batch, frame: &Frame, reject: Reject, near: Option<Time>) -> Result<()> {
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

    /// Whether a window and a group can take the event.
    fn check_place(&self, Event { time, group, .. }: &Event<K::Body>) -> Result<(), Reject> {
        if let Some(start) = self.engine.late_before().filter(|start| time < start) {
            let detail = format!("{time} is before {start}, where the oldest open window starts");
            return Err(Reject::new(RejectReason::Late, detail));
        }
        if group.as_ref().is_some_and(|key| key.len() > LONGEST_GROUP_KEY) {
            let detail = format!("the value of group_by is over {LONGEST_GROUP_KEY} bytes long");
            return Err(Reject::new(RejectReason::TooLarge, detail));
        }
        Ok(())
    }
}

pub fn no_time() -> Reject {
    Reject::new(
        RejectReason::MissingField,
        "the record has no time; name its field in fields.time, or set window.size=all for a bounded run on another output",
    )
}
