//! Bad ticks and unadjusted splits: jumps of one ticker that are no gain or loss.

use std::sync::Arc;

use itertools::Itertools;

use crate::model::Text;

/// A jump is at least this factor, which a three-for-two split exceeds.
const LEAST_FACTOR: f64 = 1.4;
/// And it is this many times the ticker's median move.
const TIMES_THE_USUAL: f64 = 12.0;
/// A lasting jump of this factor is a split or a change of unit, whatever its ratio.
const SURE_FACTOR: f64 = 4.5;
/// Smaller splits, which a real crash or a takeover seldom hits so closely.
const SMALL_SPLITS: [f64; 5] = [1.5, 2.0, 2.5, 3.0, 4.0];
const CLOSE_ENOUGH: f64 = 0.05;
const LONGEST_BAD_RUN: usize = 3;
/// If this share of the tickers, and three or more, jump the same way at a step, the market has moved.
const SHARE_OF_A_CRASH: f64 = 0.1;
const FEWEST_OF_A_CRASH: usize = 3;
const FEWEST_MOVES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// The price is left out.
    BadTick,
    /// The earlier prices are multiplied by this.
    Split(f64),
}

impl Flaw {
    pub fn at(self, step: &str) -> Text {
        let ratio = |factor: f64| (factor * 100.0).round() / 100.0;
        match self {
            Self::BadTick => format!("bad tick at {step}").into(),
            Self::Split(factor) if factor < 1.0 => format!("{}:1 split at {step}", ratio(1.0 / factor)).into(),
            Self::Split(factor) => format!("1:{} split at {step}", ratio(factor)).into(),
        }
    }
}

/// The steps that have a price above zero, each with the factor by which it differs from the one before.
fn factors(prices: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    let priced = prices.iter().enumerate().filter(|(_, price)| **price > 0.0);
    priced.tuple_windows().map(|((_, before), (step, price))| (step, price / before))
}

fn is_large(factor: f64) -> bool {
    !(1.0 / LEAST_FACTOR..=LEAST_FACTOR).contains(&factor)
}

/// Mends the series, and gives each one's flaws with their steps.
pub fn mend(series: &mut [Arc<[f64]>], steps: usize) -> Vec<Vec<(usize, Flaw)>> {
    let (mut jumpers, tickers) = (vec![[0; 2]; steps], series.len());
    let mut count = |prices: &Arc<[f64]>| {
        let large = factors(prices).filter(|&(_, factor)| is_large(factor));
        large.map(|(step, factor)| jumpers[step][usize::from(factor > 1.0)] += 1).count() > 0 || prices.contains(&0.0)
    };
    let suspects = series.iter().map(&mut count).collect_vec();
    let crash = FEWEST_OF_A_CRASH.max((SHARE_OF_A_CRASH * tickers as f64).ceil() as usize);
    let is_alone = |step: usize, factor: f64| jumpers[step][usize::from(factor > 1.0)] < crash;
    let flaws = |(prices, is_suspect): (&mut Arc<[f64]>, bool)| {
        if is_suspect { mend_one(Arc::make_mut(prices), is_alone) } else { Vec::new() }
    };
    series.iter_mut().zip(suspects).map(flaws).collect()
}

