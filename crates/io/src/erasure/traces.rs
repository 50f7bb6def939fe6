//! What a forgotten row may have left beside itself: its text as an example, and its words in labels.

use aho_corasick::AhoCorasick;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use fitstream_core::kinds::LONGEST_EXAMPLE;
use fitstream_core::kinds::posts::folded;
use fitstream_core::model::wording::abridged;
use fitstream_core::model::{ClusterId, Forgotten, KindName, StoryId, Text, Time};
use fitstream_core::tables::{DefiningCell, HistoryRow, List};
use foldhash::HashSet;
use itertools::Itertools;

/// A forgotten row, as far as any file still knows it.
#[derive(Clone)]
pub struct Found {
    pub group: Text,
    pub id: Text,
    pub time: Option<Time>,
    pub cluster: Option<ClusterId>,
    pub story: Option<StoryId>,
    pub text: Option<Text>,
    pub features: List<Text>,
}

impl From<HistoryRow> for Found {
    fn from(row: HistoryRow) -> Self {
        let HistoryRow {
            group_key: group,
            id,
            event_time: time,
            cluster_id: cluster,
            story_id: story,
            text,
            features,
            ..
        } = row;
        Self { group, id, time, cluster, story, text, features: features.unwrap_or_default() }
    }
}

/// For `members` and `history/rows` alike.
pub fn are_forgotten(batch: &RecordBatch, forgotten: &Forgotten) -> Vec<bool> {
    let rows = batch["id"].as_string::<i32>().iter().flatten().zip(batch["entity"].as_string::<i32>());
    rows.map(|(id, entity)| forgotten.has_row(id, entity)).collect()
}

/// Finds which of some words a text has, in any language and also inside longer words.
pub struct Finder {
    words: Vec<Text>,
    search: AhoCorasick,
}

impl Finder {
    pub fn new(words: &HashSet<Text>) -> Self {
        let words = words.iter().filter(|word| !word.is_empty()).cloned().collect_vec();
        Self {
            search: AhoCorasick::new(words.iter().map(|word| with_one_i(word))).expect("words take far under 2 GB"),
            words,
        }
    }

    pub fn in_text(&self, text: &str, found: &mut HashSet<Text>) {
        for hit in self.search.find_overlapping_iter(&with_one_i(&folded(text))) {
            if !found.contains(&self.words[hit.pattern()]) {
                found.insert(self.words[hit.pattern()].clone());
            }
        }
    }
}

/// The words of a Turkish post are lowered by its own rules.
fn with_one_i(text: &str) -> String {
    text.replace('ı', "i").replace('\u{307}', "")
}

pub struct Traces<'a> {
    pub forgotten: &'a Forgotten,
    pub kind: KindName,
    /// The forgotten texts, as `clusters.examples` would have them.
    examples: HashSet<String>,
    /// The words that no other row near them has.
    pub lone_words: HashSet<Text>,
}

impl<'a> Traces<'a> {
    pub fn new(forgotten: &'a Forgotten, kind: KindName, found: &[Found], lone_words: HashSet<Text>) -> Self {
        let examples = found.iter().filter_map(|row| Some(abridged(row.text.as_ref()?, LONGEST_EXAMPLE).into_owned()));
        Self { forgotten, kind, examples: examples.collect(), lone_words }
    }

    /// An example is a text, an id, or a meter with a date.
    pub fn is_example(&self, example: &str) -> bool {
        let meter = example.rsplit_once('/').map(|(meter, _)| meter).filter(|_| self.kind == KindName::Meters);
        self.examples.contains(example) || self.forgotten.has_row(example, meter)
    }

    /// The label without what is to go, if it has any of that.
    pub fn cleaned(&self, label: &str) -> Option<Text> {
        let (names, rest) = split(label, self.kind);
        let goes =
            |name: &str| self.lone_words.contains(name) || (self.kind == KindName::Prices && self.forgotten.has(name));
        let left = names.map(|name| words_of(name, self.kind).filter(|word| !goes(word)).join(" "));
        let cleaned = || (left.filter(|name| !name.is_empty()).join(", ") + rest).trim().into();
        words_in(label, self.kind).any(goes).then(cleaned)
    }

    pub fn without_lone_words(&self, features: &[DefiningCell]) -> List<DefiningCell> {
        features.iter().filter(|it| !self.lone_words.contains(&it.name)).cloned().collect()
    }
}

/// The words, values or tickers of a label.
pub fn words_in(label: &str, kind: KindName) -> impl Iterator<Item = &str> {
    split(label, kind).0.flat_map(move |name| words_of(name, kind))
}

/// Only the labels of posts have phrases. A record's value may have spaces too.
fn words_of(name: &str, kind: KindName) -> impl Iterator<Item = &str> {
    name.split(move |it| it == ' ' && kind == KindName::Posts)
}

/// The parts of a label, and the "and 5 more" that may follow tickers.
fn split(label: &str, kind: KindName) -> (impl Iterator<Item = &str> + Clone, &str) {
    let more = label.rfind(" and ").filter(|_| kind == KindName::Prices && label.ends_with(" more"));
    let (names, rest) = label.split_at(more.unwrap_or(label.len()));
    (names.split(", "), rest)
}
