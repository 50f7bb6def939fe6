//! `[[report]]` entries.

use std::collections::BTreeMap;

use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use super::assert_says;
use crate::broker::{Broker, Running};
use crate::feed::posts;
use crate::harness::{Scratch, files_below, post};

const TUMBLING: &str = "kind = 'posts'\nwindow = { size = '10m', slide = '10m' }\n";
const EVERY_20_MINUTES: &str = "[[report]]\nschedule = '*/20 * * * *'\n";

/// The pages in an output's `reports`, by name.
fn reports(scratch: &Scratch, output: &str) -> BTreeMap<String, String> {
    let pages = files_below(&scratch.path(output).join("reports")).into_iter();
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "html"));
    pages
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn names(scratch: &Scratch) -> Vec<String> {
    reports(scratch, "out").into_keys().collect()
}

fn backfill(settings: &str, records: &[Value]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("settings.toml", settings);
    scratch.write_lines("in.jsonl", records);
    scratch.run("run settings.toml --input in.jsonl").succeeds();
    scratch
}

#[test]
fn a_daily_report_comes_once_on_the_days_when_the_clocks_change() {
    let spring = [("2025-03-08T023000-0500", 2), ("2025-03-09T030000-0400", 24), ("2025-03-10T023000-0400", 23)];
    let autumn = [("2025-11-01T013000-0400", 1), ("2025-11-02T013000-0400", 24), ("2025-11-03T013000-0500", 25)];
    for (schedule, midnight, expected) in [("30 2", "2025-03-08T05:00Z", spring), ("30 1", "2025-11-01T04:00Z", autumn)]
    {
        let midnight: Timestamp = midnight.parse().unwrap();
        let hourly = |hour: i64| json!({"id": hour, "created_at": midnight + hour.hours(), "text": "storm"});
        let settings = format!(
            "kind = 'posts'\ntimezone = 'America/New_York'\nwindow = {{ size = '1h', slide = '1h' }}\n\
             [[report]]\nname = 'daily'\nschedule = '{schedule} * * *'\nperiod = '1d'"
        );
        let made = reports(&backfill(&settings, &(0..54).map(hourly).collect::<Vec<_>>()), "out");
        assert_eq!(made.keys().cloned().collect::<Vec<_>>(), expected.map(|(due, _)| format!("daily_{due}.html")));
        for (page, (_, hours)) in made.values().zip(expected) {
            assert_says(page, &[&format!("All {hours} 100%")]);
        }
    }
}

#[test]
fn a_live_run_with_a_restart_makes_the_reports_of_a_backfill_and_serves_the_latest() {
    let (settings, mut records) = (format!("{TUMBLING}{EVERY_20_MINUTES}"), posts(0..80, 150));
    records.insert(10, json!({"id": "no text"}));
    let expected = reports(&backfill(&settings, &records), "out");
    assert_eq!(expected.len(), 4);
    assert_says(expected.values().nth(1).unwrap(), &["All 8 100%", "Rejected 1"]);

    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    scratch.write("settings.toml", &settings);
    records.push(json!({"id": "closes the last window", "created_at": "2024-03-01T01:22:00Z", "text": "storm"}));
    for (records, made) in [(&records[..20], 2), (&records[20..], 4)] {
        broker.send(0, records.iter().cloned());
        let run = Running::live(&scratch, &broker, "settings.toml --set window.idle=50ms");
        run.until("the reports", || names(&scratch).len() == made);
        assert!(run.get("/report", "localhost").ends_with(expected.values().nth(made - 1).unwrap()));
        run.stop();
    }
    assert!(reports(&scratch, "out") == expected);
}

#[test]
fn a_report_that_fails_holds_back_nothing_and_is_made_later() {
    let scratch = backfill(TUMBLING, &posts(0..60, 150));
    let damaged = files_below(&scratch.path("out/members")).into_iter().rev().nth(2).unwrap();
    let whole = std::fs::read(&damaged).unwrap();
    std::fs::write(&damaged, "damaged").unwrap();
    scratch.write("settings.toml", format!("{TUMBLING}{EVERY_20_MINUTES}"));
    scratch.write_lines("more.jsonl", posts(60..80, 150));
    let log = scratch.run("run settings.toml --input more.jsonl").succeeds().stderr;
    assert!(log.contains("a scheduled report failed"), "{log}");
    let at =
        |clocks: &[&str]| clocks.iter().map(|it| format!("report_2024-03-01T{it}00+0000.html")).collect::<Vec<_>>();
    assert_eq!(names(&scratch), at(&["0020", "0100", "0120"]));

    std::fs::write(&damaged, whole).unwrap();
    std::fs::remove_file(scratch.path("out/reports").join(&at(&["0020"])[0])).unwrap();
    scratch.run("run settings.toml --input more.jsonl").succeeds();
    assert_eq!(names(&scratch), at(&["0040", "0100", "0120"]), "a deleted report is not made again");
}

#[test]
fn years_without_rows_make_no_reports_and_entries_never_share_a_file() {
    let posts = [json!({"id": 0, "created_at": "2004-03-01T10:01:00Z", "text": "storm"}), post(1, "10:01", "storm")];
    let entries = "[[report]]\nschedule = '* * * * *'\n[[report]]\nschedule = '*/5 * * * *'\nperiod = '10m'\n";
    let expected =
        ["-2_2004-03-01T1010", "-2_2004-03-01T1015", "-2_2024-03-01T1010", "_2004-03-01T1010", "_2024-03-01T1010"];
    assert_eq!(
        names(&backfill(&format!("{TUMBLING}{entries}"), &posts)),
        expected.map(|it| format!("report{it}00+0000.html"))
    );
}

#[test]
fn a_wrong_entry_is_refused_before_the_run() {
    let scratch = Scratch::new();
    for (entry, saying) in [
        ("schedule = 'every day'", ["report[0].schedule", "not a cron schedule"]),
        ("schedule = '0 0 30 2 *'", ["report[0].schedule", "never comes"]),
        ("schedule = '@daily'\nperiod = '0s'", ["report[0].period", "above zero"]),
        ("schedule = '@daily'\nname = '../up'", ["report[0].name", "file names"]),
        ("period = '1d'", ["report[0]", "schedule"]),
    ] {
        scratch.write("settings.toml", format!("{TUMBLING}[[report]]\n{entry}"));
        scratch.run("run settings.toml --input in.jsonl").fails(2, &saying);
    }
}
