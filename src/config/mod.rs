//! All settings. Each stage owns its section, and this module composes them.

mod dictionary;
mod layers;
mod layouts;
mod mistakes;
mod shaping;

use std::collections::BTreeSet;
use std::sync::Arc;

use fitstream_core::cluster::ClusterSettings;
use fitstream_core::fits::FitsSettings;
pub use fitstream_core::kinds::KindJob;
use fitstream_core::model::{KindName, Span};
use fitstream_core::settings::{
    FieldSettings, Filter, Layout, MeaningSettings, MeterSettings, RecordSettings, SeriesSettings, WordSettings,
};
use fitstream_core::window::WindowSettings;
use fitstream_core::{Encoder, Pin, Settings};
use fitstream_io::error::{Error, Result};
use fitstream_io::source::SourceSettings;
use fitstream_io::source::kafka::{Properties, checked_topic};
use fitstream_kafka::Cluster;
use fitstream_kafka::sink::MessageFormat;
use fitstream_meaning::Model;
use jiff::tz::TimeZone;
pub use layers::Layers;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::alerts::{AlertSettings, Destination};
use crate::explorer::ExplorerSettings;
use crate::metrics::MetricsSettings;
use crate::report::ReportSettings;

#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// [`Layers::build`] insists that it is given.
    #[default(KindName::Posts)]
    pub kind: KindName,
    #[serde(with = "jiff::fmt::serde::tz::required")]
    #[default(TimeZone::UTC)]
    pub timezone: TimeZone,
    pub group_by: Option<String>,
    pub source: SourceSettings,
    pub fields: FieldSettings,
    pub window: WindowSettings,
    pub fits: FitsSettings,
    pub cluster: ClusterSettings,
    pub output: OutputSettings,
    pub words: WordSettings,
    pub meaning: MeaningSettings,
    pub meters: MeterSettings,
    pub series: SeriesSettings,
    pub records: RecordSettings,
    pub metrics: MetricsSettings,
    pub explorer: ExplorerSettings,
    pub report: Vec<ReportSettings>,
    pub alert: Vec<AlertSettings>,
    /// The dotted keys that were set, in any layer. All others have their defaults.
    #[serde(skip)]
    pub given: BTreeSet<String>,
    /// Those that `source.layouts` names.
    #[serde(skip)]
    pub layouts: Vec<Layout>,
    /// The one that `meaning.model` names, once it is opened.
    #[serde(skip)]
    pub model: Option<Arc<dyn Encoder>>,
}

impl Config {
    pub fn alert_destinations(&self) -> Result<Vec<Destination>> {
        let cluster_of = |key: &str, topic: &str| match self.output.topic.as_deref() {
            Some(own) if own == topic => Err(Error::setting(key, "is the topic that gets the clusters")),
            _ => self.output.cluster_of(key, topic, &self.source),
        };
        let checked = |(place, entry): (_, &AlertSettings)| entry.checked(place, self.explorer.url.clone(), cluster_of);
        self.alert.iter().enumerate().map(checked).collect()
    }

    /// Opens `meaning.model`, if that is set. Where the output has `pinned` that model, these are the same weights.
    pub fn open_model(&mut self, pinned: Option<&Pin>) -> Result<()> {
        let Some(name) = &self.meaning.model else { return Ok(()) };
        self.of_the_core().refuse_unusable_meaning()?;
        self.model = Some(Arc::new(Model::open(name, pinned)?));
        Ok(())
    }

    pub fn pin(&self) -> Option<Pin> {
        self.model.as_ref().map(|model| model.pin().clone())
    }

    /// Builds the configured kind and hands it to `job`.
    pub fn with_kind<T>(&self, job: impl KindJob<Output = Result<T>>) -> Result<T> {
        let dictionary = self.words.dictionary.as_deref().filter(|_| self.kind == KindName::Posts);
        let settings = Settings { dictionary: dictionary.map(dictionary::load).transpose()?, ..self.of_the_core() };
        fitstream_core::kinds::with_kind(&settings, job)?
    }

