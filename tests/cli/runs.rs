//! Runs over files: windows, accounting, and what is refused.

use crate::harness::{Scratch, post};

#[test]
fn w6_a_record_is_in_exactly_the_windows_that_contain_it() {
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
