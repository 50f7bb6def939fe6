//! From interval readings to meter-days.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;

const HEADER: &str = "meter,time,kwh";

#[test]
fn days_when_the_clocks_change_keep_their_energy_and_their_local_slots() {
    let london = jiff::tz::TimeZone::get("Europe/London").unwrap();
    for (midnight, half_hours) in [("2024-03-31T00:00:00Z", 46), ("2024-10-26T23:00:00Z", 50)] {
        for (with_offset, at_nine) in [(true, 1), (false, 1), (true, 9)] {
            let lines = (0..half_hours + 48).map(|step| {
                let time = midnight.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(30 * step);
                let local = london.to_datetime(time);
                let kwh = if local.hour() == 9 { at_nine } else { 1 };
                if with_offset { format!("a,{time},{kwh}") } else { format!("a,{local},{kwh}") }
            });
            let scratch = with_csv(HEADER, lines);
            scratch.run(&format!("{METERS} --set timezone=Europe/London --set meters.on_kw=5")).succeeds();
            let (days, extra) = (latest(&scratch, "members"), f64::from(2 * (at_nine - 1)));
            assert_eq!(column(&days, "total_kwh"), json!([half_hours as f64 + extra, 48.0 + extra]));
            for day in &days {
                assert_eq!(day["slots"].as_str().unwrap().find('1'), (at_nine > 1).then_some(9));
            }
            assert!(!days[1]["slots"].as_str().unwrap().contains('?'));
        }
    }
}

#[test]
fn an_autumn_hour_that_comes_twice_without_a_time_zone_brings_a_warning() {
    let scratch = with_csv(HEADER, ["a,2024-10-27 01:00,1", "a,2024-10-27 01:00,2"]);
    assert!(scratch.run(METERS).succeeds().stderr.contains("set timezone"));
}

#[test]
fn zeros_all_day_are_off_and_one_reading_is_too_little() {
    let scratch = with_csv(HEADER, hourly(1, 0..1, |_, _, _| 0.0).into_iter().chain([format!("z,{},3", minutes(600))]));
    scratch.run(METERS).succeeds();
    assert_eq!(column(&latest(&scratch, "clusters"), "label"), json!(["off (base load)"]));
    assert_eq!(column(&latest(&scratch, "members"), "reason"), json!([null, "too_little_data"]));
}

#[test]
fn zeros_are_missing_only_for_a_meter_that_otherwise_never_reads_zero() {
    let kwh = |meter, day, hour| if day == 2 { 0.0 } else { office(hour) - 2.0 * meter as f64 };
    let scratch = with_csv(HEADER, hourly(2, 0..3, kwh));
    scratch.run(METERS).succeeds();
    let days = latest(&scratch, "members");
    assert_eq!((&days[2]["reason"], &days[2]["ignored_readings"]), (&json!("too_little_data"), &json!(24)));
    assert_eq!(days[5]["slots"], "0".repeat(24));
    assert_eq!((&days[0]["total_kwh"], &days[0]["base_kwh"]), (&json!(128.0), &json!(48.0)));
}

#[test]
fn the_order_of_a_file_the_threads_and_a_wide_layout_change_nothing() {
    let kwh = |meter, day, hour| office((hour + 5 * meter) % 24) + (day * hour % 3) as f64;
    let mut lines = hourly(3, 0..4, kwh);
    let scratch = with_csv(HEADER, &lines);
    scratch.run(&format!("{METERS} --threads 1")).succeeds();
    lines.sort();
    write_csv(&scratch, "sorted.csv", HEADER, &lines);
    scratch.run("run --kind meters --input sorted.csv --output sorted --threads 4").succeeds();
    assert_same_results(&scratch, "out", "sorted");

    let starts = (0..24).map(|hour| format!(",{hour:02}:00"));
    let ends = (1..=24).map(|hour| format!(",{hour}:00"));
    let ranges = (0..24).map(|hour| format!(",{hour:02}:00-{:02}:00", (hour + 1) % 24));
    for (name, slots) in
        [("starts", starts.collect::<String>()), ("ends", ends.collect()), ("ranges", ranges.collect())]
    {
        let cells = |meter, day| (0..24).map(|hour| format!(",{}", kwh(meter, day, hour))).collect::<String>();
        let rows = (0..12).map(|row| format!("m{},2024-01-0{}{}", row / 4, row % 4 + 1, cells(row / 4, row % 4)));
        write_csv(&scratch, "wide.csv", &format!("Meter ID,Date{slots}"), rows);
        scratch.run(&format!("run --kind meters --input wide.csv --output {name}")).succeeds();
        assert_same_results(&scratch, "out", name);
    }
}

