//! Tables of readings and prices in other shapes than a row for each.

use super::{at, day, days, hourly, kwh, members, refused};
use crate::harness::Scratch;

fn joined(cells: impl Iterator<Item = impl ToString>) -> String {
    cells.map(|cell| cell.to_string()).collect::<Vec<_>>().join(",")
}

#[test]
fn each_column_is_a_meter_but_for_totals_and_other_numbers() {
    for header in [
        "time,Depot (kWh),Pool (kWh),Total (kWh)",
        "Zeit,Depot,Pool,Temperature",
        "time,Depot_kwh,Pool_kwh,cost",
        "Name,Depot,Pool,Total\nTimestamp,kWh,kWh,kWh",
        "Site,Depot,Pool,Total\n,[kWh],[kWh],[kWh]",
    ] {
        let file = hourly(header, |hour, kwh| format!("{},{kwh},{},{}", at(hour), 2.0 * kwh, 3.0 * kwh));
        assert_eq!(days(file, ""), [day("Depot", 1.0), day("Pool", 2.0)], "{header}");
    }
}

#[test]
fn tariffs_are_added_and_an_export_is_taken_away() {
    let row = |hour, kwh: f64| format!("{},{},{},{kwh}", at(hour), kwh / 2.0, 1.5 * kwh);
    assert_eq!(days(hourly("time,Day kWh,Night kWh,Export kWh", row), ""), [day("meter", 1.0)]);
    assert_eq!(days(hourly("time,a,b,c", row), "--set fields.value=a,b --set fields.export=c"), [day("meter", 1.0)]);
    let merged = ",Depot,,Pool\ntime,Import (kWh),Export (kWh),Import (kWh)";
    let file = hourly(merged, |hour, kwh| format!("{},{},{kwh},{kwh}", at(hour), 2.0 * kwh));
    assert_eq!(days(file, "")[0], day("Depot", 1.0));
}

#[test]
fn columns_that_may_be_views_of_one_thing_are_not_added_or_taken_for_meters() {
    for header in
        ["time,Energy (kWh),Reading (kWh)", "time,Actual (kWh),Forecast (kWh)", "time,Import kWh,Import T1 kWh"]
    {
        let file = hourly(header, |hour, kwh| format!("{},{kwh},{kwh}", at(hour)));
        refused(file, "--kind meters", &["line 2", "fields.value=", "fields.columns="]);
    }
    refused(
        hourly("Zähler,Zeit,Arbeit", |hour, kwh| format!("7,{},{kwh}", at(hour))),
        "--kind meters",
        &["fields.value=Arbeit"],
    );
}

#[test]
fn a_column_for_each_time_may_be_a_clock_a_number_or_a_date() {
    let row = joined((0..24).map(kwh));
    for (names, date) in [
        (joined(1..=24), "2024-03-18"),
        (joined((1..=24).map(|hour| format!("HE{hour:02}"))), "18/03/2024"),
        (joined((0..24).map(|hour| format!("{}:00 {}M", (hour + 11) % 12 + 1, ["A", "P"][hour / 12]))), "2024-03-18"),
        (joined((0..24).map(at)), "north"),
    ] {
        assert_eq!(days(format!("meter,day,{names}\nA,{date},{row}\n"), ""), [day("A", 1.0)], "{names}");
    }
    let transposed = hourly("Time,18/03/2024,19/03/2024", |hour, kwh| format!("{hour:02}:00,{kwh},"));
    assert_eq!(days(transposed, ""), [day("meter", 1.0)]);
}

#[test]
fn an_end_is_known_by_its_name_or_by_hours_that_run_to_24() {
    let files = [
        hourly("Interval End,kwh", |hour, kwh| format!("{},{kwh}", at(hour + 1))),
        hourly("End,Start,kwh", |hour, kwh| format!("{},{},{kwh}", at(hour + 1), at(hour))),
        hourly("time,kwh", |hour, kwh| format!("2024-03-18 {:02}:00,{kwh}", hour + 1)),
        hourly("date,time,kwh", |hour, kwh| format!("2024-03-18,{}:00,{kwh}", hour + 1)),
        hourly("date,time,kwh", |hour, kwh| format!("2024-03-18,{:02}:00,{kwh}", (hour + 1) % 24)),
        hourly("date,time,kwh", |hour, kwh| format!("2024-03-18,{hour:02}:00-{:02}:00,{kwh}", hour + 1)),
        hourly("date,hour,kwh", |hour, kwh| format!("2024-03-18,{},{kwh}", hour + 1)),
        hourly("date,hour,kwh", |hour, kwh| format!("2024-03-18,{hour},{kwh}")),
        hourly("date,time,kwh", |hour, kwh| format!("20240318,{},{kwh}", 10_000 * hour)),
        hourly("time,hour,kwh", |hour, kwh| format!("{}:00,{},{kwh}", at(hour), hour + 1)),
    ];
    files.iter().for_each(|file| assert_eq!(days(file, ""), [day("meter", 1.0)], "{file}"));
    assert_eq!(days(&files[0], "--set meters.stamp=start").len(), 2);
}

