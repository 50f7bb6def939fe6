//! The time steps of a window: those on which the market traded.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::kinds::series::Point;
use crate::model::{Span, Text, Time};
use crate::window::{Grid, Window};

/// A step with under this share of the best-attended step's tickers is a stray, such as one Saturday price.
/// It would cut a hole into every other series.
const STRAY_SHARE: f64 = 0.1;
const FEWEST_STEPS_IN_A_WINDOW: i64 = 5;

/// Days, unless the window is too short to hold a series of them.
pub fn step_for(size: Span) -> Span {
    let finer = [Span::HOUR, Span::MINUTE * 5, Span::MINUTE, Span::SECOND * 10, Span::SECOND];
    let fits = finer.into_iter().find(|&step| step * 24 <= size).unwrap_or(Span::MILLISECOND * 100);
    if size >= Span::DAY * FEWEST_STEPS_IN_A_WINDOW { Span::DAY } else { fits }
}

pub struct Timeline {
    steps: Vec<Range<Time>>,
    /// They sort as the steps do.
    pub names: Vec<Text>,
}

impl Timeline {
    pub fn new<'a>(series: impl Iterator<Item = &'a [Point<'a>]>, window: Window, step: Span, zone: &TimeZone) -> Self {
        let grid = Grid::new(step, step, zone.clone());
        // By their ends: the start, and how many series have a price.
        let mut attended: BTreeMap<Time, (Time, usize)> = BTreeMap::new();
        for points in series {
            let (mut counted_until, mut unknown) = (window.start, Vec::new());
            let mut ahead = attended.range_mut(..);
            for point in points {
                if point.time < counted_until {
                    continue;
                }
                let holds_it = |(end, (start, _)): &(&Time, &mut (Time, usize))| (*start..**end).contains(&point.time);
                // A price is mostly in the step after that of the one before.
                let mut found = ahead.next().filter(holds_it);
                if found.is_none() {
                    ahead = attended.range_mut(point.time + Span::MICROSECOND..);
                    found = ahead.next().filter(holds_it);
                }
                if let Some((&end, (_, count))) = found {
                    (counted_until, *count) = (end, *count + 1);
                } else {
                    let step = grid.window(grid.first_holding(point.time));
                    unknown.push((step.end, (step.start, 1)));
                    counted_until = step.end;
                }
            }
            attended.extend(unknown);
        }
        let bar = STRAY_SHARE * attended.values().map(|&(_, count)| count).max().unwrap_or(0) as f64;
        let traded = attended.into_iter().filter(|&(_, (_, count))| count as f64 >= bar);
        let steps: Vec<_> = traded.map(|(end, (start, _))| start..end).collect();
        let name = |times: &Range<Time>| match step.whole_days() {
            Some(_) => times.start.date(zone).to_string().into(),
            None if step.micros() % Span::SECOND.micros() == 0 => times.start.to_string().into(),
            None => format!("{:.6}", times.start.timestamp()).into(),
        };
        Self { names: steps.iter().map(name).collect(), steps }
    }

    /// The last price of each step or NaN, if at least `needed` steps have one.
    pub fn prices(&self, mut points: &[Point], needed: usize) -> Option<Arc<[f64]>> {
        if points.len() < needed {
            return None;
        }
        let last_price = |step: &Range<Time>| {
            let passed = points.split_off(..points.iter().take_while(|point| point.time < step.end).count());
            let last = passed.and_then(<[Point]>::last).filter(|point| point.time >= step.start);
            last.map_or(f64::NAN, |point| point.value)
        };
        let prices: Arc<[f64]> = self.steps.iter().map(last_price).collect();
        (prices.iter().filter(|price| !price.is_nan()).count() >= needed).then_some(prices)
    }
}
