//! Statistics that a few wild days or meters do not move.

/// The median distance from the centre, times this, is the standard deviation of normal values.
const DEVIATIONS_IN_A_MEDIAN: f32 = 1.4826;
/// Of so many meters, none is known to be unlike the rest.
const FEWEST_METERS_TO_DOUBT_ONE: usize = 20;
/// The largest of every so many meters may be implausible, which is to be so many times the next.
const METERS_FOR_A_DOUBT: usize = 50;
const IMPLAUSIBLE_TIMES: f64 = 10.0;
const FEW: usize = 24;

pub fn median(values: impl IntoIterator<Item = f32>) -> Option<f32> {
    let mut all = Vec::with_capacity(FEW);
    values.into_iter().for_each(|value| all.push(value));
    let count = all.len().checked_sub(1)?;
    let (lower, upper) = (count / 2, count.div_ceil(2));
    let [low, high] = match all.len() <= FEW && !all.iter().any(|value| value.is_nan()) {
        true => ranked_among_few(&all, [lower, upper]),
        false => [lower, upper].map(|rank| *all.select_nth_unstable_by(rank, f32::total_cmp).1),
    };
    Some(if lower == upper { high } else { low.midpoint(high) })
}

/// A meter takes dozens of medians a day. To count the lesser values of each takes no branch, unlike a sort.
fn ranked_among_few(values: &[f32], wanted: [usize; 2]) -> [f32; 2] {
    let (mut padded, mut lesser) = ([f32::INFINITY; FEW], [0u32; FEW]);
    padded[..values.len()].copy_from_slice(values);
    for value in values {
        lesser.iter_mut().zip(&padded).for_each(|(count, own)| *count += u32::from(value < own));
    }
    wanted.map(|rank| {
        let up_to_it =
            values.iter().zip(lesser).map(|(&it, count)| if count <= rank as u32 { it } else { f32::NEG_INFINITY });
        up_to_it.fold(f32::NEG_INFINITY, |a, b| if b > a { b } else { a })
    })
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
    fn few_values_and_many_have_the_median_that_a_sort_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 1..2 * FEW {
            let mut values: Vec<f32> = (0..count).map(|_| random.i8(-9..9).into()).collect();
            let found = median(values.iter().copied());
            values.sort_by(f32::total_cmp);
            assert_eq!(found, Some(values[(count - 1) / 2].midpoint(values[count / 2])));
        }
    }

    #[test]
    fn only_a_large_fleet_has_implausible_meters() {
        let fleet = |meters: usize| implausible_above((1..meters).map(|_| 30.0).chain([9000.0]));
        assert_eq!([fleet(5), fleet(20), fleet(537)], [f64::INFINITY, 300.0, 300.0]);
    }
}
