//! The `[meaning]` section, and what the core asks of a model.

use std::fmt;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::model::named_enum;

/// Turns texts into vectors that lie close where the texts mean the same.
pub trait Encoder: Send + Sync {
    /// Which weights it has.
    fn pin(&self) -> &Pin;

    /// A unit vector for each text, all of one length. They depend on `texts` alone, and not on the number of threads.
    /// An error ends the run, so no text may cause one.
    fn encode(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String>;
}

/// What it takes to find a model's weights again, and to know them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    /// Its name on the hub, or its folder.
    pub name: String,
    /// The hub's commit. A folder has none.
    pub revision: Option<String>,
    /// The path of the weights among the model's files.
    pub weights: String,
    /// It changes with anything that would change a vector.
    pub fingerprint: String,
}

impl fmt::Display for Pin {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "{} ({}, fingerprint {})", self.name, self.weights, self.fingerprint)
    }
}

/// The `[meaning]` section.
#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct MeaningSettings {
    /// A name on the Hugging Face hub, or a folder.
    pub model: Option<String>,
    #[default(ReadingBudget::Posts(2000))]
    pub budget: ReadingBudget,
    #[default(Choice::Cover)]
    pub choice: Choice,
    /// The length of the vectors in `fields.vector`. When absent, that of the stream's first.
    pub dimensions: Option<NonZeroU32>,
}

named_enum! {
    /// How the posts that a model reads are chosen.
    pub enum Choice { Cover = "cover", Random = "random" }
}

/// How many posts a model reads for a window's worth of input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "String")]
pub enum ReadingBudget {
    Posts(u32),
    All,
}

impl TryFrom<serde_json::Value> for ReadingBudget {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().replace('_', ""));
        match text.parse() {
            Ok(posts @ 100..) => Ok(Self::Posts(posts)),
            _ if text.eq_ignore_ascii_case("all") => Ok(Self::All),
            _ => Err("must be a number of posts from 100 on, or `all`"),
        }
    }
}

impl From<ReadingBudget> for String {
    fn from(budget: ReadingBudget) -> Self {
        match budget {
            ReadingBudget::Posts(posts) => posts.to_string(),
            ReadingBudget::All => "all".to_owned(),
        }
    }
}

impl fmt::Debug for dyn Encoder {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self.pin(), to)
    }
}