#[test]
fn a_day_of_25_numbered_hours_is_one_day() {
    let file = (1..=25).fold("Fecha;Hora;kWh\n".to_owned(), |file, hour| file + &format!("27/10/2024;{hour};1\n"));
    assert!(
        matches!(&days(file, "--set timezone=Europe/Madrid")[..], [one] if one.starts_with("meter/2024-10-27: 25.0 kWh"))
    );
}

#[test]
fn a_unit_may_stand_in_a_name_a_type_a_second_row_or_a_title() {
    for (header, rest) in [
        ("time,energyWh", ""),
        ("time,value,Read type", ",Import (Wh)"),
        ("time,value\n,Wh", ""),
        ("Unit: Wh\n\ntime,value", ""),
    ] {
        let file = hourly(header, |hour, kwh| format!("{},{}{rest}", at(hour), 1000.0 * kwh));
        assert_eq!(days(file, ""), [day("meter", 1.0)], "{header}");
    }
    assert_eq!(
        days(hourly("time,value", |hour, kwh| format!("{},{} Wh", at(hour), 1000.0 * kwh)), ""),
        [day("meter", 1.0)]
    );
    assert_eq!(
        days(hourly("Supply: 9 MW\ntime,value", |hour, kwh| format!("{},{kwh}", at(hour))), ""),
        [day("meter", 1.0)]
    );
}

#[test]
fn meters_that_read_the_same_are_not_merged_for_want_of_a_usual_name() {
    let file = hourly("Zählpunkt,time,kwh", |hour, kwh| format!("A,{0},{kwh}\nB,{0},{kwh}", at(hour)));
    refused(file, "--kind meters", &["fields.id=Zählpunkt"]);
}

#[test]
fn a_table_without_a_header_is_refused_until_its_columns_are_named() {
    let file = "7|2024-03-01T10:00:00Z|ferry, again\n8|2024-03-01T10:01:00Z|storm\n";
    refused(file, "--kind posts", &["line 1", "source.columns=id,time,text"]);
    assert_eq!(
        members(file, "--set source.columns=id,time,text"),
        ["7 2024-03-01T10:00:00Z", "8 2024-03-01T10:01:00Z"]
    );
}

fn price(ticker: usize, day: usize) -> f64 {
    100.0 + ((day * [7, 7, 3, 3][ticker] + ticker / 2) % 5) as f64 + ticker as f64
}

const TICKERS: [&str; 4] = ["AAA", "OPEN", "SYM", "LOW"];

/// Each cluster's label and index.
fn indices(files: &[(String, String)]) -> Vec<String> {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, file)| scratch.write(&format!("in/{name}"), file));
    scratch.run("run --kind prices --input in --set window.size=all --set cluster.count=2").succeeds();
    assert_eq!(scratch.sum("out/intake", "accepted"), 80);
    scratch.table("out/clusters").iter().map(|row| format!("{} {}", row["label"], row["profile"])).collect()
}

#[test]
fn prices_in_any_shape_give_the_same_clusters() {
    let date = |day: usize| format!("2024-03-{:02}", day + 1);
    let table = |header: &str, row: &dyn Fn(usize) -> String| {
        (0..20).fold(format!("{header}\n"), |file, day| file + &row(day) + "\n")
    };
    let one = |file: String| indices(&[("all.csv".to_owned(), file)]);
    let long = |clocks: [&'static str; 4]| {
        let row = |day, at: usize| format!("{}{},{},{}", date(day), clocks[at], TICKERS[at], price(at, day));
        one(table("Date,Ticker,Close", &|day| (0..4).map(|at| row(day, at)).collect::<Vec<_>>().join("\n")))
    };
    let (plain, all) = (long([""; 4]), |day| joined((0..4).map(|at| price(at, day))));
    assert_eq!(long([" 00:00:00+09:00", " 00:00:00-05:00", " 10:00:00+11:00", " 16:00:00-08:00"]), plain);
    assert_eq!(one(table("Date,AAA,OPEN,SYM,LOW", &|day| format!("{},{}", date(day), all(day)))), plain);
    let levels =
        "Price,Open,Open,Open,Open,Close,Close,Close,Close\nTicker,AAA,OPEN,SYM,LOW,AAA,OPEN,SYM,LOW\nDate,,,,,,,,";
    assert_eq!(one(table(levels, &|day| format!("{},1,2,3,4,{}", date(day), all(day)))), plain);
    let paths = (0..4).map(|at| format!("{},{}\n", TICKERS[at], joined((0..20).map(|day| price(at, day)))));
    assert_eq!(one(format!("Company,{}\n{}", joined((0..20).map(date)), paths.collect::<String>())), plain);
    let own = |at: usize| {
        (format!("{}.csv", TICKERS[at]), table("Date,Open,Close", &|day| format!("{},1,{}", date(day), price(at, day))))
    };
    assert_eq!(indices(&[0, 1, 2, 3].map(own)), plain);
}

