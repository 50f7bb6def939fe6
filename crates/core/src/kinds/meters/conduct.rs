//! How a meter's day went, in the few figures that later days are held against.

use std::f32::consts::TAU;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::robust::{magnitude, mean, median};
use super::slots::DayNumber;

pub const DAYS_COMPARED: i32 = 28;
const FEWEST_WEEKS_COMPARED: usize = 2;
/// The base load is the median floor of so many days.
const DAYS_OF_THE_BASE: i32 = 14;
/// A day's floor and its high are these quantiles of its slots.
const FLOOR_QUANTILE: f32 = 0.05;
const HIGH_QUANTILE: f32 = 0.85;
/// A day whose high is less than this share above its floor has no start and no stop.
const LEAST_SWING: f32 = 0.1;
/// Between these shares of the way from the floor to the high, a slot counts as partly on.
const PARTLY_ON: Range<f32> = 0.15..0.75;
/// By day, panels hide some of the load even where they export nothing.
const DAYLIGHT_HOURS: Range<usize> = 5..21;

/// Version 0.1.0 stored only the day and the amount.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Conduct {
    pub day: DayNumber,
    /// Scaled up to a whole day where readings are missing.
    #[serde(rename = "kwh")]
    pub amount: f32,
    #[serde(default)]
    pub readings: u32,
    #[serde(default)]
    pub out_of_hours: f32,
    /// The recent base load.
    #[serde(default)]
    pub base: f32,
    /// Absent if over a tenth of its slots are unknown.
    #[serde(default)]
    pub shape: Option<Shape>,
    /// The median amount of that weekday in the weeks before.
    #[serde(default)]
    pub expected: Option<f32>,
    /// The logarithm of the amount over that.
    #[serde(default)]
    excess: f32,
    #[serde(default)]
    pub is_unusual: bool,
}

/// A day's loads, and when they began and ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Shape {
    pub floor: f32,
    pub high: f32,
    pub peak: f32,
    /// In hours from midnight. They are equal if the day is flat, or if that cannot be told.
    pub start: f32,
    pub stop: f32,
}

impl Shape {
    /// `loads` has every slot of the day.
    pub fn of(loads: &[Option<f32>], exports: bool) -> Option<Self> {
        let is_dark = |slot: usize| !DAYLIGHT_HOURS.contains(&(24 * slot / loads.len()));
        let imported = |is_wanted: &dyn Fn(usize) -> bool| {
            let wanted = loads.iter().enumerate().filter(|&(slot, _)| is_wanted(slot));
            let mut sorted: Vec<f32> = wanted.filter_map(|(_, load)| load.filter(|&load| load >= 0.0)).collect();
            sorted.sort_unstable_by(f32::total_cmp);
            sorted
        };
        let quantile = |sorted: &[f32], share: f32| sorted.get((share * sorted.len() as f32) as usize).copied();
        let sorted = imported(&|_| true);
        let floor =
            if exports { quantile(&imported(&is_dark), FLOOR_QUANTILE) } else { quantile(&sorted, FLOOR_QUANTILE) };
        let (floor, peak) = (floor.unwrap_or(0.0), sorted.last().copied().unwrap_or(0.0));
        let high = quantile(&sorted, HIGH_QUANTILE).unwrap_or(0.0).max(floor);
        let has_hours = !exports && high - floor > LEAST_SWING * floor;
        let [start, stop] = filled(loads).filter(|_| has_hours).map_or([0.0; 2], |it| hours_on(&it, floor..high));
        loads.iter().any(Option::is_some).then_some(Self { floor, high, peak, start, stop })
    }
}

/// Each unknown slot with the load before it, if no more than a tenth are unknown.
pub fn filled(loads: &[Option<f32>]) -> Option<Vec<f32>> {
    let known = loads.iter().flatten();
    let mut before = *known.clone().next().filter(|_| is_whole(known.count(), loads.len()))?;
    let fill = |load: &Option<f32>| {
        before = load.unwrap_or(before);
        before
    };
    Some(loads.iter().map(fill).collect())
}

pub fn is_whole(known_slots: usize, slots: usize) -> bool {
    10 * known_slots >= 9 * slots
}

