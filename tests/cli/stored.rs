//! What a released version stored must open whole in this one.
//!
//! Each folder of `tests/stored/format-N` has synthetic inputs, and the `out` that the release made of `first.jsonl`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::broker::{Broker, outcomes};
use crate::harness::{Scratch, files_below, parquet_rows};

pub fn copy_of(stored: &Path) -> Scratch {
    let scratch = Scratch::new();
    for file in files_below(stored) {
        scratch.write(file.strip_prefix(stored).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
    scratch
}

fn carries_on(stored: &Path) {
    let scratch = copy_of(stored);
    let before = scratch.table("out/clusters");
    let shown = scratch.run("show out").succeeds().stdout;
    assert!(shown.contains(before.last().unwrap()["label"].as_str().unwrap()), "{shown}");
    scratch.run("report out --html report.html").succeeds();

    scratch.run("run settings.toml -i first.jsonl second.jsonl -o out").succeeds();
    scratch.run("run settings.toml -i first.jsonl second.jsonl -o unbroken").succeeds();
    // The methods may improve, so this compares what the stored events and memories must give back.
    let facts = |table: &str| -> Vec<Value> {
        let columns = ["window_end", "id", "first_seen", "kept", "total_kwh", "expected_kwh", "slots"];
        scratch.table(table).iter().map(|row| json!(columns.map(|name| &row[name]))).collect()
    };
    assert_eq!(facts("out/members"), facts("unbroken/members"), "{stored:?}");

    let rows = |out: &str| -> BTreeSet<String> {
        let files = scratch.delta_files(&format!("{out}/history/rows")).into_iter();
        let columns = ["group_key", "id", "event_time", "last_window", "kept", "total", "complete"];
        files
            .flat_map(|file| parquet_rows(&file))
            .map(|row| json!(columns.map(|name| &row[name])).to_string())
            .collect()
    };
    assert_eq!(rows("out"), rows("unbroken"), "{stored:?}");
    crate::history::assert_follows_the_snapshots(&scratch);

    let old_ids: BTreeSet<_> = before.iter().map(|row| row["cluster_id"].as_i64()).collect();
    let after = &scratch.table("out/clusters")[before.len()..];
    let is_old = |row: &Value| old_ids.contains(&row["cluster_id"].as_i64());
    assert!(after.iter().any(is_old) && !after.iter().any(|row| row["status"] == "new" && is_old(row)), "{stored:?}");
}

#[test]
fn format_1_is_read_and_carried_on() {
    for kind in ["posts", "meters", "prices", "records"] {
        carries_on(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1").join(kind));
    }
}

/// `kafka/out` is of a run to the end of a topic whose two partitions took the lines of `posts/first.jsonl` in turn.
#[test]
fn format_1_from_kafka_is_carried_on_and_still_knows_its_log() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1");
    let (scratch, settings) = (copy_of(&stored.join("kafka")), stored.join("posts/settings.toml"));
    scratch.write("settings.toml", std::fs::read(settings).unwrap());
    let run_on = |names: [&str; 2]| {
        let (broker, text) =
            (Broker::new(2), names.map(|it| std::fs::read_to_string(stored.join(it)).unwrap()).concat());
        scratch.write("all.jsonl", &text);
        (0..).zip(text.lines()).for_each(|(at, line)| broker.send_bytes(at % 2, [Some(line.into())]));
        let source = format!("--set source.brokers={} --set source.topic=posts", broker.cluster.bootstrap_servers());
        scratch.run(&format!("run settings.toml {source} --until-end --flush -o out"))
    };
    run_on(["posts/second.jsonl", "posts/first.jsonl"]).fails(1, &["no longer holds what was read"]);
    run_on(["posts/first.jsonl", "posts/second.jsonl"]).succeeds();

    scratch.run("run settings.toml -i all.jsonl -o unbroken").succeeds();
    let rows =
        |table| -> Vec<Value> { scratch.table(table).iter().map(|it| json!([it["window_end"], it["id"]])).collect() };
    assert_eq!((outcomes(&scratch), rows("out/members")), ([80, 0, 0, 0, 0], rows("unbroken/members")));
}
