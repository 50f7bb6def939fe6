//! Meters, prices and records.

mod changes;
mod live;
mod meters;
mod methods;
mod prices;
mod records;
mod registers;
mod schedules;
mod segments;
mod units;
mod waste;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::harness::Scratch;

const METERS: &str = "run --kind meters --input in.csv";

/// The time some minutes after Monday, 2024-01-01 began.
fn minutes(count: usize) -> Timestamp {
    "2024-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_mins(count as i64)
}

fn write_csv(scratch: &Scratch, name: &str, header: &str, lines: impl IntoIterator<Item = impl ToString>) {
    scratch.write_lines(name, [header.to_owned()].into_iter().chain(lines.into_iter().map(|line| line.to_string())));
}

/// A folder with `in.csv`.
fn with_csv(header: &str, lines: impl IntoIterator<Item = impl ToString>) -> Scratch {
    let scratch = Scratch::new();
    write_csv(&scratch, "in.csv", header, lines);
    scratch
}

/// Lines of meter, time and kWh, in time order. `kwh` takes the meter, the day and the hour.
fn hourly(meters: usize, days: std::ops::Range<usize>, kwh: impl Fn(usize, usize, usize) -> f64) -> Vec<String> {
    let readings = (24 * days.start..24 * days.end).flat_map(|hour| (0..meters).map(move |meter| (meter, hour)));
    readings
        .map(|(meter, hour)| format!("m{meter},{},{}", minutes(60 * hour), kwh(meter, hour / 24, hour % 24)))
        .collect()
}

fn office(hour: usize) -> f64 {
    if (8..18).contains(&hour) { 10.0 } else { 2.0 }
}

/// The rows of a table that belong to the last window.
fn latest(scratch: &Scratch, table: &str) -> Vec<Value> {
    let end = scratch.table("out/windows").pop().unwrap()["window_end"].clone();
    scratch.table(&format!("out/{table}")).into_iter().filter(|row| row["window_end"] == end).collect()
}

/// The rows of a table of history, in the order of their meters and dates.
fn of_meters(scratch: &Scratch, table: &str) -> Vec<Value> {
    let mut rows = scratch.history(table);
    rows.sort_by_cached_key(|row| ["entity", "id", "since", "kind"].map(|name| row[name].to_string()));
    rows
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

#[track_caller]
fn assert_same_results(scratch: &Scratch, one: &str, other: &str) {
    for table in ["clusters", "members", "features"] {
        let rows = scratch.table(&format!("{one}/{table}"));
        assert!(!rows.is_empty() && rows == scratch.table(&format!("{other}/{table}")), "{table} differ");
    }
}
