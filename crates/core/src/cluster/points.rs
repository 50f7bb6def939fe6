//! A window's distinct rows as weighted points, and the distances between them.

use std::cmp::Reverse;
use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::{Clustering, Input, Label, Placement, Signature};
use crate::matrix::{BinaryMatrix, ColumnIx, Ix, Lines, Patterns, RowIx, Tally, Vectors};
use crate::model::Reason;

/// Enough for both values of every slot of a meter-day.
const MOST_SIGNATURE_FEATURES: usize = 576;
const FEWEST_COPIES: u32 = 3;

/// Which patterns become points, and of what.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    /// Leaves out the rows that FITS did not select.
    pub core_only: bool,
    /// Whether having none of the selected values says something, as "never on" does and "other words" does not.
    pub keeps_empty: bool,
    /// Takes feature values even where the patterns have series.
    pub binary: bool,
    /// Leaves out the rarest of the selected values beyond this count.
    pub most_columns: Option<usize>,
}

/// On zeros and ones both are the Hamming distance.
#[derive(Clone, Copy, Debug)]
pub enum Metric {
    SquaredEuclidean,
    Manhattan,
}

pub enum Space {
    Binary { lines: BinaryMatrix, postings: Lines<ColumnIx, RowIx> },
    Dense(Vectors),
}

impl Space {
    pub fn binary(lines: BinaryMatrix) -> Self {
        Self::Binary { postings: lines.transpose(), lines }
    }

    /// Fills `distances` with those from one point to the first few.
    pub fn measure(&self, from: usize, metric: Metric, distances: &mut [f64]) {
        match self {
            Self::Binary { lines, postings } => {
                let (own, count) = (lines.line(RowIx::new(from)), distances.len());
                for (distance, other) in distances.iter_mut().zip(lines.lines()) {
                    *distance = (own.len() + other.len()) as f64;
                }
                for &column in own {
                    let sharers = postings.line(column).iter().take_while(|row| row.index() < count);
                    sharers.for_each(|row| distances[row.index()] -= 2.0);
                }
            }
            Self::Dense(vectors) => {
                for (distance, other) in distances.iter_mut().zip(vectors.rows()) {
                    *distance = match metric {
                        Metric::SquaredEuclidean => shared_sum(vectors.row(from), other, |gap| gap * gap),
                        Metric::Manhattan => shared_sum(vectors.row(from), other, f64::abs),
                    };
                }
            }
        }
    }
}

/// Sums over the steps that both series have, and scales to the full length.
pub(super) fn shared_sum(a: &[f64], b: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        (0..8).for_each(|lane| lanes[lane] += term(a[lane] - b[lane]));
    }
    let whole = lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| term(a - b)).sum::<f64>();
    if !whole.is_nan() {
        return whole;
    }
    let shared = a.iter().zip(b).map(|(a, b)| a - b).filter(|gap| !gap.is_nan());
    match shared.fold((0.0, 0.0), |(sum, count), gap| (sum + term(gap), count + 1.0)) {
        (_, 0.0) => a.iter().chain(b).filter(|value| !value.is_nan()).map(|&value| term(value)).sum(),
        (sum, count) => sum * a.len() as f64 / count,
    }
}

/// Heaviest first and otherwise shuffled, so that the first few are a sample of all.
pub struct Points {
    pub space: Space,
    pub weights: Vec<f64>,
    /// For each pattern, its point or why it has none.
    pub of_pattern: Vec<Result<usize, Reason>>,
}

impl Points {
    pub fn new(input: &Input, scope: Scope) -> Self {
        let patterns = input.patterns;
        let mut admitted = vec![if scope.core_only { Err(Reason::OutsideCore) } else { Ok(()) }; patterns.count()];
        input.selection.core.iter().for_each(|row| admitted[row.index()] = Ok(()));
        if let Some(vectors) = patterns.vectors.as_ref().filter(|_| !scope.binary) {
            let bits = |row: &[f64]| row.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
            let keys = vectors.rows().zip(admitted).map(|(row, admitted)| admitted.map(|()| bits(row)));
            return Self::of_distinct(keys, patterns, |firsts| {
                Space::Dense(firsts.iter().map(|first| vectors.row(first.index())).collect())
            });
        }
        let renumbered = used_columns(input, scope);
        let (distinct, like) = patterns.copies();
        let used = |&pattern: &RowIx| patterns.matrix.line(pattern).iter().filter_map(|it| renumbered[it.index()]);
        let selected: BinaryMatrix = distinct.iter().map(used).collect();
        let (_, on_selected) = selected.distinct_rows();
        let keys = like.iter().zip(admitted).map(|(&like, admitted)| {
            let is_blank = selected.line(like).is_empty() && !scope.keeps_empty;
            admitted.and(if is_blank { Err(Reason::NoSelectedFeatures) } else { Ok(on_selected[like.index()]) })
        });
        let lines = |firsts: &[RowIx]| selected.select(&firsts.iter().map(|first| like[first.index()]).collect_vec());
        Self::of_distinct(keys, patterns, |firsts| Space::binary(lines(firsts)))
    }

