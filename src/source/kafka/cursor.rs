//! Where a partition's reading stands, and whether the broker's log still fits that.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::PartitionId;

pub type Marks = BTreeMap<PartitionId, KafkaMark>;

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KafkaMark {
    pub next: i64,
    /// Offsets alone cannot tell a topic from a recreated one that has filled up again.
    last: Option<Witness>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Witness {
    offset: i64,
    hash: u32,
}

impl Witness {
    fn new(offset: i64, payload: &[u8]) -> Self {
        Self { offset, hash: xxhash_rust::xxh3::xxh3_64(payload) as u32 }
    }
}

/// Records that should have been read next, and cannot be.
#[derive(Clone, Debug, PartialEq)]
pub enum Gap {
    Expired(Range<i64>),
    /// The log is not the one that was read up to this offset.
    Replaced(i64),
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expired(offsets) => {
                write!(f, "offsets {} to {} expired before they were read", offsets.start, offsets.end - 1)
            }
            Self::Replaced(next) => {
                write!(f, "it no longer holds what was read before offset {next}: the topic was recreated or truncated")
            }
        }
    }
}

impl KafkaMark {
    pub fn at(next: i64) -> Self {
        Self { next, last: None }
    }

    pub(super) fn after(offset: i64, payload: &[u8]) -> Self {
        Self { next: offset + 1, last: Some(Witness::new(offset, payload)) }
    }

    /// The offset to fetch from, in a log that holds `offsets`. The last record is read again if it is there.
    pub(super) fn resume(self, offsets: Range<i64>) -> Result<i64, Gap> {
        if self.next < offsets.start {
            return Err(Gap::Expired(self.next..offsets.start));
        }
        if self.next > offsets.end {
            return Err(Gap::Replaced(self.next));
        }
        Ok(self.last.map(|last| last.offset).filter(|&last| last >= offsets.start).unwrap_or(self.next))
    }

    /// Checks a record from before `next`. Compaction may have removed the last one, which is no gap.
    pub(super) fn recognise(self, offset: i64, payload: &[u8]) -> Result<(), Gap> {
        match self.last {
            Some(last) if offset >= last.offset && last != Witness::new(offset, payload) => {
                Err(Gap::Replaced(self.next))
            }
            _ => Ok(()),
        }
    }
}
