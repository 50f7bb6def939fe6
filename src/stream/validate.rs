//! Telling the events of a batch that can be admitted from what is skipped or rejected.

use fitstream_core::kinds::{Event, EventBody, Kind};
use fitstream_core::model::{Outcome, PartitionId, Reject, RejectReason, RowKey, Span, Text, Time};
use fitstream_io::error::Result;
use fitstream_io::source::{Batch, Frame};

use super::Stream;
use crate::intake::left_out::{FileIntake, RecordOutcome};
use crate::intake::{Decoded, DecodedBatch, ValidEvents};

/// The rejects of all streams wait in memory until they come to this.
const REJECT_BYTES_FOR_A_FILE: usize = 16 << 20;

/// What a record holds, with the record's place in its batch.
type Item<Body> = (usize, Decoded<Body>);

impl<K: Kind> Stream<'_, K> {
    /// Accounts for what is skipped or rejected, and returns the rest.
    pub fn validate(&mut self, mut decoded: DecodedBatch<K::Body>, now: Time) -> Result<ValidEvents<K::Body>> {
        let (items, batch) = (decoded.take_items(), decoded.batch);
        let (partition, count) = (batch.partition, batch.frames.len());
        let mut valid = ValidEvents { events: Vec::with_capacity(count), frames: Vec::with_capacity(count), batch };
        let Some((first, last)) = valid.batch.frames.first().zip(valid.batch.frames.last()) else {
            return Ok(valid);
        };
        self.context.stats.figures().records += count as u64;
        let mut file = self.files.remove(&partition);
        if let Some(file) = file.as_mut().filter(|file| first.offset < file.first_new) {
            let items = self.worth_counting_anew(items.collect(), &valid.batch, file, now);
            if !items.is_empty() {
                self.sort_out(items.into_iter(), &mut valid, Some(file), now)?;
            }
        } else {
            self.intake.cover(&valid.batch.source, partition, first.offset, last.offset);
            self.sort_out(items, &mut valid, file.as_mut(), now)?;
        }
        self.files.extend(file.map(|file| (partition, file)));
        if self.context.is_live() {
            self.engine.set_horizon(self.horizon(partition, now));
        }
        Ok(valid)
    }

    fn sort_out(
        &mut self,
        items: impl Iterator<Item = Item<K::Body>>,
        valid: &mut ValidEvents<K::Body>,
        mut file: Option<&mut FileIntake>,
        now: Time,
    ) -> Result<()> {
        let ValidEvents { events, frames, batch } = valid;
        let keeps_clocks = self.context.is_live() || self.context.config.source.input.is_empty();
        let (late_before, mut late_times) = (self.intake.late, Vec::new());
        let any_forgotten = !self.context.forgetting.list().forgotten.is_empty();
        for (at, item) in items {
            let judged = match item {
                Decoded::Skipped(deleted) => {
                    self.note_deletions(&deleted);
                    Ok(None)
                }
                Decoded::Rejected(reject) => Err(reject),
                Decoded::Event(event) => self.check_time(event.time, now).and_then(|()| {
                    self.has_decoded = true;
                    if keeps_clocks {
                        self.committer.state.clocks.observe(batch.partition, event.time, now);
                    }
                    let is_forgotten = any_forgotten && self.is_forgotten(&event);
                    if is_forgotten { Ok(None) } else { self.check_place(&event).map(|()| Some(event)) }
                }),
            };
            let outcome = match judged {
                Ok(Some(event)) if Some(event.time) < self.engine.late_before() => {
                    late_times.push(event.time);
                    self.take_late(batch.partition, batch.frames[at].offset, event)?;
                    RecordOutcome::TAKEN
                }
                Ok(Some(event)) => {
                    events.push(event);
                    frames.push(at);
                    RecordOutcome::TAKEN
                }
                Ok(None) => {
                    self.intake.count(batch.partition, Outcome::Skipped);
                    RecordOutcome::SKIPPED
                }
                Err(reject) => {
                    self.reject(batch, &batch.frames[at], reject, events.last().map(|event| event.time))?;
                    RecordOutcome::REJECTED
                }
            };
            file.iter_mut().for_each(|file| file.outcomes.note(batch.frames[at].offset, outcome));
        }
        if let Some(file) = file {
            let late = self.intake.late - late_before;
            (file.late, file.events) = (file.late + late, file.events + late + events.len() as u64);
        }
        self.intake.span(batch.partition, late_times.into_iter().chain(events.iter().map(|event| event.time)));
        Ok(())
    }

    fn note_deletions(&mut self, ids: &[Text]) {
        for key in ids.iter().filter(|_| self.context.config.output.honour_deletes).map(|id| RowKey::of(id)) {
            self.context.forgetting.add(key);
            self.committer.noticed.push(key);
        }
    }

    fn is_forgotten(&self, event: &Event<K::Body>) -> bool {
        event.body.is_forgotten(event.time, &self.context.config.timezone, &self.context.forgetting.list().forgotten)
    }

    /// Whether a window can take the event, or else history.
    fn check_place(&mut self, event: &Event<K::Body>) -> Result<(), Reject> {
        match self.engine.check_place(event) {
            Err(Reject { reason: RejectReason::Late, .. }) if K::TAKES_LATE_EVENTS && self.unwritten.is_none() => {
                Ok(())
            }
            verdict => verdict,
        }
    }

    /// A record that an earlier run left out keeps its count, unless it now gives an event.
    fn worth_counting_anew(
        &mut self,
        mut items: Vec<Item<K::Body>>,
        batch: &Batch,
        file: &mut FileIntake,
        now: Time,
    ) -> Vec<Item<K::Body>> {
        let mut is_kept = vec![false; batch.frames.len()];
        for record in items.chunk_by(|a, b| a.0 == b.0) {
            let (at, offset) = (record[0].0, batch.frames[record[0].0].offset);
            let counted = file.outcomes.of(offset).counted().filter(|_| offset < file.first_new);
            let events =
                record.iter().filter_map(|(_, item)| if let Decoded::Event(it) = item { Some(it) } else { None });
            let verdicts = events.map(|it| self.check_time(it.time, now).and_then(|()| self.check_place(it)));
            let rejects = counted.and_then(|_| verdicts.map(Result::err).collect::<Option<Vec<_>>>());
            if let Some(rejects) = rejects {
                file.missed += u64::from(rejects.iter().any(|it| it.reason == RejectReason::Late));
                continue;
            }
            is_kept[at] = true;
            self.intake.cover(&batch.source, batch.partition, offset, offset);
            counted.inspect(|&(outcome, events)| self.intake.withdraw(batch.partition, outcome, events.into()));
        }
        items.retain(|&(at, _)| is_kept[at]);
        items
    }

    pub(super) fn reject(&mut self, batch: &Batch, frame: &Frame, reject: Reject, near: Option<Time>) -> Result<()> {
        self.intake.reject(batch, frame, reject, near, self.context.config.output.text);
        let most_bytes = self.context.budget.share_of(REJECT_BYTES_FOR_A_FILE);
        if self.unwritten.is_none() && self.intake.reject_bytes >= most_bytes {
            self.intake.erase_rejects(&self.context.forgetting.list().forgotten);
            self.committer.stage_rejects(self.intake.take_rejects())?;
        }
        Ok(())
    }

    /// A window beyond where the partition, or the stream, has come.
    fn horizon(&self, partition: PartitionId, now: Time) -> Time {
        let clock =
            self.committer.state.clocks.readings(now).find(|&(other, _)| other == partition).and_then(|it| it.1);
        let size = self.engine.grid().map_or(Span::ZERO, |grid| grid.size);
        clock.max(self.engine.closed_until()).unwrap_or(now) + size + self.lateness()
    }

    fn check_time(&self, time: Time, now: Time) -> Result<(), Reject> {
        let allowed = self.context.config.window.future;
        self.engine.check_time(time)?;
        // Flushing up to such an event would make everything that follows late.
        if time > now + allowed && self.engine.grid().is_some() {
            let detail = format!("{time} is more than window.future ({allowed}) ahead of the clock");
            return Err(Reject::new(RejectReason::Future, detail));
        }
        Ok(())
    }
}
