//! Where results go: the `[output]` section, and the optional Kafka topic.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputSettings {
    pub path: String,
    /// Lets S3 use the role of the machine or container when the environment has no keys.
    pub ambient_credentials: bool,
    pub keep: Vec<String>,
    /// Whether the text of posts may be written anywhere under `path`.
    pub text: bool,
}

impl Default for OutputSettings {
    fn default() -> Self {
        Self { path: "out".to_owned(), ambient_credentials: false, keep: Vec::new(), text: true }
    }
}
