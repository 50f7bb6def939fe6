//! Whether a group's leading words come together more often than a search through noise would find.

use super::space::Postings;
use crate::matrix::ColumnIx;

pub const LEADING_WORDS: usize = 8;
/// Clustering is no exhaustive search, so it finds less in noise than the best of all sets of words would.
const SEARCH_POWER: f32 = 0.7;
/// Of a pair's rarer word, so many rows are enough to tell.
const MOST_ROWS_SAMPLED: usize = 256;

/// Looks at the whole window, which has `rows` rows, since a broad topic may be in several groups.
/// `leading` is heaviest first, and `choices` counts the words that a group could have formed around.
pub fn is_beyond_chance(leading: &[u32], postings: &Postings, rows: usize, choices: usize) -> bool {
    // The logarithm of the number of sets of this many words.
    let sets = |words: usize| {
        (0..words).map(|at| (choices.saturating_sub(at) as f32 / (at + 1) as f32).max(1.0).ln()).sum::<f32>()
    };
    let (mut all_seen, mut all_expected, for_a_pair) = (0.0, 0.0, SEARCH_POWER * sets(2));
    for (rank, &word) in leading.iter().enumerate().skip(1) {
        for &other in &leading[..rank] {
            let mut pair = [word, other].map(|word| postings.line(ColumnIx(word)));
            pair.sort_by_key(|rows| rows.len());
            let [rarer, commoner] = pair;
            let sample = rarer.iter().step_by(rarer.len().div_ceil(MOST_ROWS_SAMPLED));
            let expected = sample.len() as f32 * commoner.len() as f32 / rows as f32;
            let seen = sample.filter(|row| commoner.binary_search(row).is_ok()).count() as f32;
            if surprise(seen, expected) > for_a_pair {
                return true;
            }
            (all_seen, all_expected) = (all_seen + seen, all_expected + expected);
        }
        if surprise(all_seen, all_expected) > SEARCH_POWER * sets(rank + 1) {
            return true;
        }
    }
    false
}

/// About minus the logarithm of the chance that a Poisson count reaches `seen`.
fn surprise(seen: f32, expected: f32) -> f32 {
    if seen > expected { seen * (seen / expected).ln() - (seen - expected) } else { 0.0 }
}
