//! Readings that have missed all their windows, on their way into history.

use fitstream_core::kinds::{Event, EventBody, Kind};
use fitstream_core::model::{Outcome, PartitionId, Reject, RejectReason};
use fitstream_io::error::Result;

use super::Stream;

/// They wait in memory until they come to this, or to a part of the budget.
const MOST_BYTES: usize = 256 << 20;
/// While it waits, and while it is merged with its day.
const BYTES_OF_AN_EVENT: usize = 250;
const CANNOT_CORRECT: &str = "its day is from before this output had a history, so only its total is stored; \
                              to correct it, give all of that day's readings";

#[derive(smart_default::SmartDefault)]
pub struct LateEvents<Body> {
    events: Vec<Event<Body>>,
    /// The partition and offset of each.
    places: Vec<(PartitionId, i64)>,
    bytes: usize,
}

impl<K: Kind> Stream<'_, K> {
    pub(super) fn take_late(&mut self, partition: PartitionId, offset: i64, event: Event<K::Body>) -> Result<()> {
        self.late.bytes += BYTES_OF_AN_EVENT + event.body.heap_bytes();
        self.late.events.push(event);
        self.late.places.push((partition, offset));
        let budget = &self.context.budget;
        if self.late.bytes >= budget.share_of(MOST_BYTES.min(budget.limit.0 / 8)) { self.revise(false) } else { Ok(()) }
    }

    /// Brings history up to date with the late events, and with `and_held` also with those that wait for a window.
    pub(super) fn revise(&mut self, and_held: bool) -> Result<()> {
        let LateEvents { mut events, places, .. } = std::mem::take(&mut self.late);
        let mut places = places.into_iter();
        let (list, zone) = (self.context.forgetting.list(), &self.context.config.timezone);
        let mut records = Vec::with_capacity(events.len());
        events.retain(|event| {
            let (partition, offset) = places.next().expect("each event has its place");
            let is_forgotten = event.body.is_forgotten(event.time, zone, &list.forgotten);
            match is_forgotten {
                true => self.intake.count(partition, Outcome::Skipped),
                false => records.push((partition, offset, event.time, event.body.clone())),
            }
            !is_forgotten
        });
        drop(list);
        let outcomes = self.committer.revise(&mut self.engine, events, and_held)?;
        for ((partition, offset, time, body), outcome) in records.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Rejected => {
                    let raw = self
                        .context
                        .config
                        .output
                        .text
                        .then(|| body.outline().replacen(": ", &format!(",{time},"), 1).into());
                    self.intake.reject_event(
                        partition,
                        offset,
                        Reject::new(RejectReason::Late, CANNOT_CORRECT),
                        raw,
                        time,
                    );
                }
                outcome => self.intake.count(partition, outcome),
            }
        }
        Ok(())
    }
}
