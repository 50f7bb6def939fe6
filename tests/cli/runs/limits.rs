//! More input than the limits on memory and groups allow.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::broker::outcomes;
use crate::feed::{posts, posts_at};
use crate::harness::{Finished, Scratch, files_below, post};

const POSTS: &str = "--kind posts --set window.size=30m --set window.slide=10m";

/// A live run over a pipe, which ends as a file does.
fn follow(scratch: &Scratch, settings: &str, records: &[Value]) -> Finished {
    let mut command = scratch.command(&format!("run -i - --follow --set metrics.listen=off {settings}"));
    let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let mut pipe = run.stdin.take().unwrap();
    let writer = std::thread::spawn(move || pipe.write_all(lines.as_bytes()));
    let finished = Finished::from(run.wait_with_output().unwrap()).succeeds();
    writer.join().unwrap().unwrap();
    finished
}

fn flood(posts: usize) -> Vec<Value> {
    (0..posts).map(|at| post(format!("flood{at}"), "10:00", "storm ferry harbour pier")).collect()
}

fn in_group(mut post: Value, town: impl ToString) -> Value {
    post["town"] = town.to_string().into();
    post
}

#[test]
fn a_live_run_rejects_a_flood_marks_its_windows_and_takes_all_that_follows() {
    let scratch = Scratch::new();
    let records = [posts(570..600, 60), flood(9_000), posts(610..700, 150)].concat();
    let run = follow(&scratch, &format!("{POSTS} --set window.max_memory=4MB"), &records);
    assert!(run.stderr.contains("window.max_memory") && run.stderr.contains("incomplete"), "{}", run.stderr);

    let rejects = scratch.table("out/rejects");
    let excess = rejects.len() as i64;
    assert!((1_000..6_000).contains(&excess), "{excess}");
    assert_eq!(outcomes(&scratch), [records.len() as i64 - excess, 0, 0, 0, excess]);
    for reject in &rejects {
        let record = &records[reject["source_offset"].as_u64().unwrap() as usize - 1];
        assert_eq!([&reject["reason"], &reject["raw"]], ["over_limit", &record.to_string()]);
        assert!(record["id"].as_str().unwrap().starts_with("flood"));
    }
    let marks: Vec<_> = scratch.table("out/windows").iter().map(|it| it["excess_count"].as_i64().unwrap()).collect();
    assert_eq!(marks[..8], [0, 0, 0, excess, excess, excess, 0, 0]);

    assert!(scratch.run("show out --window 2024-03-01T10:10").succeeds().stdout.contains("Incomplete"));
    assert!(!scratch.run("show out").succeeds().stdout.contains("Incomplete"));
    scratch.run("report out --html report.html").succeeds();
    assert!(std::fs::read_to_string(scratch.path("report.html")).unwrap().contains("In 3 of 13 windows"));
}

#[test]
fn the_mark_of_a_flood_outlives_a_restart() {
    let (scratch, settings) = (Scratch::new(), format!("{POSTS} --set window.max_memory=1MB"));
    follow(&scratch, &settings, &flood(2_000));
    follow(&scratch, &settings, &posts(610..640, 150));
    let (windows, excess) = (scratch.table("out/windows"), scratch.sum("out/intake", "rejected"));
    assert!(excess > 0);
    assert_eq!(windows.iter().map(|it| &it["excess_count"]).collect::<Vec<_>>(), [excess, excess, excess, 0]);
}

#[test]
fn a_bounded_run_over_the_limit_names_the_setting_and_commits_nothing() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", [posts(500..600, 60), flood(2_000)].concat());
    for window in [POSTS, "--kind posts --set window.size=all"] {
        scratch.run(&format!("run {window} -i in.jsonl --set window.max_memory=1MB")).fails(2, &["window.max_memory"]);
        assert!(files_below(&scratch.path("out")).is_empty());
    }
    scratch.run(&format!("run {POSTS} -i in.jsonl --set window.max_memory=10MB")).succeeds();
}

#[test]
fn a_checkpoint_over_lowered_limits_opens_whole_and_later_posts_are_taken() {
    let (scratch, settings) = (Scratch::new(), format!("{POSTS} --set group_by=town"));
    let first: Vec<_> = flood(2_000).into_iter().enumerate().map(|(at, post)| in_group(post, at % 5)).collect();
    follow(&scratch, &settings, &first);
    let later: Vec<_> = posts(610..660, 150).into_iter().map(|post| in_group(post, 0)).collect();
    follow(&scratch, &format!("{settings} --set window.max_memory=1MB --set window.max_groups=2"), &later);
    assert_eq!(outcomes(&scratch), [2_020, 0, 0, 0, 0]);
    let windows = scratch.table("out/windows");
    let third = windows.iter().filter(|window| window["window_end"] == "2024-03-01T10:30:00Z");
    assert_eq!(third.map(|window| window["row_count"].as_i64().unwrap()).sum::<i64>(), 2_008);
}

#[test]
fn only_the_groups_with_rows_in_a_window_count_towards_its_limit() {
    let scratch = Scratch::new();
    let records = posts(600..700, 60).into_iter().enumerate().map(|(at, post)| in_group(post, at / 5));
    scratch.write_lines("in.jsonl", records);
    scratch.run(&format!("run {POSTS} -i in.jsonl --set group_by=town --set window.max_groups=6")).succeeds();
    assert_eq!(outcomes(&scratch), [100, 0, 0, 0, 0]);
}

