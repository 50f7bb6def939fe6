//! From a post's text to its words.

use serde::{Deserialize, Serialize};

/// The `[words]` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WordSettings {}
