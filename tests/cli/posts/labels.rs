//! What topics are called.

use super::{BUDGET, COMET, FOOTBALL, HARBOUR, column, run, topic};
use crate::harness::post;

/// Posts of a topic that each open with the same words.
fn opening_with(opening: &str, words: &str, count: usize) -> Vec<serde_json::Value> {
    let mut posts = topic(words, "10:00", count);
    posts.iter_mut().for_each(|post| post["text"] = format!("{opening} {}", post["text"].as_str().unwrap()).into());
    posts
}

#[test]
fn a_name_stays_together_and_in_its_order() {
    let posts = [opening_with("Solar flare:", COMET, 30), opening_with("Port Ellen, and", HARBOUR, 20)].concat();
    let labels = column(&run(&posts, "").table("out/clusters"), "label");
    assert!(labels[0].starts_with("solar flare, ") && labels[1].starts_with("port ellen, "), "{labels:?}");
}

#[test]
fn the_word_that_several_topics_are_about_is_in_each_label() {
    let about = [HARBOUR, FOOTBALL, BUDGET].map(|words| opening_with("Measles:", words, 40)).concat();
    let labels = column(&run(&[about, topic(COMET, "10:00", 38)].concat(), "").table("out/clusters"), "label");
    let named: Vec<_> = labels.iter().map(|label| label.starts_with("measles, ")).collect();
    assert_eq!(named, [true, true, true, false], "{labels:?}");
}

#[test]
fn a_slur_is_masked_in_labels_and_reports_unless_it_is_kept() {
    let posts = [opening_with("Wetbacks!", BUDGET, 30), topic(HARBOUR, "10:00", 20)].concat();
    let scratch = run(&posts, "");
    assert!(column(&scratch.table("out/clusters"), "label")[0].starts_with("w*******, "));
    scratch.run("report out --html page.html").succeeds();
    let page = std::fs::read_to_string(scratch.path("page.html")).unwrap().to_lowercase();
    assert!(page.contains("w*******!") && !page.contains("wetback"));
    assert!(column(&run(&posts, "--set words.keep=wetbacks").table("out/clusters"), "label")[0].contains("wetbacks"));
}

#[test]
fn erasing_a_post_takes_its_own_words_out_of_a_phrase() {
    let copies = (0..9).map(|id| post(id, "10:00", "Agnes Quill wins"));
    let scratch = run(&[copies.collect(), opening_with("Agnes:", HARBOUR, 8), topic(COMET, "10:00", 200)].concat(), "");
    assert!(column(&scratch.history("timeline"), "label").iter().any(|label| label.contains("agnes quill")));
    scratch.run(&format!("forget out {}", (0..8).map(|id| format!("--id {id} ")).collect::<String>())).succeeds();
    assert!(column(&scratch.history("timeline"), "label").iter().any(|label| label.contains("quill")));
    scratch.run("forget out --id 8").succeeds();
    for table in [scratch.history("timeline"), scratch.history("topics"), scratch.table("out/clusters")] {
        assert!(!column(&table, "label").join(" ").contains("quill"));
    }
}
