//! Topics by meaning, from a toy model or from vectors that the posts bring.

use serde_json::{Value, json};

use super::{BUDGET, COMET, FOOTBALL, HARBOUR, cluster_of, column, topic, toy_model};
use crate::harness::{Scratch, post};

/// The harbour's topic in other words.
const PORT: &str = "boat port tempest surf jetty lifeboat squall mooring";
const MEANINGS: &[&[&str]] = &[&[HARBOUR, PORT], &[FOOTBALL], &[BUDGET], &[COMET]];
const USUAL: (&str, u64) = ("last_hidden_state", 1);
const RUN: &str = "run --kind posts --input in.jsonl --set window.size=20m --set window.slide=10m";

fn posts(clock: &str, count: usize) -> Vec<Value> {
    [HARBOUR, PORT, FOOTBALL, BUDGET, COMET].iter().flat_map(|words| topic(words, clock, count)).collect()
}

fn with_a_model(posts: &[Value]) -> Scratch {
    let scratch = Scratch::new();
    toy_model::write(&scratch, "model", MEANINGS, USUAL);
    scratch.write_lines("in.jsonl", posts);
    scratch
}

#[track_caller]
fn assert_by_meaning(members: &[Value]) {
    let [ferry, boat, goal, council] = ["ferry", "boat", "goal", "council"].map(|name| cluster_of(members, name));
    assert!(ferry == boat && ferry != goal && ferry != council && goal != council, "{ferry} {boat} {goal} {council}");
}

#[test]
fn posts_in_other_words_are_one_topic_whether_the_model_reads_all_or_some() {
    let scratch = with_a_model(&posts("10:01", 60));
    scratch.run(&format!("{RUN} --output words")).succeeds();
    let members = scratch.table("words/members");
    assert_ne!(cluster_of(&members, "ferry"), cluster_of(&members, "boat"));
    for budget in ["all", "100"] {
        scratch.run(&format!("{RUN} --model model --output {budget} --set meaning.budget={budget}")).succeeds();
        assert_by_meaning(&scratch.table(&format!("{budget}/members")));
    }
    scratch.run(&format!("{RUN} --model model --set cluster.count=4")).succeeds();
    assert_by_meaning(&scratch.table("out/members"));
}

#[test]
fn a_slide_pays_only_for_its_share_of_new_posts_even_in_a_flood() {
    let scratch = with_a_model(&[posts("10:01", 40), posts("10:11", 40), posts("10:21", 400)].concat());
    let ran = scratch.run(&format!("{RUN} -v --model model --set meaning.budget=100")).succeeds();
    let counts =
        ran.stderr.split("the model has read ").skip(1).map(|rest| rest.split(' ').next().unwrap().parse().unwrap());
    let counts: Vec<usize> = counts.collect();
    assert!(counts.len() >= 3 && counts[0] == 100 && counts.iter().sum::<usize>() <= 250, "{counts:?}");
    assert_by_meaning(&scratch.table("out/members"));
}

#[test]
fn the_order_the_threads_and_a_restart_change_nothing() {
    let panes = [posts("10:01", 50), posts("10:11", 50), posts("10:21", 50)];
    let outcome = |files: &[Vec<Value>], more: &str| {
        let scratch = with_a_model(&[]);
        for file in files {
            scratch.write_lines("in.jsonl", file);
            scratch.run(&format!("{RUN} --model model --set meaning.budget=100 {more}")).succeeds();
        }
        let members = scratch.table("out/members");
        ["window_end", "id", "cluster_id", "story_id", "score"].map(|name| column(&members, name))
    };
    let mut shuffled = panes.concat();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    let whole = outcome(&[panes.concat()], "--threads 4");
    assert_eq!(outcome(&[shuffled], "--threads 1"), whole);
    assert_eq!(outcome(&[panes[..2].concat(), panes[2].clone()], ""), whole);
}

#[test]
fn other_weights_are_taken_only_on_request_and_a_moved_folder_is_no_change() {
    let scratch = with_a_model(&posts("10:01", 20));
    scratch.run(&format!("{RUN} --model model")).succeeds();
    scratch.write_lines("in.jsonl", posts("10:11", 20));
    toy_model::write(&scratch, "moved", MEANINGS, USUAL);
    toy_model::write(&scratch, "model", MEANINGS, (USUAL.0, 2));
    scratch.run(&format!("{RUN} --model model")).fails(2, &["meaning.model", "fingerprint", "--change-settings"]);
    scratch.run(RUN).fails(2, &["this run has no model"]);
    scratch.run(&format!("{RUN} --model moved")).succeeds();
    for (clock, more) in [("10:21", "--change-settings"), ("10:31", "")] {
        scratch.write_lines("in.jsonl", posts(clock, 20));
        scratch.run(&format!("{RUN} --model model {more}")).succeeds();
    }
    assert_by_meaning(&scratch.table("out/members"));
}

