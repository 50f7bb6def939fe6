//! Reports, built from the published tables alone.

use serde::{Deserialize, Serialize};

/// A `[[report]]` entry.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportSettings {}