#[test]
fn a_live_run_rejects_further_groups_and_keeps_those_that_it_has() {
    let scratch = Scratch::new();
    let home = |minutes| posts(minutes, 60).into_iter().map(|post| in_group(post, "home"));
    let many = flood(50).into_iter().enumerate().map(|(at, post)| in_group(post, at));
    let odd =
        [in_group(post("long", "10:45", "storm"), "x".repeat(2_000)), in_group(post("new", "10:50", "storm"), "new")];
    let records: Vec<_> = home(590..600).chain(many).chain(home(600..645)).chain(odd).collect();
    follow(&scratch, &format!("{POSTS} --set group_by=town --set window.max_groups=4"), &records);
    assert_eq!(outcomes(&scratch), [55 + 3 + 1, 0, 0, 0, 47 + 1]);
    let rejects = scratch.table("out/rejects");
    let of_groups =
        |it: &&Value| it["reason"] == "over_limit" && it["detail"].to_string().contains("window.max_groups");
    assert_eq!(rejects.iter().filter(of_groups).count(), 47);
}

#[test]
fn floods_of_meters_tickers_and_records_are_rejected_too() {
    for (kind, window) in [("meters", "2d"), ("prices", "10d"), ("records", "2d")] {
        let scratch = Scratch::new();
        let record =
            |id: String, day: usize| json!({"id": id, "time": format!("2024-03-{day:02}T00:00:00Z"), "value": day % 3});
        let steady = |days: std::ops::Range<usize>| days.map(|day| record("steady".to_owned(), day));
        let flood = (0..4_000).map(|at| record(format!("flood{at}"), 3));
        let records: Vec<_> = steady(1..4).chain(flood).chain(steady(4..8)).collect();
        let window = format!("--set window.size={window} --set window.slide=1d");
        follow(&scratch, &format!("--kind {kind} {window} --set window.max_memory=2MB"), &records);
        let rejects = scratch.table("out/rejects");
        assert!(!rejects.is_empty() && rejects.iter().all(|it| it["raw"].to_string().contains("flood")), "{kind}");
        assert_eq!(outcomes(&scratch).iter().sum::<i64>(), 4_007, "{kind}");
    }
}

#[test]
fn readings_that_only_climb_do_not_end_a_live_run_at_its_first_window() {
    let scratch = Scratch::new();
    let reading = |hour: usize| json!({"meter": "a", "time": 1_709_251_200 + 3_600 * hour, "kwh": 5_000 + hour});
    let run = follow(&scratch, "--kind meters", &(0..96).map(reading).collect::<Vec<_>>());
    assert!(run.stderr.contains("meters.cumulative"), "{}", run.stderr);
    assert_eq!(scratch.table("out/members")[0]["reason"], "looks_cumulative");
}

#[test]
fn readings_that_come_newest_first_give_what_they_give_in_order() {
    let scratch = Scratch::new();
    let reading = |minute: usize| json!({"meter": "a", "time": 1_709_251_200 + 60 * minute, "kwh": minute / 200 % 3});
    let mut readings: Vec<_> = (0..1_440).map(reading).collect();
    follow(&scratch, "--kind meters -o ordered", &readings);
    readings.reverse();
    readings.push(reading(7));
    follow(&scratch, "--kind meters", &readings);
    assert_eq!(
        (scratch.table("out/members"), outcomes(&scratch)),
        (scratch.table("ordered/members"), [1_440, 0, 1, 0, 0])
    );
}

#[test]
fn long_posts_are_stored_in_several_segments_and_come_back_once_each() {
    let scratch = Scratch::new();
    let long = |mut post: Value| {
        post["text"] = format!("{}{}", post["text"].as_str().unwrap(), " ".repeat(900_000)).into();
        post
    };
    scratch.write_lines("first.jsonl", posts_at(36_000..36_025).into_iter().map(long));
    scratch.write_lines("second.jsonl", posts_at(36_600..36_630));
    scratch.write_lines("third.jsonl", posts_at([37_200]));
    let run = |file: &str| scratch.run(&format!("run {POSTS} -i {file}.jsonl")).succeeds();
    run("first");
    let segments = files_below(&scratch.path("out/_state"));
    assert!(segments.iter().filter(|path| path.extension().is_some_and(|it| it == "segment")).count() >= 2);
    run("second");
    run("third");
    let rows: Vec<_> = scratch.table("out/windows").iter().map(|it| it["row_count"].clone()).collect();
    assert_eq!(rows, [25, 55, 56]);
    assert!(scratch.table("out/clusters").iter().all(|cluster| cluster["examples"].to_string().len() < 7_000));
}

#[test]
fn a_long_record_is_kept_once_for_all_its_rejected_events() {
    let scratch = Scratch::new();
    let mut wide = json!({"meter": "a", "date": "2024-03-01", "note": "n".repeat(5_000)});
    (0..24).for_each(|hour| wide[format!("{hour:02}:00")] = if hour < 4 { json!(1) } else { json!("broken") });
    scratch.write_lines("in.jsonl", [&wide]);
    scratch.run("run --kind meters -i in.jsonl").succeeds();
    let rejects = scratch.table("out/rejects");
    assert_eq!((rejects.len(), rejects.iter().filter(|it| !it["raw"].is_null()).count()), (20, 1));
}

#[test]
fn long_values_that_begin_alike_stay_apart() {
    let scratch = Scratch::new();
    scratch.write_lines(
        "in.jsonl",
        (0..20).map(|at| json!({"id": at, "blob": format!("{}{}", "é".repeat(3_000), at % 2)})),
    );
    scratch.run("run --kind records -i in.jsonl").succeeds();
    let features = scratch.table("out/features");
    assert_eq!(features.len(), 2);
    assert!(features.iter().all(|it| it["support"] == 10 && it["name"].as_str().unwrap().len() <= 1_000));
}