    fn of_the_core(&self) -> Settings {
        let (config, inputs) = (self.clone(), &self.source.input);
        Settings {
            kind: config.kind,
            timezone: config.timezone,
            group_by: config.group_by,
            keep: config.output.keep,
            text: config.output.text,
            fields: config.fields,
            records_at: config.source.records,
            layout: config.source.layout,
            layouts: self.layouts.clone(),
            filter: Filter::exactly(&config.source.filter),
            window: config.window,
            fits: config.fits,
            cluster: config.cluster,
            words: config.words,
            dictionary: None,
            meaning: config.meaning,
            encoder: config.model,
            meters: config.meters,
            series: config.series,
            records: config.records,
            from_files: !inputs.is_empty() && inputs.iter().all(|input| input.as_os_str() != "-"),
        }
    }
}

/// The `[output]` section.
#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct OutputSettings {
    #[default = "out"]
    pub path: String,
    /// Lets S3 use the role of the machine or container when the environment has no keys.
    pub ambient_credentials: bool,
    pub keep: Vec<String>,
    /// Whether the text of posts may be written anywhere under `path`.
    #[default = true]
    pub text: bool,
    /// How long a live run that closes no window goes without a checkpoint.
    #[default(Span::SECOND * 30)]
    pub checkpoint_every: Span,
    pub retain: Retention,
    /// Whether a platform's delete notice, or a Kafka tombstone, erases its post.
    #[default = true]
    pub honour_deletes: bool,
    pub topic: Option<String>,
    #[default(MessageFormat::Arrow)]
    pub format: MessageFormat,
    /// The source's when absent.
    pub brokers: Option<String>,
    /// On the source's brokers, these add to the source's.
    pub kafka: Option<Properties>,
}

/// The `[output.retain]` section: how long each part of the output is kept. A part without a time is kept for ever.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub snapshots: Option<Span>,
    pub rows: Option<Span>,
    /// With `topics`, `stories`, `alerts` and `windows`.
    pub timeline: Option<Span>,
    pub reports: Option<Span>,
}

impl OutputSettings {
    /// The cluster and topic that clusters are sent to, if any.
    pub fn destination(&self, source: &SourceSettings) -> Result<Option<(Cluster, &str)>> {
        self.topic.as_deref().map(|topic| Ok((self.cluster_of("output.topic", topic, source)?, topic))).transpose()
    }

    /// Where to write to the topic that the setting `key` names.
    fn cluster_of(&self, key: &str, topic: &str, source: &SourceSettings) -> Result<Cluster> {
        let brokers = self.brokers.as_ref().or(source.brokers.as_ref());
        let brokers = brokers.ok_or_else(|| Error::setting(key, "needs output.brokers or source.brokers"))?;
        let same_cluster = Some(brokers) == source.brokers.as_ref();
        if same_cluster && source.topic.contains(topic) {
            return Err(Error::setting(key, "is the topic that is read"));
        }
        // The source's password goes to the source's brokers alone.
        let cluster = match &self.kafka {
            None if same_cluster => Cluster::new(brokers, "source", &source.kafka)?,
            Some(own) if same_cluster => Cluster::new(brokers, "source", &source.kafka)?.with_output(own)?,
            own => Cluster::new(brokers, "output", &own.clone().unwrap_or_default())?,
        };
        checked_topic(key, topic).map(|_| cluster)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_output_adds_to_the_sources_login_on_the_same_brokers_and_gets_none_of_it_on_others() {
        let source = toml::from_str("brokers = 'localhost:9092'\nkafka.sasl.password = 'sesame'").unwrap();
        let settings = |brokers: &str| {
            let output = format!("topic = 'clusters'\nkafka.compression.type = 'zstd'\n{brokers}");
            let output: OutputSettings = toml::from_str(&output).unwrap();
            let config = output.destination(&source).unwrap().unwrap().0.config(&[], &[]);
            (config.get("sasl.password") == Some("sesame"), config.get("compression.type") == Some("zstd"))
        };
        assert_eq!(settings(""), (true, true));
        assert_eq!(settings("brokers = 'localhost:9092'"), (true, true));
        assert_eq!(settings("brokers = 'localhost:9093'"), (false, true));
    }
}
