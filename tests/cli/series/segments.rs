//! Segments of meters.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;

const HEADER: &str = "meter,time,kwh";

/// Offices, night shifts and flat loads, of many sizes. The last office becomes a night shift in the third week.
fn kwh(meter: usize, day: usize, hour: usize) -> f64 {
    let load = match if meter == 6 && day >= 14 { 1 } else { meter % 3 } {
        0 if day % 7 < 5 => office(hour),
        1 => office((hour + 12) % 24),
        _ => 2.0,
    };
    load * (1 + meter) as f64
}

#[test]
fn segments_are_named_in_words_and_keep_their_ids_as_a_meter_moves() {
    let scratch = with_csv(HEADER, hourly(9, 0..14, kwh));
    scratch.run(METERS).succeeds();
    let before = of_meters(&scratch, "meters");
    let names = [
        "daytime 08:00–18:00, 5× the base, quiet at weekends",
        "nights 20:00–06:00, 5× the base, all week",
        "flat, all week",
    ];
    assert_eq!(column(&before, "segment_label"), json!(names.repeat(3)));

    write_csv(&scratch, "next.csv", HEADER, hourly(9, 14..98, kwh));
    scratch.run("run --kind meters -i next.csv").succeeds();
    let mut ids = column(&before, "segment_id");
    ids[6] = ids[1].clone();
    assert_eq!(column(&of_meters(&scratch, "meters"), "segment_id"), ids);
}

#[test]
fn a_given_count_is_kept_and_meters_that_are_alike_are_one_segment() {
    let count = |scratch: &Scratch| {
        BTreeSet::from_iter(scratch.history("meters").iter().map(|it| it["segment_id"].as_i64())).len()
    };
    let scratch = with_csv(HEADER, hourly(9, 0..14, kwh));
    scratch.run(&format!("{METERS} --set meters.segments=2")).succeeds();
    let alike = with_csv(HEADER, hourly(9, 0..14, |meter, day, hour| kwh(0, day, hour) * (1 + meter) as f64));
    alike.run(METERS).succeeds();
    assert_eq!([count(&scratch), count(&alike)], [2, 1]);
}
