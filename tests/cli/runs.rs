//! Runs over files: windows, accounting, and what is refused.

mod limits;
mod mending;
mod strays;

use std::path::PathBuf;

use serde_json::json;

use crate::broker::outcomes;
use crate::feed::{assert_as_from_a_file, posts};
use crate::harness::{Finished, Scratch, files_below, post};

#[test]
fn a_record_is_in_exactly_the_windows_that_contain_it() {
    let scratch = Scratch::new();
    let posts: Vec<_> = (0..60).map(|minute| post(minute, &format!("10:{minute:02}"), "harbour storm")).collect();
    scratch.write_lines("in.jsonl", &posts);
    scratch.run("run --kind posts --input in.jsonl --set window.size=16m --set window.slide=7m").succeeds();

    let (windows, members) = (scratch.table("out/windows"), scratch.table("out/members"));
    assert_eq!(windows.len(), 9);
    for window in &windows {
        let span = window["window_start"].as_str()..window["window_end"].as_str();
        let expected: Vec<_> =
            posts.iter().filter(|post| span.contains(&post["created_at"].as_str())).map(|post| &post["id"]).collect();
        let found: Vec<_> =
            members.iter().filter(|row| row["window_end"] == window["window_end"]).map(|row| &row["id"]).collect();
        assert_eq!(found, expected);
    }
    assert_eq!(members.iter().filter(|row| row["first_seen"] == true).count(), 60);
}

const SLIDING: &str = "run --kind posts --set window.size=30m --set window.slide=10m";