    fn of_distinct<Key: Hash + Eq>(
        keys: impl Iterator<Item = Result<Key, Reason>>,
        patterns: &Patterns,
        space: impl FnOnce(&[RowIx]) -> Space,
    ) -> Self {
        let (mut seen, mut found) = (HashMap::new(), Vec::<(usize, RowIx, u64)>::new());
        let mut of_pattern = Vec::with_capacity(patterns.count());
        for (pattern, key) in keys.enumerate() {
            of_pattern.push(key.map(|key| {
                let point = *seen.entry(key).or_insert(found.len());
                if point == found.len() {
                    found.push((point, RowIx::new(pattern), 0));
                }
                found[point].2 += u64::from(patterns.weights[pattern]);
                point
            }));
        }
        found.sort_by_cached_key(|&(point, _, weight)| (Reverse(weight), xxh3_64(&(point as u64).to_le_bytes())));
        let mut rank = vec![0; found.len()];
        found.iter().enumerate().for_each(|(at, &(point, ..))| rank[point] = at);
        of_pattern.iter_mut().flatten().for_each(|point| *point = rank[*point]);
        let firsts: Vec<_> = found.iter().map(|&(_, first, _)| first).collect();
        Self { space: space(&firsts), weights: found.iter().map(|&(.., weight)| weight as f64).collect(), of_pattern }
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// For each point, which of the previous window's clusters held it.
    pub fn previous_groups(&self, input: &Input) -> Vec<Option<usize>> {
        let mut groups = vec![None; self.count()];
        for (point, label) in self.of_pattern.iter().zip(input.previous_labels) {
            if let (Ok(point), Some(label)) = (point, label) {
                groups[*point] = Some(label.index());
            }
        }
        groups
    }

    /// The clustering in which each pattern goes where its point does.
    pub fn clustering(&self, patterns: &Patterns, verdicts: &[Verdict]) -> Clustering {
        let placements = placements(self.of_pattern.iter().map(|point| verdicts[(*point)?]));
        let mut members: Vec<Vec<RowIx>> = Vec::new();
        for (pattern, label) in placements.iter().enumerate().filter_map(|(at, it)| Some((at, it.label()?.index()))) {
            members.resize_with(members.len().max(label + 1), Vec::new);
            members[label].push(RowIx::new(pattern));
        }
        let mut tally = Tally::new(patterns.features.count());
        let signatures = members.iter().map(|members| signature(patterns, members, &mut tally)).collect();
        Clustering { placements, signatures, ..Clustering::default() }
    }
}

/// The new number of each column that is clustered on.
fn used_columns(input: &Input, scope: Scope) -> Vec<Option<ColumnIx>> {
    let mut selected = vec![false; input.patterns.features.count()];
    input.selection.columns.iter().for_each(|column| selected[column.index()] = true);
    let mut used = selected.clone();
    // FITS sees collapsed copies as one row, whose words may then be too rare to be selected.
    for (line, &weight) in input.patterns.matrix.lines().zip(&input.patterns.weights) {
        if !scope.keeps_empty && weight >= FEWEST_COPIES && !line.iter().any(|column| selected[column.index()]) {
            line.iter().for_each(|column| used[column.index()] = true);
        }
    }
    if let Some(most) = scope.most_columns.filter(|&most| most < used.len()) {
        let supports = input.patterns.supports();
        let ranked = used.iter().positions(|&used| used).sorted_by_key(|&column| Reverse(supports[column]));
        ranked.skip(most).for_each(|column| used[column] = false);
    }
    let mut numbers = (0..).map(ColumnIx);
    used.into_iter().map(|used| if used { numbers.next() } else { None }).collect()
}

/// A group, numbered in any way, and how well the row fits it.
pub type Verdict = Result<(usize, f64), Reason>;

/// Labels the groups in the order in which they first appear.
pub fn placements(verdicts: impl Iterator<Item = Verdict>) -> Vec<Placement> {
    let mut labels = HashMap::new();
    let place = |verdict: Verdict| match verdict {
        Ok((group, score)) => {
            let unused = Label(labels.len() as u32);
            Placement::In { label: *labels.entry(group).or_insert(unused), score: score as f32 }
        }
        Err(reason) => Placement::Out(reason),
    };
    verdicts.map(place).collect()
}

/// The cluster's share of each feature value.
fn signature(patterns: &Patterns, members: &[RowIx], tally: &mut Tally) -> Signature {
    let mut size = 0.0;
    for &member in members {
        let weight = patterns.weights[member.index()];
        size += weight as f32;
        tally.add(patterns.matrix.line(member), weight);
    }
    let counted = tally.drain().map(|(column, count)| (column.index(), count));
    let commonest = counted.sorted_unstable_by_key(|&(column, count)| (Reverse(count), column));
    let kept = commonest.take(MOST_SIGNATURE_FEATURES).sorted_unstable();
    Signature(kept.map(|(column, count)| (patterns.features.key(column).into(), count as f32 / size)).collect())
}

/// The position of the least value, and that value. The first of equals wins.
pub fn least(values: impl IntoIterator<Item = f64>) -> Option<(usize, f64)> {
    values.into_iter().enumerate().reduce(|best, next| if next.1 < best.1 { next } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_compared_on_what_they_share_and_scaled_to_the_full_length() {
        let nan = f64::NAN;
        let space = Space::Dense([[0.0, 0.0, 0.0, 0.0], [nan, nan, 3.0, 1.0], [2.0, 2.0, nan, nan]].iter().collect());
        let mut distances = [0.0; 3];
        space.measure(1, Metric::SquaredEuclidean, &mut distances);
        assert_eq!(distances, [20.0, 0.0, 18.0]);
        space.measure(0, Metric::Manhattan, &mut distances);
        assert_eq!(distances, [0.0, 8.0, 8.0]);
    }

    #[test]
    fn binary_rows_are_as_far_apart_as_the_columns_that_differ() {
        let rows = [&[0, 1, 2][..], &[2, 3], &[], &[0, 1]];
        let space = Space::binary(rows.iter().map(|row| row.iter().map(|&column| ColumnIx(column))).collect());
        let mut distances = [0.0; 3];
        space.measure(3, Metric::Manhattan, &mut distances);
        assert_eq!(distances, [1.0, 4.0, 2.0]);
    }
}
