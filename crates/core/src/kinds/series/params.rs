//! The `[series]` section.

use std::fmt;
use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use crate::fits::Share;
use crate::model::{Span, named_enum};

named_enum! {
    pub enum Representation { Raw = "raw", Derivative = "derivative" }
}

named_enum! {
    pub enum Normalisation { None = "none", Global = "global", Piecewise = "piecewise" }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Reduction {
    None,
    /// To this many components.
    Pca(NonZeroUsize),
    /// To means of blocks of this length.
    Aggregate(NonZeroUsize),
    /// To this many coefficients.
    Fourier(NonZeroUsize),
}

impl TryFrom<String> for Reduction {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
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

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Pca(components) => write!(f, "pca:{components}"),
            Self::Aggregate(length) => write!(f, "aggregate:{length}"),
            Self::Fourier(coefficients) => write!(f, "fourier:{coefficients}"),
        }
    }
}

impl From<Reduction> for String {
    fn from(reduction: Reduction) -> Self {
        reduction.to_string()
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

    pub fn needed_of(&self, steps: usize, usual_share: f64) -> usize {
        self.min_share(usual_share).of(steps)
    }

    pub fn min_share(&self, usual: f64) -> Share {
        self.min_share.unwrap_or_else(|| Share::try_from(usual).expect("a share"))
    }
}
