//! Metrics and health over HTTP.

use serde::{Deserialize, Serialize};

/// The `[metrics]` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {}
