//! Links each row to those most like it, through an inverted index.

use super::space::Space;
use super::sparse::{Sparse, keep_heaviest};

const NEIGHBOURS: usize = 15;
/// How many postings a row may scan, over all its words.
const POSTINGS_FOR_A_ROW: usize = 160;

/// An undirected graph on `rows`, which are numbered by their position. A link weighs its cosine.
pub fn graph(space: &Space, rows: &[u32]) -> Sparse {
    let mut chosen = Sparse::default();
    for &row in rows {
        chosen.push(space.row(row).iter().copied());
    }
    let postings = chosen.transpose(space.width);

    let nearest = Sparse::build(rows.len(), rows.len(), |row, sums, links| {
        let start = links.len();
        links.extend_from_slice(chosen.line(row));
        links[start..].sort_unstable_by_key(|&(word, _)| (postings.line(word as usize).len(), word));
        // Rare words come first, and what they leave of their share goes to the common ones.
        let mut left = POSTINGS_FOR_A_ROW;
        for (done, &(word, weight)) in links[start..].iter().enumerate() {
            let all = postings.line(word as usize);
            let share = (left / (links.len() - start - done)).max(2).min(all.len());
            // Rows are in time order, so these are the word's uses nearest in time.
            let first = match share < all.len() {
                true => all.partition_point(|&(other, _)| (other as usize) < row).saturating_sub(share / 2),
                false => 0,
            };
            sums.add_scaled(&all[first.min(all.len() - share)..][..share], weight);
            left = left.saturating_sub(share);
        }
        links.truncate(start);
        links.extend(sums.drain().filter(|&(other, _)| other as usize != row));
        keep_heaviest(links, start, NEIGHBOURS);
    });

    drop((chosen, postings));

    let backwards = nearest.transpose(rows.len());
    Sparse::build(rows.len(), rows.len(), |row, sums, links| {
        sums.add_scaled(nearest.line(row), 1.0);
        sums.add_scaled(backwards.line(row), 1.0);
        links.extend(sums.drain());
    })
}
