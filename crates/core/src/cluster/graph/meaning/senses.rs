//! A vector for every row: its own where that is known, and else that of its words.

use itertools::Itertools;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use super::axes::Axes;
use super::dense::{self, Dense, ROWS_OF_A_BLOCK};
use super::lexicon::Lexicon;
use crate::cluster::graph::space::Space;
use crate::matrix::{ColumnIx, Embedding, Ix, RowIx};

/// Topics are found among so many rows, and the rest then join them. That bounds what a flood costs.
const MOST_SEEDS: usize = 32_768;
/// How much the company of a row's words counts beside its own vector.
const COMPANY: f32 = 1.0;
const COMPANY_IF_ALL_IS_KNOWN: f32 = 0.7;

pub struct Senses<'a> {
    /// Ascending. Those whose meaning is known are preferred.
    pub seeds: Vec<u32>,
    /// One for each seed. It is zero if nothing is known of any of its words.
    pub vectors: Dense,
    known: &'a [(RowIx, Embedding)],
    axes: Axes,
    /// The rows on the words that several have.
    words: Space<'a>,
    /// `None` if all is known.
    fitted: Option<Lexicon>,
    company: Option<Lexicon>,
    weight_of_company: f32,
}

fn evenly(rows: Vec<u32>, most: usize) -> impl Iterator<Item = u32> {
    let count = rows.len().min(most);
    (0..count).map(move |at| rows[at * rows.len() / count])
}

impl<'a> Senses<'a> {
    /// Something must be `known`.
    pub fn new(all: &Space<'a>, known: &'a [(RowIx, Embedding)]) -> Self {
        let axes = Axes::of(&known.iter().map(|(_, meaning)| meaning).collect_vec());
        let known_share = known.len() as f32 / all.words.count() as f32;
        let weight_of_company = COMPANY + known_share * (COMPANY_IF_ALL_IS_KNOWN - COMPANY);
        let (seeds, vectors, words) = Default::default();
        let mut senses = Self { seeds, vectors, known, axes, words, fitted: None, company: None, weight_of_company };
        let (read, unread): (Vec<u32>, Vec<u32>) = (0..all.words.count() as u32).partition(|&row| senses.is_known(row));
        let (read, has_gaps) = (evenly(read, MOST_SEEDS).collect_vec(), !unread.is_empty());
        senses.seeds = evenly(unread, MOST_SEEDS - read.len()).merge(read.iter().copied()).collect();
        let is_shared = |word: &ColumnIx| all.uses[word.index()] > 1 && !all.is_muted(*word);
        senses.words = all.on(&(0..all.width()).map(ColumnIx::new).filter(is_shared).collect_vec());
        senses.fitted = has_gaps.then(|| Lexicon::fitted(&senses.words, &read, &senses.of_many(&read)));
        let alone = senses.of_many(&senses.seeds);
        let company = Lexicon::of_company(&senses.words, &senses.seeds, &alone);
        senses.vectors = dense::build(alone.nrows(), alone.ncols(), |seed, mut vector| {
            vector.assign(&alone.row(seed));
            company.add_to(vector, senses.weight_of_company, &senses.words, senses.seeds[seed]);
        });
        senses.company = Some(company);
        senses
    }

    fn meaning(&self, row: u32) -> Option<&Embedding> {
        self.known.binary_search_by_key(&RowIx(row), |it| it.0).ok().map(|at| &self.known[at].1)
    }

    pub fn is_known(&self, row: u32) -> bool {
        self.meaning(row).is_some()
    }

    /// The vectors of a block of rows whose meaning is known, with nothing from their words.
    pub fn as_known(&self, rows: &[u32]) -> Dense {
        self.axes.project(&rows.iter().filter_map(|&row| self.meaning(row)).collect_vec())
    }

    /// The vectors of a block of rows.
    pub fn of(&self, rows: &[u32]) -> Dense {
        let (known, mut vectors) = (self.as_known(rows), Dense::zeros((rows.len(), self.axes.count())));
        let mut known = known.rows().into_iter();
        for (&row, mut vector) in rows.iter().zip(vectors.rows_mut()) {
            match (self.is_known(row).then(|| known.next()).flatten(), &self.fitted) {
                (Some(own), _) => vector.assign(&own),
                (None, Some(fitted)) => fitted.add_to(vector.view_mut(), 1.0, &self.words, row),
                (None, None) => {}
            }
            if let Some(company) = &self.company {
                company.add_to(vector, self.weight_of_company, &self.words, row);
            }
        }
        vectors
    }

    fn of_many(&self, rows: &[u32]) -> Dense {
        let blocks: Vec<Dense> = rows.par_chunks(ROWS_OF_A_BLOCK).map(|block| self.of(block)).collect();
        let blocks: Vec<ArrayView2<f32>> = blocks.iter().map(|block| block.view()).collect();
        ndarray::concatenate(Axis(0), &blocks).expect("there are rows, all of one length")
    }
}
