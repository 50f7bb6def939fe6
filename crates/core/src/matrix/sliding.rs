//! The incremental binary matrix: rows enter one by one and leave a block at a time.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::firsts::firsts;
use super::terms::key_and_name;
use super::vocabulary::{TermId, Vocabulary};
use super::{BinaryMatrix, ColumnIx, Features, Ix, Lists, Terms};

const ROWS_FOR_A_TASK: usize = 2048;

/// Where a row is held. It stays there until its block leaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub block: u32,
    pub at: u32,
}

#[derive(Default)]
pub struct SlidingMatrix {
    vocabulary: Vocabulary,
    blocks: Vec<Lists<TermId>>,
    /// How many uses of terms have left since the vocabulary last forgot any.
    expired: usize,
}

impl SlidingMatrix {
    pub fn open(&mut self, block: usize) {
        self.blocks.resize_with(self.blocks.len().max(block + 1), Lists::default);
    }

    /// Adds a row at the end of a block that has been opened.
    pub fn push(&mut self, block: usize, terms: &Terms) {
        self.vocabulary.look_up(terms, &mut self.blocks[block].items);
        self.blocks[block].end_list();
    }

    /// Empties these blocks, which may then be filled again.
    pub fn expire(&mut self, blocks: impl Iterator<Item = usize>) {
        self.expired += blocks.map(|block| std::mem::take(&mut self.blocks[block]).items.len()).sum::<usize>();
        // A sweep reads every row. Made this seldom, it costs less than to count each term's uses.
        if 2 * self.expired >= self.blocks.iter().map(|block| block.items.len()).sum() {
            self.vocabulary.keep_only(self.blocks.iter_mut().flat_map(|block| &mut block.items));
            self.expired = 0;
        }
    }

    /// Frees what only [`SlidingMatrix::push`] needs, which must not be called again.
    pub fn seal(&mut self) {
        self.vocabulary.seal();
    }

    /// The size of the vocabulary, as [`Terms::weight`] counts.
    pub fn columns(&self) -> usize {
        self.vocabulary.terms.weight()
    }

    fn row(&self, place: Place) -> &[TermId] {
        self.blocks[place.block as usize].get(place.at as usize)
    }

    pub fn is_blank(&self, place: Place) -> bool {
        self.row(place).is_empty()
    }

    /// A row as it was pushed.
    pub fn terms(&self, place: Place) -> Terms {
        Terms::joined(self.row(place).iter().map(|&term| self.vocabulary.terms.term(term.0 as usize)))
    }

    /// Those of the given rows that are not blank, as a fixed matrix.
    ///
    /// Columns are ordered by key, so nothing of the order of arrival is left.
    pub fn freeze(&self, rows: &[Place]) -> (BinaryMatrix, Features) {
        let (features, column_of) = self.columns_of(rows);
        let part = |places: &[Place]| {
            let rows = places.iter().map(|&place| self.row(place)).filter(|terms| !terms.is_empty());
            let mut part = BinaryMatrix::of(Lists::with_capacity(places.len(), rows.clone().map(<[_]>::len).sum()), 0);
            rows.for_each(|terms| part.push(terms.iter().map(|term| column_of[term.0 as usize])));
            part.ones
        };
        let ones = Lists::stacked(rows.par_chunks(ROWS_FOR_A_TASK).map(part).collect());
        (BinaryMatrix::of(ones, features.count()), features)
    }

