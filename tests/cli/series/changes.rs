//! Lasting changes of meters and of their fleet.

use serde_json::json;

use super::*;
use crate::history::{cells, files_with};
use crate::reports::{assert_says, report};

const HEADER: &str = "meter,time,kwh";
/// Wednesday 7 February.
const FAULT_DAY: usize = 37;

fn weekly(day: usize, hour: usize) -> f64 {
    if day % 7 >= 5 { 2.0 } else { office(hour) }
}

/// The first five meters each get a fault, and the first one's is mended after 40 days.
fn with_faults(meter: usize, day: usize, hour: usize) -> f64 {
    let (usual, is_weekday) = (weekly(day, hour), day % 7 < 5);
    match meter {
        _ if day < FAULT_DAY => usual,
        0 if day < FAULT_DAY + 40 => usual + 0.5,
        1 => office(hour),
        2 if is_weekday && (3..8).contains(&hour) => 10.0,
        3 if is_weekday && (18..22).contains(&hour) => 10.0,
        4 => 10.0,
        _ => usual,
    }
}

fn changes(scratch: &Scratch) -> Vec<Value> {
    let figures = ["entity", "kind", "since", "before", "after", "amount_per_week", "ended"];
    of_meters(scratch, "changes").iter().map(|row| cells(row, &figures)).collect()
}

#[test]
fn each_sort_of_fault_is_one_dated_change_with_its_amount_and_its_end_and_one_alert() {
    let scratch = with_csv(HEADER, hourly(6, 0..100, with_faults));
    scratch.run(&format!("{METERS} --set meters.price=0.25 --set meters.currency=£")).succeeds();
    let expected = [
        json!(["m0", "base", "2024-02-07", 2.0, 2.5, 84.0, "2024-03-18"]),
        json!(["m1", "weekend", "2024-02-10", 48.0, 128.0, 160.0, null]),
        json!(["m2", "start", "2024-02-07", 8.0, 3.0, 200.0, null]),
        json!(["m3", "stop", "2024-02-07", 18.0, 22.0, 160.0, null]),
        json!(["m4", "base", "2024-02-07", 2.0, 10.0, 944.0, null]),
    ];
    assert_eq!(changes(&scratch), expected);
    let alerts = of_meters(&scratch, "alerts");
    assert_eq!(column(&alerts, "entity"), json!(["m0", "m1", "m2", "m3", "m4"]));
    assert!(alerts.iter().all(|alert| alert["window_end"].as_str() <= Some("2024-02-28")));
    let summary =
        "m2: starts earlier, at 03:00 in place of 08:00, since 2024-02-07. That is 200 kWh (£50.00) more a week.";
    assert_eq!(alerts[2]["summary"], summary);

    // The recent base shows the rise, and two months on it is still what to mend first.
    let base = |id: &str| scratch.history("rows").into_iter().find(|row| row["id"] == id).unwrap()["base"].clone();
    assert_eq!([base("m0/2024-02-01"), base("m0/2024-03-01")], [48.0, 60.0]);
    let first = "m4 Base load rose from 2.0 to 10.0 kW 7 Feb 2024 +944 kWh +£236 m2 Starts earlier";
    assert_says(&report(&scratch, "--from 2024-04-01"), &["4 lasting rises add 1,464 kWh (£366) a week", first]);
    assert!(scratch.run("show out").succeeds().stdout.contains("+944 kWh"));
}

#[test]
fn neither_the_windows_nor_the_files_cut_changes_what_is_found() {
    let lines = hourly(5, 0..98, with_faults);
    let whole = with_csv(HEADER, &lines);
    whole.run(&format!("{METERS} --set window.size=all")).succeeds();
    let parts = Scratch::new();
    for (at, part) in lines.chunks(5 * (24 * 11 + 7)).enumerate() {
        write_csv(&parts, &format!("{at}.csv"), HEADER, part);
        parts.run(&format!("run --kind meters -i {at}.csv --set window.size=3d")).succeeds();
    }
    assert_eq!((changes(&parts), parts.history("alerts").len()), (changes(&whole), 5));
}

#[test]
fn a_move_of_the_fleet_is_one_change_a_holiday_is_none_and_a_fault_against_it_is_still_found() {
    let kwh = |meter: usize, day: usize, hour| match day {
        60.. if meter == 0 => weekly(day, hour) + 3.0,
        60.. => weekly(day, hour) * (0.4 + 0.03 * meter as f64),
        28..38 => 1.5,
        _ => weekly(day, hour),
    };
    let scratch = with_csv(HEADER, hourly(10, 0..90, kwh));
    scratch.run(&format!("{METERS} --set window.size=7d")).succeeds();
    let found =
        Vec::from_iter(of_meters(&scratch, "changes").iter().map(|row| cells(row, &["entity", "kind", "since"])));
    assert_eq!(found, [json!(["m0", "base", "2024-03-01"]), json!([null, "fleet", "2024-03-01"])]);
    assert_says(&report(&scratch, ""), &["The whole fleet moved on 1 Mar 2024: use fell by"]);
}

