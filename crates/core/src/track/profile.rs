//! What a topic or a story is about, in a form that can be kept for days.
//!
//! Feature values are known by hashes alone, so a profile holds no word that an erasure would have to find.

use itertools::{EitherOrBoth, Itertools};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const MOST_VALUES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ValueKey(u32);

impl ValueKey {
    pub fn of(key: &str) -> Self {
        Self(xxh3_64(key.as_bytes()) as u32)
    }
}

/// How many rows have each of the commonest feature values, in the order of their keys. Unlike a signature, it does
/// not depend on the rest of a window, in which a large story's own words are common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Profile(Vec<(ValueKey, f32)>);

impl Profile {
    pub const MOST_BYTES: usize = MOST_VALUES * size_of::<(ValueKey, f32)>();

    pub fn of(mut counts: Vec<(ValueKey, f32)>) -> Self {
        if counts.len() > MOST_VALUES {
            // Floats that are not negative order as their bits do.
            counts.select_nth_unstable_by_key(MOST_VALUES, |(key, count)| {
                u64::from(!count.to_bits()) << 32 | u64::from(key.0)
            });
            counts.truncate(MOST_VALUES);
            counts.shrink_to_fit();
        }
        counts.sort_unstable_by_key(|&(key, _)| key);
        Self(counts)
    }

    pub fn counts(&self) -> &[(ValueKey, f32)] {
        &self.0
    }

    fn beside<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (ValueKey, f32, f32)> {
        self.0.iter().merge_join_by(&other.0, |a, b| a.0.cmp(&b.0)).map(|pair| match pair {
            EitherOrBoth::Both(a, b) => (a.0, a.1, b.1),
            EitherOrBoth::Left(a) => (a.0, a.1, 0.0),
            EitherOrBoth::Right(b) => (b.0, 0.0, b.1),
        })
    }

    /// Keeps `kept` times its own counts, and takes `taken` times the other's.
    pub fn blend(&mut self, kept: f32, other: &Self, taken: f32) {
        *self = Self::of(self.beside(other).map(|(key, own, theirs)| (key, kept * own + taken * theirs)).collect());
    }

    pub fn length(&self) -> f32 {
        self.0.iter().map(|(_, count)| count * count).sum::<f32>().sqrt().max(f32::MIN_POSITIVE)
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        self.beside(other).map(|(_, own, theirs)| own * theirs).sum::<f32>() / self.length() / other.length()
    }
}
