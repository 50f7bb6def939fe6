//! Totals of meters under the files that a daily job really gets.

use std::collections::BTreeMap;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{cells, printed};
use crate::broker::outcomes;
use crate::harness::{Scratch, files_below};
use crate::reports::{assert_says, report, words};
use crate::stored::copy_of;

const DAILY: &str = "kind = 'meters'\ntimezone = 'Europe/Zurich'\n[[report]]\nname = 'daily'\nschedule = '0 7 * * *'\n";

/// A meter, an hour after 2024-03-01 began in UTC, and its kWh. The clocks change on the 31st.
type Reading = (usize, i64, f64);

fn time(hour: i64) -> Timestamp {
    "2024-03-01T00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hour)
}

fn date(hour: i64) -> Date {
    TimeZone::get("Europe/Zurich").unwrap().to_datetime(time(hour)).date()
}

/// The readings that a user has given so far, of which the last for an hour stands.
struct Job {
    scratch: Scratch,
    given: BTreeMap<(usize, i64), f64>,
}

impl Job {
    fn new(settings: &str) -> Self {
        let scratch = Scratch::new();
        scratch.write("settings.toml", settings);
        Self { scratch, given: BTreeMap::new() }
    }

    fn load(&mut self, readings: impl IntoIterator<Item = Reading>) {
        let readings = Vec::from_iter(readings);
        let lines = readings.iter().map(|&(meter, hour, kwh)| format!("m{meter},{},{kwh}", time(hour)));
        let name = format!("in/{}.csv", files_below(&self.scratch.path("in")).len());
        self.scratch.write_lines(&name, ["meter,time,kwh".to_owned()].into_iter().chain(lines));
        self.scratch.run(&format!("run settings.toml --input {name}")).succeeds();
        self.given.extend(readings.into_iter().map(|(meter, hour, kwh)| ((meter, hour), kwh)));
    }

    /// The kWh and the readings of each meter-day.
    fn days(&self) -> BTreeMap<String, (f64, i64)> {
        let mut days = BTreeMap::<_, (f64, i64)>::new();
        for (&(meter, hour), kwh) in &self.given {
            let day = days.entry(format!("m{meter}/{}", date(hour))).or_default();
            *day = (day.0 + kwh, day.1 + 1);
        }
        days
    }

    fn kwh(&self, dates: std::ops::Range<Date>) -> f64 {
        self.given.iter().filter(|&(&(_, hour), _)| dates.contains(&date(hour))).map(|(_, kwh)| kwh).sum()
    }

    #[track_caller]
    fn assert_rows(&self) {
        let rows = self.scratch.history("rows");
        let day = |row: &Value| (row["total"].as_f64().unwrap(), row["readings"].as_i64().unwrap());
        let stored = Vec::from_iter(rows.iter().map(|row| (row["id"].as_str().unwrap().to_owned(), day(row))));
        assert_eq!(stored, Vec::from_iter(self.days()));
        for row in rows {
            let changes = [("2023-03-26", 23), ("2023-10-29", 25), ("2024-03-31", 23)];
            let hours =
                changes.iter().find(|(date, _)| row["id"].as_str().unwrap().ends_with(date)).map_or(24, |it| it.1);
            assert_eq!(row["complete"], row["readings"] == hours, "{row}");
        }
    }

    /// By the day that each is about.
    fn daily_reports(&self) -> BTreeMap<Date, String> {
        let about = |path: &std::path::Path| {
            path.file_name().unwrap().to_str().unwrap()[6..16].parse::<Date>().unwrap().yesterday().unwrap()
        };
        files_below(&self.scratch.path("out/reports"))
            .iter()
            .map(|it| (about(it), std::fs::read_to_string(it).unwrap()))
            .collect()
    }
}

/// The first figure of a report, as the page rounds it.
#[track_caller]
fn assert_totals(page: &str, kwh: f64) {
    let words = words(page);
    let before = Vec::from_iter(words.split_once(" used by ").unwrap().0.rsplit(' ').take(2));
    let (figure, scale) = (before[1].replace(',', ""), if before[0] == "MWh" { 1000.0 } else { 1.0 });
    let half_a_digit = 0.5001 / 10f64.powi(figure.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32));
    assert!((figure.parse::<f64>().unwrap() - kwh / scale).abs() <= half_a_digit, "{before:?} for {kwh} kWh");
}