#[test]
fn a_whole_time_goes_before_the_date_beside_it_but_that_of_an_update_does_not() {
    let whole = hourly("Date,Period Start,Period End,kWh", |hour, kwh| {
        format!("2024-03-18,{},{},{kwh}", at(hour), at(hour + 1))
    });
    let halves = hourly("Date,Hour,Update time,kWh", |hour, kwh| {
        format!("2024-03-18,{} {}M,{},{kwh}", (hour + 11) % 12 + 1, ["A", "P"][hour / 12], at(40))
    });
    assert_eq!([days(whole, ""), days(halves, "")], [[day("meter", 1.0)], [day("meter", 1.0)]]);
}

#[test]
fn a_short_day_keeps_all_its_numbered_hours_however_they_are_counted() {
    for last in [23, 24] {
        let hours = (1..=24)
            .map(|hour| (30, hour))
            .chain((1..=last).filter(|&hour| last == 23 || hour != 3).map(|hour| (31, hour)));
        let file =
            hours.fold("date,hour,kwh\n".to_owned(), |file, (day, hour)| file + &format!("2024-03-{day},{hour},1\n"));
        assert!(days(file, "--set timezone=Europe/Madrid")[1].starts_with("meter/2024-03-31: 23.0 kWh"), "{last}");
    }
}

#[test]
fn registers_of_import_and_export_are_not_taken_for_amounts() {
    let file = hourly("time,Import kWh,Export kWh", |hour, _| {
        format!("{},{},{}", at(hour), 3000 + hour, 700 + 3 * (hour / 12))
    });
    refused(file, "--kind meters", &["`Import kWh`", "meters.cumulative=true"]);
}

#[test]
fn a_row_that_says_export_is_a_meter_of_its_own_unless_the_settings_sort_the_rows() {
    let file = hourly("meter,time,Direction,kwh", |hour, kwh| format!("A,{0},Import,{kwh}\nA,{0},Export,1", at(hour)));
    let sold = |name: &str, total: &str, slot: &str| format!("{name}/2024-03-18: {total} kWh, {}", slot.repeat(24));
    assert_eq!(days(&file, ""), [day("A", 1.0), sold("A export", "-24.0", "-")]);
    assert!(days(&file, "--set source.filter.Direction=Export")[0].starts_with("A/2024-03-18: 24.0 kWh"));
}

#[test]
fn ids_and_rows_of_units_make_no_meters_and_no_dates() {
    let coded =
        hourly("Piste,Tuote,Alku,Määrä", |hour, kwh| format!("643000000000000001,8716867000030,{},{kwh}", at(hour)));
    assert_eq!(days(coded, ""), [day("Määrä", 1.0)]);
    let (names, units) = (joined((0..24).map(|hour| format!("{hour:02}:00"))), ",kWh".repeat(24));
    let file = format!("Meter,Date,{names}\n-,-{units}\n1200000000001,2024-03-18,{}\n", joined((0..24).map(kwh)));
    assert_eq!(days(file, ""), [day("1200000000001", 1.0)]);
}

#[test]
fn a_meters_name_is_not_taken_for_its_unit() {
    for [first, second] in [["Depot", "Power House"], ["Wing (E)", "Wing (W)"]] {
        let rows = (0..48).map(|half| format!("{}:{:02},1,1\n", &at(half / 2)[..13], 30 * (half % 2)));
        let file = format!("time,{first},{second}\n") + &rows.collect::<String>();
        let totals = days(file, "");
        assert!(totals.len() == 2 && totals.iter().all(|day| day.contains("48.0 kWh")), "{totals:?}");
    }
}

#[test]
fn each_meter_may_have_a_column_of_times_of_its_own() {
    let later = |hour: usize| (hour + 5) % 24;
    for header in ["Time,Depot,Time,Pool", "Time,Depot,Time.1,Pool"] {
        let file =
            hourly(header, |hour, own| format!("{},{own},{},{}", at(hour), at(later(hour)), 2.0 * kwh(later(hour))));
        assert_eq!(days(file, ""), [day("Depot", 1.0), day("Pool", 2.0)], "{header}");
    }
}

#[test]
fn a_meter_that_begins_late_is_not_left_out() {
    let row = |hour: usize| format!("{},1,{}\n", at(hour), if hour < 192 { "offline" } else { "2" });
    let scratch = Scratch::new();
    scratch.write("input", (0..216).map(row).fold("time,Depot,Pool\n".to_owned(), |file, row| file + &row));
    scratch.run("run --kind meters --input input --set window.size=all").succeeds();
    assert!(super::days_of(&scratch).iter().any(|day| day.starts_with("Pool/2024-03-26: 48.0")));
}

#[test]
fn a_row_of_totals_is_no_meter() {
    let header = joined(std::iter::once("Site".to_owned()).chain((0..24).map(at)));
    let row = |name: &str, times: f64| format!("{name},{}\n", joined((0..24).map(|hour| times * kwh(hour))));
    let file = format!("{header}\n{}{}{}", row("Depot", 1.0), row("Pool", 2.0), row("Grand Total", 3.0));
    assert_eq!(days(file, ""), [day("Depot", 1.0), day("Pool", 2.0)]);
}