/// Every visible file and its bytes.
fn visible(scratch: &Scratch) -> Vec<(PathBuf, Vec<u8>)> {
    let files =
        files_below(&scratch.path("out")).into_iter().filter(|path| !path.starts_with(scratch.path("out/_state")));
    files.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn a_malformed_record_is_kept_with_its_place_and_the_run_goes_on() {
    let scratch = Scratch::new();
    let lines = [
        post(1, "10:01", "storm").to_string().into_bytes(),
        b"{\"text\": \xff".to_vec(),
        br#"{"id": 3, "text": "storm"}"#.to_vec(),
    ];
    scratch.write("in.jsonl", lines.join(&b'\n'));
    let summary = scratch.run(&format!("{SLIDING} -i in.jsonl")).succeeds().stdout;
    assert!(
        summary.contains("1 accepted") && summary.contains("2 rejected") && summary.contains("out/rejects"),
        "{summary}"
    );
    let rejects: Vec<_> = scratch
        .table("out/rejects")
        .iter()
        .map(|row| json!([row["source"], row["source_offset"], row["reason"], row["raw"]]))
        .collect();
    assert_eq!(
        rejects,
        [
            json!(["in.jsonl", 2, "malformed", "{\"text\": \\xff"]),
            json!(["in.jsonl", 3, "missing_field", r#"{"id": 3, "text": "storm"}"#])
        ]
    );
}

#[test]
fn a_run_in_which_nothing_decodes_says_why_and_leaves_the_output_free() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", [json!({"id": 1, "time": "2024-03-01T10:00:00Z", "zzz": "storm"})]);
    scratch.run(&format!("{SLIDING} -i in.jsonl")).fails(1, &["in.jsonl", "line 1", "fields.text", "zzz"]);
    assert_eq!(files_below(&scratch.path("out")), [] as [PathBuf; 0]);
    scratch.run("run --kind posts -i in.jsonl --set fields.text=zzz").succeeds();
    scratch.write("empty.jsonl", "");
    scratch.run("run --kind posts -i empty.jsonl -o other").fails(1, &["empty.jsonl", "no records"]);
}

#[test]
fn every_table_has_a_file() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", [post(1, "10:01", "storm")]);
    scratch.run("run --kind posts -i in.jsonl").succeeds();
    for table in ["windows", "clusters", "members", "features", "intake", "rejects"] {
        assert_eq!(files_below(&scratch.path(&format!("out/{table}"))).len(), 1, "{table}");
    }
}

#[test]
fn of_two_records_with_one_id_the_earlier_stands() {
    let scratch = Scratch::new();
    scratch.write_lines(
        "in.jsonl",
        [
            post(1, "10:15", "later"),
            post(1, "10:05", "earlier"),
            post(1, "10:05", "earlier"),
            post(2, "10:25", "storm"),
        ],
    );
    scratch.run(&format!("{SLIDING} -i in.jsonl")).succeeds();
    assert_eq!(outcomes(&scratch), [2, 0, 2, 0, 0]);
    let times: Vec<_> = scratch
        .table("out/members")
        .into_iter()
        .filter(|row| row["id"] == "1")
        .map(|row| row["event_time"].clone())
        .collect();
    assert_eq!(times, ["2024-03-01T10:05:00Z"; 3]);
}

#[test]
fn the_next_file_carries_on_and_the_same_file_again_changes_nothing() {
    let (scratch, records) = (Scratch::new(), posts(600..720, 20));
    scratch.write_lines("first.jsonl", &records[..180]);
    scratch.write_lines("second.jsonl", &records[180..]);
    scratch.run(&format!("{SLIDING} -i first.jsonl")).succeeds();
    scratch.run("run --kind posts -i second.jsonl").succeeds();
    assert_as_from_a_file(&scratch, &records, "30m", "10m");

    let before = visible(&scratch);
    std::fs::rename(scratch.path("first.jsonl"), scratch.path("renamed.jsonl")).unwrap();
    assert!(
        scratch
            .run(&format!("{SLIDING} -i renamed.jsonl second.jsonl"))
            .succeeds()
            .stderr
            .contains("in this output already")
    );
    assert!(visible(&scratch) == before);
}

#[test]
fn a_file_that_has_grown_is_taken_up_where_it_ended_even_in_mid_line() {
    let (scratch, records) = (Scratch::new(), posts(600..720, 20));
    let whole: String = records.iter().map(|record| format!("{record}\n")).collect();
    scratch.write("log.jsonl", &whole[..whole.match_indices('\n').nth(179).unwrap().0 + 20]);
    scratch.run(&format!("{SLIDING} -i log.jsonl")).succeeds();
    scratch.write("log.jsonl", &whole);
    scratch.run(&format!("{SLIDING} -i log.jsonl")).succeeds();
    assert_eq!(outcomes(&scratch), [360, 0, 0, 0, 1]);
    assert_as_from_a_file(&scratch, &records, "30m", "10m");
}

#[test]
fn a_date_far_in_the_future_does_not_close_the_windows_of_later_files() {
    let scratch = Scratch::new();
    scratch.write_lines(
        "first.jsonl",
        [post(1, "10:01", "storm"), json!({"id": 2, "time": "2999-01-01T00:00:00Z", "text": "storm"})],
    );
    scratch.write_lines("second.jsonl", [post(3, "11:01", "storm")]);
    for file in ["first", "second"] {
        scratch.run(&format!("{SLIDING} -i {file}.jsonl")).succeeds();
    }
    assert_eq!((outcomes(&scratch), &scratch.table("out/rejects")[0]["reason"]), ([2, 0, 0, 0, 1], &json!("future")));
}

#[test]
fn other_settings_on_the_same_output_are_refused_by_name() {
    let scratch = Scratch::new();
    scratch.write_lines("first.jsonl", posts(600..630, 60));
    scratch.write_lines("second.jsonl", posts(630..660, 60));
    scratch.run(&format!("{SLIDING} -i first.jsonl")).succeeds();
    let before = visible(&scratch);
    let again = |more: &str| scratch.run(&format!("{SLIDING} -i second.jsonl {more}"));
    again("--set window.size=1h --change-settings").fails(2, &["window.size=1h", "window.size=30m"]);
    again("--set timezone=Asia/Tokyo --change-settings").fails(2, &["timezone", "Asia/Tokyo", "UTC"]);
    again("--set fits.repeat=true").fails(2, &["fits.repeat", "--change-settings"]);
    scratch.run("run --kind records -i second.jsonl").fails(2, &["kind", "records", "posts"]);
    assert!(visible(&scratch) == before);
    again("--set fits.repeat=true --change-settings").succeeds();
}

#[test]
fn a_change_of_settings_is_stored_by_a_run_that_reads_nothing_new() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", posts(600..630, 60));
    let run = |more: &str| scratch.run(&format!("{SLIDING} -i in.jsonl {more}"));
    run("").succeeds();
    let before = visible(&scratch);
    run("--set fits.repeat=true --change-settings").succeeds();
    run("--set fits.repeat=true").succeeds();
    run("").fails(2, &["fits.repeat", "was made with true"]);
    assert!(visible(&scratch) == before);
}

#[test]
fn check_names_the_line_of_a_file_in_which_nothing_decodes() {
    let scratch = Scratch::new();
    let notice = json!({"delete": {"status": {"id_str": "1"}}});
    scratch.write_lines("in.jsonl", [notice, json!({"id": 2, "created_at": "teatime", "text": "harbour storm"})]);
    scratch.run("check --kind posts -i in.jsonl --connect").fails(1, &["in.jsonl", "at line 2: bad_time: "]);
}

#[test]
fn output_without_its_checkpoint_or_with_its_one_window_is_never_written_to() {
    let scratch = Scratch::new();
    scratch.write_lines("first.jsonl", posts(600..630, 60));
    scratch.write_lines("second.jsonl", posts(630..660, 60));
    scratch.run("run --kind posts --set window.size=all -i first.jsonl").succeeds();
    let before = visible(&scratch);
    scratch.run("run --kind posts --set window.size=all -i second.jsonl").fails(1, &["its one window"]);
    std::fs::remove_dir_all(scratch.path("out/_state")).unwrap();
    scratch.run("run --kind posts -i second.jsonl").fails(1, &["no checkpoint", "nothing is overwritten"]);
    assert!(visible(&scratch) == before);
}