#[test]
fn a_model_that_cannot_work_is_refused_before_anything_is_read() {
    let scratch = with_a_model(&posts("10:01", 5));
    toy_model::write(&scratch, "classifier", MEANINGS, ("logits", 1));
    for folder in ["cut", "wordless"] {
        toy_model::write(&scratch, folder, MEANINGS, USUAL);
    }
    scratch.write("cut/model.onnx", &std::fs::read(scratch.path("model/model.onnx")).unwrap()[..900]);
    scratch.write("wordless/tokenizer.json", "{");
    scratch.write("torch/tokenizer.json", "{}");
    for (more, saying) in [
        ("--model ./nowhere", "no such folder"),
        ("--model classifier", "it gives `logits`"),
        ("--model cut", "model.onnx cannot be used"),
        ("--model wordless", "tokenizer.json cannot be used"),
        ("--model torch", "no weights in ONNX"),
        ("--model model --set cluster.method=classes", "is for the method graph"),
        ("--model model --set fields.vector=v", "cannot be used together"),
        ("--model model --set meaning.budget=5", "from 100 on"),
    ] {
        scratch.run(&format!("{RUN} {more}")).fails(2, &[saying]);
    }
    assert!(scratch.table("out/intake").is_empty());
}

#[test]
fn explain_and_search_go_by_meaning() {
    for count in [20, 500] {
        let scratch = with_a_model(&posts("10:01", count));
        scratch.run(&format!("{RUN} --model model")).succeeds();
        assert!(scratch.run("explain out boat-10:01-3").succeeds().stdout.contains("meaning"));
        let found: Value =
            serde_json::from_str(&scratch.run("search out --meaning jetty --json").succeeds().stdout).unwrap();
        let ids = column(found["rows"].as_array().unwrap(), "id");
        assert!(ids.iter().any(|id| id.starts_with("ferry")), "{ids:?}");
        assert!(ids.iter().all(|id| id.starts_with("ferry") || id.starts_with("boat")), "{ids:?}");
    }
    let scratch = with_a_model(&posts("10:01", 20));
    scratch.run(RUN).succeeds();
    scratch.run("search out --meaning jetty").fails(2, &["as in --model"]);
    assert!(scratch.run("search out --model model jetty").succeeds().stdout.contains("Found 40 posts"));
}

fn with_vectors(clock: &str) -> Vec<Value> {
    let mut chance = fastrand::Rng::with_seed(1);
    let with_one = |(at, mut post): (usize, Value)| {
        let own = (at / 30).saturating_sub(1);
        post["v"] = (0..8).map(|axis| f32::from(axis == own) + 0.1 * chance.f32()).collect();
        post
    };
    posts(clock, 30).into_iter().enumerate().map(with_one).collect()
}

#[test]
fn posts_may_bring_their_vectors_and_a_bad_one_is_rejected_with_its_cause() {
    let bad = [json!([1, 2, 3]), json!("soon"), json!([0, 0, 0, 0, 0, 0, 0, 0]), Value::Null].into_iter().zip(0..).map(
        |(vector, id)| {
            let mut post = post(id, "10:02", "ferry");
            post["v"] = vector;
            post
        },
    );
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", with_vectors("10:01").into_iter().chain(bad));
    scratch.run(&format!("{RUN} --set fields.vector=v")).succeeds();
    scratch.write_lines("in.jsonl", with_vectors("10:11"));
    scratch.run(&format!("{RUN} --set fields.vector=v")).succeeds();
    assert_by_meaning(&scratch.table("out/members"));
    let details = column(&scratch.table("out/rejects"), "detail").join("\n");
    for cause in ["length 3, and most have 8", "not a list of numbers", "all zeros", "no value at `v`"] {
        assert!(details.contains(cause), "{details}");
    }
}

#[test]
fn the_usual_length_holds_from_run_to_run_until_another_is_stated() {
    let short = |mut post: Value| {
        post["v"] = json!([1, 2, 3]);
        post
    };
    let (scratch, run) = (Scratch::new(), "run --kind posts --input in.jsonl --set fields.vector=v");
    scratch.write_lines("in.jsonl", std::iter::once(short(post("odd", "10:00", "ferry"))).chain(with_vectors("10:01")));
    scratch.run(run).succeeds();
    assert_eq!((scratch.sum("out/intake", "accepted"), scratch.sum("out/intake", "rejected")), (150, 1));
    scratch.write_lines("in.jsonl", posts("10:11", 2).into_iter().map(short));
    scratch.run(run).succeeds();
    assert!(column(&scratch.table("out/rejects"), "detail").join("").contains("set meaning.dimensions=3"));
    scratch.run(&format!("{run} --set meaning.dimensions=3")).succeeds();
    assert_eq!(scratch.sum("out/intake", "accepted"), 160);
}

#[test]
fn posts_without_words_are_placed_by_their_vectors() {
    let mut posts = with_vectors("10:01");
    posts.iter_mut().for_each(|post| post["text"] = json!("the"));
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", posts);
    scratch.run(&format!("{RUN} --set fields.vector=v")).succeeds();
    assert_by_meaning(&scratch.table("out/members"));
}
