//! Rows as unit vectors of idf-weighted words, and groups of them.

use std::borrow::Cow;

use super::sparse::Entry;
use super::{BANNER_SHARE, FEWEST_ROWS_OF_A_BANNER};
use crate::matrix::{BinaryMatrix, ColumnIx, Ix, Lines, Lists, RowIx};

/// Words that nearly all rows have still count a little, or a topic would vanish once it fills its window.
const LEAST_IDF: f64 = 0.3;
const WORDS_OF_A_POST: f32 = 8.0;
const MUTED_IDF: f32 = 0.001;

pub type Postings = Lines<ColumnIx, RowIx>;

/// The group of each row, if it has one. Groups are numbered from zero, and may be empty.
#[derive(Clone)]
pub struct Groups {
    pub of_row: Vec<Option<u32>>,
    pub count: usize,
}

impl Groups {
    pub fn members(&self) -> Members {
        // Rows without a group go last, which spares both passes a branch.
        let places = self.of_row.iter().map(|group| group.map_or(self.count, |group| group as usize));
        let mut counts = vec![0; self.count + 1];
        places.clone().for_each(|place| counts[place] += 1);
        let mut members = Members::to_fill(counts, 0);
        (0..).zip(places).for_each(|(row, place)| members.fill(place, row));
        members.starts.pop();
        members
    }

    /// Moves the rows of each group to `target[group]`, and numbers the groups that are left afresh.
    pub fn regroup(&mut self, target: impl Fn(u32) -> Option<u32>) -> Vec<Option<u32>> {
        let (mut numbers, mut count) = (vec![None; self.count], 0);
        for group in &mut self.of_row {
            *group = group.and_then(&target).map(|target| {
                *numbers[target as usize].get_or_insert_with(|| {
                    count += 1;
                    count - 1
                })
            });
        }
        let moved = (0..self.count as u32).map(|group| numbers[target(group)? as usize]).collect();
        self.count = count as usize;
        moved
    }
}

/// The rows of each group, ascending.
pub type Members = Lists<u32>;

/// A weight is its word's idf times its row's scale. Worked out when needed, it takes no memory.
#[derive(Default)]
pub struct Space<'a> {
    pub words: Cow<'a, Lists<ColumnIx>>,
    /// How many rows have each word.
    pub uses: Vec<u32>,
    idf: Vec<f32>,
    scales: Vec<f32>,
}

impl<'a> Space<'a> {
    pub fn new(matrix: &'a BinaryMatrix) -> Self {
        let mut uses = vec![0u32; matrix.width()];
        matrix.lines().flatten().for_each(|column| uses[column.index()] += 1);
        Self::of(Cow::Borrowed(&matrix.ones), idf(&uses, matrix.height()), uses)
    }

    /// The same rows, in which these words weigh next to nothing.
    pub fn muting(mut self, words: &[ColumnIx]) -> Self {
        words.iter().for_each(|word| self.idf[word.index()] = MUTED_IDF);
        if words.is_empty() { self } else { Self::of(self.words, self.idf, self.uses) }
    }

    /// Whether a word is too common here to be an everyday word.
    pub fn is_banner(&self, word: u32) -> bool {
        self.uses[word as usize] as f32 >= FEWEST_ROWS_OF_A_BANNER.max(BANNER_SHARE * self.words.count() as f32)
    }

    /// How many words two rows share, and their cosine.
    pub fn overlap(&self, row: u32, other: u32) -> (usize, f32) {
        let is_shared = |word: &&ColumnIx| !self.is_muted(**word) && self.words(other).binary_search(word).is_ok();
        let squares = self.words(row).iter().filter(is_shared).map(|word| self.idf[word.index()].powi(2));
        let (count, sum) = squares.fold((0, 0.0), |(count, sum), square| (count + 1, sum + square));
        (count, sum * self.scales[row as usize] * self.scales[other as usize])
    }

    pub fn is_muted(&self, word: ColumnIx) -> bool {
        self.idf[word.index()] == MUTED_IDF
    }

    fn of(words: Cow<'a, Lists<ColumnIx>>, idf: Vec<f32>, uses: Vec<u32>) -> Self {
        let scale = |words: &[ColumnIx]| scale_of(words.iter().map(|word| idf[word.index()]));
        Self { scales: words.iter().map(scale).collect(), words, uses, idf }
    }

    /// The rows on the given columns alone, which are numbered afresh.
    pub fn on(&self, columns: &[ColumnIx]) -> Self {
        const LEFT_OUT: ColumnIx = ColumnIx(u32::MAX);
        let mut renumbered = vec![LEFT_OUT; self.width()];
        (0..).zip(columns).for_each(|(at, column)| renumbered[column.index()] = ColumnIx(at));
        let (mut items, mut end) = (vec![ColumnIx(0); self.words.items.len()], 0);
        let ends = self.words.iter().map(|words| {
            for word in words {
                // The next takes the place of one that is left out.
                items[end] = renumbered[word.index()];
                end += usize::from(items[end] != LEFT_OUT);
            }
            end
        });
        let starts = std::iter::once(0).chain(ends).collect();
        items.truncate(end);
        let (idf, uses) = columns.iter().map(|column| (self.idf[column.index()], self.uses[column.index()])).unzip();
        Self::of(Cow::Owned(Lists { starts, items }), idf, uses)
    }

    pub fn mean_length(&self) -> f32 {
        self.words.items.len() as f32 / self.words.count().max(1) as f32
    }

    /// 1 for posts, and less for long texts. Those all have the common words, and many groups of them would differ in nothing.
    pub fn brevity(&self) -> f32 {
        (WORDS_OF_A_POST / self.mean_length()).min(1.0)
    }

    pub fn width(&self) -> usize {
        self.idf.len()
    }

    #[inline]
    pub fn words(&self, row: u32) -> &[ColumnIx] {
        self.words.get(row as usize)
    }

    #[inline]
    pub fn weight(&self, row: u32, word: ColumnIx) -> f32 {
        self.idf[word.index()] * self.scales[row as usize]
    }

    #[inline]
    pub fn row(&self, row: u32) -> impl ExactSizeIterator<Item = Entry> + Clone {
        let (idf, scale) = (&self.idf[..], self.scales[row as usize]);
        self.words(row).iter().map(move |word| (word.0, idf[word.index()] * scale))
    }

    /// The given rows, each fetched while those before it are worked on.
    #[inline]
    pub fn rows(&self, rows: &[u32]) -> impl Iterator<Item: ExactSizeIterator<Item = Entry> + Clone> {
        rows.iter().enumerate().map(|(at, &row)| {
            self.words.prefetch_ahead(&rows[at..]);
            self.row(row)
        })
    }
}

/// The inverse document frequency of each column.
fn idf(uses: &[u32], rows: usize) -> Vec<f32> {
    let rows = rows as f64 + 1.0;
    let of_count = |count: u32| (rows / f64::from(count.max(1))).ln().max(LEAST_IDF) as f32;
    // Nearly all words are rare.
    let rare: [f32; 32] = std::array::from_fn(|count| of_count(count as u32));
    uses.iter().map(|&count| rare.get(count as usize).copied().unwrap_or_else(|| of_count(count))).collect()
}

/// What makes a vector's length one.
pub fn scale_of(weights: impl Iterator<Item = f32>) -> f32 {
    weights.map(|weight| weight * weight).sum::<f32>().sqrt().recip()
}
