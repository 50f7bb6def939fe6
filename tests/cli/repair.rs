//! A damaged checkpoint is refused by name, and `fitstream repair` is the way on.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::broker::{Broker, outcomes};
use crate::harness::{Scratch, files_below, post};

const SLIDING: &str = "--set window.size=20m --set window.slide=10m --flush";

/// Six posts a minute after 10:00, on two subjects.
fn posts(minutes: Range<usize>) -> impl Iterator<Item = Value> {
    let subjects = ["storm flood river warning", "match goal striker keeper"];
    (6 * minutes.start..6 * minutes.end).map(move |id| {
        post(id, &format!("10:{:02}:{:02}", id / 6, id % 6), &format!("{} word{}", subjects[id % 2], id % 7))
    })
}

fn newest(scratch: &Scratch, ending: &str) -> PathBuf {
    let files = files_below(&scratch.path("out/_state"));
    files.into_iter().rfind(|path| path.to_str().unwrap().ends_with(ending)).unwrap()
}

fn cut(file: &Path) {
    fs::write(file, &fs::read(file).unwrap()[..30]).unwrap();
}

fn empty(file: &Path) {
    fs::write(file, "").unwrap();
}

fn remove(file: &Path) {
    fs::remove_file(file).unwrap();
}

fn change_a_digit(file: &Path) {
    fs::write(file, fs::read_to_string(file).unwrap().replace("\"next_cluster\":", "\"next_cluster\":1")).unwrap();
}

/// Three runs over the minutes to 10:20, 10:30 and 10:50, with `between` before the last.
fn three_runs(on_kafka: bool, between: impl FnOnce(&Scratch, &str)) -> Scratch {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let source = if on_kafka { format!("{} --until-end", broker.arguments()) } else { "--kind posts -i in".to_owned() };
    let run = format!("run {source} {SLIDING}");
    let feed = |minutes: Range<usize>| match on_kafka {
        true => broker.send(0, posts(minutes)),
        false => scratch.write_lines(&format!("in/{}.jsonl", minutes.end), posts(minutes)),
    };
    for minutes in [0..20, 20..30] {
        feed(minutes);
        scratch.run(&run).succeeds();
    }
    feed(30..50);
    between(&scratch, &run);
    scratch.run(&run).succeeds();
    scratch
}

/// Damages the newest file with each ending, and follows the refusal's advice.
fn repaired(on_kafka: bool, damage: fn(&Path), endings: &[&str], saying: &[&str]) -> Scratch {
    three_runs(on_kafka, |scratch, run| {
        endings.iter().for_each(|ending| damage(&newest(scratch, ending)));
        scratch.run(run).fails(1, &["out/_state/stream-0/", "run `fitstream repair out`"]);
        let account = scratch.run("repair out").succeeds().stdout;
        saying.iter().for_each(|words| assert!(account.contains(words), "no {words:?} in: {account}"));
        assert!(scratch.run("repair out").succeeds().stdout.starts_with("Sound"));
    })
}

/// Each window's rows, and whether it is partial. No window is there twice, and no event counted twice.
fn windows(scratch: &Scratch) -> Value {
    let windows = scratch.table("out/windows");
    let ends: Vec<_> = windows.iter().map(|row| &row["window_end"].as_str().unwrap()[11..16]).collect();
    assert_eq!(ends, ["10:10", "10:20", "10:30", "10:40", "10:50"]);
    assert_eq!(outcomes(scratch), [300, 0, 0, 0, 0]);
    windows[3..].iter().map(|row| json!([row["row_count"], row["partial"]])).collect()
}

fn cluster_ids(scratch: &Scratch, is_before: bool) -> BTreeSet<i64> {
    let clusters = scratch.table("out/clusters").into_iter();
    let chosen = clusters.filter(|row| (row["window_end"].as_str() <= Some("2024-03-01T10:30:00Z")) == is_before);
    let ids: BTreeSet<_> = chosen.map(|row| row["cluster_id"].as_i64().unwrap()).collect();
    assert!(!ids.is_empty());
    ids
}

#[test]
fn a_damaged_or_missing_manifest_is_repaired_without_loss() {
    let unbroken = three_runs(false, |_, _| ());
    for (on_kafka, damage) in [(true, cut as fn(&Path)), (false, cut), (false, remove), (false, change_a_digit)] {
        let scratch = repaired(on_kafka, damage, &[".json"], &["0000000002-checkpoint.json", "Lost      nothing"]);
        assert_eq!(windows(&scratch), windows(&unbroken));
        ["out/clusters", "out/members"].iter().for_each(|table| assert!(scratch.table(table) == unbroken.table(table)));
    }
}

#[test]
fn a_damaged_segment_costs_its_events_and_marks_their_windows() {
    for damage in [cut, empty, remove] {
        let scratch = repaired(false, damage, &[".segment"], &["up to 60 events", "2024-03-01T10:29:05Z"]);
        assert_eq!(windows(&scratch), json!([[60, true], [120, true]]));
    }
}

#[test]
fn damaged_memories_cost_no_event_and_reuse_no_cluster_id() {
    let scratch = repaired(false, cut, &[".memories"], &["clusters get new ids"]);
    assert_eq!(windows(&scratch), json!([[120, false], [120, true]]));
    assert!(cluster_ids(&scratch, true).is_disjoint(&cluster_ids(&scratch, false)));
}

#[test]
fn without_a_sound_copy_an_older_manifest_is_moved_past_what_was_published() {
    for damage in [cut, remove] {
        let scratch = repaired(true, damage, &[".json", ".copy"], &["events of the open windows", "new ids"]);
        assert_eq!(windows(&scratch), json!([[60, true], [120, true]]));
        assert!(cluster_ids(&scratch, true).is_disjoint(&cluster_ids(&scratch, false)));
    }
    three_runs(false, |scratch, _| {
        [".json", ".copy"].iter().for_each(|ending| cut(&newest(scratch, ending)));
        assert!(scratch.run("repair out").succeeds().stdout.contains("how far in/30.jsonl was read"));
    });
}

#[test]
fn repair_changes_nothing_that_is_sound_newer_or_beyond_it() {
    let scratch = Scratch::new();
    scratch.run("repair out").fails(1, &["no checkpoint"]);
    scratch.write_lines("in.jsonl", posts(0..20));
    scratch.run(&format!("run --kind posts -i in.jsonl {SLIDING}")).succeeds();
    let before = files_below(&scratch.path("out"));
    assert_eq!(scratch.run("repair out").succeeds().stdout, "Sound     stream 0, at checkpoint 1\n");
    [".json", ".copy"].iter().for_each(|ending| cut(&newest(&scratch, ending)));
    scratch.run("repair out").fails(1, &["another output"]);
    fs::write(newest(&scratch, ".json"), r#"{"format": 999}"#).unwrap();
    scratch.run("repair out").fails(1, &["a newer fitstream"]);
    assert_eq!(files_below(&scratch.path("out")), before);
}
