//! All settings. Each stage owns its section, and this module composes them.

mod layers;
mod mistakes;
mod shaping;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub use layers::Layers;
pub use shaping::refuse_changes;

use crate::cluster::ClusterSettings;
use crate::error::Result;
use crate::fits::FitsSettings;
use crate::kinds::meters::{MeterSettings, Meters};
use crate::kinds::posts::{Posts, WordSettings};
use crate::kinds::prices::Prices;
use crate::kinds::records::{RecordSettings, Records};
use crate::kinds::series::SeriesSettings;
use crate::kinds::{Common, FieldSettings, Kind};
use crate::metrics::MetricsSettings;
use crate::model::KindName;
use crate::report::ReportSettings;
use crate::sink::OutputSettings;
use crate::source::SourceSettings;
use crate::window::WindowSettings;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub kind: KindName,
    #[serde(with = "jiff::fmt::serde::tz::required", default = "utc")]
    pub timezone: TimeZone,
    pub group_by: Option<String>,
    #[serde(default)]
    pub source: SourceSettings,
    #[serde(default)]
    pub fields: FieldSettings,
    #[serde(default)]
    pub window: WindowSettings,
    #[serde(default)]
    pub fits: FitsSettings,
    #[serde(default)]
    pub cluster: ClusterSettings,
    #[serde(default)]
    pub output: OutputSettings,
    #[serde(default)]
    pub words: WordSettings,
    #[serde(default)]
    pub meters: MeterSettings,
    #[serde(default)]
    pub series: SeriesSettings,
    #[serde(default)]
    pub records: RecordSettings,
    #[serde(default)]
    pub metrics: MetricsSettings,
    #[serde(default)]
    pub report: Vec<ReportSettings>,
}

fn utc() -> TimeZone {
    TimeZone::UTC
}

/// Work that is written once for all kinds.
pub trait KindJob {
    type Output;

    fn run<K: Kind>(self, kind: K) -> Result<Self::Output>;
}

impl Config {
    /// Builds the configured kind and hands it to `job`. This is the one place that matches on the kind.
    pub fn with_kind<J: KindJob>(&self, job: J) -> Result<J::Output> {
        let inputs = &self.source.input;
        let common = Common {
            zone: self.timezone.clone(),
            fields: &self.fields,
            group_by: self.group_by.as_deref(),
            keep: &self.output.keep,
            text: self.output.text,
            window: &self.window,
            from_files: !inputs.is_empty() && inputs.iter().all(|input| input.as_os_str() != "-"),
            fits: &self.fits,
            cluster: &self.cluster,
        };
        match self.kind {
            KindName::Posts => job.run(Posts::new(&common, &self.words)?),
            KindName::Meters => job.run(Meters::new(&common, &self.meters, &self.series)?),
            KindName::Prices => job.run(Prices::new(&common, &self.series)?),
            KindName::Records => job.run(Records::new(&common, &self.records)?),
        }
    }
}
