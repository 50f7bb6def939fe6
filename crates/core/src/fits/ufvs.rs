//! UFVS: a minimal set of columns that keeps enough rows covered, in time linear in the ones.

use super::Order;
use crate::matrix::{Ix, Lines};

/// A round with its shares turned into counts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Demand {
    pub rows: usize,
    pub threshold: usize,
    pub depth: u32,
    pub max_loss: Option<u32>,
    pub order: Order,
}

#[derive(Debug, PartialEq)]
pub(super) struct Cover<Column> {
    /// In ascending order.
    pub columns: Vec<Column>,
    pub covered_rows: usize,
}

/// Selects among `postings`, which has a line for each column.
pub(super) fn select<Column: Ix, Row: Ix>(postings: &Lines<Column, Row>, demand: Demand) -> Cover<Column> {
    let candidates = visiting_order(postings, demand);
    // How many more of its candidates each row can lose. Below zero it is uncovered.
    let mut spare = vec![0i32; postings.width()];
    for &column in &candidates {
        postings.line(column).iter().for_each(|row| spare[row.index()] += 1);
    }
    let mut covered_rows = spare.iter().filter(|&&count| count > 0).count();
    let target = demand.rows.min(covered_rows);
    let most = demand.max_loss.and_then(|most| most.try_into().ok()).unwrap_or(i32::MAX);
    spare.iter_mut().for_each(|count| *count = count.saturating_sub_unsigned(demand.depth).clamp(0, most));

    let mut kept = vec![false; postings.height()];
    for column in candidates {
        let rows = postings.line(column);
        let lost = rows.iter().filter(|row| spare[row.index()] == 0).count();
        if covered_rows - lost >= target {
            covered_rows -= lost;
            rows.iter().for_each(|row| spare[row.index()] -= 1);
        } else {
            kept[column.index()] = true;
        }
    }
    Cover { columns: (0..kept.len()).filter(|&column| kept[column]).map(Column::new).collect(), covered_rows }
}

/// The candidates by support. The counting sort is stable, so ties stay in the order of their names.
fn visiting_order<Column: Ix, Row: Ix>(postings: &Lines<Column, Row>, demand: Demand) -> Vec<Column> {
    let most = postings.lines().map(<[Row]>::len).max().unwrap_or(0);
    let rank = |support: usize| if demand.order == Order::Rarest { support } else { most - support };
    let candidates = postings.lines().map(<[Row]>::len).enumerate().filter(|&(_, support)| support >= demand.threshold);
    let mut next = vec![0; most + 2];
    candidates.clone().for_each(|(_, support)| next[rank(support) + 1] += 1);
    (0..=most).for_each(|at| next[at + 1] += next[at]);
    let mut ordered = vec![Column::default(); next[most + 1]];
    for (column, support) in candidates {
        ordered[next[rank(support)]] = Column::new(column);
        next[rank(support)] += 1;
    }
    ordered
}

/// The largest threshold at which `rows` rows, or all that are not empty, still have a candidate.
pub(super) fn largest_threshold<Column: Ix, Row: Ix>(postings: &Lines<Column, Row>, rows: usize) -> usize {
    let mut best_support = vec![0; postings.width()];
    for line in postings.lines() {
        line.iter().for_each(|row| best_support[row.index()] = line.len().max(best_support[row.index()]));
    }
    best_support.retain(|&support| support > 0);
    match rows.min(best_support.len()) {
        0 => 0,
        needed => *best_support.select_nth_unstable_by(needed - 1, |a, b| b.cmp(a)).1,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::matrix::{BinaryMatrix, ColumnIx};
    use crate::testing::seeded;

    /// The definition, word for word, with no counters.
    struct Naive<'a> {
        matrix: &'a BinaryMatrix,
        demand: Demand,
    }

    impl Naive<'_> {
        fn support(&self, column: ColumnIx) -> usize {
            self.matrix.lines().filter(|row| row.contains(&column)).count()
        }

        fn candidates(&self) -> Vec<ColumnIx> {
            (0..self.matrix.width())
                .map(ColumnIx::new)
                .filter(|&it| self.support(it) >= self.demand.threshold)
                .collect()
        }

        fn covered(&self, kept: &[ColumnIx]) -> usize {
            let candidates = self.candidates();
            let has = |row: &[ColumnIx], set: &[ColumnIx]| row.iter().filter(|column| set.contains(column)).count();
            let after_loss = |all: usize| self.demand.max_loss.map_or(0, |most| all.saturating_sub(most as usize));
            let needs = |row| {
                let all = has(row, &candidates);
                all.min(self.demand.depth as usize).max(after_loss(all))
            };
            self.matrix.lines().filter(|row| needs(row) > 0 && has(row, kept) >= needs(row)).count()
        }

        fn target(&self) -> usize {
            self.demand.rows.min(self.covered(&self.candidates()))
        }

        fn select(&self) -> Vec<ColumnIx> {
            let mut visits = self.candidates();
            let sign = if self.demand.order == Order::Rarest { 1 } else { -1 };
            visits.sort_by_key(|&column| (sign * self.support(column) as i64, column));
            visits.into_iter().fold(self.candidates(), |kept, column| {
                let fewer = without(&kept, column);
                if self.covered(&fewer) >= self.target() { fewer } else { kept }
            })
        }
    }

    fn without(columns: &[ColumnIx], gone: ColumnIx) -> Vec<ColumnIx> {
        columns.iter().copied().filter(|&column| column != gone).collect()
    }

    fn case() -> impl Strategy<Value = (BinaryMatrix, Demand)> {
        let rows = prop::collection::vec(prop::collection::vec((0..14u32).prop_map(ColumnIx), 0..7), 0..25);
        let max_loss = prop::option::of(0..4u32);
        (rows, 0.3..=1.0f64, 0..6usize, 1..5u32, max_loss, prop::sample::select(Order::ALL)).prop_map(
            |(rows, coverage, threshold, depth, max_loss, order)| {
                let covered = (coverage * rows.len() as f64).ceil() as usize;
                let demand = Demand { rows: covered, threshold, depth, max_loss, order };
                (rows.into_iter().collect(), demand)
            },
        )
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn it_equals_its_naive_twin_keeps_its_coverage_and_is_minimal((matrix, demand) in case()) {
            let naive = Naive { matrix: &matrix, demand };
            let cover = select(&matrix.transpose(), demand);
            prop_assert_eq!(&cover.columns, &naive.select());
            prop_assert_eq!(cover.covered_rows, naive.covered(&cover.columns));
            prop_assert!(cover.covered_rows >= naive.target());
            for &column in &cover.columns {
                prop_assert!(naive.covered(&without(&cover.columns, column)) < naive.target());
            }
        }

        #[test]
        fn the_largest_threshold_is_the_last_that_reaches_the_coverage((matrix, demand) in case()) {
            let target = |threshold| Naive { matrix: &matrix, demand: Demand { threshold, ..demand } }.target();
            let largest = largest_threshold(&matrix.transpose(), demand.rows);
            prop_assert_eq!(target(largest), target(0));
            prop_assert!(target(0) == 0 || target(largest + 1) < target(0));
        }
    }
}
