//! Files whose times lie far from each other, or from the output's windows.

use serde_json::{Value, json};

use crate::broker::{Broker, outcomes};
use crate::feed::posts;
use crate::harness::{Scratch, files_below};

const POSTS: &str = "run --kind posts --set window.size=30m --set window.slide=10m";

fn readings(date: &str, hours: usize) -> Vec<String> {
    (0..hours).map(|hour| format!("a,{date}T{hour:02}:00:00Z,{}", 1 + hour % 5)).collect()
}

fn run_meters(scratch: &Scratch, name: &str, lines: &[Vec<String>]) -> String {
    scratch.write_lines(name, std::iter::once(&"meter,time,kwh".to_owned()).chain(lines.iter().flatten()));
    scratch.run(&format!("run --kind meters -i {name}")).succeeds().stderr
}

fn dated(id: &str, date: &str) -> Value {
    json!({"id": id, "created_at": format!("{date}T12:00:00Z"), "text": "storm"})
}

#[test]
fn a_mistyped_date_is_rejected_and_the_next_file_is_not_late() {
    let scratch = Scratch::new();
    let log = run_meters(&scratch, "1.csv", &[readings("2024-01-01", 24), readings("2024-11-01", 1)]);
    assert!(log.contains("1.csv") && log.contains("line 26"), "{log}");
    run_meters(&scratch, "2.csv", &[readings("2024-01-02", 24)]);
    assert_eq!(outcomes(&scratch), [48, 0, 0, 0, 1]);
    let reject = &scratch.table("out/rejects")[0];
    assert_eq!(
        json!([reject["source_offset"], reject["reason"], reject["raw"]]),
        json!([26, "future", "a,2024-11-01T00:00:00Z,1"])
    );
    assert_eq!(scratch.table("out/intake")[0]["last_event_time"], "2024-01-01T23:00:00Z");

    run_meters(&scratch, "own.csv", &[readings("2024-11-01", 1)]);
    assert_eq!(outcomes(&scratch), [49, 0, 0, 0, 1]);
}

#[test]
fn several_strays_anywhere_in_the_input_neither_close_windows_nor_choose_them() {
    let (scratch, mut records) = (Scratch::new(), posts(600..660, 60));
    scratch.write_lines("clean.jsonl", &records);
    for (at, date) in [(0, "2024-05-03"), (20, "2025-03-01"), (40, "2025-03-01"), (50, "2024-03-11")] {
        records.insert(at, dated(&format!("stray{at}"), date));
    }
    scratch.write_lines("in.jsonl", &records);
    scratch.run("run --kind posts -i in.jsonl").succeeds();
    scratch.run("run --kind posts -i clean.jsonl -o clean").succeeds();
    assert_eq!((outcomes(&scratch), scratch.table("out/members")), ([60, 0, 0, 0, 4], scratch.table("clean/members")));
}

#[test]
fn a_wide_row_with_a_mistyped_date_is_one_stray() {
    let scratch = Scratch::new();
    let header: String = (0..24).map(|hour| format!(",{hour:02}:00")).collect();
    let dates = (1..=14).map(|day| format!("2024-01-{day:02}")).chain(["2024-10-15".to_owned()]);
    let rows = dates.map(|date| format!("a,{date}{}", ",1".repeat(24)));
    scratch.write_lines("in.csv", std::iter::once(format!("meter,date{header}")).chain(rows));
    scratch.run("run --kind meters -i in.csv --set timezone=Asia/Tokyo").succeeds();
    assert_eq!(outcomes(&scratch), [14 * 24, 0, 0, 0, 24]);
}

#[test]
fn each_post_of_a_page_counts() {
    for (later, rejected) in [(40, 0), (2, 2)] {
        let scratch = Scratch::new();
        let page = |date, posts| {
            let posts: Vec<_> = (0..posts).map(|id| dated(&format!("{date}-{id}"), date)).collect();
            json!({"data": posts, "meta": {"result_count": posts.len()}})
        };
        let pages = (1..=12).map(|day| format!("2024-01-{day:02}")).collect::<Vec<_>>();
        scratch.write_lines(
            "in.jsonl",
            pages.iter().map(|date| page(date.as_str(), 5)).chain([page("2024-11-01", later)]),
        );
        scratch.run("run --kind posts -i in.jsonl").succeeds();
        assert_eq!(outcomes(&scratch), [60 + later - rejected, 0, 0, 0, rejected]);
    }
}

#[test]
fn stored_events_show_up_a_stray_in_a_small_file_but_not_in_a_run_of_strays_alone() {
    for size in ["1d", "3d"] {
        let scratch = Scratch::new();
        let run = |name: &str, dates: &[&str]| {
            scratch.write_lines(name, dates.iter().enumerate().map(|(id, date)| dated(&format!("{name}{id}"), date)));
            scratch
                .run(&format!("run --kind posts -i {name} --set window.size={size} --set window.slide=1d"))
                .succeeds();
        };
        run("first", &["2024-01-01"; 12]);
        run("small", &["2024-01-02", "2024-11-02", "2025-06-02"]);
        run("next", &["2024-01-03"]);
        assert_eq!(outcomes(&scratch), [14, 0, 0, 0, 2]);
        run("own", &["2024-11-02", "2025-06-02"]);
        assert_eq!(outcomes(&scratch), [16, 0, 0, 0, 2]);
    }
}

