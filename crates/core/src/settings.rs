//! The settings that shape results. Each stage owns its section, and this module composes them.

use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::cluster::ClusterSettings;
use crate::error::Result;
use crate::fits::{Fits, FitsSettings, Round, Selector};
use crate::kinds::meters::{MeterSettings, Meters};
use crate::kinds::posts::{Dictionary, Posts, WordSettings};
use crate::kinds::prices::Prices;
use crate::kinds::records::{RecordSettings, Records};
use crate::kinds::series::SeriesSettings;
use crate::kinds::{FieldSettings, Kind};
use crate::model::KindName;
use crate::window::WindowSettings;

/// What to cluster and how. Read it with serde, from the sections of the command's settings that have these names.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the rows are. Posts by default.
    pub kind: KindName,
    /// Of days, and of times that are written without an offset.
    #[serde(with = "jiff::fmt::serde::tz::required")]
    pub timezone: TimeZone,
    /// The field whose values are clustered apart.
    pub group_by: Option<String>,
    /// The fields that go into `members`, as `output.keep`.
    pub keep: Vec<String>,
    /// Whether the text of posts may be held and shown, as `output.text`.
    pub text: bool,
    /// Which field holds what.
    pub fields: FieldSettings,
    /// The windows, and the limits on what they hold.
    pub window: WindowSettings,
    /// The rounds of the selection.
    pub fits: FitsSettings,
    /// The method of clustering.
    pub cluster: ClusterSettings,
    /// For posts.
    pub words: WordSettings,
    /// For posts in Japanese. The caller reads the folder that `words.dictionary` names.
    #[serde(skip)]
    pub dictionary: Option<Dictionary>,
    /// For meters.
    pub meters: MeterSettings,
    /// For meters and prices.
    pub series: SeriesSettings,
    /// For records.
    pub records: RecordSettings,
    /// Whether the input can be mended and given again, so that a faulty series may end the run.
    #[serde(skip)]
    pub from_files: bool,
}

impl Default for Settings {
    fn default() -> Self {
        let (group_by, keep, fields, window, fits, cluster, words, dictionary, meters, series, records) =
            Default::default();
        let (kind, timezone, text, from_files) = (KindName::Posts, TimeZone::UTC, true, false);
        Self {
            kind,
            timezone,
            group_by,
            keep,
            text,
            fields,
            window,
            fits,
            cluster,
            words,
            dictionary,
            meters,
            series,
            records,
            from_files,
        }
    }
}

/// Work that is written once for all kinds.
pub trait KindJob {
    type Output;

    fn run<K: Kind>(self, kind: K) -> Self::Output;
}

impl Settings {
    /// Builds the kind and hands it to `job`. This is the one place that matches on the kind.
    #[doc(hidden)]
    pub fn with_kind<J: KindJob>(&self, job: J) -> Result<J::Output> {
        Ok(match self.kind {
            KindName::Posts => job.run(Posts::new(self, &self.words)?),
            KindName::Meters => job.run(Meters::new(self, &self.meters, &self.series)?),
            KindName::Prices => job.run(Prices::new(self, &self.series)?),
            KindName::Records => job.run(Records::new(self, &self.records)?),
        })
    }

    pub(crate) fn selector(&self, default_rounds: &[Round]) -> Box<dyn Selector> {
        let rounds = self.fits.rounds.as_deref().unwrap_or(default_rounds).to_vec();
        Box::new(Fits { rounds, repeat: self.fits.repeat, seed: self.fits.seed })
    }
}
