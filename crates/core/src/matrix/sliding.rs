//! The incremental binary matrix: rows enter one by one and leave a pane at a time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use super::firsts::firsts;
use super::vocabulary::{TermId, Vocabulary};
use super::{BinaryMatrix, ColumnIx, Feature, Ix, Terms};
use crate::model::Text;

const ROWS_FOR_A_TASK: usize = 2048;
/// In the order of their keys, terms lie all over memory.
const TERMS_AHEAD: usize = 16;

#[derive(Default)]
struct PaneRows {
    terms: Vec<TermId>,
    ends: Vec<usize>,
}

pub struct SlidingMatrix<Pane> {
    vocabulary: Vocabulary,
    panes: BTreeMap<Pane, PaneRows>,
}

impl<Pane> Default for SlidingMatrix<Pane> {
    fn default() -> Self {
        Self { vocabulary: Vocabulary::default(), panes: BTreeMap::new() }
    }
}

impl<Pane: Ord + Copy + Sync> SlidingMatrix<Pane> {
    /// Adds a row at the end of a pane.
    pub fn push(&mut self, pane: Pane, terms: &Terms) {
        let rows = self.panes.entry(pane).or_default();
        self.vocabulary.acquire(terms, &mut rows.terms);
        rows.ends.push(rows.terms.len());
    }

    pub fn holds_only(&self, pane: Pane) -> bool {
        self.panes.keys().eq([&pane])
    }

    pub fn expire(&mut self, pane: Pane) {
        for term in self.panes.remove(&pane).unwrap_or_default().terms {
            self.vocabulary.release(term);
        }
        if let Some(renumbered) = self.vocabulary.compact() {
            let terms = self.panes.values_mut().flat_map(|rows| &mut rows.terms);
            terms.for_each(|term| *term = renumbered[term.0 as usize]);
        }
    }

    /// The distinct terms of all rows, as [`Terms::weight`] counts.
    pub fn columns(&self) -> usize {
        self.vocabulary.weight
    }

    /// The given rows, each named by its pane and its place there, as a fixed matrix.
    ///
    /// Columns are ordered by key, so nothing of the order of arrival is left.
    pub fn freeze(&self, rows: &[(Pane, usize)]) -> (BinaryMatrix, Vec<Feature>) {
        let mut uses = vec![0u32; self.vocabulary.capacity()];
        self.rows(rows).flatten().for_each(|term| uses[term.0 as usize] += 1);

        let used = (0..uses.len() as u32).filter(|&term| uses[term as usize] > 0).map(TermId);
        let mut used: Vec<_> =
            used.map(|term| Spelling::new(term, self.vocabulary.feature(term), uses[term.0 as usize])).collect();
        agree_on_keys(&mut used);
        used.par_sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix).then_with(|| (a.key, a.name).cmp(&(b.key, b.name))));

        let mut features = Vec::with_capacity(used.len());
        let mut column_of = vec![ColumnIx(0); uses.len()];
        let mut later = used.iter().skip(TERMS_AHEAD);
        for spellings in used.chunk_by(|a, b| a.prefix == b.prefix && a.key == b.key) {
            later
                .by_ref()
                .take(spellings.len())
                .flat_map(|it| [it.key, it.name])
                .for_each(|text| prefetch_index(std::slice::from_ref(text), 0));
            spellings.iter().for_each(|it| column_of[it.term.0 as usize] = ColumnIx::new(features.len()));
            let names = spellings.chunk_by(|a, b| a.name == b.name);
            let commonest = names.min_by_key(|alike| Reverse(alike.iter().map(|it| it.uses).sum::<u32>()));
            features.extend(commonest.map(|alike| Feature { key: alike[0].key.clone(), name: alike[0].name.clone() }));
        }
        let part = |rows: &[(Pane, usize)]| {
            let mut part = BinaryMatrix::new(0);
            part.reserve(rows.len(), self.rows(rows).map(<[TermId]>::len).sum());
            self.rows(rows).for_each(|terms| part.push(terms.iter().map(|term| column_of[term.0 as usize])));
            part
        };
        (BinaryMatrix::stacked(rows.par_chunks(ROWS_FOR_A_TASK).map(part).collect()), features)
    }

    fn rows(&self, places: &[(Pane, usize)]) -> impl Iterator<Item = &[TermId]> {
        places.chunk_by(|a, b| a.0 == b.0).flat_map(|places| {
            let rows = &self.panes[&places[0].0];
            places
                .iter()
                .map(|&(_, at)| &rows.terms[at.checked_sub(1).map_or(0, |before| rows.ends[before])..rows.ends[at]])
        })
    }
}

