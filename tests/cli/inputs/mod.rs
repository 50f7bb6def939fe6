//! Input as people bring it.

mod archives;
mod columns;
mod envelopes;
mod formats;
mod layouts;
mod limits;
mod settings;
mod tables;
mod times;

use crate::harness::Scratch;

/// The ids and times of the posts in `file`, sorted.
fn members(file: impl AsRef<[u8]>, settings: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("input", file);
    scratch.run(&format!("run --kind posts --input input --set window.size=all {settings}")).succeeds();
    members_of(&scratch)
}

fn members_of(scratch: &Scratch) -> Vec<String> {
    let line = |row: &serde_json::Value| format!("{} {}", row["id"], row["event_time"]).replace('"', "");
    let mut members: Vec<_> = scratch.table("out/members").iter().map(line).collect();
    members.sort();
    members
}

#[track_caller]
fn refused(file: impl AsRef<[u8]>, settings: &str, saying: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("input", file);
    scratch.run(&format!("run --input input {settings}")).fails(1, saying);
    assert_eq!(scratch.table("out/members").len(), 0);
}

/// Each meter-day of `file` as `meter date: total unit, slots`.
fn days(file: impl AsRef<[u8]>, settings: &str) -> Vec<String> {
    let scratch = Scratch::new();
    scratch.write("input", file);
    scratch.run(&format!("run --kind meters --input input --set window.size=all {settings}")).succeeds();
    assert_eq!(scratch.table("out/rejects"), [] as [serde_json::Value; 0]);
    days_of(&scratch)
}

fn days_of(scratch: &Scratch) -> Vec<String> {
    let line = |row: &serde_json::Value| format!("{}: {} {}, {}", row["id"], row["total"], row["unit"], row["slots"]);
    scratch.table("out/members").iter().map(|row| line(row).replace('"', "")).collect()
}

/// The kWh of an hour of the day that all these tests spell in their own ways.
fn kwh(hour: usize) -> f64 {
    if (9..17).contains(&hour) { 2.5 } else { 0.5 }
}

/// That day, at `times` its size.
fn day(meter: &str, times: f64) -> String {
    format!("{meter}/2024-03-18: {:?} kWh, {}{}{}", 28.0 * times, "0".repeat(9), "1".repeat(8), "0".repeat(7))
}

/// A header, and a row for each hour of that day.
fn hourly(header: &str, row: impl Fn(usize, f64) -> String) -> String {
    (0..24).fold(format!("{header}\n"), |file, hour| file + &row(hour, kwh(hour)) + "\n")
}

fn at(hour: usize) -> String {
    format!("2024-03-{} {:02}:00", 18 + hour / 24, hour % 24)
}
