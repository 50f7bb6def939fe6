//! A file that an output knows, given again with other settings.

use serde_json::Value;

use crate::broker::outcomes;
use crate::feed::{assert_as_from_a_file, posts};
use crate::harness::{Finished, Scratch, files_below};

fn run(scratch: &Scratch, arguments: &str) -> Finished {
    scratch.run(&format!("run --kind posts --set window.size=30m --set window.slide=10m {arguments}"))
}

/// Each post names one of three towns, in turn.
fn in_towns(minutes: std::ops::Range<usize>) -> Vec<Value> {
    let mut posts = posts(minutes, 20);
    posts.iter_mut().zip(["a", "b", "c"].into_iter().cycle()).for_each(|(post, town)| post["town"] = town.into());
    posts
}

#[test]
fn a_file_that_a_wrong_filter_skipped_is_read_once_the_filter_is_mended() {
    let scratch = Scratch::new();
    scratch.write_lines("1.jsonl", in_towns(600..630));
    scratch.write_lines("2.jsonl", in_towns(630..660));
    run(&scratch, "-i 1.jsonl").succeeds();
    assert!(run(&scratch, "-i 2.jsonl --set source.filter.town=z").succeeds().stderr.contains("source.filter"));
    assert_eq!(outcomes(&scratch), [90, 0, 0, 90, 0]);
    run(&scratch, "-i 1.jsonl 2.jsonl").succeeds();
    assert_eq!(outcomes(&scratch), [180, 0, 0, 0, 0]);
    assert_as_from_a_file(&scratch, &in_towns(600..660), "30m", "10m");
    assert!(files_below(&scratch.path("out/_state/left-out")).is_empty());
}

#[test]
fn each_filter_takes_only_what_none_before_it_took_even_while_the_file_grows() {
    let scratch = Scratch::new();
    scratch.write_lines("short.jsonl", in_towns(600..605));
    scratch.write_lines("long.jsonl", in_towns(600..610));
    for (file, towns, taken, skipped) in [
        ("short", "a", 5, 10),
        ("short", "b", 10, 5),
        ("short", "a,b", 10, 5),
        ("long", "a,b", 20, 10),
        ("short", "a,b,c", 20, 10),
        ("long", "a,b,c", 30, 0),
        ("long", "c", 30, 0),
    ] {
        run(&scratch, &format!("-i {file}.jsonl --set source.filter.town={towns}")).succeeds();
        let [accepted, delayed, others @ ..] = outcomes(&scratch);
        assert_eq!((accepted + delayed, others), (taken, [0, skipped, 0]), "{file} {towns}");
    }
}

#[test]
fn records_that_a_wrong_field_rejected_are_taken_and_the_broken_ones_are_not_rejected_twice() {
    let scratch = Scratch::new();
    let mut records = posts(600..610, 60);
    for post in &mut records[4..] {
        post["words"] = post["text"].take();
    }
    scratch.write_lines("in.jsonl", records.iter().map(Value::to_string).chain(["{\"broken\": ".to_owned()]));
    run(&scratch, "-i in.jsonl").succeeds();
    assert_eq!(outcomes(&scratch), [4, 0, 0, 0, 7]);
    run(&scratch, "-i in.jsonl --set fields.text=words").succeeds();
    assert_eq!((outcomes(&scratch), scratch.table("out/rejects").len()), ([4, 6, 0, 0, 1], 7));
    assert!(run(&scratch, "-i in.jsonl --set fields.text=words").succeeds().stderr.contains("in this output already"));
}

#[test]
fn a_wider_filter_tells_of_old_records_and_does_not_hold_up_new_files() {
    let scratch = Scratch::new();
    scratch.write_lines("1.jsonl", in_towns(600..610));
    scratch.write_lines("2.jsonl", in_towns(700..710));
    scratch.write_lines("3.jsonl", in_towns(710..720));
    run(&scratch, "-i 1.jsonl 2.jsonl --set source.filter.town=a").succeeds();
    let log = run(&scratch, "-i 1.jsonl 2.jsonl 3.jsonl").succeeds().stderr;
    assert!(log.contains("1.jsonl: 20 records") && log.contains("--output"), "{log}");
    assert_eq!(outcomes(&scratch), [50, 20, 0, 20, 0]);
}

#[test]
fn a_wider_filter_does_not_rewrite_the_one_window_of_all_records() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", in_towns(600..610));
    let whole = |towns| {
        scratch.run(&format!("run --kind posts -i in.jsonl --set window.size=all --set source.filter.town={towns}"))
    };
    whole("a").succeeds();
    whole("a,z").succeeds();
    whole("a,b").fails(1, &["its one window"]);
}

#[test]
fn a_late_file_that_was_waived_once_does_not_hold_up_a_run_with_another_filter() {
    for first_filter in ["a,b,c", "z"] {
        let scratch = Scratch::new();
        scratch.write_lines("old.jsonl", in_towns(600..610));
        scratch.write_lines("new.jsonl", in_towns(700..710));
        run(&scratch, "-i new.jsonl").succeeds();
        let old = |towns, more| run(&scratch, &format!("-i old.jsonl --set source.filter.town={towns} {more}"));
        old(first_filter, "--set window.max_late=1").succeeds();
        if first_filter == "z" {
            old("a,b", "").fails(1, &["window.max_late=1"]);
            old("a,b", "--set window.max_late=1").succeeds();
        }
        old("a", "").succeeds();
        old("b", "").succeeds();
        assert_eq!(outcomes(&scratch)[..2], [30, 0]);
    }
}
