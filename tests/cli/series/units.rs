//! Units, export, power that is logged on change, and bills.

use serde_json::json;

use super::*;
use crate::history::cells;
use crate::reports::{assert_says, report, words};

const WITH_UNIT: &str = "meter,time,value,unit";

fn in_units(units: &[&str], days: std::ops::Range<usize>) -> Vec<String> {
    let lines = hourly(units.len(), days, |_, _, hour| office(hour));
    lines.into_iter().zip(units.iter().cycle()).map(|(line, unit)| format!("{line},{unit}")).collect()
}

#[test]
fn each_unit_is_carried_through_and_none_is_added_to_another() {
    let scratch = with_csv(WITH_UNIT, in_units(&["kWh", "m3", "Litres", "therms", "Wh"], 0..7));
    scratch.run(&format!("{METERS} --set meters.price=0.5 --set meters.currency=€")).succeeds();
    let days = Vec::from_iter(latest(&scratch, "members").into_iter().step_by(7));
    assert_eq!(column(&days, "unit"), json!(["kWh", "m³", "L", "therm", "kWh"]));
    assert_eq!(column(&days, "total"), json!([128.0, 128.0, 128.0, 128.0, 0.128]));
    assert_eq!(column(&days, "total_kwh"), json!([128.0, null, null, null, 0.128]));
    let meters = of_meters(&scratch, "meters");
    assert_eq!(cells(&meters[0], &["base_kw", "peak_kw", "cost_per_week"]), json!([2.0, 10.0, 198.0]));
    assert_eq!(cells(&meters[1], &["base_kw", "base_load", "cost_per_week"]), json!([null, 2.0, null]));

    let shown = scratch.run("show out --from 2024-01-01").succeeds().stdout;
    assert!(shown.contains("896.9 kWh used by 2 meters") && shown.contains("896.0 m³ used by 1 meter"), "{shown}");
    assert_says(&report(&scratch, ""), &["897 kWh used by 2 meters", "896 m³ used by 1 meter", "896 L used"]);
    assert!(!words(&report(&scratch, "--meter m1")).contains("kW"));
    assert!(scratch.run("explain out m1/2024-01-02").succeeds().stdout.contains("128.0 m³ used, 48.0 m³ base load"));
}

#[test]
fn a_stated_unit_is_never_replaced_by_another() {
    let scratch = with_csv(WITH_UNIT, in_units(&["m³", "", "kWh"], 0..1));
    scratch.run(&format!("{METERS} --set meters.unit=Wh")).succeeds();
    let days = latest(&scratch, "members");
    assert_eq!(
        [column(&days, "unit"), column(&days, "total")],
        [json!(["m³", "kWh", "kWh"]), json!([128.0, 0.128, 0.128])]
    );

    let scratch = with_csv(WITH_UNIT, in_units(&["°C"], 0..1));
    scratch.run(METERS).fails(1, &["line 2", "\"°C\" is not one of kWh", "meters.unit"]);
    scratch.run(&format!("{METERS} --set meters.unit=GJ")).succeeds();

    for (header, unit) in [("Gas (m³)", "m³"), ("Water [L]", "L"), ("flow m3/h", "m³"), ("Phase L kWh", "kWh")] {
        let scratch = with_csv(&format!("meter,time,{header}"), hourly(1, 0..1, |_, _, hour| office(hour)));
        scratch.run(METERS).succeeds();
        assert_eq!(cells(&scratch.history("rows")[0], &["unit", "total"]), json!([unit, 128.0]), "{header}");
    }
}

#[test]
fn a_meter_may_change_its_unit_but_not_have_two_at_once() {
    let scratch = with_csv(WITH_UNIT, [in_units(&["m3"], 0..2), in_units(&["kWh"], 2..4)].concat());
    scratch.run(METERS).succeeds();
    let days = scratch.history("rows");
    assert_eq!(
        [column(&days, "unit"), column(&days, "total")],
        [json!(["m³", "m³", "kWh", "kWh"]), json!([128.0, 128.0, 128.0, 128.0])]
    );

    let lines = (0..96).map(|half| format!("home,{},1,{}", minutes(30 * half), ["m3", "kWh"][half % 2]));
    let scratch = with_csv(WITH_UNIT, lines);
    scratch.run(METERS).fails(1, &["both m³ and kWh", "source.filter"]);
    scratch.run(&format!("{METERS} --set source.filter.unit=m3")).succeeds();
}