#[test]
fn watts_stamped_at_the_end_follow_a_change_of_interval_and_skip_a_gap() {
    let ends = (1..=48).map(|step| 30 * step).chain((1..=144).map(|step| 1440 + 10 * step));
    let lines = ends.filter(|end| !(601..=720).contains(end)).map(|end| format!("{},500", minutes(end)));
    let scratch = with_csv("time,Power (W)", lines);
    scratch.run(&format!("{METERS} --set meters.stamp=end")).succeeds();
    let days = latest(&scratch, "members");
    assert_eq!(column(&days, "id"), json!(["meter/2024-01-01", "meter/2024-01-02"]));
    assert_eq!(column(&days, "total_kwh"), json!([11.0, 12.0]));
    assert_eq!(days[0]["slots"], "0000000000??000000000000");
}

fn with_two_registers(meters: usize, doubled: usize) -> Scratch {
    let offtake = hourly(meters, 0..2, |_, _, hour| office(hour)).into_iter().map(|line| line + ",offtake");
    let heating = hourly(doubled, 0..2, |_, _, _| 0.5).into_iter().map(|line| line + ",heating");
    with_csv("meter,time,kwh,flow", offtake.chain(heating))
}

#[test]
fn two_registers_stop_the_run_and_the_message_names_their_column() {
    let scratch = with_two_registers(1, 1);
    scratch.run(METERS).fails(1, &["`flow`", "heating, offtake", "source.filter"]);
    scratch.run(&format!("{METERS} --set source.filter.flow=offtake")).succeeds();
    assert_eq!(column(&latest(&scratch, "members"), "total_kwh"), json!([128.0, 128.0]));
}

#[test]
fn one_meter_with_two_registers_is_set_aside_and_the_others_go_on() {
    let scratch = with_two_registers(3, 1);
    assert!(scratch.run(METERS).succeeds().stderr.contains("`flow`"));
    let reason = "conflicting_readings";
    assert_eq!(column(&latest(&scratch, "members"), "reason"), json!([reason, reason, null, null, null, null]));
}

#[test]
fn stored_conflicts_end_no_later_run_over_files_but_its_own_do() {
    let scratch = with_two_registers(1, 1);
    let mut live = scratch.command("run --kind meters --input - --follow --set window.size=4d");
    let log = live.stdin(std::fs::File::open(scratch.path("in.csv")).unwrap()).output().unwrap();
    let log = crate::harness::Finished::from(log).succeeds().stderr;
    assert!(log.contains("source.filter") && log.contains("stay until they leave the window"), "{log}");

    let flows = |line| [format!("{line},offtake"), format!("{line}5,heating")];
    write_csv(
        &scratch,
        "next.csv",
        "meter,time,kwh,flow",
        hourly(1, 1..7, |_, _, hour| office(hour)).iter().flat_map(flows),
    );
    let next = "run --kind meters --input next.csv --set window.size=4d";
    scratch.run(next).fails(1, &["source.filter"]);
    let log = scratch.run(&format!("{next} --set source.filter.flow=offtake")).succeeds().stderr;
    assert!(log.contains("stay until they leave the window"), "{log}");
    assert_eq!(column(&latest(&scratch, "members"), "total_kwh"), json!([128.0, 128.0, 128.0, 128.0]));
}

#[test]
fn the_advice_on_a_unit_that_was_assumed_says_where_it_can_be_set() {
    let scratch = with_csv("meter,time,value", hourly(1, 0..1, |_, _, hour| office(hour)));
    assert!(scratch.run(METERS).succeeds().stderr.contains("set meters.unit on another output"));
    scratch.run(&format!("{METERS} --set meters.unit=kWh")).fails(2, &["meters.unit", "leave it unset"]);
    scratch.run(&format!("{METERS} --set meters.unit=Wh --output other")).succeeds();
}

