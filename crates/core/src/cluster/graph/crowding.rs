//! How close a window's topics lie.
//!
//! News stories have words of their own. A bank's customers ask about a hundred things in the same few words, so there
//! two groups can be much alike and still be two topics.

use super::merge::ALIKE;
use super::space::{Members, Space};
use super::sums::{Sums, in_parts};

/// The mean cosine of two rows of different groups, for each word of a row, since any long texts overlap.
/// News has about 0.0003, and questions to a bank 0.003.
const FAR_APART: f32 = 0.0014;
const CLOSE: f32 = 0.0027;
/// A few large groups that share words are the sides of one subject, and no crowd.
const FEW_GROUPS: f32 = 4.0;
const MANY_GROUPS: f32 = 10.0;
const ALIKE_IN_A_CROWD: f32 = 0.4;
/// The power of a group's size that serves as its prior. At 1, large groups swallow short posts.
const SIZE_POWER: f32 = 0.5;
/// In a crowd, a large group has the words of its neighbours too, which is advantage enough.
const SIZE_POWER_IN_A_CROWD: f32 = 0.0;
/// Below this depth a group must also pass a test of significance, for few words and many rows give noise some depth.
const BEYOND_DOUBT: f32 = 0.35;
const BEYOND_DOUBT_IN_A_CROWD: f32 = 0.7;
const FURTHER_PASSES: f32 = 3.0;

/// From 0, where topics lie far apart, to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Crowding(f32);

impl Crowding {
    pub fn of(space: &Space, groups: &Members) -> Self {
        let square = |sums: &mut Sums| sums.drain().map(|(_, sum)| f64::from(sum).powi(2)).sum::<f64>();
        let square_of = |rows: &[u32], sums: &mut Sums| {
            space.rows(rows).for_each(|row| sums.extend(row));
            square(sums)
        };
        let each = || {
            in_parts(groups.count(), space.width(), |some, sums| {
                some.map(|group| square_of(groups.get(group), sums)).collect::<Vec<_>>()
            })
        };
        let grouped = &groups.items[..groups.starts[groups.count()]];
        let (all, within) = rayon::join(|| square_of(grouped, &mut Sums::new(space.width())), each);
        let pairs = (grouped.len() as f64).powi(2);
        let pairs_within = groups.iter().map(|rows| (rows.len() as f64).powi(2)).sum::<f64>().max(1.0);
        let cosine = (all - within.iter().flatten().sum::<f64>()) / (pairs - pairs_within).max(1.0);
        let cosine = cosine / f64::from(space.mean_length().max(1.0));
        let ramp = |low: f32, high: f32, value: f64| ((value as f32 - low) / (high - low)).clamp(0.0, 1.0);
        Self(ramp(FAR_APART, CLOSE, cosine) * ramp(FEW_GROUPS, MANY_GROUPS, pairs / pairs_within))
    }

    fn between(self, far_apart: f32, in_a_crowd: f32) -> f32 {
        far_apart + self.0 * (in_a_crowd - far_apart)
    }

    /// Whether the few words that tell topics apart call for all rows as seeds, and not the core alone.
    pub fn is_dense(self) -> bool {
        self.0 >= 0.5
    }

    /// The mean cosine above which groups join.
    pub fn alike(self) -> f32 {
        self.between(ALIKE, ALIKE_IN_A_CROWD)
    }

    pub fn size_power(self) -> f32 {
        self.between(SIZE_POWER, SIZE_POWER_IN_A_CROWD)
    }

    pub fn depth_beyond_doubt(self) -> f32 {
        self.between(BEYOND_DOUBT, BEYOND_DOUBT_IN_A_CROWD)
    }

    /// Rows take longer to settle between close groups.
    pub fn further_passes(self) -> usize {
        (self.0 * FURTHER_PASSES).round() as usize
    }
}
