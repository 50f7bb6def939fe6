//! Links each row to those most like it, through an inverted index.

use itertools::Itertools;
use prefetch_index::prefetch_index;
use wide::{f32x4, u32x4};

use super::links::Links;
use super::space::Space;
use super::sparse::{Entry, Sparse};
use super::sums::Sums;
use crate::matrix::{ColumnIx, Ix};

/// How many postings a row may scan, over all its words.
const POSTINGS_FOR_A_ROW: usize = 160;
/// The row itself is one of them.
const LEAST_SHARE: usize = 2;
/// A candidate's number is kept in the lowest bits of its cosine.
const MOST_CANDIDATES: usize = 256;
const NUMBER: u32 = MOST_CANDIDATES as u32 - 1;
/// Candidates are dealt to four lanes, and each keeps its best few. That finds the very nearest for sure and
/// most of the next, in a fraction of the time that ranking them would take.
const KEPT_IN_A_LANE: usize = 3;
const NEIGHBOURS: usize = 4 * KEPT_IN_A_LANE;

/// A graph on `rows`, which are numbered by their position. A link weighs its cosine.
pub fn graph(space: &Space, rows: &[u32]) -> Links {
    let index = Index::new(space, rows);
    let outward = Sparse::build_within(
        rows.len(),
        rows.len(),
        |_| NEIGHBOURS,
        |node, sums, links| {
            index.prefetch(node + 2);
            index.nearest(node, sums, links)
        },
    );
    drop(index);
    Links::one_sided(outward)
}

struct Index<'a> {
    space: &'a Space<'a>,
    rows: &'a [u32],
    /// The nodes that have each word.
    postings: Sparse,
    /// For each word of each node, where that node is in the word's postings.
    places: Vec<u32>,
    first_place: Vec<usize>,
}

impl<'a> Index<'a> {
    fn new(space: &'a Space, rows: &'a [u32]) -> Self {
        let lines = rows.iter().map(|&row| space.words(row));
        let first_place = lines.clone().scan(0, |next, words| Some(std::mem::replace(next, *next + words.len())));
        let mut places = Vec::with_capacity(lines.clone().map(<[_]>::len).sum());
        let mut uses = vec![0; space.width()];
        for words in lines {
            places.extend(words.iter().map(|word| {
                uses[word.index()] += 1;
                uses[word.index()] - 1
            }));
        }
        let postings = Sparse::of_columns(rows.iter().map(|&row| space.row(row)), uses);
        Self { space, rows, first_place: first_place.collect(), places, postings }
    }

    /// A node's words, each with its postings and the node's place in them.
    #[inline]
    fn words(&self, node: usize) -> impl Iterator<Item = (ColumnIx, &[Entry], usize)> + Clone {
        let placed = self.space.words(self.rows[node]).iter().zip(&self.places[self.first_place[node]..]);
        placed.map(|(&word, &place)| (word, self.postings.get(word.index()), place as usize))
    }

    fn prefetch(&self, node: usize) {
        for (_, postings, place) in (node < self.rows.len()).then(|| self.words(node)).into_iter().flatten() {
            prefetch_index(postings, place.saturating_sub(4));
            prefetch_index(postings, place + 4);
        }
    }

    /// Writes a node's links, and says how many they are.
    fn nearest(&self, node: usize, sums: &mut Sums, links: &mut [Entry]) -> usize {
        let (sums, words) = (sums.unlisted(), self.words(node));
        let lengths = words.clone().map(|(_, postings, _)| postings.len());
        let share = share_of_a_word(lengths.clone());
        // A row with very many words has no room for its common ones.
        let longest = if share > LEAST_SHARE { usize::MAX } else { longest_that_fits(lengths) };
        let (mut met, mut count) = ([node as u32; MOST_CANDIDATES], 0);
        let mut scan = |(word, postings, place): (ColumnIx, &[Entry], usize)| {
            let weight = self.space.weight(self.rows[node], word);
            // Rows are in time order, so these are the word's uses nearest in time.
            let share = share.min(postings.len()).min(MOST_CANDIDATES - count);
            let first = place.saturating_sub(share / 2).min(postings.len() - share);
            for (&(other, its_weight), met) in postings[first..][..share].iter().zip(&mut met[count..]) {
                sums[other as usize] += weight * its_weight;
                *met = other;
            }
            count += share;
        };
        words.clone().filter(|(_, postings, _)| (2..longest).contains(&postings.len())).for_each(&mut scan);
        if longest < usize::MAX {
            words.filter(|(_, postings, _)| postings.len() == longest).for_each(scan);
        }
        sums[node] = 0.0;
        take_heaviest(&met, count, sums, links)
    }
}

/// Empties the sums of the first `count` nodes that were `met`, and writes the heaviest to `links`.
#[inline(always)]
fn take_heaviest(met: &[u32; MOST_CANDIDATES], count: usize, sums: &mut [f32], links: &mut [Entry]) -> usize {
    let (mut best, mut numbers) = ([f32x4::ZERO; KEPT_IN_A_LANE], u32x4::from_array([0, 1, 2, 3]));
    for others in met[..count.next_multiple_of(4)].as_chunks::<4>().0 {
        // A node's sum is taken where it is first met, and is zero elsewhere.
        let cosines = f32x4::from_array(others.map(|other| std::mem::take(&mut sums[other as usize])));
        let numbered = f32x4::from_bits(cosines.to_bits() & u32x4::splat(!NUMBER) | numbers);
        let mut runner = numbered & cosines.simd_gt(f32x4::ZERO);
        for held in &mut best {
            (*held, runner) = (held.fast_max(runner), held.fast_min(runner));
        }
        numbers += u32x4::splat(4);
    }
    let mut found = 0;
    for bits in best.into_iter().flat_map(|lanes| lanes.to_bits().to_array()) {
        links[found] = (met[(bits & NUMBER) as usize], f32::from_bits(bits & !NUMBER));
        found += usize::from(bits != 0);
    }
    found
}

/// How many postings of each word are scanned. What rare words leave of their share goes to the common ones.
fn share_of_a_word(lengths: impl Iterator<Item = usize> + Clone) -> usize {
    let mut share = 0;
    for _ in 0..3 {
        let taken: usize = lengths.clone().map(|length| length.min(share)).sum();
        let wanting = lengths.clone().filter(|&length| length > share).count();
        share += POSTINGS_FOR_A_ROW.saturating_sub(taken) / wanting.max(1);
    }
    share.max(LEAST_SHARE)
}

/// The length of postings from which on there is no room for every word.
#[cold]
fn longest_that_fits(lengths: impl Iterator<Item = usize>) -> usize {
    lengths.filter(|&length| length > 1).sorted_unstable().nth(MOST_CANDIDATES / LEAST_SHARE).unwrap_or(usize::MAX)
}
