//! The Kafka settings of the `[source]` section.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Cluster;
use crate::error::Error;
use crate::model::{Span, Value, named_enum};
use crate::source::SourceSettings;

named_enum! {
    /// Where to start when there is no checkpoint.
    #[derive(Default)]
    pub enum Start { #[default] Earliest = "earliest", Latest = "latest" }
}

named_enum! {
    /// What to do when Kafka no longer has the next record.
    #[derive(Default)]
    pub enum OnGap { #[default] Stop = "stop", Skip = "skip" }
}

named_enum! {
    #[derive(Default)]
    pub enum Shard { #[default] None = "none", Partition = "partition" }
}

/// A value that is never printed or stored.
#[derive(Clone)]
pub struct Secret(pub String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(hidden)")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{self:?}"))
    }
}

/// Takes any type, because an error about the type would quote the value.
impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self(Value::deserialize(from)?.to_text().into_owned()))
    }
}

/// librdkafka's own settings. Any of them may be a password.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Properties(pub BTreeMap<String, Secret>);

impl Properties {
    fn add(&mut self, name: &str, value: &Value) {
        match value {
            // In TOML, a name with dots and no quotes is a nest of tables.
            Value::Object(entries) => entries.iter().for_each(|(key, value)| self.add(&format!("{name}.{key}"), value)),
            value => drop(self.0.insert(name.trim_start_matches('.').to_owned(), Secret(value.to_text().into_owned()))),
        }
    }
}

impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (value @ Value::Object(_), mut properties) = (Value::deserialize(from)?, Self::default()) else {
            return Err(serde::de::Error::custom("must be a table of librdkafka's settings"));
        };
        properties.add("", &value);
        Ok(properties)
    }
}

impl SourceSettings {
    /// How long a command that is meant to end waits out an outage.
    pub fn timeout(&self) -> std::time::Duration {
        self.timeout.unwrap_or(Span::SECOND * 30).duration()
    }

    /// The cluster that has the topics to read.
    pub fn cluster(&self) -> Result<Cluster, Error> {
        let needed = |key| Error::setting(key, "is needed to read from Kafka; to read files, give --input");
        if self.topic.is_empty() {
            return Err(needed("source.topic"));
        }
        self.topic.check("source.topic")?;
        let brokers = self.brokers.as_deref().ok_or_else(|| needed("source.brokers"))?;
        self.registry.checked_url()?;
        Cluster::new(brokers, "source", &self.kafka)
    }

    /// The cluster and the topic, for a command that writes to the source.
    pub fn origin(&self) -> Result<(Cluster, &str), Error> {
        match self.topic.iter().collect::<Vec<_>>()[..] {
            [topic] => Ok((self.cluster()?, topic)),
            _ => Err(Error::setting("source.topic", "must be one topic here; choose it with --topic")),
        }
    }
}
