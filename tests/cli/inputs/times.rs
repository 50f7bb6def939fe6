//! Finding the time, and reading it as the file means it.

use super::{members, refused};

const TENTH_HOUR: [&str; 1] = ["1 2024-03-01T10:00:00Z"];

#[test]
fn a_date_that_the_file_leaves_open_stops_the_run_until_a_setting_settles_it() {
    let file = "id,date,text\n1,03/03/2024,a\n2,01/03/2024,b\n";
    refused(file, "--kind posts", &["line 3", "01/03/2024", "source.dates"]);
    assert_eq!(members(file, "--set source.dates=month-first")[1], "2 2024-01-03T00:00:00Z");
}

#[test]
fn a_column_with_both_orders_settles_nothing() {
    refused("date,text\n13/03/2024,a\n03/13/2024,b\n01/03/2024,c\n", "--kind posts", &["line 4", "source.dates"]);
}

#[test]
fn a_date_and_a_time_of_day_are_joined() {
    for names in ["Date,Time", "From (date),From (time)", "Datum,Uhrzeit", "Day,Time"] {
        assert_eq!(members(format!("id,{names},text\n1,01.03.2024,10:00,a\n"), ""), TENTH_HOUR, "{names}");
    }
    let file = "id,a,b,c,text\n1,2020-01-01,2024-03-01 00:00:00,10:00 AM,a\n";
    assert_eq!(members(file, "--set fields.date=b --set fields.time=c"), TENTH_HOUR);
}

#[test]
fn the_one_column_of_times_is_the_time_whatever_its_name() {
    assert_eq!(members("id,Gesendet,text\n1,2024-03-01 10:00,a\n", ""), TENTH_HOUR);
    assert_eq!(members(r#"{"id":1,"user":1709280000,"created_utc":1709287200,"text":"a"}"#, ""), TENTH_HOUR);
    assert_eq!(members("id,text\n1,2024-03-01\n2,b\n3,c\n", ""), ["1 null", "2 null", "3 null"]);
}

#[test]
fn two_columns_of_times_need_a_choice() {
    let file = "id,sent,seen,text\n1,2024-03-01 10:00,2024-03-02 10:00,a\n";
    refused(file, "--kind posts", &["fields.time", "seen, sent"]);
    assert_eq!(members(file, "--set fields.time=sent"), TENTH_HOUR);
    assert_eq!(members(file, "--set fields.time=none"), ["1 null"]);
}

#[test]
fn a_column_that_says_utc_is_not_local() {
    assert_eq!(members("id,Time (UTC),text\n1,2024-03-01 10:00,a\n", "--set timezone=Asia/Tokyo"), TENTH_HOUR);
    assert_eq!(members("id,Time,text\n1,2024-03-01 19:00,a\n", "--set timezone=Asia/Tokyo"), TENTH_HOUR);
}

#[test]
fn a_spreadsheets_day_numbers_are_read_on_request() {
    let file = "id;date;text\n1;45352,416666667;a\n";
    refused(file, "--kind posts", &["line 2", "source.dates=spreadsheet"]);
    assert_eq!(members(file, "--set source.dates=spreadsheet"), TENTH_HOUR);
}

#[test]
fn full_width_digits_and_loose_accents_are_the_usual_ones() {
    assert_eq!(members("id,time,text\ne\u{301},２０２４／３／１ １０：００,a\n", ""), ["é 2024-03-01T10:00:00Z"]);
}
