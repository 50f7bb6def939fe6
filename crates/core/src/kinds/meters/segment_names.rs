//! A segment in words, such as `daytime 08:00–18:00, 3× the base, quiet at weekends`.

use itertools::Itertools;

use super::profile::HOURS;
use crate::model::{SegmentId, Text};

/// A day whose highest hour is under so many times its lowest is flat.
const FLAT_BELOW: f32 = 1.2;
/// Past this, the base is so small that the figure says nothing.
const MOST_TIMES_THE_BASE: f32 = 20.0;

/// Each hour's load over the mean, on weekdays and at weekends.
pub type Loads = [[f32; HOURS]; 2];

/// No two are alike.
pub fn names(segments: &[(SegmentId, Loads)]) -> Vec<Text> {
    let plain = segments.iter().map(|(_, loads)| name(loads)).collect_vec();
    let is_shared = |name: &String| plain.iter().filter(|other| *other == name).count() > 1;
    let numbered = |(name, (id, _)): (&String, &(SegmentId, _))| match is_shared(name) {
        true => format!("{name}, no. {id}").into(),
        false => name.into(),
    };
    plain.iter().zip(segments).map(numbered).collect()
}

fn name(loads: &Loads) -> String {
    let [weekday, weekend] = *loads;
    let (low, high) = weekday.iter().copied().minmax().into_option().unwrap_or_default();
    let [on_weekdays, at_weekends] = [weekday, weekend].map(|day| day.iter().sum::<f32>() / HOURS as f32);
    if let Some((first, hours)) = main_run(&weekday.map(|load| -load), 0.0) {
        return format!("exports {}", spelled(first, hours));
    }
    let run = main_run(&weekday, low.midpoint(high)).filter(|_| high > FLAT_BELOW * low);
    let weekends = match (at_weekends - low) / (on_weekdays - low).max(0.1 * on_weekdays) {
        ..-1.0 => ", lower at weekends",
        ..0.5 if run.is_some() => ", quiet at weekends",
        1.5.. => ", busier at weekends",
        _ => ", all week",
    };
    let Some((first, hours)) = run else { return format!("flat{weekends}") };
    let part = match (first + hours / 2) % HOURS {
        5..10 => "mornings",
        10..17 => "daytime",
        17..22 => "evenings",
        _ => "nights",
    };
    let depth = match high / low {
        times if times < 2.95 => format!("{times:.1}× the base"),
        times if times < MOST_TIMES_THE_BASE => format!("{times:.0}× the base"),
        _ => "hardly any base".to_owned(),
    };
    format!("{part} {}, {depth}{weekends}", spelled(first, hours))
}

/// The first hour and the length of the run above `level` that holds the most.
fn main_run(loads: &[f32; HOURS], level: f32) -> Option<(usize, usize)> {
    let from = |first: usize| loads.iter().cycle().skip(first).take(HOURS).take_while(move |&&load| load > level);
    let held = |first: usize| from(first).map(|load| load - level).sum::<f32>();
    let first = (0..HOURS).rev().max_by(|&a, &b| held(a).total_cmp(&held(b)))?;
    Some((first, from(first).count())).filter(|&(_, hours)| hours > 0)
}

fn spelled(first: usize, hours: usize) -> String {
    format!("{first:02}:00–{:02}:00", (first + hours - 1) % HOURS + 1)
}
