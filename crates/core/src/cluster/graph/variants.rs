//! The other wordings of a much copied row, such as a retweet with a comment.

use super::space::{Postings, Space};
use super::sums::{Sums, in_parts};

/// The cosine from which a row is another wording of a storm.
const VARIANT: f32 = 0.4;
/// Bounds the search for variants, which share the storm's rare words.
const MOST_ROWS_OF_A_WORD: usize = 64;
const MOST_CANDIDATES: usize = 256;

/// A row that is much like a storm.
pub struct Variant {
    pub row: u32,
    pub cosine: f32,
}

pub fn of_storms(space: &Space, postings: &Postings, storms: &[u32]) -> Vec<Vec<Variant>> {
    let of_storm = |storm: u32, sums: &mut Sums| {
        let rare =
            space.words(storm).iter().map(|&word| postings.line(word)).filter(|it| it.len() <= MOST_ROWS_OF_A_WORD);
        let mut rows: Vec<u32> =
            rare.flatten().map(|row| row.0).filter(|&row| row != storm).take(MOST_CANDIDATES).collect();
        rows.sort_unstable();
        rows.dedup();
        sums.extend(space.row(storm));
        let cosine = |row: u32| space.row(row).map(|(word, weight)| weight * sums.get(word)).sum();
        let all = rows.into_iter().map(|row| Variant { row, cosine: cosine(row) });
        let found: Vec<_> = all.filter(|it| it.cosine >= VARIANT && space.overlap(storm, it.row).0 > 1).collect();
        sums.drain().count();
        found
    };
    let parts = in_parts(storms.len(), space.width(), |some, sums| {
        storms[some].iter().map(|&storm| of_storm(storm, sums)).collect::<Vec<_>>()
    });
    parts.into_iter().flatten().collect()
}
