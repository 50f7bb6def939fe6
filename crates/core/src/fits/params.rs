//! The settings of FITS. Each type holds only values that are in range.

use std::num::NonZeroU32;
use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::SerializeDisplay;

use crate::model::{Value, named_enum};

/// A fraction above 0 and at most 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Share(f64);

impl Share {
    /// For defaults in the code; panics on a value out of range.
    pub(crate) fn fixed(share: f64) -> Self {
        Self::try_from(share).expect("a share")
    }

    /// The fraction itself.
    pub fn get(self) -> f64 {
        self.0
    }

    /// This share of `count`, rounded up.
    pub fn of(self, count: usize) -> usize {
        // 0.07 × 100 is a hair above 7 in binary, and must not become 8.
        (self.0 * count as f64 * (1.0 - 1e-12)).ceil() as usize
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        if share > 0.0 && share <= 1.0 { Ok(Self(share)) } else { Err(format!("{share} is not above 0 and at most 1")) }
    }
}

/// How many rows must have a column for it to be a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Display, SerializeDisplay)]
pub enum Threshold {
    /// This many.
    Count(u32),
    /// This share of the rows.
    #[display("{:?}", _0.0)]
    Share(Share),
    /// The largest count that still reaches the coverage.
    #[display("max")]
    Max,
    /// A seeded draw up to [`Threshold::Max`].
    #[display("random")]
    Random,
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
            None => text.parse(),
        };
        match (text.as_str(), text.parse(), share.ok().and_then(|share| Share::try_from(share).ok())) {
            ("max", ..) => Ok(Self::Max),
            ("random", ..) => Ok(Self::Random),
            (_, Ok(count), _) => Ok(Self::Count(count)),
            (_, _, Some(share)) => Ok(Self::Share(share)),
            _ => Err(format!("{text} is not a count, a share such as 0.05, \"max\" or \"random\"")),
        }
    }
}

impl<'de> Deserialize<'de> for Threshold {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Value::deserialize(from)?.to_text().parse().map_err(de::Error::custom)
    }
}

named_enum! {
    /// Which candidates a round tries to drop first.
    pub enum Order {
        /// Keeps rare columns, as in the paper.
        Commonest = "commonest",
        /// Keeps common columns.
        Rarest = "rarest",
    }
}

/// One run of UFVS.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Round {
    /// The share of the rows that must stay covered.
    pub coverage: Share,
    /// Which columns are candidates.
    pub threshold: Threshold,
    /// A row is covered while it keeps this many of its candidates, or all if it has fewer.
    pub depth: NonZeroU32,
    /// A covered row also loses at most this many, so that a long one is not left with only its commonest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_loss: Option<u32>,
    /// Which candidates are tried first.
    pub order: Order,
}

impl Round {
    /// For defaults in the code; panics on a value out of range.
    pub(crate) fn fixed(coverage: f64, threshold: Threshold, depth: u32, order: Order) -> Self {
        let depth = NonZeroU32::new(depth).expect("a depth");
        Self { coverage: Share::fixed(coverage), threshold, depth, max_loss: None, order }
    }
}

/// The paper's UFVS.
impl Default for Round {
    fn default() -> Self {
        Self::fixed(0.9, Threshold::Count(0), 1, Order::Commonest)
    }
}

/// The `[fits]` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FitsSettings {
    /// The kind's own rounds when absent. An empty list keeps every row and column.
    pub rounds: Option<Vec<Round>>,
    pub repeat: bool,
    pub seed: u64,
    /// Whether identical rows count once. The kind decides when absent.
    pub collapse: Option<bool>,
}
