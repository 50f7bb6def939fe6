//! Noticing a member of the group that works on a copy of this output.
//!
//! A copy has the same id, and so the same group. Each would then wait for work that the other does elsewhere.

use std::time::{Duration, Instant};

use fitstream_core::model::{PartitionId, StreamId, TopicSlot};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::store::Store;
use fitstream_kafka::GroupOffsets;

const LOOK_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct OwnershipCheck {
    looked: Option<Instant>,
    /// The group's offset at the last look.
    noted: Option<(StreamId, i64)>,
}

impl OwnershipCheck {
    /// `stream` is another member's. An offset is copied after its commit, so one that has just moved is in the store.
    pub fn look(&mut self, stream: StreamId, offsets: &GroupOffsets, store: &Store, group: &str) -> Result<()> {
        if self.looked.is_some_and(|looked| looked.elapsed() < LOOK_EVERY) {
            return Ok(());
        }
        let partition = PartitionId::new(TopicSlot::default(), stream.0);
        let now = offsets.read(partition).map(|offset| (stream, offset));
        self.looked = Some(Instant::now());
        let looks = std::mem::replace(&mut self.noted, now).zip(now);
        let Some((_, (_, offset))) = looks.filter(|(then, now)| then.0 == now.0 && then.1 < now.1) else {
            return Ok(());
        };
        let stored =
            checkpoint::latest(store, stream)?.and_then(|mut last| last.state.positions.partitions.remove(&partition));
        if stored.is_some_and(|mark| mark.next >= offset) {
            return Ok(());
        }
        Err(Error::service(
            format_args!("stay in the consumer group `{group}`"),
            "another member works on a copy of this output; give each copy its own source.group",
        ))
    }
}