#[test]
fn a_damaged_or_newer_checkpoint_is_named() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", posts(600..630, 60));
    let run = || scratch.run(&format!("{SLIDING} -i in.jsonl"));
    run().succeeds();
    let state = |ending: &str| {
        files_below(&scratch.path("out/_state"))
            .into_iter()
            .find(|path| path.to_str().unwrap().ends_with(ending))
            .unwrap()
    };
    let mut segment = std::fs::read(state(".segment")).unwrap();
    segment[40] ^= 1;
    std::fs::write(state(".segment"), segment).unwrap();
    run().fails(1, &[".segment", "cannot be restored"]);
    std::fs::write(state(".json"), r#"{"format": 999}"#).unwrap();
    run().fails(1, &["a newer fitstream"]);
}

#[test]
fn windows_that_would_lose_records_or_never_end_are_refused() {
    let scratch = Scratch::new();
    let refused =
        |settings: &str, words| scratch.run(&format!("run --kind posts -i absent.jsonl {settings}")).fails(2, words);
    refused("--set window.size=30d --set window.slide=1ms", &["window.slide", "the limit is 10000"]);
    refused("--set window.size=5m --set window.slide=6m", &["in no window"]);
    refused("--set window.size=0s", &["window.size"]);
    scratch.write_lines("in.jsonl", posts(600..605, 60));
    scratch
        .run("run --kind posts -i in.jsonl --set group_by=id --set window.max_groups=4")
        .fails(2, &["group_by", "window.max_groups"]);
}

#[test]
fn s3_without_keys_is_refused_before_anything_is_asked() {
    let scratch = Scratch::new();
    scratch.run("run --kind posts -i absent.jsonl -o s3://bucket/prefix").fails(2, &["AWS_ACCESS_KEY_ID"]);
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let finished =
        Finished::from(Scratch::new().command("completions bash").stdout(writer).output().unwrap()).succeeds();
    assert_eq!(finished.stderr, "");
}

#[test]
fn a_record_without_a_time_decides_no_window_wherever_it_comes() {
    let scratch = Scratch::new();
    scratch.write_lines("untimed.jsonl", [json!({"id": "x", "text": "storm"})]);
    scratch.write_lines("timed.jsonl", posts(600..660, 60));
    scratch.run("run --kind posts -i untimed.jsonl timed.jsonl").succeeds();
    scratch.run("run --kind posts -i timed.jsonl untimed.jsonl -o reversed").succeeds();
    assert_eq!(
        (outcomes(&scratch), scratch.table("out/members")),
        ([60, 0, 0, 0, 1], scratch.table("reversed/members"))
    );
    assert!(scratch.run("run --kind posts -i untimed.jsonl -o alone").succeeds().stderr.contains("window.size=all"));
}

#[test]
fn the_demos_run_through_kafka_and_end_with_a_report() {
    let scratch = Scratch::new();
    for (kind, folder) in [("", "demo-out"), ("meters", "demo-out-2"), ("prices", "demo-out-3")] {
        let printed = scratch.run(&format!("demo {kind}")).succeeds().stdout;
        assert!(
            printed.contains("synthetic") && printed.ends_with(&format!("{folder}/reports/demo.html\n")),
            "{printed}"
        );
        assert!(
            std::fs::read_to_string(scratch.path(&format!("{folder}/reports/demo.html"))).unwrap().contains("<svg")
        );
        assert_eq!(scratch.table(&format!("{folder}/intake"))[0]["source"], "demo");
    }
}

#[test]
fn an_id_that_comes_again_in_a_later_window_is_seen_anew() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", ["10:01", "10:11", "10:21"].map(|clock| post(7, clock, "storm")));
    scratch.run("run --kind posts -i in.jsonl --set window.size=10m --set window.slide=10m").succeeds();
    let first_seen = scratch.table("out/members").iter().filter(|row| row["first_seen"] == true).count();
    assert_eq!((outcomes(&scratch), first_seen), ([3, 0, 0, 0, 0], 3));
}

#[test]
fn hundreds_of_small_groups_keep_their_own_rows_and_words() {
    let scratch = Scratch::new();
    scratch
        .write_lines("in.jsonl", (0..600).map(|at| json!({"id": at, "text": format!("ferry pier{at}"), "town": at})));
    scratch
        .run("run --kind posts -i in.jsonl --set group_by=town --set fits.rounds=[] --set output.keep=town")
        .succeeds();
    let members = scratch.table("out/members");
    assert_eq!(members.len(), 600);
    for member in members {
        let id = member["id"].as_str().unwrap();
        assert_eq!(member["features"], json!(["ferry", format!("pier{id}")]));
        assert_eq!([&member["group_key"], &member["kept"]["town"], &member["reason"]], [id, id, "too_few_alike"]);
    }
}
