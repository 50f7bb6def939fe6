//! The `[series]` section.

use std::num::NonZeroUsize;
use std::str::FromStr;

use derive_more::Display;
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::fits::Share;
use crate::model::{Span, named_enum};

named_enum! {
    pub enum Representation { Raw = "raw", Derivative = "derivative" }
}

named_enum! {
    pub enum Normalisation { None = "none", Global = "global", Piecewise = "piecewise" }
}

#[derive(Clone, Copy, Debug, PartialEq, Display, SerializeDisplay, DeserializeFromStr)]
pub enum Reduction {
    #[display("none")]
    None,
    /// To this many components.
    #[display("pca:{_0}")]
    Pca(NonZeroUsize),
    /// To means of blocks of this length.
    #[display("aggregate:{_0}")]
    Aggregate(NonZeroUsize),
    /// To this many coefficients.
    #[display("fourier:{_0}")]
    Fourier(NonZeroUsize),
}

impl FromStr for Reduction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let (name, number) = lower.split_once(':').unwrap_or((&lower, ""));
        match (name.trim(), number.trim().parse()) {
            ("none", _) => Ok(Self::None),
            ("pca", Ok(components)) => Ok(Self::Pca(components)),
            ("aggregate", Ok(length)) => Ok(Self::Aggregate(length)),
            ("fourier", Ok(coefficients)) => Ok(Self::Fourier(coefficients)),
            _ => Err(format!(
                "{text:?} is not \"none\", or a name and a count: \"pca:10\", \"aggregate:5\", \"fourier:10\""
            )),
        }
    }
}

/// Each kind has its own default for a setting that is absent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SeriesSettings {
    pub representation: Option<Representation>,
    pub normalisation: Option<Normalisation>,
    pub reduction: Option<Reduction>,
    /// The length of a block of piecewise normalisation, in steps.
    pub block: Option<NonZeroUsize>,
    /// The time from one price of a series to the next.
    pub step: Option<Span>,
    /// The share of its steps or slots that a row needs in order to be clustered.
    pub min_share: Option<Share>,
}

impl SeriesSettings {
    pub fn names_a_step(&self) -> bool {
        self.representation.is_some() || self.normalisation.is_some() || self.reduction.is_some()
    }

    pub fn min_share(&self, usual: f64) -> Share {
        self.min_share.unwrap_or_else(|| Share::fixed(usual))
    }
}
