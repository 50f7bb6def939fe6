//! Use out of hours, base load, unusual days, and what `show` and reports make of them.

use jiff::civil::Weekday;
use jiff::tz::TimeZone;
use serde_json::json;

use super::*;
use crate::history::{cells, printed};
use crate::reports::{assert_says, report, words};

const HEADER: &str = "meter,time,kwh";

#[test]
fn use_out_of_hours_is_that_of_the_readings_also_when_the_clocks_change() {
    let (zone, mut random) = (TimeZone::get("Europe/London").unwrap(), fastrand::Rng::with_seed(1));
    for start in ["2024-03-28T00:00:00Z", "2024-10-23T23:00:00Z"] {
        let times = (0..96 * 6).map(|step| start.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(15 * step));
        let readings = Vec::from_iter(times.map(|time| (time, f64::from(random.u8(1..40)) / 8.0)));
        let scratch = with_csv(HEADER, readings.iter().map(|(time, kwh)| format!("a,{time},{kwh}")));
        scratch.write("a.toml", "timezone = 'Europe/London'\nmeters.open = 'Mon-Fri 08:30-17:15, Sun 00:30-04:00'");
        scratch.run("run a.toml --kind meters -i in.csv").succeeds();
        let is_open = |time: Timestamp| {
            let local = zone.to_datetime(time);
            let minute = i32::from(local.hour()) * 60 + i32::from(local.minute());
            match local.weekday() {
                Weekday::Saturday => false,
                Weekday::Sunday => (30..240).contains(&minute),
                _ => (510..1035).contains(&minute),
            }
        };
        for day in scratch.history("rows") {
            let own = readings.iter().filter(|it| day["id"] == format!("a/{}", zone.to_datetime(it.0).date()));
            assert_eq!(day["out_of_hours"], own.filter(|it| !is_open(it.0)).map(|it| it.1).sum::<f64>(), "{day}");
            assert_eq!(
                day["total"],
                day["slot_amounts"].as_array().unwrap().iter().filter_map(Value::as_f64).sum::<f64>()
            );
        }
    }
}

#[test]
fn a_price_may_change_at_any_time_and_opening_hours_on_request() {
    let scratch = with_csv(HEADER, hourly(2, 0..7, |_, _, hour| office(hour)));
    scratch.run(METERS).succeeds();
    write_csv(&scratch, "next.csv", HEADER, hourly(2, 7..14, |_, _, hour| office(hour)));
    let next = "run --kind meters -i next.csv --set meters.price.MWh=250 --set meters.currency=CHF";
    scratch.run(&format!("{next} --set meters.open=always")).fails(2, &["meters.open", "--change-settings"]);
    scratch.run(next).succeeds();
    let meter = &scratch.history("meters")[0];
    assert_eq!(cells(meter, &["out_of_hours_per_week", "cost_per_week", "currency"]), json!([396.0, 99.0, "CHF"]));
    assert!(scratch.run("show out --from 2024-01-08").succeeds().stdout.contains("792.0 kWh (198 CHF) of it outside"));
    assert_says(&report(&scratch, ""), &["What to mend first", "160 kWh 40.00 CHF"]);

    for (setting, saying) in [
        ("meters.open=8am-late", "neither days nor hours"),
        ("meters.price=£0.24", "meters.currency"),
        ("meters.price=-1", "not negative"),
        ("meters.price.kW=1", "is a rate"),
        ("meters.price=80 --set meters.unit=MWh", "meters.price.MWh"),
        ("meters.segments=0", "meters.segments"),
    ] {
        scratch.run(&format!("{METERS} -o other --set {setting}")).fails(2, &[saying]);
    }
}

