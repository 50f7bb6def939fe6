//! What a released version stored must open whole in this one.
//!
//! Each folder of `tests/stored/format-N` has synthetic inputs, and the `out` that the release made of `first.jsonl`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Scratch, files_below};

fn carries_on(stored: &Path) {
    let scratch = Scratch::new();
    for file in files_below(stored) {
        scratch.write(file.strip_prefix(stored).unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    }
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