fn steady(meter: usize, hours: std::ops::Range<i64>) -> impl Iterator<Item = Reading> {
    hours.map(move |hour| (meter, hour, if (7..17).contains(&hour.rem_euclid(24)) { 3.0 } else { 1.0 }))
}

fn survives_random_files(seed: u64, window: &str) {
    let (mut chance, mut job) =
        (fastrand::Rng::with_seed(seed), Job::new(&format!("window.size = '{window}'\n{DAILY}")));
    // Quarters add up without any rounding.
    let mut truth: BTreeMap<(usize, i64), f64> = BTreeMap::new();
    let mut sent_until = [500, 500, 500, 200];
    for day in 22..42 {
        let mut hours = Vec::new();
        let cut = 24 * day + if chance.u8(..4) == 0 { chance.i64(-20..0) } else { 0 };
        for (meter, sent) in sent_until.iter_mut().enumerate() {
            // The last meter joins with weeks of history. Any but the first may be days behind.
            if meter == 0 || (chance.u8(..3) > 0 && (meter < 3 || day > 33)) {
                let repeated = if chance.u8(..4) == 0 { chance.i64(0..300) } else { 0 };
                hours.extend((std::mem::replace(sent, cut) - repeated..cut).map(|hour| (meter, hour)));
            }
        }
        for _ in 0..chance.u8(..3) {
            let corrected = job.given.keys().nth(chance.usize(..job.given.len().max(1)));
            hours.extend(corrected.inspect(|&&hour| _ = truth.remove(&hour)).filter(|it| !hours.contains(it)));
        }
        chance.shuffle(&mut hours);
        job.load(
            hours
                .into_iter()
                .map(|at| (at.0, at.1, *truth.entry(at).or_insert_with(|| f64::from(chance.u8(1..30)) / 4.0))),
        );
        job.assert_rows();
        job.daily_reports()
            .into_iter()
            .for_each(|(day, page)| assert_totals(&page, job.kwh(day..day.tomorrow().unwrap())));
    }
    assert!(job.daily_reports().len() >= 18);
    assert_eq!(outcomes(&job.scratch)[4], 0, "nothing is rejected");
    assert_totals(&report(&job.scratch, ""), job.kwh(Date::MIN..Date::MAX));
    for _ in 0..4 {
        let (from, to) = (date(chance.i64(200..700)), date(chance.i64(730..1000)));
        assert_totals(&report(&job.scratch, &format!("--from {from} --to {to}")), job.kwh(from..to));
        assert_eq!(
            printed(&job.scratch, &format!("show out --from {from} --to {to}"))["energy"]["kWh"]["total"],
            job.kwh(from..to)
        );
    }
}

#[test]
fn cut_days_late_meters_corrections_and_repeats_give_the_sums_of_the_input() {
    survives_random_files(1, "7d");
}

#[test]
fn so_they_do_in_the_usual_window() {
    survives_random_files(2, "28d");
}

#[test]
fn so_they_do_in_windows_of_one_day() {
    survives_random_files(3, "1d");
}

#[test]
fn the_mornings_report_is_about_yesterday_and_waits_for_a_day_that_is_cut_short() {
    let mut job = Job::new(DAILY);
    // Files of whole days in UTC end an hour into the next day in Zurich.
    for day in 0..3 {
        job.load(steady(0, 24 * day..24 * day + 24));
        assert_eq!(job.daily_reports().keys().next_back(), Some(&date(24 * day)));
    }
    assert_says(&job.daily_reports()[&date(48)], &["44.0 kWh used by 1 meter"]);
    assert_says(&report(&job.scratch, ""), &["readings are missing from 2 meter-days, the latest on 4 Mar 2024"]);

    job.load(steady(0, 72..84));
    assert_eq!(job.daily_reports().len(), 3);
    job.load(steady(0, 84..95));
    assert_says(&job.daily_reports()[&date(72)], &["44.0 kWh used by 1 meter"]);
    job.assert_rows();
}

