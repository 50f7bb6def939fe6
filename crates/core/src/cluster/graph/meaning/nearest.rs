//! Links each vector to those nearest to it. They are dealt into cells, and each is compared with the rows near its own cell.

use std::cmp::Reverse;

use itertools::Itertools;
use ndarray::ArrayView1;
use rayon::prelude::*;

use super::dense::{self, Dense};
use crate::cluster::graph::space::{Groups, Members};
use crate::cluster::graph::sparse::{Entry, Sparse, keep_heaviest};

const NEIGHBOURS: usize = 26;
/// In a small window, so many would reach far beyond a topic.
const FEWEST_NEIGHBOURS: usize = 3;
const ROWS_FOR_A_NEIGHBOUR: usize = 10;
/// A neighbour needs this share of the cosine of the third nearest, or small topics would all be linked to each other.
const LEAST_OF_THE_THIRD: f32 = 0.6;
/// A link's weight falls to a third over so many ranks.
const RANKS_OF_A_FALL: f32 = 12.0;
/// A vague row is near to all, so a link counts less the more rows link to its end. This many count in any case.
const LEAST_POPULARITY: f32 = 10.0;
const ROWS_OF_A_CELL: usize = 128;
/// A row is a candidate in so many of the cells nearest to it.
const CELLS_FOR_A_ROW: usize = 10;
const MOST_CANDIDATES: usize = 4096;
const CELL_ITERATIONS: usize = 2;

/// Each link is at the end that made it.
pub fn links(vectors: &Dense) -> Sparse {
    let count = vectors.nrows();
    let wanted = (count / ROWS_FOR_A_NEIGHBOUR).clamp(FEWEST_NEIGHBOURS, NEIGHBOURS);
    let (homes, candidates) = cells(vectors);
    let of_cell = |cell: usize| {
        let others = candidates.get(cell).iter().map(|&(row, _)| row).collect_vec();
        let theirs = dense::picked(vectors, &others);
        dense::in_blocks(homes.get(cell), |rows| {
            let cosines = dense::cosines(dense::picked(vectors, rows).view(), &theirs);
            let of_row = |(&row, cosines)| {
                let nearest =
                    highest(cosines, wanted + 1).into_iter().map(|(at, cosine)| (others[at as usize], cosine));
                (row, nearest.filter(|&(other, _)| other != row).take(wanted).collect_vec())
            };
            rows.iter().zip(cosines.rows()).map(of_row).collect()
        })
    };
    let mut found: Vec<(u32, Vec<Entry>)> = (0..homes.count()).into_par_iter().flat_map_iter(of_cell).collect();
    found.sort_unstable_by_key(|&(row, _)| row);

    let mut popularity = vec![LEAST_POPULARITY; count];
    found.iter().flat_map(|(_, nearest)| nearest).for_each(|&(other, _)| popularity[other as usize] += 1.0);
    let falls = (0..wanted).map(|rank| (-(rank as f32) / RANKS_OF_A_FALL).exp()).collect_vec();
    Sparse::build(count, 0, |row, _, links| {
        let link =
            |(&(other, cosine), fall): (&Entry, &f32)| (other, cosine * fall / popularity[other as usize].sqrt());
        let nearest = &found[row].1;
        let least = LEAST_OF_THE_THIRD * nearest.get(FEWEST_NEIGHBOURS - 1).map_or(0.0, |it| it.1);
        links.extend(nearest.iter().take_while(|it| it.1 >= least).zip(&falls).map(link));
    })
}

/// The `most` highest cosines that are clearly positive, with their places, the highest first.
pub fn highest(cosines: ArrayView1<f32>, most: usize) -> Vec<Entry> {
    let (mut best, mut least) = (Vec::with_capacity(3 * most), 0.01);
    for (at, &cosine) in (0..).zip(cosines.as_slice().expect("a row of cosines is in one piece")) {
        if cosine > least {
            best.push((at, cosine));
            if best.len() == 3 * most {
                keep_heaviest(&mut best, 0, most);
                least = best.iter().fold(f32::MAX, |least, it| least.min(it.1));
            }
        }
    }
    keep_heaviest(&mut best, 0, most);
    best.sort_unstable_by_key(|&(at, cosine)| (Reverse(cosine.to_bits()), at));
    best
}

/// For each cell of k-means, the rows that are nearest to it, and those that are near.
fn cells(vectors: &Dense) -> (Members, Sparse) {
    let rows = (0..vectors.nrows() as u32).collect_vec();
    if rows.len() <= 2 * CELLS_FOR_A_ROW * ROWS_OF_A_CELL {
        let all = Groups { of_row: vec![Some(0); rows.len()], count: 1 };
        return (all.members(), Sparse::build(1, 0, |_, _, near| near.extend(rows.iter().map(|&row| (row, 1.0)))));
    }
    let near = |centres: &Dense, most: usize| {
        dense::in_blocks(&rows, |block| {
            let cosines = dense::cosines(dense::picked(vectors, block).view(), centres);
            cosines.rows().into_iter().map(|cosines| highest(cosines, most)).collect()
        })
    };
    let count = rows.len().div_ceil(ROWS_OF_A_CELL);
    let homes = |near: &[Vec<Entry>]| {
        Groups { of_row: near.iter().map(|cells| Some(cells.first().map_or(0, |it| it.0))).collect(), count }.members()
    };
    let start = dense::picked(vectors, &rows.iter().copied().step_by(ROWS_OF_A_CELL).collect_vec());
    let better = |centres: Dense, _| dense::centres(vectors, &homes(&near(&centres, 1)));
    let near = near(&(0..CELL_ITERATIONS).fold(start, better), CELLS_FOR_A_ROW);
    let by_row = Sparse::build(rows.len(), 0, |row, _, cells| cells.extend(&near[row]));
    (homes(&near), by_row.transpose(count).heaviest(MOST_CANDIDATES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cells_find_nearly_all_of_the_truly_nearest() {
        let mut chance = fastrand::Rng::with_seed(1);
        let centres = Dense::from_shape_simple_fn((60, 16), || chance.f32() - 0.5);
        let noisy = |(row, axis)| centres[(row % 60, axis)] + 0.5 * (chance.f32() - 0.5);
        let vectors = dense::normalised(Dense::from_shape_fn((3000, 16), noisy));
        let links = links(&vectors);
        let is_right = |&row: &usize| {
            let cosines = vectors.dot(&vectors.row(row));
            links.get(row)[0].0 == highest(cosines.view(), 2)[1].0
        };
        assert!((0..3000).step_by(30).filter(is_right).count() >= 98);
        assert!(links.iter().all(|line| line.len() == NEIGHBOURS));
    }
}
