//! Naming topics and stories.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::phrases::Phrases;
use super::slurs::masked;
use super::words::folded;
use crate::kinds::{Gathered, Rows};
use crate::matrix::Ix;
use crate::model::Text;
use crate::settings::WordSettings;
use crate::tables::ClusterRow;

/// A label takes words and phrases until it has so many words.
const WORDS: usize = 4;
const POSTS_READ: usize = 10;

pub struct Labeller {
    /// The words of `words.keep`, which are never masked.
    kept: HashSet<String>,
}

fn words_of(label: &str) -> impl Iterator<Item = &str> + Clone {
    label.split([',', ' ']).filter(|word| !word.is_empty())
}

impl Labeller {
    pub fn new(settings: &WordSettings) -> Self {
        Self { kept: settings.keep.iter().map(|word| folded(word.trim().trim_start_matches('#'))).collect() }
    }

    fn shown<'a>(&self, word: &'a str) -> std::borrow::Cow<'a, str> {
        if self.kept.contains(word.trim_start_matches('#')) { word.into() } else { masked(word) }
    }

    /// The topic's best words, each in the phrase that its posts have it in.
    pub fn label(&self, rows: &Rows, cluster: &Gathered) -> Text {
        let words = cluster.defining.iter().map(|it| rows.patterns.features.name(it.column.index())).collect_vec();
        // The best fits are much alike, so the posts are taken from all over the better half.
        let sample = cluster.members.iter().step_by((cluster.members.len() / (2 * POSTS_READ)).max(1)).take(POSTS_READ);
        let phrases = Phrases::count(&words, sample.filter_map(|&member| rows.get(member).text()));
        let (mut parts, mut taken) = (Vec::new(), Vec::new());
        for word in 0..words.len() {
            if taken.len() < WORDS && !taken.contains(&word) {
                let phrase = phrases.around(word, |other| !taken.contains(&other));
                parts.push(phrase.iter().map(|&word| self.shown(words[word])).join(" "));
                taken.extend(phrase);
            }
        }
        parts.into_iter().unique().join(", ").into()
    }

    /// Gives a label further words while a larger topic's label has all of its own.
    pub fn tell_apart(&self, clusters: &mut [ClusterRow]) {
        let mut holders = HashMap::<Text, Vec<usize>>::default();
        for at in 0..clusters.len() {
            let (earlier, [cluster, ..]) = clusters.split_at_mut(at) else { break };
            let is_taken = |label: &str| {
                let rarest =
                    words_of(label).map(|word| holders.get(word).map_or(&[][..], |it| it)).min_by_key(|it| it.len());
                let has_all =
                    |&other: &usize| words_of(label).all(|word| words_of(&earlier[other].label).contains(word));
                rarest.is_some_and(|others| others.iter().any(has_all))
            };
            if is_taken(&cluster.label) {
                let longer = cluster.features.iter().map(|it| format!("{}, {}", cluster.label, self.shown(&it.name)));
                let numbered = || format!("{} ({})", cluster.label, cluster.cluster_id);
                cluster.label = longer.into_iter().find(|label| !is_taken(label)).unwrap_or_else(numbered).into();
            }
            words_of(&cluster.label).for_each(|word| holders.entry(word.into()).or_default().push(at));
        }
    }
}

/// The words and phrases that weigh most in the labels of a story's topics, which come with their sizes.
pub fn story_label<'a>(topics: impl IntoIterator<Item = (&'a str, i64)>) -> Text {
    let mut weights = BTreeMap::<&str, f64>::new();
    for (label, size) in topics {
        for (place, part) in label.split(", ").filter(|part| !part.is_empty()).enumerate() {
            *weights.entry(part).or_default() += size as f64 / (place + 1) as f64;
        }
    }
    let (mut parts, mut taken) = (Vec::new(), Vec::new());
    for (part, _) in weights.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)) {
        if taken.len() < WORDS && words_of(part).all(|word| !taken.contains(&word)) {
            taken.extend(words_of(part));
            parts.push(part);
        }
    }
    parts.join(", ").into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ClusterId;
    use crate::tables::DefiningCell;

    fn blank_cluster(cluster_id: ClusterId) -> ClusterRow {
        let copies = vec![serde_json::json!({"text": "ferry"}); 5];
        ClusterRow { cluster_id, ..crate::cluster(&Default::default(), &copies).unwrap().0.clusters.remove(0) }
    }

    #[test]
    fn a_label_that_a_larger_topic_has_gets_a_further_word_or_its_id() {
        let cluster = |(id, label, words): (i64, &str, &[&str])| {
            let features = words.iter().map(|&name| DefiningCell { name: name.into(), support: 2, lift: 2.0 });
            ClusterRow { label: label.into(), features: features.collect(), ..blank_cluster(ClusterId(id)) }
        };
        let mut clusters = [
            (1, "ferry, port ellen", &["ferry", "port", "ellen", "storm"][..]),
            (2, "port ellen, ferry", &["port", "ellen", "ferry", "tickets"]),
            (3, "ferry, ellen", &["ferry", "ellen"]),
            (4, "ferry, storm", &["ferry", "storm", "waves"]),
        ]
        .map(cluster);
        Labeller::new(&WordSettings::default()).tell_apart(&mut clusters);
        let labels = ["ferry, port ellen", "port ellen, ferry, tickets", "ferry, ellen (3)", "ferry, storm"];
        assert_eq!(clusters.map(|it| it.label), labels);
    }

    #[test]
    fn a_story_is_named_after_what_its_topics_share() {
        let topics = [("ferry, port ellen, delay", 30), ("storm, ferry, waves", 20), ("tickets, refund, ferry", 10)];
        assert_eq!(story_label(topics), "ferry, storm, port ellen");
        assert_eq!(story_label([("solar flare, light, images", 5)]), "solar flare, light, images");
    }
}