/// A term that a window uses.
struct Spelling<'a> {
    /// The first bytes of the key, which settle most comparisons without a look at the heap.
    prefix: u64,
    key: &'a Text,
    name: &'a Text,
    term: TermId,
    uses: u32,
}

impl<'a> Spelling<'a> {
    fn new(term: TermId, feature: &'a Feature, uses: u32) -> Self {
        let prefix = feature
            .key
            .bytes()
            .zip((0..8).rev())
            .fold(0, |prefix, (byte, place)| prefix | u64::from(byte) << (8 * place));
        Self { prefix, key: &feature.key, name: &feature.name, term, uses }
    }
}

/// Posts in different languages stem one word differently. It goes under its commonest key.
fn agree_on_keys(spellings: &mut [Spelling]) {
    let firsts = firsts(spellings.len(), |at| spellings[at].name.trim_start_matches('#'));
    let repeats =
        || firsts.iter().enumerate().map(|(at, &first)| (at, first as usize)).filter(|(at, first)| at != first);
    let mut best = firsts.clone();
    for (at, first) in repeats() {
        let rank = |&at: &u32| (Reverse(spellings[at as usize].uses), spellings[at as usize].key);
        best[first] = std::cmp::min_by_key(best[first], at as u32, rank);
    }
    for (at, first) in repeats() {
        let Spelling { prefix, key, .. } = spellings[best[first] as usize];
        [at, first].into_iter().for_each(|at| (spellings[at].prefix, spellings[at].key) = (prefix, key));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[derive(Clone, Debug)]
    enum Step {
        Add(u8, Vec<(String, bool)>),
        Expire(u8),
    }

    fn step() -> impl Strategy<Value = Step> {
        let word = (0..30u8, any::<bool>()).prop_map(|(word, plural)| (format!("w{word}"), plural));
        prop_oneof![
            4 => (0..5u8, prop::collection::vec(word, 0..6)).prop_map(|(pane, words)| Step::Add(pane, words)),
            1 => (0..5u8).prop_map(Step::Expire),
        ]
    }

    fn spelled(key: &str, plural: bool) -> String {
        if plural { format!("{key}s") } else { key.to_owned() }
    }

    #[test]
    fn a_word_that_languages_stem_differently_is_one_column() {
        let mut sliding = SlidingMatrix::default();
        for (key, name) in [("terremoto", "#terremoto"), ("terremot", "terremoto"), ("terremot", "terremoto")] {
            let mut terms = Terms::default();
            terms.push(key, name);
            sliding.push(0, &terms);
        }
        let (_, features) = sliding.freeze(&[(0, 0), (0, 1), (0, 2)]);
        assert_eq!(features, [Feature { key: "terremot".into(), name: "terremoto".into() }]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn sliding_equals_a_rebuild_after_any_adds_and_expiries(steps in prop::collection::vec(step(), 0..60)) {
            let mut sliding = SlidingMatrix::default();
            let mut model: BTreeMap<u8, Vec<Vec<(String, bool)>>> = BTreeMap::new();
            for step in steps {
                match step {
                    Step::Add(pane, words) => {
                        let mut terms = Terms::default();
                        words.iter().for_each(|(key, plural)| terms.push(key, &spelled(key, *plural)));
                        sliding.push(pane, &terms);
                        model.entry(pane).or_default().push(words);
                    }
                    Step::Expire(pane) => {
                        sliding.expire(pane);
                        model.remove(&pane);
                    }
                }
                let held = model.iter().flat_map(|(&pane, rows)| (0..rows.len()).map(move |at| (pane, at)));
                let (matrix, features) = sliding.freeze(&held.collect::<Vec<_>>());

                let words: Vec<_> = model.values().flatten().flatten().collect();
                let keys: Vec<_> = words.iter().map(|(key, _)| key).collect::<BTreeSet<_>>().into_iter().collect();
                let column = |key| ColumnIx::new(keys.binary_search(&key).unwrap());
                let rebuilt: BinaryMatrix =
                    model.values().flatten().map(|row| row.iter().map(|(key, _)| column(key))).collect();
                let named: Vec<_> = keys.iter().map(|&key| {
                    let uses = |plural| words.iter().filter(|word| word.0 == *key && word.1 == plural).count();
                    Feature { key: key.as_str().into(), name: spelled(key, uses(true) > uses(false)).into() }
                }).collect();
                prop_assert_eq!(matrix, rebuilt);
                prop_assert_eq!(features, named);
                prop_assert_eq!(sliding.vocabulary.len(), words.iter().collect::<BTreeSet<_>>().len());
            }
        }
    }
}
