//! All settings. Each stage owns its section, and this module composes them.

mod dictionary;
mod layers;
mod mistakes;
mod output;
mod shaping;

use std::collections::BTreeSet;

use fitstream_core::Settings;
use fitstream_core::cluster::ClusterSettings;
use fitstream_core::fits::FitsSettings;
pub use fitstream_core::kinds::KindJob;
use fitstream_core::model::KindName;
use fitstream_core::settings::{FieldSettings, MeterSettings, RecordSettings, SeriesSettings, WordSettings};
use fitstream_core::window::WindowSettings;
use fitstream_io::error::Result;
use fitstream_io::source::SourceSettings;
use jiff::tz::TimeZone;
pub use layers::Layers;
pub use output::OutputSettings;
use serde::{Deserialize, Serialize};

use crate::metrics::MetricsSettings;
use crate::report::ReportSettings;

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
    /// The dotted keys that were set, in any layer. All others have their defaults.
    #[serde(skip)]
    pub given: BTreeSet<String>,
}

fn utc() -> TimeZone {
    TimeZone::UTC
}

impl Config {
    /// Builds the configured kind and hands it to `job`.
    pub fn with_kind<T>(&self, job: impl KindJob<Output = Result<T>>) -> Result<T> {
        let (config, inputs) = (self.clone(), &self.source.input);
        let dictionary = self.words.dictionary.as_deref().filter(|_| self.kind == KindName::Posts);
        let settings = Settings {
            kind: config.kind,
            timezone: config.timezone,
            group_by: config.group_by,
            keep: config.output.keep,
            text: config.output.text,
            fields: config.fields,
            window: config.window,
            fits: config.fits,
            cluster: config.cluster,
            words: config.words,
            dictionary: dictionary.map(dictionary::load).transpose()?,
            meters: config.meters,
            series: config.series,
            records: config.records,
            from_files: !inputs.is_empty() && inputs.iter().all(|input| input.as_os_str() != "-"),
        };
        fitstream_core::kinds::with_kind(&settings, job)?
    }
}
