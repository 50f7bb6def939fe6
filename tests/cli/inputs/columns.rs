//! A number or a date that can be read in two ways is settled by its own column.

use super::{members, refused};
use crate::harness::Scratch;

fn total_kwh(file: &str, settings: &str) -> f64 {
    let scratch = Scratch::new();
    scratch.write("input", file);
    scratch.run(&format!("run --kind meters --input input {settings}")).succeeds();
    let total: f64 = scratch.table("out/members").iter().map(|row| row["total_kwh"].as_f64().unwrap()).sum();
    (total * 1000.0).round() / 1000.0
}

#[test]
fn a_comma_in_another_column_does_not_turn_a_fraction_into_thousands() {
    assert_eq!(total_kwh("time,kwh,rooms\n2024-03-01 10:00,4.125,\"3,4\"\n", ""), 4.125);
    let nested = r#"{"time":"2024-03-01 10:00","read":{"kwh":"4.125","rooms":"3,4"}}"#;
    assert_eq!(total_kwh(nested, "--set fields.value=read.kwh"), 4.125);
}

#[test]
fn another_column_does_not_settle_what_the_numbers_own_leaves_open() {
    for (delimiter, kwh, other, mark) in [("\t", "4,125", "2.5", "comma"), (";", "4.125", "3,4", "point")] {
        let file = format!("time;kwh;firmware\n2024-03-01 10:00;{kwh};{other}\n").replace(';', delimiter);
        refused(&file, "--kind meters", &["line 2", kwh, "source.decimal"]);
        assert_eq!(total_kwh(&file, &format!("--set source.decimal={mark}")), 4.125);
    }
}

#[test]
fn a_decimal_comma_in_another_column_puts_a_point_in_doubt() {
    for (delimiter, cost) in [("\t", "0,45"), ("|", "3,4"), (",", "\"0,45\""), (",", "\"1.200,5\"")] {
        let file = |second| {
            format!("time;Wh;cost\n2024-03-01 10:00;2.400;\n2024-03-01 11:00;{second};{cost}\n").replace(';', delimiter)
        };
        refused(file("950"), "--kind meters", &["line 2", "2.400", "source.decimal"]);
        assert_eq!(total_kwh(&file("950"), "--set source.decimal=comma"), 3.35);
        assert_eq!(total_kwh(&file("997.6"), ""), 1.0);
    }
}

#[test]
fn between_semicolons_a_comma_is_the_decimal_mark_unless_its_column_shows_otherwise() {
    for other in ["4,5", "2.5", "x"] {
        assert_eq!(total_kwh(&format!("time;kwh;note\n2024-03-01 10:00;1,100;{other}\n"), ""), 1.1);
    }
    assert_eq!(total_kwh("time;kwh\n2024-03-01 10:00;1,100\n2024-03-01 11:00;0.5\n", ""), 1100.5);
}

#[test]
fn the_slots_of_a_wide_row_are_one_column() {
    for slots in ["00:00;12:00", "00:00-12:00;12:00-24:00"] {
        assert_eq!(total_kwh(&format!("date;firmware;{slots}\n2024-03-01;2.5;4,125;0,5\n"), ""), 4.625);
    }
}

#[test]
fn a_column_of_like_dates_settles_the_order_and_a_remark_does_not() {
    let first_of_march = ["1 2024-03-01T00:00:00Z"];
    assert_eq!(members("id,date,until,text\n1,01/03/2024,13/03/2024,a\n", ""), first_of_march);
    assert_eq!(members("id,date,version,text\n1,01.03.2024,1.13.24,a\n", ""), first_of_march);
    let settings = "--kind posts --set fields.time=date";
    refused("date,text\n01/03/2024,03/13/2024\n02/03/2024,hello\n", settings, &["line 2", "source.dates"]);
    refused("date,other,text\n01.03.2024,03.13.2024,a\n", settings, &["line 2", "source.dates"]);
}
