//! The settings that are particular to posts.

use super::{FOOTBALL, HARBOUR, column, run, topic};
use crate::harness::{Scratch, files_below, post};

/// Every file of an output that holds `phrase`, once it is unpacked.
fn files_with(scratch: &Scratch, phrase: &str) -> usize {
    let tables = ["windows", "clusters", "members", "features", "intake", "rejects"];
    let tables = tables.map(|name| serde_json::to_vec(&scratch.table(&format!("out/{name}"))).unwrap());
    let files = files_below(&scratch.path("out")).into_iter().map(|path| std::fs::read(path).unwrap());
    let unpacked = files.map(|bytes| zstd::decode_all(&*bytes).unwrap_or(bytes));
    unpacked.chain(tables).filter(|bytes| String::from_utf8_lossy(bytes).contains(phrase)).count()
}

#[test]
fn without_text_no_table_reject_or_checkpoint_holds_any() {
    let phrase = "as it was for us";
    let mut posts = topic(HARBOUR, "10:00", 20);
    posts.extend([post("late", "99:99", "storm"), post("last", "10:06", "pier")]);
    posts.iter_mut().for_each(|post| post["text"] = format!("{} {phrase}", post["text"].as_str().unwrap()).into());
    let [with, without] =
        ["true", "false"].map(|text| run(&posts, &format!("--set window.slide=5m --set output.text={text}")));
    assert!(files_with(&with, phrase) >= 3, "clusters, rejects and a checkpoint hold the text by default");
    assert_eq!(files_with(&without, phrase), 0);
    assert_eq!(with.table("out/members"), without.table("out/members"));
}

#[test]
fn without_text_it_cannot_be_kept_either() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", topic(HARBOUR, "10:00", 1));
    for setting in ["output.keep=text", "output.keep=retweeted_status", "group_by=commit.record.text"] {
        let run = scratch.run(&format!("run --kind posts --input in.jsonl --set output.text=false --set {setting}"));
        run.fails(2, &["holds the text"]);
    }
}

#[test]
fn the_users_stop_words_are_no_feature_values() {
    let scratch = run(&topic(HARBOUR, "10:00", 20), "--set words.stop=Ferry,#storm");
    let names = column(&scratch.table("out/features"), "name");
    assert_eq!(names, ["anchor", "coastguard", "gale", "harbour", "pier", "waves"]);
}

#[test]
fn a_dictionary_that_is_not_there_is_named() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", topic(HARBOUR, "10:00", 1));
    let run = scratch.run("run --kind posts --input in.jsonl --set words.dictionary=nowhere");
    run.fails(2, &["words.dictionary", "nowhere"]);
}

#[test]
fn a_slow_file_gets_a_window_that_holds_its_topics() {
    let scratch = Scratch::new();
    let hours = (10..20).flat_map(|hour| [HARBOUR, FOOTBALL].map(|words| topic(words, &format!("{hour}:00"), 2)));
    scratch.write_lines("in.jsonl", hours.flatten());
    let run = scratch.run("run --kind posts --input in.jsonl").succeeds();
    assert!(run.stderr.contains("window.size=12h"), "{}", run.stderr);
    assert!(column(&scratch.table("out/clusters"), "size").ends_with(&["20".to_owned(), "20".to_owned()]));
}
