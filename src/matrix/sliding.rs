//! The incremental binary matrix: rows enter one by one and leave a pane at a time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::vocabulary::{TermId, Vocabulary};
use super::{BinaryMatrix, ColumnIx, Feature, Ix, Terms};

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

impl<Pane: Ord + Copy> SlidingMatrix<Pane> {
    /// Adds a row at the end of a pane.
    pub fn push(&mut self, pane: Pane, terms: &Terms) {
        let rows = self.panes.entry(pane).or_default();
        rows.terms.extend(terms.packed().map(|term| self.vocabulary.acquire(term)));
        rows.ends.push(rows.terms.len());
    }

    pub fn expire(&mut self, pane: Pane) {
        for term in self.panes.remove(&pane).unwrap_or_default().terms {
            self.vocabulary.release(term);
        }
    }

    /// The given rows, each named by its pane and its place there, as a fixed matrix.
    ///
    /// Columns are ordered by key, so nothing of the order of arrival is left.
    pub fn freeze(&self, rows: impl Iterator<Item = (Pane, usize)>) -> (BinaryMatrix, Vec<Feature>) {
        let rows: Vec<&[TermId]> = rows.map(|(pane, at)| self.row(pane, at)).collect();
        let mut uses = vec![0u32; self.vocabulary.capacity()];
        rows.iter().copied().flatten().for_each(|term| uses[term.0 as usize] += 1);

        let used = (0..uses.len() as u32).filter(|&term| uses[term as usize] > 0).map(TermId);
        let mut used: Vec<_> = used.map(|term| (self.vocabulary.feature(term), term)).collect();
        // The commonest spelling of a key comes first and names the column.
        used.sort_unstable_by_key(|&(feature, term)| (&*feature.key, Reverse(uses[term.0 as usize]), &*feature.name));

        let mut features = Vec::new();
        let mut column_of = vec![ColumnIx(0); uses.len()];
        for spellings in used.chunk_by(|a, b| a.0.key == b.0.key) {
            spellings.iter().for_each(|(_, term)| column_of[term.0 as usize] = ColumnIx::new(features.len()));
            features.push(spellings[0].0.clone());
        }
        let matrix = rows.iter().map(|terms| terms.iter().map(|term| column_of[term.0 as usize])).collect();
        (matrix, features)
    }

    fn row(&self, pane: Pane, at: usize) -> &[TermId] {
        let rows = &self.panes[&pane];
        &rows.terms[at.checked_sub(1).map_or(0, |before| rows.ends[before])..rows.ends[at]]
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
                let (matrix, features) = sliding.freeze(held);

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