fn mend_one(prices: &mut [f64], is_alone: impl Fn(usize, f64) -> bool) -> Vec<(usize, Flaw)> {
    let moves = factors(prices).map(|(_, factor)| factor.ln().abs()).sorted_by(f64::total_cmp).collect_vec();
    let zeros = prices.iter().filter(|&&price| price == 0.0).count();
    // Power and spreads fall to zero and below by themselves.
    if moves.len() < FEWEST_MOVES || zeros * 10 > moves.len() || prices.iter().any(|&price| price < 0.0) {
        return Vec::new();
    }
    let usual = moves[moves.len() / 2];
    let is_jump = |factor: f64| is_large(factor) && factor.ln().abs() > TIMES_THE_USUAL * usual;
    let mut flaws = prices.iter().positions(|&price| price == 0.0).map(|step| (step, Flaw::BadTick)).collect_vec();
    let priced = prices.iter().positions(|&price| price > 0.0).collect_vec();
    let (mut at, mut splits) = (1, Vec::new());
    while let Some(&step) = priced.get(at) {
        let before = prices[priced[at - 1]];
        let factor = prices[step] / before;
        at += 1;
        if !is_jump(factor) || !is_alone(step, factor) {
            continue;
        }
        let is_back =
            |&later: &usize| (prices[later] / before).ln().abs() < (factor.ln().abs() / 4.0).min(LEAST_FACTOR.ln());
        match (priced[at..].iter().take(LONGEST_BAD_RUN).position(is_back), split_near(factor, usual)) {
            (Some(more), _) => {
                flaws.extend(priced[at - 1..at + more].iter().map(|&step| (step, Flaw::BadTick)));
                at += more + 1;
            }
            (None, Some(ratio)) => splits.push((step, ratio)),
            (None, None) => {}
        }
    }
    flaws.iter().for_each(|&(step, _)| prices[step] = f64::NAN);
    for (step, ratio) in splits {
        prices[..step].iter_mut().for_each(|price| *price *= ratio);
        flaws.push((step, Flaw::Split(ratio)));
    }
    flaws.sort_by_key(|&(step, _)| step);
    flaws
}

/// The ratio of the split that would explain a factor. The rest of it is that step's true move.
fn split_near(factor: f64, usual_move: f64) -> Option<f64> {
    let size = factor.max(1.0 / factor);
    let is_near = |ratio: &f64| (size / ratio).ln().abs() <= CLOSE_ENOUGH.max(3.0 * usual_move).min(2.0 * CLOSE_ENOUGH);
    let magnitude = 10f64.powf(size.log10().floor());
    let round = [(size / magnitude).round() * magnitude, (size / 5.0).round() * 5.0].into_iter().find(is_near);
    let ratio = if size >= SURE_FACTOR { round.unwrap_or(size) } else { SMALL_SPLITS.into_iter().find(is_near)? };
    Some(if factor > 1.0 { ratio } else { 1.0 / ratio })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mended(change: impl Fn(usize, usize, f64) -> f64) -> (Vec<f64>, Vec<Text>) {
        let path = |ticker| (0..20).map(|step| change(ticker, step, 100.0 + (step % 3) as f64)).collect();
        let mut series: Vec<Arc<[f64]>> = (0..6).map(path).collect();
        let flaws = mend(&mut series, 20).concat();
        (series[0].to_vec(), flaws.iter().map(|(step, flaw)| flaw.at(&step.to_string())).collect())
    }

    #[test]
    fn a_price_that_comes_back_is_left_out() {
        for factor in [100.0, 0.01, 1.7, 0.0] {
            let (prices, flaws) =
                mended(|ticker, step, price| if (ticker, step) == (0, 7) { price * factor } else { price });
            assert_eq!(
                (prices[7].is_nan(), prices[6], prices[8], flaws),
                (true, 100.0, 102.0, vec!["bad tick at 7".into()])
            );
        }
    }

    #[test]
    fn a_split_keeps_the_true_move_of_its_step() {
        for (factor, name) in [(0.5, "2:1"), (0.05, "20:1"), (10.0, "1:10"), (2.0 / 3.0, "1.5:1")] {
            let (prices, flaws) =
                mended(|ticker, step, price| if ticker == 0 && step >= 7 { price * factor } else { price });
            assert!((prices[7] / prices[6] - 1.01).abs() < 1e-9);
            assert_eq!(flaws, [format!("{name} split at 7")]);
        }
    }

    #[test]
    fn a_crash_of_the_market_or_by_no_split_s_ratio_stands() {
        assert_eq!(mended(|ticker, step, price| if ticker < 3 && step >= 7 { price / 2.0 } else { price }).1, [""; 0]);
        assert_eq!(
            mended(|ticker, step, price| if ticker == 0 && step >= 7 { price * 0.58 } else { price }).1,
            [""; 0]
        );
    }
}