    /// A column for each key that the rows use, and the column of each term.
    fn columns_of(&self, rows: &[Place]) -> (Features, Vec<ColumnIx>) {
        let (vocabulary, mut uses) = (&self.vocabulary.terms, vec![0u32; self.vocabulary.terms.count()]);
        rows.iter().flat_map(|&place| self.row(place)).for_each(|term| uses[term.0 as usize] += 1);
        let used = (0..).map(TermId).zip(&uses).filter(|&(_, &uses)| uses > 0);
        let mut used: Vec<_> = used.map(|(term, &uses)| Spelling::new(term, uses, vocabulary)).collect();
        agree_on_keys(&mut used);
        // Small keys are sorted far sooner than the spellings themselves.
        let mut order: Vec<(u64, u32)> = used.iter().map(|it| it.prefix).zip(0..).collect();
        order.par_sort_unstable_by_key(|&(prefix, _)| prefix);

        let (mut features, mut column_of) = (Features::default(), vec![ColumnIx(0); uses.len()]);
        let spelling = |&(_, at): &(u64, u32)| &used[at as usize];
        for same_prefix in order.chunk_by_mut(|a, b| a.0 == b.0) {
            same_prefix.sort_unstable_by_key(|it| (spelling(it).key, spelling(it).name));
            for same_key in same_prefix.chunk_by(|a, b| spelling(a).key == spelling(b).key) {
                let column = ColumnIx::new(features.count());
                same_key.iter().for_each(|it| column_of[spelling(it).term.0 as usize] = column);
                let names = same_key.chunk_by(|a, b| spelling(a).name == spelling(b).name);
                let commonest =
                    names.min_by_key(|alike| Reverse(alike.iter().map(|it| spelling(it).uses).sum::<u32>()));
                let commonest = spelling(&commonest.expect("a chunk is not empty")[0]);
                features.push(commonest.key, commonest.name);
            }
        }
        (features, column_of)
    }
}

/// A term that a window uses.
#[derive(Clone, Copy)]
struct Spelling<'a> {
    /// The first bytes of the key, which settle most comparisons without a look at the vocabulary.
    prefix: u64,
    key: &'a str,
    name: &'a str,
    term: TermId,
    uses: u32,
}

impl<'a> Spelling<'a> {
    fn new(term: TermId, uses: u32, vocabulary: &'a Features) -> Self {
        let (key, name) = key_and_name(vocabulary.term(term.0 as usize));
        let prefix =
            key.bytes().zip((0..8).rev()).fold(0, |prefix, (byte, place)| prefix | u64::from(byte) << (8 * place));
        Self { prefix, key, name, term, uses }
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
    use std::collections::{BTreeMap, BTreeSet};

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
        sliding.open(4);
        for (key, name) in [("terremoto", "#terremoto"), ("terremot", "terremoto"), ("terremot", "terremoto")] {
            let mut terms = Terms::default();
            terms.push(key, name);
            sliding.push(0, &terms);
        }
        let (_, features) = sliding.freeze(&[0, 1, 2].map(|at| Place { block: 0, at }));
        assert_eq!((features.count(), features.key(0), features.name(0)), (1, "terremot", "terremoto"));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn sliding_equals_a_rebuild_after_any_adds_and_expiries(steps in prop::collection::vec(step(), 0..60)) {
            let mut sliding = SlidingMatrix::default();
            sliding.open(4);
            let mut model: BTreeMap<u8, Vec<Vec<(String, bool)>>> = BTreeMap::new();
            for step in steps {
                match step {
                    Step::Add(pane, words) => {
                        let mut terms = Terms::default();
                        words.iter().for_each(|(key, plural)| terms.push(key, &spelled(key, *plural)));
                        sliding.push(pane.into(), &terms);
                        model.entry(pane).or_default().push(words);
                    }
                    Step::Expire(pane) => {
                        sliding.expire(model.remove(&pane).map(|_| pane.into()).into_iter());
                    }
                }
                let held = model.iter().flat_map(|(&pane, rows)| (0..rows.len() as u32).map(move |at| Place { block: pane.into(), at }));
                let (matrix, features) = sliding.freeze(&held.collect::<Vec<_>>());

                let words: Vec<_> = model.values().flatten().flatten().collect();
                let keys: Vec<_> = words.iter().map(|(key, _)| key).collect::<BTreeSet<_>>().into_iter().collect();
                let column = |key| ColumnIx::new(keys.binary_search(&key).unwrap());
                let rebuilt: BinaryMatrix =
                    model.values().flatten().filter(|row| !row.is_empty()).map(|row| row.iter().map(|(key, _)| column(key))).collect();
                let mut named = Features::default();
                for &key in &keys {
                    let uses = |plural| words.iter().filter(|word| word.0 == *key && word.1 == plural).count();
                    named.push(key, &spelled(key, uses(true) > uses(false)));
                }
                prop_assert_eq!(matrix, rebuilt);
                prop_assert_eq!(features, named);
                prop_assert!(sliding.vocabulary.terms.count() <= words.iter().collect::<BTreeSet<_>>().len() + words.len() / 2);
            }
        }
    }
}
