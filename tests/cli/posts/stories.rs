//! The level above topics.

use serde_json::Value;

use super::{BUDGET, COMET, FOOTBALL, HARBOUR, cluster_of, run, topic};
use crate::harness::Scratch;

/// Two topics about one strike, and two about other things, from 10:00 to 10:15.
fn strike(more: &str) -> Scratch {
    let of_clock = |clock| {
        let mut posts = [HARBOUR, BUDGET, FOOTBALL, COMET].map(|words| topic(words, clock, 30)).concat();
        for post in &mut posts[..60] {
            post["text"] = format!("Strike: {}", post["text"].as_str().unwrap()).into();
        }
        posts
    };
    run(&["10:01", "10:06", "10:11"].map(of_clock).concat(), more)
}

#[track_caller]
pub fn story_of(rows: &[Value], prefix: &str) -> i64 {
    let as_cluster = |row: &Value| serde_json::json!({"id": row["id"], "cluster_id": row["story_id"]});
    cluster_of(&rows.iter().map(as_cluster).collect::<Vec<_>>(), prefix)
}

#[test]
fn topics_about_one_thing_share_a_story_whose_id_lasts() {
    let scratch = strike("--set window.slide=5m");
    for rows in [scratch.table("out/members"), scratch.history("rows")] {
        assert_ne!(cluster_of(&rows, "ferry"), cluster_of(&rows, "council"));
        let [ferry, council, goal, comet] = ["ferry", "council", "goal", "comet"].map(|it| story_of(&rows, it));
        assert!(ferry == council && ferry != goal && ferry != comet && goal != comet);
    }
}

#[test]
fn show_score_and_the_report_know_the_stories() {
    let scratch = strike("--set window.size=20m --set window.slide=20m");
    let json = |command: &str| scratch.run(command).succeeds().stdout.parse::<Value>().unwrap();
    for shown in [json("show out --json")[0].take(), json("show out --from 2024-03-01 --json")] {
        let first = &shown["stories"][0];
        assert_eq!((&first["row_count"], first["topics"].as_array().unwrap().len()), (&180.into(), 2));
        assert!(first["label"].as_str().unwrap().starts_with("strike, "));
    }
    assert!(scratch.run("show out").succeeds().stdout.contains("  story  posts"));

    let label = |row: &Value| {
        let id = row["id"].as_str().unwrap();
        format!("{id},{}", id.split('-').next().unwrap().replace("council", "ferry"))
    };
    scratch.write_lines(
        "labels.csv",
        ["id,label".to_owned()].into_iter().chain(scratch.table("out/members").iter().map(label)),
    );
    let score = json("score out --labels labels.csv --json");
    assert!(score["stories"]["ari"] == 1.0 && score["ari"].as_f64().unwrap() < 0.9, "{score}");

    scratch.run("report out --html page.html").succeeds();
    assert!(std::fs::read_to_string(scratch.path("page.html")).unwrap().contains("<h2>Stories</h2>"));
}
