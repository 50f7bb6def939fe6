//! The `[meters]` section.

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::model::{Span, named_enum};

named_enum! {
    /// Energy in an interval or on a register, or mean power.
    pub enum Unit { Wh = "Wh", Kwh = "kWh", Mwh = "MWh", W = "W", Kw = "kW", Mw = "MW" }
}

impl Unit {
    pub fn is_power(self) -> bool {
        matches!(self, Self::W | Self::Kw | Self::Mw)
    }

    /// As kWh or kW.
    pub fn to_kilo(self, value: f64) -> f64 {
        match self {
            Self::Wh | Self::W => value / 1000.0,
            Self::Kwh | Self::Kw => value,
            Self::Mwh | Self::Mw => value * 1000.0,
        }
    }
}

named_enum! {
    /// The edge of its interval that a reading is stamped with.
    pub enum Edge { Start = "start", End = "end" }
}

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

#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct MeterSettings {
    /// When absent: from the record's `unit`, or the name of the value's column, or else kWh.
    pub unit: Option<Unit>,
    /// When absent, readings are taken as interval use, and those that look like a register's are refused.
    pub cumulative: Option<bool>,
    #[default(Edge::Start)]
    pub stamp: Edge,
    /// How long a reading lasts. Taken from its neighbours when absent.
    pub interval: Option<Span>,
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
}

impl MeterSettings {
    pub fn is_cumulative(&self) -> bool {
        self.cumulative == Some(true)
    }

    /// Whether a reading tells of the time before its stamp, as a register's does.
    pub fn looks_back(&self) -> bool {
        self.is_cumulative() || self.stamp == Edge::End
    }
}
