//! Where a partition's reading stands, and whether the broker's log still fits that.

use std::collections::BTreeMap;
use std::ops::Range;

use fitstream_core::model::PartitionId;
use serde::{Deserialize, Serialize};

pub type Marks = BTreeMap<PartitionId, KafkaMark>;

/// A topic that is deleted and made again has another one. Brokers before Kafka 2.8 have none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicId(pub i64, pub i64);

/// Counts a partition's leaders. It never falls from one record of a log to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LeaderEpoch(pub i32);

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KafkaMark {
    pub next: i64,
    /// Offsets alone cannot tell a log from one that was cut back and has filled up again.
    last: Option<Witness>,
    /// The record before it. A marker in the last one's place looks as if compaction had removed that.
    #[serde(default)]
    previous: Option<Witness>,
    #[serde(default)]
    topic_id: Option<TopicId>,
}

/// A record that was read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Witness {
    offset: i64,
    hash: u32,
    #[serde(default)]
    epoch: Option<LeaderEpoch>,
}

fn hash(payload: &[u8]) -> u32 {
    xxhash_rust::xxh3::xxh3_64(payload) as u32
}

/// Records that should have been read next, and cannot be.
#[derive(Clone, Debug, PartialEq, derive_more::Display)]
pub enum Gap {
    #[display("offsets {} to {} expired before they were read", _0.start, _0.end - 1)]
    Expired(Range<i64>),
    #[display("the topic was recreated after it had been read up to offset {_0}")]
    Recreated(i64),
    #[display("it no longer holds what was read before offset {next}: the log was truncated, restored or recreated")]
    Truncated { next: i64, rewritten: Rewritten },
}

/// Which records of a truncated log have not been read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rewritten {
    /// Those that the leader of this term or a later one wrote.
    Since(LeaderEpoch),
    /// Nothing tells, so it may be any.
    Unknown,
    /// The mark has no record, so none before it was wanted.
    None,
}

impl KafkaMark {
    pub fn at(next: i64) -> Self {
        Self { next, last: None, previous: None, topic_id: None }
    }

    pub fn in_topic(self, id: Option<TopicId>) -> Self {
        Self { topic_id: id.or(self.topic_id), ..self }
    }

    pub fn without_witness(self, next: i64) -> Self {
        Self { next, last: None, previous: None, ..self }
    }

    pub fn pass(&mut self, offset: i64, payload: &[u8], epoch: Option<LeaderEpoch>) {
        self.previous = self.last.replace(Witness { offset, hash: hash(payload), epoch });
        self.next = offset + 1;
    }

    /// The offset to fetch from, in a log that holds `offsets`. The witnesses are read again if they are there.
    pub fn resume(self, topic: Option<TopicId>, offsets: &Range<i64>) -> Result<i64, Gap> {
        if self.topic_id.zip(topic).is_some_and(|(before, now)| before != now) {
            return Err(Gap::Recreated(self.next));
        }
        if self.next < offsets.start {
            return Err(Gap::Expired(self.next..offsets.start));
        }
        if self.next > offsets.end {
            let rewritten = match (self.topic_id, self.last) {
                (Some(_), None) => Rewritten::None,
                (Some(_), Some(Witness { epoch: Some(epoch), .. })) => Rewritten::Since(LeaderEpoch(epoch.0 + 1)),
                _ => Rewritten::Unknown,
            };
            return Err(Gap::Truncated { next: self.next, rewritten });
        }
        Ok(self.witnesses().map(|it| it.offset).find(|&offset| offset >= offsets.start).unwrap_or(self.next))
    }

    fn witnesses(self) -> impl Iterator<Item = Witness> {
        self.previous.into_iter().chain(self.last)
    }

    /// Checks a record from before `next`. Compaction may have removed a witness, but puts nothing in its place.
    pub fn recognise(self, offset: i64, payload: &[u8], epoch: Option<LeaderEpoch>) -> Result<(), Gap> {
        let is_it = |it: Witness| {
            (it.offset, it.hash) == (offset, hash(payload)) && it.epoch.zip(epoch).is_none_or(|(then, now)| then == now)
        };
        if self.witnesses().any(is_it) {
            return Ok(());
        }
        let epochs = self.last.and_then(|last| last.epoch).zip(epoch);
        // A cluster that was restored as a whole counts its leaders again, so the same term may have other records.
        let rewritten =
            epochs.map_or(Rewritten::Unknown, |(then, now)| Rewritten::Since(now.min(LeaderEpoch(then.0 + 1))));
        Err(Gap::Truncated { next: self.next, rewritten })
    }
}
