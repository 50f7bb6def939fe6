//! Cumulative registers.

use serde_json::json;

use super::*;

/// The last window's days of a register that is read at these hours.
fn days(readings: impl IntoIterator<Item = (usize, f64)>) -> Vec<Value> {
    let lines = readings.into_iter().map(|(hour, kwh)| format!("{},{kwh}", minutes(60 * hour)));
    let scratch = with_csv("time,kwh", lines);
    scratch.run(&format!("{METERS} --set meters.cumulative=true")).succeeds();
    latest(&scratch, "members")
}

fn used_and_ignored(values: &[f64]) -> (f64, i64) {
    let day = &days((9..).zip(values.iter().copied()))[0];
    (day["total_kwh"].as_f64().unwrap(), day["ignored_readings"].as_i64().unwrap())
}

#[test]
fn a_glitch_is_counted_and_uses_nothing() {
    assert_eq!(used_and_ignored(&[3.737, 0.0, 3.746]), (0.009, 1));
    assert_eq!(used_and_ignored(&[500.0, 501.0, 99999.0, 503.0, 504.0]), (4.0, 1));
    assert_eq!(used_and_ignored(&[&[500.0][..], &[0.0; 12], &[513.0]].concat()), (13.0, 12));
}

#[test]
fn a_reset_loses_one_interval() {
    let day = &days([(9, 439534.0), (10, 718.0), (11, 900.0)])[0];
    assert_eq!((&day["total_kwh"], &day["slots"].as_str().unwrap()[9..11]), (&json!(182.0), "?0"));
    assert_eq!(used_and_ignored(&[4.0, 5.0, 0.0, 2.0, 4.0, 6.0]), (7.0, 1));
}

#[test]
fn the_slots_of_a_gap_are_unknown_unless_the_register_barely_moved() {
    let readings = (0..=24).filter(|hour| ![10, 11, 21, 22].contains(hour));
    let day = &days(readings.map(|hour| (hour, 82.0 + 2.0 * hour.min(20) as f64)))[0];
    assert_eq!((&day["slots"], &day["total_kwh"]), (&json!("111111111???111111110000"), &json!(40.0)));
}

#[test]
fn a_gap_over_midnight_is_in_no_total_and_is_reported_as_unknown() {
    let days = days([(20, 100.0), (21, 101.0), (30, 130.0), (31, 132.0)]);
    assert_eq!(column(&days, "total_kwh"), json!([1.0, 2.0]));
    assert_eq!(column(&days, "unknown_kwh"), json!([0.0, 29.0]));
}

#[test]
fn a_register_given_as_interval_use_is_refused_with_the_setting_to_change() {
    for (days, start) in [(1, 1000.0), (3, 0.0)] {
        let register = |_, day, hour| start + (0..24 * day + hour).map(|hour| office(hour % 24)).sum::<f64>();
        let scratch = with_csv("meter,time,kwh", hourly(1, 0..days, register));
        scratch.run(METERS).fails(1, &["cumulative register", "meters.cumulative=true"]);
        scratch.run(&format!("{METERS} --set meters.cumulative=true")).succeeds();
        assert_eq!(column(&latest(&scratch, "clusters"), "label"), json!(["on 08:00–18:00"]));
    }
}
