//! fitstream inside another program, which is Python: tables in memory go in, and tables come out.
//!
//! A [`Job`] takes its rows down the road of a run, so that it finds what the command finds, but it writes nothing.
//! [`Output`] reads the history that a run has written.

mod job;
mod output;
mod places;
mod session;
mod tables;
#[cfg(test)]
mod tests;

use std::path::Path;

use fitstream_core::window::Size;
pub use fitstream_io::error::{Error, Result};
pub use job::{Job, Mode, warnings};
pub use output::{Filter, Output};
pub use places::TopicModel;
pub use session::{Answer, Request, Stretch};
pub use tables::{Table, Tables};

use crate::config::{Config, Layers, OutputSettings};

/// The settings of the command.
#[derive(Clone)]
pub struct Settings(Config);

impl Settings {
    /// `overrides` is a JSON object whose keys may be dotted. The environment is not read.
    pub fn new(file: Option<&Path>, overrides: &str) -> Result<Self> {
        let mut layers = file.map(Layers::from_file).transpose()?.unwrap_or_default();
        let overrides: toml::Table =
            serde_json::from_str(overrides).map_err(|why| Error::Usage(format!("settings: {why}")))?;
        // A section comes before the dotted keys that add to it.
        let mut overrides = Vec::from_iter(overrides);
        overrides.sort_by_key(|(key, _)| key.len());
        overrides.into_iter().try_for_each(|(key, value)| layers.insert(&key, value))?;
        let mut config = layers.build()?;
        let OutputSettings { keep, text, honour_deletes, .. } = config.output;
        config.output = OutputSettings { keep, text, honour_deletes, ..OutputSettings::default() };
        (config.alert, config.report, config.source.shard) = Default::default();
        Ok(Self(config))
    }

    pub fn kind(&self) -> &'static str {
        self.0.kind.as_str()
    }

    pub fn has_groups(&self) -> bool {
        self.0.group_by.is_some()
    }

    pub fn has_a_timezone(&self) -> bool {
        self.0.given.contains("timezone")
    }

    /// Without a window of their own, all rows make one.
    pub fn or_one_window(&self) -> Self {
        let mut config = self.0.clone();
        if config.window.is_unset() {
            config.window.size = Some(Size::All);
        }
        Self(config)
    }
}
