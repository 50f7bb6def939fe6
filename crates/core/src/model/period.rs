//! The stretch of time from the earliest of some things to the latest.

use serde::{Deserialize, Serialize};

use super::Time;

/// Both ends are in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Period {
    pub first: Time,
    pub last: Time,
}

impl Period {
    pub const ALWAYS: Self = Self { first: Time::UNKNOWN, last: Time::MAX };

    pub fn at(time: Time) -> Self {
        Self { first: time, last: time }
    }

    /// The shortest that holds all of `parts`.
    pub fn around(parts: impl IntoIterator<Item = Self>) -> Option<Self> {
        parts.into_iter().reduce(Self::and)
    }

    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    #[inline]
    pub fn holds(self, time: Time) -> bool {
        self.first <= time && time <= self.last
    }

    pub fn meets(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    /// The same times in the fewest periods, in order.
    pub fn joined(mut parts: Vec<Self>) -> Vec<Self> {
        parts.sort_unstable();
        parts.dedup_by(|next, kept| {
            let meets = kept.meets(*next);
            kept.last = if meets { kept.last.max(next.last) } else { kept.last };
            meets
        });
        parts
    }
}
