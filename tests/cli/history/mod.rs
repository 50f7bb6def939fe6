//! History: its tables, the questions that it answers, erasure and expiry.

mod erasure;
mod meters;
mod notices;
mod queries;
mod retention;
mod tables;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::harness::{Scratch, decoded_rows, files_below};

const SLIDING: &str = "--kind posts --set window.size=30m --set window.slide=5m";

/// Gives `records` to a run on `out`, in a file of their own.
fn append(scratch: &Scratch, settings: &str, records: &[Value]) {
    let name = format!("in/{}.jsonl", files_below(&scratch.path("in")).len());
    scratch.write_lines(&name, records);
    scratch.run(&format!("run {settings} --input {name}")).succeeds();
}

fn with(settings: &str, records: &[Value]) -> Scratch {
    let scratch = Scratch::new();
    append(&scratch, settings, records);
    scratch
}

pub fn printed(scratch: &Scratch, arguments: &str) -> Value {
    scratch.run(&format!("{arguments} --json")).succeeds().stdout.parse().unwrap()
}

pub fn cells(row: &Value, columns: &[&str]) -> Value {
    columns.iter().map(|&column| row[column].clone()).collect()
}

/// Asserts that history has just what a plain reading of all the snapshots gives. No id may come twice in the input.
#[track_caller]
pub fn assert_follows_the_snapshots(scratch: &Scratch) {
    let mut last = BTreeMap::new();
    for member in scratch.table("out/members") {
        last.insert(
            cells(&member, &["id", "group_key"]).to_string(),
            cells(&member, &["window_end", "cluster_id", "score", "reason"]),
        );
    }
    let rows = scratch.history("rows");
    let stored = rows.iter().map(|row| {
        (cells(row, &["id", "group_key"]).to_string(), cells(row, &["last_window", "cluster_id", "score", "reason"]))
    });
    assert_eq!((rows.len(), stored.collect::<BTreeMap<_, _>>()), (last.len(), last));

    let mut clusters = scratch.table("out/clusters");
    clusters.sort_by_key(|row| ["window_end", "cluster_id"].map(|it| row[it].to_string()));
    let moments = |rows: &[Value]| {
        Vec::from_iter(rows.iter().map(|it| cells(it, &["window_end", "cluster_id", "label", "size", "status"])))
    };
    assert_eq!(moments(&scratch.history("timeline")), moments(&clusters));
    assert_eq!(scratch.history("windows").len(), scratch.table("out/windows").len());

    let topics = scratch.history("topics");
    assert_eq!(topics.len(), BTreeMap::from_iter(clusters.iter().map(|row| (row["cluster_id"].as_i64(), ()))).len());
    for topic in topics {
        let life = Vec::from_iter(clusters.iter().filter(|row| row["cluster_id"] == topic["cluster_id"]));
        let peak = life.iter().max_by_key(|row| row["size"].as_i64()).unwrap();
        let count = rows.iter().filter(|row| row["cluster_id"] == topic["cluster_id"]).count();
        assert_eq!(
            cells(&topic, &["first_window", "last_window", "row_count", "peak_size", "label"]),
            json!([life[0]["window_end"], life[life.len() - 1]["window_end"], count, peak["size"], peak["label"]]),
        );
    }
}

/// Every file under `out` that has one of `traces`, in any letter case, as it is stored or once it is decoded.
pub fn files_with(scratch: &Scratch, traces: &[&str]) -> Vec<String> {
    let has_one = |path: &std::path::PathBuf| {
        // A live run may have removed it since the listing.
        let bytes = std::fs::read(path).inspect_err(|_| assert!(!path.exists())).unwrap_or_default();
        let decoded = match &bytes[..] {
            [b'P', b'A', b'R', b'1', ..] => {
                decoded_rows(bytes.clone()).map(|row| row.to_string()).collect::<String>().into_bytes()
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => zstd::decode_all(&*bytes).unwrap(),
            _ => Vec::new(),
        };
        let text =
            String::from_utf8_lossy(&[path.to_str().unwrap().as_bytes(), &bytes, &decoded].concat()).to_lowercase();
        traces.iter().any(|trace| text.contains(&trace.to_lowercase()))
    };
    let found = files_below(&scratch.path("out")).into_iter().filter(has_one);
    found.map(|path| path.strip_prefix(scratch.path("out")).unwrap().to_str().unwrap().to_owned()).collect()
}