#[test]
fn small_files_on_a_sparse_output_lose_nothing() {
    let scratch = Scratch::new();
    for (name, dates) in [
        ("1", (1..=12).map(|month| format!("2023-{month:02}-01")).collect()),
        ("2", vec!["2023-12-03".to_owned(), "2024-02-01".to_owned()]),
    ] {
        scratch.write_lines(name, dates.iter().map(|date| dated(date, date)));
        scratch.run(&format!("{POSTS} -i {name}")).succeeds();
    }
    assert_eq!(outcomes(&scratch), [14, 0, 0, 0, 0]);
}

#[test]
fn an_old_gap_or_a_date_mistyped_into_the_past_hides_no_stray() {
    for old in [readings("2023-01-01", 1), readings("2023-10-01", 24)] {
        let (scratch, sound) = (Scratch::new(), old.len() as i64 + 24);
        run_meters(&scratch, "1.csv", &[old, readings("2024-01-01", 24), readings("2024-11-01", 1)]);
        assert_eq!(outcomes(&scratch), [sound, 0, 0, 0, 1]);
    }
}

#[test]
fn data_may_pause_as_long_as_it_just_has_until_it_is_steady_again() {
    for (days, rejected) in [(2, 0), (8, 1)] {
        let scratch = Scratch::new();
        let resumed = (1..=days).flat_map(|day| readings(&format!("2024-01-{day:02}"), 24)).collect();
        run_meters(&scratch, "1.csv", &[readings("2022-01-01", 24), resumed, readings("2024-03-01", 1)]);
        assert_eq!(outcomes(&scratch), [24 * (1 + days) + 1 - rejected, 0, 0, 0, rejected]);
    }
}

#[test]
fn replies_that_come_days_after_a_burst_are_no_strays() {
    let scratch = Scratch::new();
    scratch.write_lines(
        "in.jsonl",
        [posts(600..650, 60), vec![dated("a", "2024-03-02"), dated("b", "2024-03-07")]].concat(),
    );
    scratch.run(&format!("{POSTS} -i in.jsonl")).succeeds();
    assert_eq!(outcomes(&scratch), [52, 0, 0, 0, 0]);
}

#[test]
fn a_stray_in_a_topic_is_rejected_when_its_end_is_flushed() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let source = format!("--set source.brokers={} --set source.topic=posts", broker.cluster.bootstrap_servers());
    for records in [[posts(600..630, 60), vec![dated("stray", "2024-11-01")]].concat(), posts(630..660, 60)] {
        broker.send(0, records);
        scratch.run(&format!("{POSTS} {source} --until-end --flush")).succeeds();
    }
    assert_eq!((outcomes(&scratch), &scratch.table("out/rejects")[0]["source_offset"]), ([60, 0, 0, 0, 1], &json!(30)));
}

#[test]
fn a_real_gap_and_a_short_file_after_another_lose_nothing() {
    let scratch = Scratch::new();
    run_meters(&scratch, "1.csv", &[readings("2024-01-01", 24), readings("2024-01-02", 24), readings("2024-06-01", 6)]);
    run_meters(&scratch, "2.csv", &[readings("2024-11-01", 2)]);
    assert_eq!(outcomes(&scratch), [56, 0, 0, 0, 0]);
    let days = scratch.table("out/members").into_iter().filter(|day| day["first_seen"] == true);
    assert_eq!(days.map(|day| day["readings"].as_i64().unwrap()).sum::<i64>(), 56);
}

#[test]
fn sparse_files_lose_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for rows in [2, 5, 11, 14, 30] {
        let scratch = Scratch::new();
        let date = |_| format!("{}-{:02}-{:02}", random.u32(2020..2024), random.u32(1..13), random.u32(1..29));
        let records = (0..rows).map(date).enumerate().map(|(id, date)| dated(&id.to_string(), &date));
        scratch.write_lines("in.jsonl", records);
        scratch.run("run --kind posts -i in.jsonl --set window.size=1h --set window.slide=1h").succeeds();
        assert_eq!(scratch.table("out/members").len(), rows);
    }
}

#[test]
fn a_file_that_is_mostly_older_than_the_open_windows_is_refused_and_both_ways_out_work() {
    let scratch = Scratch::new();
    scratch.write_lines("new.jsonl", posts(700..730, 60));
    scratch.write_lines("newer.jsonl", posts(730..800, 10));
    scratch.write_lines("old.jsonl", [posts(600..660, 60), posts(800..810, 60)].concat());
    scratch.run(&format!("{POSTS} -i new.jsonl")).succeeds();
    let before = files_below(&scratch.path("out"));
    let again = |more: &str| scratch.run(&format!("{POSTS} -i new.jsonl newer.jsonl old.jsonl {more}"));
    again("").fails(1, &["old.jsonl", "60 of its 70", "repeats or corrects", "--output", "window.max_late=1"]);
    assert_eq!(files_below(&scratch.path("out")), before);

    again("--output other").succeeds();
    assert_eq!(scratch.sum("other/intake", "accepted"), 520);
    again("--set window.max_late=1").succeeds();
    assert_eq!(outcomes(&scratch), [460, 0, 0, 0, 60]);
    again("").succeeds();
}

#[test]
fn an_export_of_readings_may_repeat_days_that_have_left_the_window() {
    let scratch = Scratch::new();
    run_meters(&scratch, "1.csv", &[readings("2024-06-01", 24)]);
    run_meters(&scratch, "2.csv", &[readings("2024-01-01", 24), readings("2024-06-02", 12)]);
    assert_eq!(outcomes(&scratch), [36, 24, 0, 0, 0]);
}