#[test]
fn a_late_correction_keeps_the_unit_and_changes_the_slots() {
    let scratch = with_csv(WITH_UNIT, in_units(&["m3"], 0..6));
    scratch.run(&format!("{METERS} --set window.size=2d")).succeeds();
    write_csv(&scratch, "late.csv", WITH_UNIT, [format!("m0,{},7,m3", minutes(60))]);
    scratch.run("run --kind meters -i late.csv").succeeds();
    let day = &scratch.history("rows")[0];
    assert_eq!(cells(day, &["unit", "total", "out_of_hours"]), json!(["m³", 133.0, 33.0]));
    assert_eq!(day["slot_amounts"][1], 7.0);
}

#[test]
fn import_and_export_are_kept_apart_and_the_base_is_that_of_the_night() {
    let kwh = |_, _, hour| match hour {
        7..9 | 16..18 => 0.0625,
        9..16 => -2.0,
        18..22 => 1.5,
        _ => 0.25,
    };
    let scratch = with_csv("meter,time,kwh", hourly(1, 0..7, kwh));
    scratch.run(METERS).succeeds();
    let day = &scratch.history("rows")[3];
    assert_eq!(cells(day, &["total", "imported", "exported", "base"]), json!([-5.5, 8.5, 14.0, 3.5]));
    assert_eq!(day["avoidable"], 5.0, "only the evening is above the base");
    assert_eq!(day["slots"], "000000000-------00111100");
    assert_eq!(column(&latest(&scratch, "clusters"), "label"), json!(["on 18:00–22:00, exporting 09:00–16:00"]));
    assert_eq!(scratch.history("meters")[0]["base_kw"], 0.25);
    assert_says(&report(&scratch, ""), &["59.5 kWh imported and 98.0 kWh exported in 7 days"]);
}

#[test]
fn a_power_that_is_logged_on_change_holds_until_the_next_across_midnight_and_silent_days() {
    let changes = [(0, 0), (22, 1000), (26, 0), (90, 500), (125, 0)];
    let lines = changes.map(|(hour, watts)| format!("boiler,{watts},{}", minutes(60 * hour)));
    for (header, setting) in [("last_changed", ""), ("time", "--set meters.on_change=true")] {
        for window in ["28d", "4d"] {
            let scratch = with_csv(&format!("entity_id,state,{header}"), &lines);
            scratch.run(&format!("{METERS} --set meters.unit=W --set window.size={window} {setting}")).succeeds();
            let days = scratch.history("rows");
            assert_eq!(column(&days, "total"), json!([2.0, 2.0, 0.0, 3.0, 12.0, 2.5]), "{header} {window}");
            assert!(days.iter().all(|day| day["complete"] == true), "{days:?}");
        }
    }
}

#[test]
fn bills_are_refused_and_daily_readings_have_a_total_but_no_base() {
    let bills = (0..48).map(|month| format!("home,{}-{:02}-01,{}", 2020 + month / 12, month % 12 + 1, 300 + month % 7));
    with_csv("meter,date,kwh", bills)
        .run(METERS)
        .fails(1, &["\"home\"", "readings longer than a day have no schedule"]);

    let scratch = with_csv("meter,date,kwh", (1..=9).map(|day| format!("home,2024-01-0{day},{}", 10 + day % 2)));
    scratch.run(METERS).succeeds();
    assert_eq!(cells(&scratch.history("rows")[4], &["total", "base", "out_of_hours"]), json!([11.0, null, null]));
    assert!(!words(&report(&scratch, "")).contains("base load:"));
}

#[test]
fn bills_beside_other_meters_keep_their_totals_and_are_no_waste() {
    let bills = [0, 10, 20, 30].map(|day| format!("bill,{},9000", minutes(1440 * day)));
    let scratch = with_csv("meter,time,kwh", hourly(2, 0..31, |_, _, hour| office(hour)).into_iter().chain(bills));
    assert!(scratch.run(&format!("{METERS} --set window.size=7d")).succeeds().stderr.contains("longer than a day"));
    for day in &scratch.history("rows")[..4] {
        assert_eq!(cells(day, &["total", "base", "avoidable", "slot_amounts"]), json!([9000.0, null, null, null]));
    }
    assert_says(&report(&scratch, ""), &["43,936 kWh used by 3 meters", "2,976 kWh base load: 38%"]);
}

#[test]
fn a_meter_that_falls_almost_silent_is_not_taken_for_bills() {
    let strays = [5, 9, 13, 17].map(|day| format!("m0,{},1", minutes(1440 * day)));
    let scratch = with_csv("meter,time,kwh", hourly(1, 0..2, |_, _, hour| office(hour)).into_iter().chain(strays));
    scratch.run(&format!("{METERS} --set window.size=2d")).succeeds();
    assert_eq!(scratch.history("rows").len(), 6);
}
