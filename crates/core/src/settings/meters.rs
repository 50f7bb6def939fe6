//! The `[meters]` section.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::model::{Span, StatedUnit, named_enum};
use crate::record::layout::Edge;

named_enum! {
    pub enum Zeros {
        /// Missing where the meter's base load is well above zero.
        Auto = "auto",
        Off = "off",
        Missing = "missing",
    }
}

named_enum! {
    /// Whose readings a meter's base and peak come from.
    pub enum Baseline { Own = "own", Shared = "shared" }
}

/// What one of a unit costs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a number, or a table of numbers by unit such as { kWh = 0.24, m3 = 1.1 }")]
pub enum Price {
    Number(f64),
    /// As the command line and the environment give a number.
    Text(String),
    ByUnit(BTreeMap<String, Price>),
}

#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct MeterSettings {
    /// When absent: from the record's `unit`, or the name of the value's column, or else kWh.
    pub unit: Option<StatedUnit>,
    /// When absent, readings are taken as interval use, and those that look like a register's are refused.
    pub cumulative: Option<bool>,
    /// When absent: from the layout, the name of the time's column or hours that run to 24, or else the start.
    pub stamp: Option<Edge>,
    /// How long a reading lasts. Taken from its neighbours when absent.
    pub interval: Option<Span>,
    /// Whether a power holds until the next reading. When absent, its layout says.
    pub on_change: Option<bool>,
    #[default(Span::HOUR)]
    pub slot: Span,
    /// The part of the day that is clustered.
    #[default("00:00-24:00")]
    pub hours: String,
    /// A slot is on above this mean power, whatever the baseline.
    pub on_kw: Option<f64>,
    #[default(Baseline::Own)]
    pub baseline: Baseline,
    #[default(Zeros::Auto)]
    pub zeros: Zeros,
    /// What is used at other times is out of hours.
    #[default("Mon-Fri 08:00-18:00")]
    pub open: String,
    pub price: Option<Price>,
    /// A symbol or a code, to write beside costs.
    pub currency: Option<String>,
    /// From the data when absent.
    pub segments: Option<usize>,
}

impl MeterSettings {
    pub fn is_cumulative(&self) -> bool {
        self.cumulative == Some(true)
    }

    /// Whether they say that all readings tell of the time before their stamp, as a register's do.
    pub fn looks_back(&self) -> bool {
        self.is_cumulative() || self.stamp == Some(Edge::End)
    }
}