#[test]
fn a_day_sent_again_is_a_correction_whatever_its_status_and_message_ids() {
    let first = hourly(1, 0..1, |_, _, _| 1.0).into_iter().map(|line| line + ",estimated");
    let again = hourly(1, 0..1, |_, _, _| 2.0).into_iter().map(|line| line + ",read");
    let lines = first.chain(again).enumerate().map(|(number, line)| format!("{line},x{number}"));
    let scratch = with_csv("meter,time,kwh,status,message", lines);
    scratch.run(METERS).succeeds();
    assert_eq!(latest(&scratch, "members")[0]["total_kwh"], 48.0);
    assert_eq!(scratch.sum("out/intake", "duplicate"), 24);
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let scratch = with_csv(HEADER, hourly(1, 0..1, |_, _, _| 1.0));
    for (setting, saying) in [
        ("meters.slot=1s", "288 slots"),
        ("meters.slot=7h", "meters.slot"),
        ("meters.hours=09:00-18:30", "meters.slot"),
        ("meters.hours=22:00-06:00", "meters.hours"),
        ("window.slide=6h", "whole days"),
        ("meters.cumulative=true --set meters.unit=W", "meters.unit"),
        ("series.reduction=pca", "pca:10"),
        ("series.reduction=pca:3 --set cluster.method=schedules", "agglomerative"),
        ("cluster.count=0", "cluster.count"),
        ("cluster.method=tsne-dbscan --set cluster.eps=nan", "cluster.eps"),
    ] {
        scratch.run(&format!("{METERS} --set {setting}")).fails(2, &[saying]);
    }
}

#[test]
fn a_second_register_that_runs_only_at_noon_is_noticed() {
    let offtake = hourly(1, 0..3, |_, _, _| 2.0).into_iter().map(|line| line + ",offtake");
    let noon = hourly(1, 0..3, |_, _, _| 0.5).into_iter().enumerate().filter(|(at, _)| (10..15).contains(&(at % 24)));
    let scratch = with_csv("meter,time,kwh,direction", offtake.chain(noon.map(|(_, line)| line + ",heating")));
    scratch.run(METERS).fails(1, &["`direction`"]);
}

#[test]
fn two_files_or_two_columns_of_energy_are_never_taken_for_one_meter() {
    let scratch = Scratch::new();
    let day = |header: &str, cells: &str| -> Vec<String> {
        [header.to_owned()].into_iter().chain((0..24).map(|hour| format!("2024-01-01T{hour:02}:00,{cells}"))).collect()
    };
    scratch.write_lines("library.csv", day("time,kwh", "1"));
    scratch.write_lines("gym.csv", day("time,kwh", "2"));
    scratch.run("run --kind meters -i library.csv gym.csv").fails(1, &["gym.csv, library.csv", "fields.id=file:name"]);
    scratch.run("run --kind meters -i library.csv gym.csv --set fields.id=file:name").succeeds();
    let members = latest(&scratch, "members");
    assert_eq!(
        [column(&members, "entity"), column(&members, "total_kwh")],
        [json!(["gym", "library"]), json!([48.0, 24.0])]
    );

    scratch.write_lines("both.csv", day("time,actual_kwh,budget_kwh", "1,2"));
    scratch.run("run --kind meters -i both.csv -o other").fails(1, &["fields.value=actual_kwh", "budget_kwh"]);
}

#[test]
fn two_meters_for_a_week_show_all_three_of_their_schedules() {
    let lines = (0..7 * 24).flat_map(|at| {
        let (day, hour) = (1 + at / 24, at % 24);
        let states = [("office", day <= 5 && (8..18).contains(&hour)), ("bakery", !(6..20).contains(&hour))];
        states.map(|(meter, on)| format!("{meter},2024-01-0{day}T{hour:02}:00,{}", if on { 9 } else { 1 }))
    });
    let scratch = with_csv(HEADER, lines);
    for settings in ["", "--set cluster.count=3", "--set cluster.method=agglomerative"] {
        drop(std::fs::remove_dir_all(scratch.path("out")));
        scratch.run(&format!("run --kind meters -i in.csv {settings}")).succeeds();
        let labels = column(&latest(&scratch, "clusters"), "label");
        assert_eq!(labels, json!(["on 20:00–06:00", "on 08:00–18:00", "off (base load)"]), "{settings}");
    }
}