#[test]
fn a_day_is_unusual_by_its_meters_own_spread_and_not_when_all_move_together() {
    let mut random = fastrand::Rng::with_seed(2);
    let factors: Vec<Vec<f64>> = (0..12).map(|_| (0..45).map(|_| random.f64() - 0.5).collect()).collect();
    let factor = |meter: usize, day: usize| match (meter, day) {
        (_, 38) => 1.6,
        (0 | 1, 41) => 1.25,
        (1, _) => 1.0 + 0.3 * factors[meter][day],
        _ => 1.0 + 0.04 * factors[meter][day],
    };
    let scratch = with_csv(HEADER, hourly(12, 0..45, |meter, day, hour| office(hour) * factor(meter, day)));
    scratch.run(METERS).succeeds();
    let unusual = scratch.history("rows").into_iter().filter(|row| row["unusual"] == true);
    let late = Vec::from_iter(unusual.filter(|row| row["id"].as_str().unwrap().contains("2024-02")));
    assert_eq!(column(&late, "id"), json!(["m0/2024-02-11"]));
}

#[test]
fn an_implausible_meter_is_named_and_moves_no_headline_but_stays_in_the_totals() {
    let kwh = |meter, day, hour| office(hour) * if meter == 7 && day >= 7 { 100.0 } else { 1.0 };
    let scratch = with_csv(HEADER, hourly(20, 0..14, kwh));
    scratch.run(METERS).succeeds();
    let page = report(&scratch, "");
    assert_says(&page, &["Use in the last week was level with the first", "m7 is implausible. It read 12,800 kWh"]);
    let base: f64 = scratch.history("rows").iter().map(|row| row["base"].as_f64().unwrap()).sum();
    let all = &printed(&scratch, "show out --from 2024-01-01")["energy"]["kWh"];
    assert_eq!(cells(all, &["total", "base"]), json!([124_544.0, base]));
    assert_says(&page, &[&format!("{},{:03} kWh base load", base as u64 / 1000, base.round() as u64 % 1000)]);
    assert!(scratch.run("show out --from 2024-01-01").succeeds().stdout.contains("Implausible: m7 read 12,800 kWh"));
}

#[test]
fn a_short_pause_names_a_schedule_and_no_two_schedules_share_a_label() {
    let kwh = |meter, day, hour| if hour == 2 || (meter, hour) == (day % 4, 12 + day) || day == 0 { 1.0 } else { 9.0 };
    let scratch = with_csv(HEADER, hourly(8, 0..9, kwh));
    for (output, count) in [("out", 2), ("many", 6)] {
        scratch.run(&format!("{METERS} -o {output} --set cluster.count={count}")).succeeds();
        let clusters = scratch.table(&format!("{output}/clusters"));
        let labels = std::collections::BTreeSet::from_iter(
            clusters.iter().map(|it| cells(it, &["window_end", "label"]).to_string()),
        );
        assert_eq!(labels.len(), clusters.len());
    }
    assert_eq!(latest(&scratch, "clusters")[0]["label"], "off 02:00–03:00 only");
}

#[test]
fn one_meter_is_shown_and_reported_with_its_name_as_text() {
    let kwh = |day: usize, hour| if day % 7 >= 5 { 2.0 } else { office(hour) + f64::from((day, hour) == (9, 11)) };
    let lines = hourly(2, 0..14, |_, day, hour| kwh(day, hour));
    let scratch = with_csv(HEADER, lines.iter().map(|line| line.replace("m1", "<i>hall\u{1b}[2J")));
    scratch.run(METERS).succeeds();
    let shown = scratch.run("show out --meter m0").succeeds().stdout;
    for part in ["Peak       11.0 kW on 2024-01-10 at 11:00", "672.0 kWh, 46% of its use", "on 08:00–18:00"] {
        assert!(shown.contains(part), "{shown}");
    }
    let detail = printed(&scratch, "show out --meter m0 --to 2024-01-08");
    assert_eq!(
        json!([detail["weekday_load"][8], detail["weekend_load"][8], detail["total"]]),
        json!([10.0, 2.0, 736.0])
    );

    let page = report(&scratch, "--meter <i>hall\u{1b}[2J");
    assert!(!page.contains("<i>hall") && !page.contains('\u{1b}') && words(&page).contains("11.0 kW peak"));
    scratch.run("show out --meter M0").fails(2, &["no meter \"M0\"; it has \"m0\""]);
    scratch.run("show out --meter m0 --from 2025-01-01").fails(2, &["no day in that period"]);
}