#[test]
fn a_new_building_brings_fourteen_months_and_an_export_repeats_them() {
    let mut job = Job::new(DAILY);
    job.load(steady(0, -1..71));
    job.load(steady(1, -10_249..95).chain(steady(0, 71..95)));
    job.assert_rows();
    let before = outcomes(&job.scratch);
    job.load(steady(1, -2_000..95).map(|(meter, hour, kwh)| (meter, hour, if hour == -1_500 { 9.0 } else { kwh })));
    let day = job.scratch.history("rows").into_iter().find(|row| row["id"] == format!("m1/{}", date(-1_500))).unwrap();
    assert_eq!(cells(&day, &["total", "expected", "reason"]), json!([50.0, 44.0, "late"]));
    assert_eq!(outcomes(&job.scratch), [before[0], before[1], 2_095, 0, 0]);
    job.assert_rows();
    // No window ends in that month.
    assert_totals(&report(&job.scratch, "--from 2023-06-01 --to 2023-07-01"), 30.0 * 44.0);
}

#[test]
fn a_register_adds_up_across_days_that_come_late_and_a_correction_moves_energy_between_two() {
    let mut job = Job::new("kind = 'meters'\nwindow.size = '2d'\nmeters.cumulative = true");
    let register = |meter: usize, hours: std::ops::RangeInclusive<i64>| {
        hours.map(move |hour| (meter, hour, 100.0 + 2.0 * hour as f64))
    };
    job.load(register(0, 0..=144));
    job.load(register(1, 0..=168).chain(register(0, 145..=168)));
    job.load([(1, 48, 197.0)]);
    let totals = Vec::from_iter(job.scratch.history("rows").iter().map(|row| row["total"].as_f64().unwrap()));
    assert_eq!(totals, [[48.0; 7], [48.0, 49.0, 47.0, 48.0, 48.0, 48.0, 48.0]].concat());
}

#[test]
fn a_day_from_before_history_is_replaced_only_whole() {
    let scratch = copy_of(&std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1/meters"));
    let load = |hours: std::ops::Range<u8>| {
        let lines = hours.clone().map(|hour| format!("office,2024-01-02T{hour:02}:00:00Z,5"));
        scratch.write_lines("late.csv", ["meter_id,time,kwh".to_owned()].into_iter().chain(lines));
        scratch.run("run settings.toml -i late.csv").succeeds();
        scratch.history("rows").into_iter().find(|row| row["id"] == "office/2024-01-02").unwrap()["total"].clone()
    };
    scratch.run("run settings.toml -i second.jsonl").succeeds();
    let stored = scratch.table("out/members").into_iter().rfind(|row| row["id"] == "office/2024-01-02").unwrap();
    assert_eq!(load(3..5), stored["total_kwh"]);
    let rejects = scratch.table("out/rejects");
    assert_eq!(
        cells(&rejects[0], &["reason", "source_offset", "raw"]),
        json!(["late", 2, "office,2024-01-02T03:00:00Z,5"])
    );
    assert_eq!((load(0..24), rejects.len()), (json!(120.0), 2));
}

#[test]
fn reports_that_have_outlived_their_days_keep_their_totals_through_corrections_and_erasures() {
    let mut job = Job::new(&format!("window.size = '3d'\noutput.retain.rows = '5d'\n{DAILY}"));
    job.load(steady(0, -1..335).chain(steady(1, -1..335)));
    let totals_are = |job: &Job, until: i64, kwh: f64| {
        let reports = job.daily_reports();
        (0..until).step_by(24).for_each(|hour| assert_totals(&reports[&date(hour)], kwh));
    };
    job.load([(0, 80, 6.0)]);
    totals_are(&job, 336, 88.0);
    job.scratch.run("forget out --id m1/2024-03-10").succeeds();
    totals_are(&job, 216, 88.0);
    assert_totals(&job.daily_reports()[&date(216)], 44.0);

    job.scratch.run("forget out --id m1").succeeds();
    totals_are(&job, 216, 88.0);
    for page in job.daily_reports().values() {
        assert!(page.contains("<bdi>m0</bdi>") && !page.contains(">m1") && !page.contains("\"m1"));
    }
}
