//! `show`, `explain`, `score` and `sweep`.

use serde_json::{Value, json};

use super::{BUDGET, FOOTBALL, HARBOUR, cluster_of, run, topic};
use crate::harness::{Scratch, post};

/// From the first window to the second, the harbour grows, football fades and the budget is new.
fn two_windows(more: &str) -> Scratch {
    let topics = [
        (HARBOUR, "10:01", 20),
        (FOOTBALL, "10:02", 60),
        (HARBOUR, "10:11", 50),
        (FOOTBALL, "10:12", 20),
        (BUDGET, "10:13", 25),
    ];
    let lone = vec![post("lone", "10:14", "knitting pancakes")];
    run(&[topics.map(|(words, clock, count)| topic(words, clock, count)).concat(), lone].concat(), more)
}

fn json_of(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("{arguments} --json")).succeeds().stdout).unwrap()
}

#[test]
fn show_marks_what_is_new_and_what_grows() {
    let text = two_windows("").run("show out").succeeds().stdout;
    let changes: Vec<_> = text.lines().skip_while(|line| !line.contains("change")).skip(1).collect();
    for (line, change) in changes.iter().zip(["growing from 25%", " new ", "fading from 75%"]) {
        assert!(line.contains(change), "{text}");
    }
    assert_eq!(changes.len(), 3);
}

#[test]
fn show_reads_and_writes_times_in_the_outputs_zone() {
    let scratch = two_windows("--set timezone=Asia/Tokyo");
    let text = scratch.run("show out --window 2024-03-01T19:05").succeeds().stdout;
    assert!(text.starts_with("Window 2024-03-01 19:00 to 19:10 Asia/Tokyo"), "{text}");
    assert_eq!(json_of(&scratch, "show out --window 2024-03-01T10:10Z")[0]["row_count"], 80);
    scratch.run("show out --window 2024-03-01T10:05").fails(2, &["no window holds", "19:10", "19:20"]);
    scratch.run("show out --window soon").fails(2, &["not a time"]);
}

#[test]
fn a_zone_that_is_only_an_offset_is_kept_too() {
    let text = two_windows("--set timezone=+02:00").run("show out --window 2024-03-01T12:05").succeeds().stdout;
    assert!(text.starts_with("Window 2024-03-01 12:00 to 12:10 +02:00"), "{text}");
}

#[test]
fn show_follows_one_cluster_back() {
    let scratch = two_windows("");
    let id = cluster_of(&scratch.table("out/members"), "ferry");
    let cluster = json_of(&scratch, &format!("show out --cluster {id}"));
    assert_eq!([&cluster["history"][0]["size"], &cluster["history"][1]["size"]], [20, 50]);
    assert!(scratch.run(&format!("show out --cluster {id}")).succeeds().stdout.contains("coastguard"));
    scratch.run("show out --cluster 99").fails(2, &["no cluster 99"]);
}

#[test]
fn terminal_escapes_stay_text() {
    let hostile = "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}";
    let mut posts = topic(HARBOUR, "10:00", 20);
    for post in &mut posts {
        post["text"] = format!("{hostile} {}", post["text"].as_str().unwrap()).into();
        post["place"] = hostile.into();
    }
    let scratch = run(&posts, "--set group_by=place --set output.keep=text");
    for command in ["show out", "show out --json", "show out --cluster 1", "explain out ferry-10:00-1"] {
        let text = scratch.run(command).succeeds().stdout;
        assert!(text.contains("]0;x") && !text.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']), "{text:?}");
    }
}

#[test]
fn explain_gives_the_shared_words_or_the_reason() {
    let scratch = two_windows("");
    let member = &json_of(&scratch, "explain out goal-10:02-7")[0];
    assert_eq!(member["cluster"]["cluster_id"], cluster_of(&scratch.table("out/members"), "goal"));
    assert_eq!(member["cluster"]["shared"].as_array().unwrap().len(), 4);
    assert!(scratch.run("explain out lone").succeeds().stdout.contains("none (no_selected_features)"));
    scratch.run("explain out nobody").fails(1, &["no row has the id \"nobody\""]);
}

fn write_labels(scratch: &Scratch) {
    let ids = scratch.table("out/members").into_iter().map(|row| row["id"].as_str().unwrap().to_owned());
    let lines = ids.filter_map(|id| Some(format!("{id},{}", id.split_once('-')?.0)));
    scratch.write_lines("labels.csv", ["Post,Topic".to_owned()].into_iter().chain(lines));
}

#[test]
fn score_reads_labels_from_csv() {
    let scratch = two_windows("");
    write_labels(&scratch);
    let score = json_of(&scratch, "score out --labels labels.csv --label-field topic");
    assert_eq!(
        json!([score["rows"], score["labelled_rows"], score["ari"], score["sim_labels_clusters"]]),
        json!([96, 95, 1.0, 1.0])
    );
    assert_eq!(score["mutual_nearest"][0]["label"], "ferry");
    scratch.run("score out --labels labels.csv").fails(1, &["--label-field", "Post, Topic"]);
    scratch.run("score out --labels labels.csv --label-field topic --id-field topic").fails(1, &["none of its ids"]);
}

#[test]
fn score_spells_ids_as_a_run_does() {
    let ids = ["12.0", "cafe\u{301}", "plain"];
    let scratch = run(&ids.map(|id| post(id, "10:00", HARBOUR)), "");
    scratch.write_lines("labels.jsonl", ids.map(|id| json!({"id": id, "label": "harbour"})));
    assert_eq!(json_of(&scratch, "score out --labels labels.jsonl")["labelled_rows"], 3);
}

#[test]
fn sweep_tries_the_grid_on_the_fullest_window() {
    let scratch = two_windows("");
    write_labels(&scratch);
    let sweep = "sweep --kind posts --input in.jsonl --output unused --set window.size=10m --set window.slide=10m";
    let trials = json_of(
        &scratch,
        &format!("{sweep} --coverage 0.99 --threshold 3,500 --labels labels.csv --label-field topic"),
    );
    let summary = |at: usize| json!([trials[at]["row_count"], trials[at]["feature_count"], trials[at]["score"]["ari"]]);
    assert_eq!([summary(0), summary(1)], [json!([96, 24, 1.0]), json!([96, 0, 0.0])]);
    assert!(scratch.run(&format!("{sweep} --window 2024-03-01T10:10")).succeeds().stdout.contains("80 posts"));
    assert!(!scratch.path("unused").exists());
}

#[test]
fn sweep_needs_files() {
    Scratch::new().run("sweep --kind posts --set source.topic=posts").fails(2, &["sweep reads files", "--input"]);
}