#[test]
fn a_rise_that_is_soon_mended_keeps_its_own_figures() {
    let kwh = |_, day, hour| weekly(day, hour) + if (35..50).contains(&day) { 1.0 } else { 0.0 };
    let scratch = with_csv(HEADER, hourly(1, 0..75, kwh));
    scratch.run(&format!("{METERS} --set window.size=7d")).succeeds();
    assert_eq!(changes(&scratch), [json!(["m0", "base", "2024-02-05", 2.0, 3.0, 168.0, "2024-02-20"])]);
}

#[test]
fn a_return_from_a_shutdown_is_no_rise() {
    let kwh = |_, day, hour| if (35..49).contains(&day) { 1.5 } else { weekly(day, hour) };
    let scratch = with_csv(HEADER, hourly(1, 0..80, kwh));
    scratch.run(&format!("{METERS} --set window.size=7d")).succeeds();
    assert!(changes(&scratch).iter().all(|change| change[5].as_f64() < Some(0.0)), "{:?}", changes(&scratch));
}

#[test]
fn a_forgotten_meter_leaves_no_change_no_alert_and_no_row_of_meters() {
    let lines = hourly(5, 0..60, with_faults);
    let scratch = with_csv(HEADER, lines.iter().map(|line| line.replace("m4", "quokka-house")));
    scratch.run(&format!("{METERS} --set window.size=2d")).succeeds();
    assert!(files_with(&scratch, &["quokka"]).iter().any(|path| path.starts_with("history/changes")));
    scratch.run("forget out --id quokka-house").succeeds();
    assert_eq!(files_with(&scratch, &["quokka"]), [""; 0]);
    assert_eq!(["meters", "changes", "alerts"].map(|table| scratch.history(table).len()), [4; 3]);
}

#[test]
fn a_correction_withdraws_a_change_and_later_days_are_judged_by_the_corrected_ones() {
    for window in ["28d", "5d"] {
        let scratch =
            with_csv(HEADER, hourly(1, 0..56, |_, day, hour| weekly(day, hour) * if day < 35 { 1.0 } else { 10.0 }));
        let run =
            |input: &str| scratch.run(&format!("run --kind meters -i {input} --set window.size={window}")).succeeds();
        run("in.csv");
        assert_eq!(changes(&scratch)[0][6], Value::Null);
        write_csv(&scratch, "mended.csv", HEADER, hourly(1, 35..66, |_, day, hour| weekly(day, hour)));
        run("mended.csv");
        assert_eq!(
            Vec::from_iter(changes(&scratch).iter().map(|it| json!([it[2], it[6]]))),
            [json!(["2024-02-05", "2024-02-05"])]
        );
        let last = scratch.history("rows").pop().unwrap();
        assert_eq!(
            cells(&last, &["base", "expected", "unusual", "slots"]),
            json!([48.0, 128.0, false, "000000001111111111000000"])
        );
        assert!(!report(&scratch, "").contains("lasting rise"), "{window}");
    }
}

#[test]
fn a_silent_meter_is_named_and_one_that_joins_is_no_rise_in_use() {
    let of = |meter: usize, days, kwh: fn(usize, usize) -> f64| {
        hourly(1, days, move |_, day, hour| kwh(day, hour))
            .into_iter()
            .map(move |line| line.replace("m0", &format!("m{meter}")))
    };
    let (silent, large) =
        (of(1, 0..60, |day, hour| with_faults(4, day, hour)), of(2, 30..70, |day, hour| 10.0 * weekly(day, hour)));
    let scratch = with_csv(HEADER, of(0, 0..70, weekly).chain(silent).chain(large));
    scratch.run(&format!("{METERS} --set window.size=7d")).succeeds();
    let silence = "1 meter read no use in the period's last week: m1 (last on 29 Feb 2024)";
    assert_says(&report(&scratch, ""), &["UTC Use in the last week was level with the first", silence]);
    assert_eq!(
        cells(&of_meters(&scratch, "meters")[1], &["peak_kw", "total_per_week"]),
        json!([10.0, (3.0 * 128.0 + 2.0 * 48.0 + 23.0 * 240.0) / 4.0])
    );
}
