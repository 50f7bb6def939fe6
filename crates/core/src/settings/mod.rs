//! The settings that shape results: the sections of the kinds, composed with those that the other stages own.

mod meaning;
mod meters;
mod series;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::tz::TimeZone;
pub use meaning::{Choice, Encoder, MeaningSettings, Pin, ReadingBudget};
pub use meters::{Baseline, MeterSettings, Price, Zeros};
use serde::{Deserialize, Serialize};
pub use series::{Normalisation, Reduction, Representation, SeriesSettings};
use smart_default::SmartDefault;
use vibrato::{SystemDictionaryBuilder, Tokenizer};

use crate::cluster::{ClusterSettings, MethodName};
use crate::error::Error;
use crate::fits::FitsSettings;
use crate::model::KindName;
pub use crate::record::layout::{Edge, FieldSettings, Filter, Layout};
use crate::window::WindowSettings;

/// What to cluster and how. Read it with serde, from the sections of the command's settings that have these names.
#[derive(Clone, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What the rows are. Posts by default.
    #[default(KindName::Posts)]
    pub kind: KindName,
    /// Of days, and of times that are written without an offset.
    #[serde(with = "jiff::fmt::serde::tz::required")]
    #[default(TimeZone::UTC)]
    pub timezone: TimeZone,
    /// The field whose values are clustered apart.
    pub group_by: Option<String>,
    /// The fields that go into `members`, as `output.keep`.
    pub keep: Vec<String>,
    /// Whether the text of posts may be held and shown, as `output.text`.
    #[default(true)]
    pub text: bool,
    /// Which field holds what.
    pub fields: FieldSettings,
    /// The path to the records inside a message, as `source.records`.
    pub records_at: Option<String>,
    /// The name of the layout that all messages have, or `none`, as `source.layout`.
    pub layout: Option<String>,
    /// Layouts beside the built-in ones. The caller reads the files that `source.layouts` names.
    #[serde(skip)]
    pub layouts: Vec<Layout>,
    /// The records to keep, as `source.filter`.
    #[serde(skip)]
    pub filter: Filter,
    /// The windows, and the limits on what they hold.
    pub window: WindowSettings,
    /// The rounds of the selection.
    pub fits: FitsSettings,
    /// The method of clustering.
    pub cluster: ClusterSettings,
    /// For posts.
    pub words: WordSettings,
    /// For posts in Japanese. The caller reads the folder that `words.dictionary` names.
    #[serde(skip)]
    pub dictionary: Option<Dictionary>,
    /// For posts.
    pub meaning: MeaningSettings,
    /// The model that reads posts. The caller opens the one that `meaning.model` names.
    #[serde(skip)]
    pub encoder: Option<Arc<dyn Encoder>>,
    /// For meters.
    pub meters: MeterSettings,
    /// For meters and prices.
    pub series: SeriesSettings,
    /// For records.
    pub records: RecordSettings,
    /// Whether the input can be mended and given again, so that a faulty series may end the run.
    #[serde(skip)]
    pub from_files: bool,
}

impl Settings {
    /// Only the graph of posts goes by meaning, and only by one source of it.
    #[doc(hidden)]
    pub fn refuse_unusable_meaning(&self) -> Result<(), Error> {
        let key = match (self.encoder.is_some() || self.meaning.model.is_some(), self.fields.vector.is_some()) {
            (false, false) => return Ok(()),
            (true, true) => return Err(Error::setting("fields.vector", "cannot be used together with meaning.model")),
            (true, false) => "meaning.model",
            (false, true) => "fields.vector",
        };
        match (self.kind, self.cluster.method(MethodName::Graph)) {
            (KindName::Posts, MethodName::Graph) => Ok(()),
            (KindName::Posts, other) => {
                Err(Error::setting(key, format!("is for the method graph, and not for {other}")))
            }
            (other, _) => Err(Error::setting(key, format!("is for posts, and not for {other}"))),
        }
    }
}

/// The `[words]` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WordSettings {
    /// Words and hashtags to leave out, besides the stop words of each post's language.
    pub stop: Vec<String>,
    /// Words to take as they are, even if they are stop words, numbers or single letters.
    pub keep: Vec<String>,
    /// The folder of a MeCab dictionary's sources, for Japanese.
    pub dictionary: Option<PathBuf>,
}

/// A compiled MeCab dictionary. Clones share it.
#[derive(Clone)]
pub struct Dictionary(pub(crate) Arc<Tokenizer>);

impl Dictionary {
    /// Compiles the text of all its `*.csv` files, and of `matrix.def`, `char.def` and `unk.def`.
    pub fn compile(lexicon: &str, matrix: &str, characters: &str, unknown: &str) -> Result<Self, String> {
        let [lexicon, matrix, characters, unknown] = [lexicon, matrix, characters, unknown].map(str::as_bytes);
        let dictionary = SystemDictionaryBuilder::from_readers(lexicon, matrix, characters, unknown);
        Ok(Self(Arc::new(Tokenizer::new(dictionary.map_err(|error| error.to_string())?))))
    }
}

/// The `[records]` section. Fields are names or dotted paths.
#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct RecordSettings {
    /// When empty: all but the id, the time, the group and `label`.
    pub fields: Vec<String>,
    pub ignore: Vec<String>,
    /// Fields whose numbers are codes, and go into no bins.
    pub categorical: Vec<String>,
    #[default(5)]
    pub bins: usize,
    /// Fixed edges between a field's bins.
    pub edges: BTreeMap<String, Vec<f64>>,
}
