//! Cutting a period into the bars of a chart, at round times of the local clock.

use std::ops::Range;

use fitstream_core::model::{Span, Time};
use jiff::ToSpan;
use jiff::tz::TimeZone;

const MOST_BARS: i64 = 100;
const SECONDS: [i64; 13] = [1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Counted from each midnight.
    PartOfADay(Span),
    Day,
    Week,
    Month,
    Year,
}

impl Step {
    fn for_a_period_of(length: Span) -> Self {
        let parts = SECONDS.map(|seconds| Span::SECOND * seconds).map(|span| (Self::PartOfADay(span), span));
        let days = [(Self::Day, 1), (Self::Week, 7), (Self::Month, 30)].map(|(step, days)| (step, Span::DAY * days));
        parts.into_iter().chain(days).find(|&(_, span)| span * MOST_BARS >= length).map_or(Self::Year, |it| it.0)
    }

    /// The bar that holds a time. It is the same in every period.
    pub fn around(self, time: Time, zone: &TimeZone) -> Range<Time> {
        let date = time.date(zone);
        let (first, length) = match self {
            Self::PartOfADay(_) | Self::Day => (date, 1.day()),
            Self::Week => (date.saturating_sub(date.weekday().to_monday_zero_offset().days()), 1.week()),
            Self::Month => (date.first_of_month(), 1.month()),
            Self::Year => (date.first_of_year(), 1.year()),
        };
        let [start, end] = [first, first.saturating_add(length)].map(|date| Time::start_of(date, zone));
        let Self::PartOfADay(span) = self else { return start..end };
        let start = start + span * ((time - start).micros() / span.micros());
        start..end.min(start + span)
    }
}

pub struct Bars {
    pub step: Step,
    /// The start of each, and the end of the last. The outer ones are cut to the period.
    pub edges: Vec<Time>,
}

impl Bars {
    pub fn over(period: Range<Time>, zone: &TimeZone) -> Self {
        let step = Step::for_a_period_of(period.end - period.start);
        let next = |&edge: &Time| Some(step.around(edge, zone).end).filter(|&next| edge < next && next < period.end);
        Self { step, edges: std::iter::successors(Some(period.start), next).chain([period.end]).collect() }
    }

    /// The sum in each bar, of amounts at some times.
    pub fn sums(&self, amounts: impl Iterator<Item = (Time, i64)>) -> Vec<i64> {
        let mut sums = vec![0; self.edges.len() - 1];
        for (time, amount) in amounts {
            let bar = self.edges.partition_point(|&edge| edge <= time).checked_sub(1);
            bar.and_then(|bar| sums.get_mut(bar)).into_iter().for_each(|sum| *sum += amount);
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn edges(from: &str, to: &str, zone: &str) -> Vec<String> {
        let [from, to] = [from, to].map(|time| Time::from(time.parse::<jiff::Timestamp>().unwrap()));
        Bars::over(from..to, &TimeZone::get(zone).unwrap()).edges.iter().map(Time::to_string).collect()
    }

    #[test]
    fn bars_follow_the_local_calendar_through_a_change_of_the_clocks() {
        let days = edges("2024-03-30T12:00:00Z", "2024-05-01T00:00:00Z", "Europe/London");
        assert_eq!(days[..3], ["2024-03-30T12:00:00Z", "2024-03-31T00:00:00Z", "2024-03-31T23:00:00Z"]);
        let weeks = edges("2024-01-03T00:00:00Z", "2025-01-01T00:00:00Z", "Asia/Kolkata");
        assert_eq!(weeks[1], "2024-01-07T18:30:00Z");
        assert_eq!(edges("-009000-01-01T00:00:00Z", "9999-12-30T00:00:00Z", "UTC").len(), 19_001);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_time_is_summed_in_the_bar_that_its_step_puts_it_in(start in 0..1_i64 << 31, scale in 1..30_u32, part in 0.0..1.0) {
            let zone = TimeZone::get("Australia/Lord_Howe").unwrap();
            let (start, length) = (Time::EPOCH + Span::SECOND * start, Span::SECOND * (1 << scale));
            let bars = Bars::over(start..start + length, &zone);
            let time = start + Span::from_micros((part * length.micros() as f64) as i64);
            let (own, at) = (bars.step.around(time, &zone), bars.sums([(time, 1)].into_iter()).iter().position(|&it| it == 1).unwrap());
            prop_assert_eq!(own.start.max(start)..own.end.min(start + length), bars.edges[at]..bars.edges[at + 1]);
        }
    }
}
