//! The words that every stage shares: ids, times, outcomes and field values.

mod byte_size;
mod forgotten;
mod named;
mod names;
mod outcome;
mod period;
mod span;
mod stage;
mod time;
mod trend;
mod unit;
mod value;
pub mod wording;

use std::sync::Arc;

pub use byte_size::ByteSize;
pub use forgotten::{Forgotten, RowKey};
pub use names::{Names, Word, words};
pub use outcome::{Outcome, Reason, Reject, RejectReason, Tally};
pub use period::Period;
use serde::{Deserialize, Serialize};
pub use span::Span;
pub use stage::{Stage, StageObserver};
pub use time::{Time, zone_name, zone_named};
pub use trend::Trend;
pub use unit::{StatedUnit, Unit};
pub use value::{MOST_VALUES, Packed, Value};

pub use crate::named_enum;

/// A string that many rows and windows share. Most ids and words fit into it without an allocation.
pub type Text = smol_str::SmolStr;

/// The input fields that `output.keep` carries into `members`, as names and values.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kept(pub Option<Arc<[(Text, Text)]>>);

impl Kept {
    pub fn pairs(&self) -> &[(Text, Text)] {
        self.0.as_deref().unwrap_or_default()
    }
}

named_enum! {
    /// What a stream holds.
    pub enum KindName { Posts = "posts", Meters = "meters", Prices = "prices", Records = "records" }
}

/// A cluster's lasting id. No output uses one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display)]
pub struct ClusterId(pub i64);

/// A story's lasting id. Stories are numbered apart from clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display)]
pub struct StoryId(pub i64);

/// A segment's lasting id within its group.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, derive_more::Display,
)]
pub struct SegmentId(pub i64);

/// A Kafka partition, or an input file by its place among a run's inputs. The high half is the topic's slot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId(pub i64);

/// A topic's place among all that a stream has ever read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicSlot(pub u32);

impl PartitionId {
    pub fn new(topic: TopicSlot, number: i32) -> Self {
        Self(i64::from(topic.0) << 32 | i64::from(number.cast_unsigned()))
    }

    pub fn topic(self) -> TopicSlot {
        TopicSlot((self.0 >> 32) as u32)
    }

    /// As Kafka counts it, within its topic.
    pub fn number(self) -> i32 {
        self.0 as i32
    }
}

/// One chain of windows and checkpoints. A sharded topic has one for each partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StreamId(pub i32);

/// Streams count from far apart, so that they need not agree on ids.
const IDS_OF_A_STREAM: i64 = 1_000_000_000_000;

impl StreamId {
    pub fn first_cluster_id(self) -> ClusterId {
        ClusterId(i64::from(self.0) * IDS_OF_A_STREAM + 1)
    }
}

impl ClusterId {
    /// The first story id of the stream that it is from.
    pub fn first_story_id(self) -> StoryId {
        StoryId(self.0 - self.0 % IDS_OF_A_STREAM + 1)
    }
}
