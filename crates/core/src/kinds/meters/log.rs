//! A day's readings in a few bytes each, as `rows.reading_log` stores them.
//!
//! The encoding is postcard, which has no names. A change needs a new variant of [`Log`].

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kinds::decimals::nearest_steps;
use crate::kinds::series::{Attributes, Form, Point, Reading, Source};
use crate::model::{Span, Time, Unit};
use crate::tables::Blob;

/// Meters mostly write up to three decimals of a kWh, or of a Wh.
const DECIMALS: [u8; 2] = [3, 6];

#[derive(Serialize, Deserialize)]
enum Log {
    Runs(Vec<Run>),
    /// Where the input itself has said how some are to be read.
    RunsWithForms(Vec<(Form, Run)>),
}

/// Readings at even steps that differ only in their values.
#[derive(Serialize, Deserialize)]
struct Run {
    micros_into_the_day: i64,
    step_micros: i64,
    is_power: bool,
    /// Absent for kWh.
    unit: Option<Unit>,
    seconds: u32,
    values: Values,
}

#[derive(Serialize, Deserialize)]
enum Values {
    /// Each value less the one before, in units of the last decimal.
    Steps {
        decimals: u8,
        steps: Vec<i64>,
    },
    Floats(Vec<f64>),
}

impl Values {
    fn of(points: &[Point]) -> Self {
        let exactly = |decimals: u8| {
            let (scale, mut before, mut steps) = (10f64.powi(decimals.into()), 0, Vec::with_capacity(points.len()));
            for point in points {
                let units = nearest_steps(point.value, scale);
                if units as f64 / scale != point.value {
                    return None;
                }
                steps.push(units.wrapping_sub(std::mem::replace(&mut before, units)));
            }
            Some(Self::Steps { decimals, steps })
        };
        DECIMALS
            .into_iter()
            .find_map(exactly)
            .unwrap_or_else(|| Self::Floats(points.iter().map(|it| it.value).collect()))
    }

    fn into_floats(self) -> Vec<f64> {
        match self {
            Self::Floats(values) => values,
            Self::Steps { decimals, steps } => {
                let (scale, mut units) = (10f64.powi(decimals.into()), 0i64);
                let next = |step| {
                    units = units.wrapping_add(step);
                    units as f64 / scale
                };
                steps.into_iter().map(next).collect()
            }
        }
    }
}

pub fn write(mut points: &[Point], day_start: Time) -> Blob {
    let mut runs = Vec::new();
    while let Some(first) = points.first() {
        let (&Attributes { is_power, unit, seconds, form, .. }, start) = (first.attributes, first.time);
        let step = points.get(1).map_or(Span::ZERO, |second| second.time - start);
        let is_in_step = |(at, it): &(i64, &Point)| {
            let own = it.attributes;
            it.time == start + step * *at
                && (own.is_power, own.unit, own.seconds, own.form) == (is_power, unit, seconds, form)
        };
        let (run, rest) = points.split_at((0..).zip(points).take_while(is_in_step).count());
        let (micros_into_the_day, step_micros) = ((start - day_start).micros(), step.micros());
        let unit = Some(unit).filter(|&unit| unit != Unit::Kwh);
        runs.push((form, Run { micros_into_the_day, step_micros, is_power, unit, seconds, values: Values::of(run) }));
        points = rest;
    }
    let log = match runs.iter().all(|(form, _)| *form == Form::AsSet) {
        true => Log::Runs(runs.into_iter().map(|(_, run)| run).collect()),
        false => Log::RunsWithForms(runs),
    };
    Blob(postcard::to_stdvec(&log).expect("readings are plain data").into())
}

/// In time order. `None` if the bytes are no log.
pub fn read(log: &Blob, day_start: Time, source: &Arc<Source>) -> Option<Vec<(Time, Reading)>> {
    let runs = match postcard::from_bytes(&log.0).ok()? {
        Log::Runs(runs) => runs.into_iter().map(|run| (Form::AsSet, run)).collect(),
        Log::RunsWithForms(runs) => runs,
    };
    let readings = runs.into_iter().flat_map(
        |(form, Run { micros_into_the_day, step_micros, is_power, unit, seconds, values })| {
            let attributes = Attributes {
                is_power,
                unit: unit.unwrap_or_default(),
                seconds,
                form,
                ..Attributes::of(source.clone())
            };
            let time =
                move |at: i64| day_start + Span::from_micros(micros_into_the_day) + Span::from_micros(step_micros) * at;
            (0..)
                .zip(values.into_floats())
                .map(move |(at, value)| (time(at), Reading { value, attributes: attributes.clone() }))
        },
    );
    Some(readings.collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Kept;

    fn source() -> Arc<Source> {
        Arc::new(Source { entity: "m".into(), tags: Vec::new(), kept: Kept(None) })
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn readings_come_back_exactly(
            given in prop::collection::vec(
                (1..4i64, prop_oneof![(-9_000_000..9_000_000).prop_map(|it| f64::from(it) / 1e3), -1e300..1e300], 0..9),
                0..40,
            ),
        ) {
            let mut time = Time::EPOCH;
            let reading = |(step, value, sort): (i64, f64, i32)| {
                time = time + Span::MINUTE * step;
                let unit = if sort == 1 { Unit::Therm } else { Unit::Kwh };
                (time, Reading { value, attributes: Attributes { is_power: sort == 0, unit, ..Attributes::of(source()) } })
            };
            let readings: Vec<_> = given.into_iter().map(reading).collect();
            let points: Vec<_> =
                readings.iter().map(|(time, it)| Point { time: *time, value: it.value, attributes: &it.attributes }).collect();
            prop_assert_eq!(read(&write(&points, Time::EPOCH), Time::EPOCH, &source()), Some(readings));
        }
    }

    #[test]
    fn a_stored_log_keeps_its_meaning() {
        let log = Blob([0, 1, 0, 0x80, 0x9c, 0x9c, 0x39, 0, 0, 0, 0, 3, 2, 0xb8, 0x17, 0xf3, 0x03].into());
        let readings = read(&log, Time::EPOCH, &source()).unwrap();
        let plain: Vec<_> = readings.iter().map(|(time, it)| (time.micros(), it.value)).collect();
        assert_eq!(plain, [(0, 1.5), (60_000_000, 1.25)]);
    }
}
