//! What settings and checkpoints say of Kafka. The client is in `fitstream-kafka`.

mod marks;
mod names;

use std::collections::BTreeMap;

use fitstream_core::model::{Value, named_enum};
pub use marks::{Gap, KafkaMark, LeaderEpoch, Marks, Rewritten, TopicId};
pub use names::{TopicNames, checked_topic};
use serde::{Deserialize, Deserializer, Serialize};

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
#[derive(Clone, derive_more::Debug, derive_more::Display, serde_with::SerializeDisplay)]
#[display("{self:?}")]
#[debug("(hidden)")]
pub struct Secret(pub String);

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

/// A Confluent-style schema registry, for Avro, Protobuf and JSON Schema.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegistrySettings {
    pub url: Option<Secret>,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
}
