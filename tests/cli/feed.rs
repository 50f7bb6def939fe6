//! Synthetic posts for tests of everything but the topics themselves.

use serde_json::Value;

use crate::harness::{Scratch, post};

const TOPICS: [[&str; 6]; 3] = [
    ["harbour", "storm", "ferry", "wave", "pier", "anchor"],
    ["orchard", "apple", "harvest", "cider", "frost", "basket"],
    ["comet", "telescope", "orbit", "tail", "night", "lens"],
];

/// A post on one of three topics at each of the given seconds after midnight.
pub fn posts_at(seconds: impl IntoIterator<Item = usize>) -> Vec<Value> {
    let one = |second: usize| {
        let mut random = fastrand::Rng::with_seed(second as u64);
        let words = TOPICS[random.usize(..3)];
        let text = [(); 4].map(|()| words[random.usize(..6)]).join(" ");
        post(second, &format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60), &text)
    };
    seconds.into_iter().map(one).collect()
}

/// A post each `step` seconds, from one minute of the day up to another.
pub fn posts(minutes: std::ops::Range<usize>, step: usize) -> Vec<Value> {
    posts_at((minutes.start * 60..minutes.end * 60).step_by(step))
}

/// Asserts that `out` holds what one run over `records` in a file gives.
#[track_caller]
pub fn assert_as_from_a_file(scratch: &Scratch, records: &[Value], size: &str, slide: &str) {
    scratch.write_lines("whole.jsonl", records);
    scratch
        .run(&format!("run --kind posts -i whole.jsonl -o whole --set window.size={size} --set window.slide={slide}"))
        .succeeds();
    assert!(!scratch.table("whole/clusters").is_empty());
    for table in ["clusters", "members", "features"] {
        assert!(scratch.table(&format!("out/{table}")) == scratch.table(&format!("whole/{table}")), "{table} differ");
    }
}
