//! Round values and times to label an axis with.

use std::ops::Range;

use fitstream_core::model::wording::grouped;
use fitstream_core::model::{Span, Text, Time};
use jiff::civil::Date;
use jiff::tz::TimeZone;

const MOST_TICKS: i64 = 7;
const VALUE_STEPS: f64 = 4.0;

pub struct Tick {
    /// From 0 at the left or bottom to 1.
    pub at: f64,
    pub label: String,
}

/// A range of values that starts and ends on a tick.
#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
    step: f64,
}

impl Scale {
    pub const SHARES: Self = Self { low: 0.0, high: 1.0, step: 0.5 };

    /// No step is finer than `finest`.
    pub fn over(values: impl IntoIterator<Item = f64>, finest: f64) -> Self {
        let finite = values.into_iter().filter(|value| value.abs() < 1e300);
        let (low, high) = finite.map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let rough = ((high - low) / (VALUE_STEPS + 1.0)).max(finest).max(high.abs() * 1e-9);
        let power = 10f64.powf(rough.log10().floor());
        let step = power * [1.0, 2.0, 5.0].into_iter().find(|times| times * power >= rough).unwrap_or(10.0);
        let low = (low / step).floor() * step;
        Self { low, high: ((high / step).ceil() * step).max(low + step), step }
    }

    pub fn at(self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    pub fn ticks(self) -> Vec<Tick> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        self.labelled(
            |value| if value >= 1000.0 { grouped(value.round() as u64) } else { format!("{value:.decimals$}") },
        )
    }

    pub fn labelled(self, label: impl Fn(f64) -> String) -> Vec<Tick> {
        let values =
            (0..=((self.high - self.low) / self.step).round() as u32).map(|it| self.low + f64::from(it) * self.step);
        values.map(|value| Tick { at: self.at(value), label: label(value + 0.0) }).collect()
    }
}

/// Round times of the local clock and calendar.
pub fn time_ticks(Range { start, end }: Range<Time>, zone: &TimeZone) -> Vec<Tick> {
    const SECONDS: [i64; 12] = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600];
    const MONTHS: [i64; 10] = [1, 2, 3, 6, 12, 24, 60, 240, 1200, 24_000];
    let length = (end - start).micros().max(1);
    let fits = |step: Span| length / step.micros() < MOST_TICKS;
    let mut steps = SECONDS.map(|it| Span::SECOND * it).into_iter().chain([1, 2, 7, 14].map(|it| Span::DAY * it));
    let (times, format) = match steps.find(|&step| fits(step)) {
        Some(step) if step < Span::MINUTE => (even_times(start, step, zone), "%H:%M:%S"),
        Some(step) if step < Span::DAY => (even_times(start, step, zone), "%H:%M"),
        Some(step) => (even_times(start, step, zone), "%-d %b"),
        None => {
            let months = MONTHS.into_iter().find(|&it| fits(Span::HOUR * (730 * it))).unwrap_or(24_000);
            (month_starts(start, months, zone), if months < 12 { "%b %Y" } else { "%Y" })
        }
    };
    let tick = |time: Time| {
        let opens_a_day = format == "%H:%M" && Time::start_of(time.date(zone), zone) == time;
        let label = time.zoned(zone).strftime(if opens_a_day { "%-d %b" } else { format }).to_string();
        Tick { at: (time - start).micros() as f64 / length as f64, label }
    };
    times.into_iter().filter(|time| (start..=end).contains(time)).map(tick).collect()
}

/// Multiples of `step` on the local clock, from a Monday, starting at or before `start`.
fn even_times(start: Time, step: Span, zone: &TimeZone) -> Vec<Time> {
    let monday = Time::EPOCH + Span::DAY * 4;
    let local = start + Span::SECOND * zone.to_offset(start.timestamp()).seconds().into();
    let first = (local - monday).micros().div_euclid(step.micros());
    let clocks = (first..=first + MOST_TICKS).map(|it| TimeZone::UTC.to_datetime((monday + step * it).timestamp()));
    let mut times: Vec<Time> = clocks.filter_map(|clock| zone.to_timestamp(clock).ok()).map(Time::from).collect();
    times.dedup();
    times
}

fn month_starts(start: Time, months: i64, zone: &TimeZone) -> Vec<Time> {
    let date = start.date(zone);
    let first = (i64::from(date.year()) * 12 + i64::from(date.month()) - 1) / months;
    let date = |month: i64| Date::new((month / 12).try_into().ok()?, (month % 12 + 1) as i8, 1).ok();
    (first..=first + MOST_TICKS).filter_map(|it| date(it * months)).map(|date| Time::start_of(date, zone)).collect()
}

/// For slots that stand side by side, each named after its start.
pub fn slot_ticks(slots: &[Text]) -> Vec<Tick> {
    let fits = |stride: &usize| slots.len() <= 4 * stride + stride / 2;
    let stride = [1, 2, 4, 6, 12, 24, 36, 72].into_iter().find(fits).unwrap_or(slots.len());
    let tick = |(at, slot): (usize, &Text)| Tick { at: at as f64 / slots.len() as f64, label: slot.to_string() };
    slots.iter().enumerate().step_by(stride).map(tick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    fn labels(ticks: &[Tick]) -> String {
        ticks.iter().map(|tick| &*tick.label).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn a_scale_has_round_ticks_for_any_values() {
        let ticks = |values: &[f64], finest| labels(&Scale::over(values.iter().copied(), finest).ticks());
        assert_eq!(ticks(&[0.0, 7300.0], 1.0), "0, 2,000, 4,000, 6,000, 8,000");
        assert_eq!(ticks(&[0.0, 2.0], 1.0), "0, 1, 2");
        assert_eq!(ticks(&[100.0, f64::NAN, f64::INFINITY], 0.5), "100.0, 100.5");
        assert_eq!(ticks(&[], 1.0), "0, 1");
    }

    #[test]
    fn times_are_round_on_the_local_clock() {
        let zone = TimeZone::get("Asia/Kolkata").unwrap();
        let ticks = |start, end| labels(&time_ticks(at(start)..at(end), &zone));
        assert_eq!(ticks("2024-03-01T16:00:00Z", "2024-03-01T20:00:00Z"), "22:00, 23:00, 2 Mar, 01:00");
        assert_eq!(ticks("2024-01-10T00:00:00Z", "2024-04-20T00:00:00Z"), "Feb 2024, Mar 2024, Apr 2024");
    }
}