/// The middle of some hours of the day, each with its weight.
pub fn middle_hour(hours: impl Iterator<Item = (f32, f32)>) -> f32 {
    let pull = |(x, y): (f32, f32), (hour, weight): (f32, f32)| {
        let (sin, cos) = (TAU * hour / 24.0).sin_cos();
        (x + weight * cos, y + weight * sin)
    };
    let (x, y) = hours.filter(|&(_, weight)| weight > 0.0).fold((0.0, 0.0), pull);
    (24.0 * y.atan2(x) / TAU).rem_euclid(24.0)
}

/// The start and the stop, had all the time on come in one piece. That holds for a night shift too.
fn hours_on(loads: &[f32], swing: Range<f32>) -> [f32; 2] {
    let (slots, slot_hours) = (loads.len(), 24.0 / loads.len() as f32);
    let share = |load: &f32| {
        ((load - swing.start) / (swing.end - swing.start) - PARTLY_ON.start) / (PARTLY_ON.end - PARTLY_ON.start)
    };
    let on: Vec<f32> = loads.iter().map(|load| share(load).clamp(0.0, 1.0)).collect();
    let middle = middle_hour(on.iter().enumerate().map(|(slot, &on)| ((slot as f32 + 0.5) * slot_hours, on)));
    let pivot = (middle / slot_hours).round() as usize;
    let later: f32 = on.iter().cycle().skip(pivot).take(slots / 2).sum();
    let earlier = on.iter().sum::<f32>() - later;
    [pivot as f32 - earlier, pivot as f32 + later].map(|slot| (slot * slot_hours).rem_euclid(24.0))
}

/// Those of some days. `all` are in order.
pub fn within(all: &[Conduct], days: Range<DayNumber>) -> &[Conduct] {
    let [from, to] = [days.start, days.end.max(days.start)].map(|day| all.partition_point(|it| it.day < day));
    &all[from..to]
}

impl Conduct {
    /// `usual_base` serves until a day has had a floor.
    pub fn new(
        day: DayNumber,
        (amount, readings): (f32, u32),
        shape: Option<Shape>,
        usual_base: f32,
        earlier: &[Self],
    ) -> Self {
        let shapes = within(earlier, day - (DAYS_OF_THE_BASE - 1)..day).iter().filter_map(|it| it.shape).chain(shape);
        let weeks = within(earlier, day - DAYS_COMPARED..day);
        let peers = weeks.iter().filter(|it| (day - it.day) % 7 == 0).map(|it| it.amount);
        let expected = median(peers.clone()).filter(|_| peers.count() >= FEWEST_WEEKS_COMPARED);
        let typical = mean(weeks.iter().map(|it| it.amount.abs()).chain([amount.abs()])).unwrap_or(0.0);
        Self {
            day,
            amount,
            readings,
            out_of_hours: 0.0,
            base: median(shapes.map(|shape| shape.floor)).unwrap_or(usual_base),
            shape,
            expected,
            excess: expected.map_or(0.0, |expected| magnitude(amount, typical) - magnitude(expected, typical)),
            is_unusual: false,
        }
    }

    /// What is scaled up from a part of a day is too rough to be judged.
    pub fn excess(&self) -> Option<f32> {
        self.expected.and(self.shape).map(|_| self.excess)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(exports: bool, load: impl Fn(usize) -> f32) -> Shape {
        Shape::of(&(0..24).map(|hour| Some(load(hour))).collect::<Vec<_>>(), exports).unwrap()
    }

    #[test]
    fn a_day_starts_and_stops_at_the_right_hours_also_across_midnight() {
        for (start, stop) in [(8, 18), (2, 10), (19, 6), (3, 21)] {
            let day = shape(false, |hour| if (hour + 24 - start) % 24 < (stop + 24 - start) % 24 { 9.0 } else { 2.0 });
            assert_eq!((day.floor, day.high, day.start, day.stop), (2.0, 9.0, start as f32, stop as f32));
        }
    }

    #[test]
    fn the_floor_of_a_solar_home_is_that_of_its_night() {
        let load = |hour| match hour {
            6..=8 | 16..=18 => 0.05,
            9..=15 => -2.0,
            _ => 0.3,
        };
        assert_eq!(shape(true, load).floor, 0.3);
    }
}
