//! Putting a window's numbers into bins, so that they can be feature values.

use itertools::Itertools;

use super::{SEPARATOR, is_among};
use crate::matrix::{BinaryMatrix, ColumnIx, Features, Ix, Patterns};
use crate::model::Text;
use crate::settings::RecordSettings;

/// The matrix with its columns named `field=value`, and with a column for each bin in place of each number's.
pub fn binned(patterns: &Patterns, settings: &RecordSettings) -> (BinaryMatrix, Features) {
    let keys = (0..patterns.features.count()).map(|column| patterns.features.key(column));
    let keys = keys.map(|key| key.split_once(SEPARATOR).unwrap_or((key, "")));
    let columns: Vec<_> = keys.zip(patterns.supports()).collect();
    let mut names: Vec<Text> = Vec::with_capacity(columns.len());
    for of_field in columns.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
        let field = of_field[0].0.0;
        let numbers = of_field.iter().filter_map(|&((_, value), rows)| Some((number(value)?, rows)));
        let edges = edges(field, numbers.collect(), of_field.len(), settings);
        let bins: Vec<Text> = (0..=edges.len()).map(|bin| name(field, &edges, bin).into()).collect();
        names.extend(of_field.iter().map(|&((_, value), _)| match number(value).filter(|_| !edges.is_empty()) {
            Some(number) => bins[edges.partition_point(|&edge| edge <= number)].clone(),
            None => format!("{field}={value}").into(),
        }));
    }
    let sorted: Vec<_> = names.iter().cloned().sorted_unstable().dedup().collect();
    let column_of: Vec<_> = names.iter().map(|name| ColumnIx::new(sorted.partition_point(|it| it < name))).collect();
    let matrix = patterns.matrix.lines().map(|line| line.iter().map(|column| column_of[column.index()])).collect();
    (matrix, Features::named(sorted))
}

/// A leading zero makes a code.
fn number(value: &str) -> Option<f64> {
    let is_code = value.strip_prefix('0').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    value.parse().ok().filter(|number: &f64| number.is_finite() && !is_code)
}

fn name(field: &str, edges: &[f64], bin: usize) -> String {
    match (bin.checked_sub(1).map(|below| edges[below]), edges.get(bin)) {
        (Some(low), Some(high)) => format!("{field}={low}..{high}"),
        (Some(low), None) => format!("{field}>={low}"),
        (None, Some(high)) => format!("{field}<{high}"),
        (None, None) => field.to_owned(),
    }
}

/// No edges for a field that stays as it is: one of codes, of few numbers, or mostly of words.
fn edges(field: &str, mut numbers: Vec<(f64, u32)>, values: usize, settings: &RecordSettings) -> Vec<f64> {
    if let Some((_, fixed)) = settings.edges.iter().find(|(name, _)| name.eq_ignore_ascii_case(field)) {
        return fixed.clone();
    }
    if is_among(field, &settings.categorical) || numbers.len() <= 2 * settings.bins + 2 || 2 * numbers.len() < values {
        return Vec::new();
    }
    numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut passed, mut ranks) = (0.0, Vec::with_capacity(numbers.len()));
    for &(_, rows) in &numbers {
        passed += f64::from(rows);
        ranks.push(passed);
    }
    let quantile = |bins: f64| numbers[ranks.partition_point(|&rank| rank < passed * bins / settings.bins as f64)].0;
    // Bins are about equally full. Round edges read well, stay put as the window slides, and tend to fall in gaps.
    let around = (1..settings.bins).map(|edge| (quantile(edge as f64 - 0.5), quantile(edge as f64 + 0.5)));
    let mut edges: Vec<_> = around.filter(|(low, high)| low < high).map(|(low, high)| roundest(low, high)).collect();
    if edges.is_empty() {
        // One number fills the field, so it is set apart from those on either side.
        let commonest = numbers.partition_point(|&(number, _)| number < quantile(1.0));
        edges.extend(numbers[commonest.max(1)..(commonest + 2).min(numbers.len())].iter().map(|&(number, _)| number));
    }
    edges
}

/// The number with the fewest digits above `low` and up to `high`, and of those the nearest to the middle.
fn roundest(low: f64, high: f64) -> f64 {
    let (middle, largest) = (low.midpoint(high), low.abs().max(high.abs()).log10().ceil() as i32);
    let steps = (largest - 17..=largest).rev().flat_map(|power| [(10.0, power - 1), (5.0, power - 1)]);
    let mut rounded = steps.filter_map(|(digits, power)| {
        // Through text, because 3 × 0.1 is not 0.3 in binary.
        format!("{}e{power}", (middle / (digits * 10f64.powi(power))).round() * digits + 0.0).parse().ok()
    });
    rounded.find(|&edge| low < edge && edge <= high).unwrap_or(high)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_is_the_roundest_number_in_its_range() {
        let ranges = [(17.0, 93.0), (0.27, 0.31), (-4.0, 3.0), (2011.0, 2016.0), (1.0, 2.0), (-1e308, 1e308)];
        assert_eq!(ranges.map(|(low, high)| roundest(low, high)), [50.0, 0.3, 0.0, 2015.0, 2.0, 0.0]);
    }
}
