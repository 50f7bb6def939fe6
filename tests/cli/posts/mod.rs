//! Posts: words, formats, topics and their ids, and the commands that look at results.

mod alerts;
mod formats;
mod inspecting;
mod labels;
mod meaning;
mod own_fields;
mod sending;
mod settings;
mod stories;
mod thin;
mod topics;
mod toy_model;

use serde_json::Value;

use crate::harness::{Scratch, post};

const HARBOUR: &str = "ferry harbour storm waves pier coastguard gale anchor";
const FOOTBALL: &str = "goal striker keeper penalty referee stadium league trophy";
const BUDGET: &str = "council budget taxes vote mayor library funding debate";
const COMET: &str = "comet telescope orbit astronomers sky observatory tail horizon";

/// `count` posts at one time, each with four of a topic's words. Their ids are its first word and a number.
fn topic(words: &str, clock: &str, count: usize) -> Vec<Value> {
    let mut words: Vec<_> = words.split(' ').collect();
    let name = words[0];
    let mut random = fastrand::Rng::with_seed(clock.bytes().map(u64::from).sum());
    let one = |number| {
        random.shuffle(&mut words);
        post(format!("{name}-{clock}-{number}"), clock, &words[..4].join(" "))
    };
    (0..count).map(one).collect()
}

/// Runs `posts` through 10-minute tumbling windows, unless `more` arguments say otherwise.
fn run(posts: &[Value], more: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", posts);
    let window = "--set window.size=10m --set window.slide=10m";
    scratch.run(&format!("run --kind posts --input in.jsonl {window} {more}")).succeeds();
    scratch
}

fn column(rows: &[Value], name: &str) -> Vec<String> {
    rows.iter().map(|row| row[name].as_str().map_or_else(|| row[name].to_string(), str::to_owned)).collect()
}

/// The one cluster id that all members have whose id starts with `prefix`.
#[track_caller]
fn cluster_of(members: &[Value], prefix: &str) -> i64 {
    let theirs = members.iter().filter(|row| row["id"].as_str().unwrap().starts_with(prefix));
    let mut ids: Vec<_> = theirs.map(|row| row["cluster_id"].as_i64()).collect();
    ids.dedup();
    let [Some(id)] = ids[..] else { panic!("{prefix} is in {ids:?}") };
    id
}
