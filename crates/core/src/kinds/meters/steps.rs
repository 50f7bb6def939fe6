//! Whether a daily figure has stepped to a new level, and stayed there.

use std::ops::Range;

use itertools::Itertools;

use super::opening::DayClass;
use super::robust::{median, scatter};
use super::slots::DayNumber;
use crate::cluster::points::least;

#[derive(Clone, Copy)]
pub struct Sample {
    pub day: DayNumber,
    pub class: DayClass,
    pub value: f32,
}

/// What it takes to be a step.
#[derive(Clone, Copy)]
pub struct Bar {
    pub days_before: i32,
    pub days_after: i32,
    /// The least distance between the medians of the two.
    pub size: f32,
    /// The same for the few samples on either side of the step. It sets a step apart from a season.
    pub jump: f32,
    pub samples_of_a_jump: usize,
    /// The least size, in deviations of the days after.
    pub deviations: f32,
    /// The shares of the days before and after that are on their own side of the middle.
    pub share_before: f32,
    pub share_after: f32,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The first day at the new level.
    pub since: DayNumber,
    /// Negative for a fall.
    pub size: f32,
    /// How many times it clears the bar, by its weakest measure.
    pub clearance: f32,
}

/// A step that spares the weekends needs this much more of the weekdays.
const SHARE_OF_WEEKDAYS_MORE: f32 = 0.1;

/// A day has left the old level if it is so many of its deviations away.
const PLAIN_DEVIATIONS: f32 = 3.0;
const FEWEST_DAYS_BEFORE: i32 = 13;
pub const FEWEST_DAYS_AFTER: i32 = 11;

impl Bar {
    /// The days that a step is looked for in, up to and with `today`.
    pub fn days(&self, today: DayNumber) -> Range<DayNumber> {
        self.first_after(today) - self.days_before..today + 1
    }

    pub fn first_after(&self, today: DayNumber) -> DayNumber {
        today + 1 - self.days_after
    }

    /// `samples` are those of [`Bar::days`], in order.
    pub fn step(&self, mut samples: Vec<Sample>, today: DayNumber) -> Option<Step> {
        let split = |samples: &[Sample]| samples.partition_point(|it| it.day < self.first_after(today));
        let level = |samples: &[Sample]| median(samples.iter().map(|it| it.value));
        // Each class of day has its own usual level.
        let before = &samples[..split(&samples)];
        let usual = DayClass::ALL.map(|class| median(before.iter().filter(|it| it.class == class).map(|it| it.value)));
        samples.retain_mut(|it| usual[it.class as usize].map(|usual| it.value -= usual).is_some());

        let ((before, after), edge) = (samples.split_at(split(&samples)), self.samples_of_a_jump);
        if before.len().min(after.len()) < edge + 2 {
            return None;
        }
        let jump = level(&after[..edge])? - level(&before[before.len() - edge..])?;
        let size = level(after).filter(|size| jump.abs() >= self.jump && size * jump > 0.0)?;
        let spreads = [scatter(before.iter().map(|it| it.value))?, scatter(after.iter().map(|it| it.value - size))?];
        let clearance = (size.abs() / self.size.max(self.deviations * spreads[1])).min(jump.abs() / self.jump);
        // The days after a large step may differ widely, and all be far from the old level.
        let middle = (size.abs() / 2.0).min((2.0 * self.size).max(PLAIN_DEVIATIONS * spreads[0])).copysign(size);

        let share_moved = |samples: &[Sample], is_counted: fn(&&Sample) -> bool| {
            let counted = samples.iter().filter(is_counted);
            counted.clone().filter(|it| it.value / middle > 1.0).count() as f32 / counted.count().max(1) as f32
        };
        let on_weekdays = share_moved(after, |it| !it.class.is_weekend()) - SHARE_OF_WEEKDAYS_MORE;
        let is_clean = 1.0 - share_moved(before, |_| true) >= self.share_before
            && share_moved(after, |_| true).max(on_weekdays) >= self.share_after;
        // The best split has the fewest moved days before it, and the fewest unmoved ones from it on.
        let misfits = samples.iter().scan(0.0, |sum: &mut f64, it| {
            Some(std::mem::replace(sum, *sum + f64::from((it.value / middle / 2.0).clamp(0.0, 1.0) - 0.5)))
        });
        let (first, _) = least(misfits.collect_vec())?;
        let since = samples[first].day;
        let has_lasted = today + 1 - since >= FEWEST_DAYS_AFTER && since - samples[0].day >= FEWEST_DAYS_BEFORE;
        (is_clean && has_lasted && clearance >= 1.0).then_some(Step { since, size, clearance })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BAR: Bar = Bar {
        days_before: 21,
        days_after: 18,
        size: 0.1,
        jump: 0.1,
        samples_of_a_jump: 7,
        deviations: 1.5,
        share_before: 0.7,
        share_after: 0.75,
    };

    fn first_step(value: impl Fn(i32) -> f32) -> Option<(i32, bool)> {
        let sample = |day| Sample { day: DayNumber(day), class: DayClass::Weekday, value: value(day) };
        let step = |today| BAR.step((BAR.days(today).start.0..=today.0).map(sample).collect(), today);
        (40..120).map(DayNumber).find_map(step).map(|it| (it.since.0, it.size > 0.0))
    }

    #[test]
    fn a_step_is_dated_to_the_day_and_neither_a_season_nor_a_holiday_is_one() {
        assert_eq!(first_step(|day| if day < 60 { 1.0 } else { 1.2 }), Some((60, true)));
        assert_eq!(first_step(|day| if day < 71 { 1.0 } else { 0.5 }), Some((71, false)));
        assert_eq!(first_step(|day| 0.01 * day as f32), None);
        assert_eq!(first_step(|day| if (60..72).contains(&day) { 0.0 } else { 1.0 }), None);
    }
}
