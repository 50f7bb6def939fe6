//! The feature values that set a cluster apart from the rest of its window.

use crate::matrix::{ColumnIx, Ix, Patterns, RowIx, Tally};

const MOST_FEATURES: usize = 15;
const CLEAR_LIFT: f64 = 1.5;
/// A word in this share of the window is what was searched for, and names no topic.
const KEYWORD_SHARE: f64 = 0.8;
const COMMON_SHARE: f64 = 0.05;
/// In long texts, many everyday words are in most rows of any topic.
const LIFT_OF_A_SUBJECT: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Defining {
    pub column: ColumnIx,
    /// How many of the cluster's rows have it.
    pub support: u32,
    /// Its share of the cluster's rows over its share of the window's.
    pub lift: f64,
}

pub struct Definer<'a> {
    patterns: &'a Patterns,
    window_supports: &'a [u32],
    window_rows: f64,
    /// Present where the values are words. It has those that the whole window is about.
    backdrop: Option<&'a [ColumnIx]>,
    tally: Tally,
}

impl<'a> Definer<'a> {
    pub fn new(patterns: &'a Patterns, window_supports: &'a [u32], backdrop: Option<&'a [ColumnIx]>) -> Self {
        let window_rows = patterns.weights.iter().map(|&weight| f64::from(weight)).sum();
        Self { patterns, window_supports, window_rows, backdrop, tally: Tally::new(window_supports.len()) }
    }

    /// The values that are both common in the cluster and rare outside it, best first.
    pub fn define(&mut self, cluster: &[RowIx]) -> Vec<Defining> {
        let mut size = 0.0;
        for &pattern in cluster {
            let weight = self.patterns.weights[pattern.index()];
            size += f64::from(weight);
            self.tally.add(self.patterns.matrix.line(pattern), weight);
        }
        let counted = self.tally.drain();
        let mut ranked = Vec::with_capacity(counted.len());
        for (column, support) in counted {
            let lift = f64::from(support) * self.window_rows / (size * f64::from(self.window_supports[column.index()]));
            if lift >= 1.0 && self.backdrop.is_none_or(|backdrop| !backdrop.contains(&column)) {
                ranked.push(Defining { column, support, lift });
            }
        }
        // The word that most of a topic's posts have is what it is about, even if other topics are about that too.
        let is_subject = |it: &&Defining| {
            let in_window = f64::from(self.window_supports[it.column.index()]);
            2.0 * f64::from(it.support) >= size
                && it.lift >= LIFT_OF_A_SUBJECT
                && in_window < KEYWORD_SHARE * self.window_rows
        };
        let subjects = ranked.iter().filter(|_| self.backdrop.is_some()).filter(is_subject);
        let subject =
            subjects.max_by_key(|it| (it.support, self.window_supports[it.column.index()], it.column)).copied();
        // A value that most other rows have too, such as a search keyword, serves only for want of a better.
        let is_telling = |it: &Defining| {
            let outside = f64::from(self.window_supports[it.column.index()] - it.support);
            it.support > 1 && (it.lift >= CLEAR_LIFT || 2.0 * outside <= self.window_rows - size)
        };
        if ranked.iter().any(is_telling) {
            ranked.retain(is_telling);
        }
        let mut ranked: Vec<_> =
            ranked.into_iter().map(|it| (f64::from(it.support) * (it.lift.ln() + 1e-9), it)).collect();
        let best_first =
            |a: &(f64, Defining), b: &(f64, Defining)| b.0.total_cmp(&a.0).then(a.1.column.cmp(&b.1.column));
        if ranked.len() > MOST_FEATURES {
            ranked.select_nth_unstable_by(MOST_FEATURES, best_first);
            ranked.truncate(MOST_FEATURES);
        }
        ranked.sort_unstable_by(best_first);
        let mut defining: Vec<_> = ranked.into_iter().map(|(_, defining)| defining).collect();
        // Of the words of a much copied post, all are in every row, and only a window's common ones stand out.
        let stands_out = |it: &Defining| {
            let in_window = self.window_supports[it.column.index()];
            defining.first().is_some_and(|best| {
                it.support > best.support || f64::from(in_window) >= COMMON_SHARE * self.window_rows
            })
        };
        if let Some(subject) = subject.filter(stands_out) {
            defining.retain(|it| it.column != subject.column);
            defining.insert(0, subject);
            defining.truncate(MOST_FEATURES);
        }
        defining
    }
}
