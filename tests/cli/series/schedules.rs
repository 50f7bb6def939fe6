//! Clusters of meter-days, and what is carried from window to window.

use serde_json::json;

use super::*;

const HEADER: &str = "meter,time,kwh";

#[test]
fn a_schedule_that_starts_in_mid_stream_is_a_new_cluster_and_the_old_ones_keep_their_ids() {
    let kwh = |meter, day, hour| match (meter, day) {
        (0, 9..) => office((hour + 12) % 24),
        _ if day % 7 >= 5 => 2.0,
        _ => office(hour),
    };
    let scratch = with_csv(HEADER, hourly(6, 0..14, kwh));
    scratch.run(METERS).succeeds();
    let clusters = scratch.table("out/clusters");
    let mut lives: Vec<_> =
        clusters.iter().map(|it| (it["cluster_id"].as_i64(), it["label"].as_str().unwrap())).collect();
    lives.sort_unstable();
    lives.dedup();
    assert_eq!(
        lives.iter().map(|it| it.1).collect::<Vec<_>>(),
        ["on 08:00–18:00", "off (base load)", "on 20:00–06:00"]
    );
    assert_eq!(column(&latest(&scratch, "clusters"), "size"), json!([57, 22, 5]));
}

#[test]
fn a_day_is_unusual_against_the_same_weekdays_even_after_they_left_the_window() {
    let kwh = |_, day, hour| if day % 7 >= 5 || day == 16 { 2.0 } else { office(hour) };
    let scratch = with_csv(HEADER, hourly(1, 0..21, kwh));
    scratch.run(&format!("{METERS} --set window.size=7d --set window.slide=7d")).succeeds();
    let days = &scratch.table("out/members")[13..];
    assert_eq!(column(days, "unusual"), json!([null, false, false, true, false, false, false, false]));
    assert_eq!(column(&days[3..4], "expected_kwh"), json!([128.0]));
}

#[test]
fn a_quiet_window_is_judged_by_the_busier_days_before_it() {
    let scratch = with_csv(
        HEADER,
        hourly(1, 0..6, |_, day, hour| if day < 3 { office(hour) } else { 2.0 + office(hour) / 10.0 }),
    );
    scratch.run(&format!("{METERS} --set window.size=2d")).succeeds();
    assert_eq!(column(&latest(&scratch, "clusters"), "label"), json!(["off (base load)"]));
}

#[test]
fn carrying_on_with_a_second_file_gives_what_one_run_gives() {
    let used = |meter: usize, hour: usize| office((hour + 6 * meter) % 24) + (hour / 24 * meter % 4) as f64;
    let interval = hourly(3, 0..18, |meter, day, hour| used(meter, 24 * day + hour));
    let register = (0..18 * 24).flat_map(|hour| (0..3).map(move |meter| (meter, hour))).map(|(meter, hour)| {
        format!("m{meter},{},{}", minutes(60 * hour + 60), (0..=hour).map(|hour| used(meter, hour)).sum::<f64>())
    });
    for (lines, cumulative) in [(interval, false), (register.collect(), true)] {
        let scratch = with_csv(HEADER, &lines);
        let (early, late) = lines.split_at(3 * 24 * 11);
        write_csv(&scratch, "early.csv", HEADER, early);
        write_csv(&scratch, "late.csv", HEADER, late);
        for (input, output) in [("in", "whole"), ("early", "parts"), ("late", "parts")] {
            let settings = format!("--set window.size=4d --set window.slide=2d --set meters.cumulative={cumulative}");
            scratch.run(&format!("run --kind meters -i {input}.csv -o {output} {settings}")).succeeds();
        }
        assert_same_results(&scratch, "whole", "parts");
    }
}

#[test]
fn the_series_steps_cluster_by_shape_whatever_the_size_of_the_load() {
    let kwh =
        |meter: usize, day, hour: usize| (1 + meter + day) as f64 * (30 - hour.abs_diff(6 + meter % 2 * 12)) as f64;
    let scratch = with_csv(HEADER, hourly(4, 0..2, kwh));
    scratch.run(&format!("{METERS} --set series.normalisation=global")).succeeds();
    let labels = json!(["high 00:00–15:00, peak at 06:00", "high 10:00–24:00, peak at 18:00"]);
    assert_eq!(column(&latest(&scratch, "clusters"), "label"), labels);
}
