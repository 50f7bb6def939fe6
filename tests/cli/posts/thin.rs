//! Topics that have little to go on.

use crate::harness::{Scratch, post};

/// The sizes of the clusters when each topic has 30 posts of its words and one word of their own.
fn sizes(topics: &[&str]) -> Vec<i64> {
    let scratch = Scratch::new();
    let own = |at: usize| format!("zq{}{}", char::from(b'a' + at as u8 / 20), char::from(b'a' + at as u8 % 20));
    let posts =
        (0..30 * topics.len()).map(|at| post(at, "10:00", &format!("{} {}x", topics[at % topics.len()], own(at))));
    scratch.write_lines("in.jsonl", posts);
    scratch.run("run --kind posts -i in.jsonl --set window.size=all").succeeds();
    scratch.table("out/clusters").iter().map(|row| row["size"].as_i64().unwrap()).collect()
}

#[test]
fn posts_that_share_only_a_hashtag_are_a_topic() {
    assert_eq!(sizes(&["#earthquake", "#typhoon"]), [30, 30]);
    assert_eq!(sizes(&["#a1", "#b1", "#c1", "#d1", "#e1", "#f1", "#g1", "#h1"]), [30; 8]);
}

#[test]
fn a_topic_that_fills_its_window_is_a_cluster() {
    assert_eq!(sizes(&["volcano lava eruption"]), [30]);
}
