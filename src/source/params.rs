//! The `[source]` section.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::kafka::{OnGap, Properties, RegistrySettings, Shard, Start};
use crate::model::Span;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSettings {
    /// Files and folders; `-` is standard input. They take the place of Kafka.
    pub input: Vec<PathBuf>,

    pub brokers: Option<String>,
    pub topic: Option<String>,
    pub start: Start,
    pub on_gap: OnGap,
    pub shard: Shard,
    pub group: Option<String>,
    pub elect: Option<bool>,
    /// How long a bounded run waits for a broker or store that is away.
    pub timeout: Option<Span>,
    pub kafka: Properties,
    pub registry: RegistrySettings,
}

impl SourceSettings {
    /// Whether a record is to be decoded. Others are skipped.
    pub fn wants(&self, _: &super::Record) -> bool {
        true
    }

    /// The conventions that the settings fix. Kafka has only these; a file can settle the rest.
    pub fn conventions(&self) -> super::Conventions {
        super::Conventions::default()
    }
}
