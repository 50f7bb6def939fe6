//! Statistics that a few wild days or meters do not move.

/// The median distance from the centre, times this, is the standard deviation of normal values.
const DEVIATIONS_IN_A_MEDIAN: f32 = 1.4826;
/// Of so many meters, none is known to be unlike the rest.
const FEWEST_METERS_TO_DOUBT_ONE: usize = 20;
/// The largest of every so many meters may be implausible, which is to be so many times the next.
const METERS_FOR_A_DOUBT: usize = 50;
const IMPLAUSIBLE_TIMES: f64 = 10.0;

pub fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let mut all = Vec::with_capacity(32);
    all.extend(values);
    let count = all.len();
    let (below, &mut middle, _) = (count > 0).then(|| all.select_nth_unstable_by(count / 2, f32::total_cmp))?;
    let lower = below.iter().copied().reduce(f32::max).filter(|_| count % 2 == 0);
    Some(lower.map_or(middle, |lower| lower.midpoint(middle)))
}

pub fn mean(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), it| (sum + f64::from(it), count + 1.0));
    (count > 0.0).then(|| (sum / count) as f32)
}

/// Like the standard deviation of values around zero.
pub fn scatter(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    Some(DEVIATIONS_IN_A_MEDIAN * median(values.into_iter().map(f32::abs))?)
}

/// A logarithm that takes zero and export too. It flattens out below a tenth of `typical`.
pub fn magnitude(value: f32, typical: f32) -> f32 {
    (value / (0.1 * typical).max(1e-9)).asinh()
}

/// The daily amount above which a meter is implausible, given the largest day of each meter of its unit.
pub fn implausible_above(largest_days: impl IntoIterator<Item = f64>) -> f64 {
    let mut days: Vec<f64> = largest_days.into_iter().filter(|&amount| amount > 0.0).collect();
    if days.len() < FEWEST_METERS_TO_DOUBT_ONE {
        return f64::INFINITY;
    }
    let doubted = days.len().div_ceil(METERS_FOR_A_DOUBT);
    IMPLAUSIBLE_TIMES * *days.select_nth_unstable_by(doubted, |a, b| b.total_cmp(a)).1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_median_is_the_middle_value_or_between_the_middle_two() {
        assert_eq!([median([]), median([9.0, 1.0, 2.0]), median([4.0, 9.0, 1.0, 2.0])], [None, Some(2.0), Some(3.0)]);
    }

    #[test]
    fn only_a_large_fleet_has_implausible_meters() {
        let fleet = |meters: usize| implausible_above((1..meters).map(|_| 30.0).chain([9000.0]));
        assert_eq!([fleet(5), fleet(20), fleet(537)], [f64::INFINITY, 300.0, 300.0]);
    }
}
