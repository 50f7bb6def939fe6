//! The platforms' delete notices, and Kafka's tombstones.

use serde_json::{Value, json};

use super::{SLIDING, append, files_with, with};
use crate::broker::{Broker, Running, outcomes};
use crate::feed::posts;
use crate::harness::{Scratch, post};

const TEXT: &str = "harbour storm ferry zanzibarish";
const TRACES: &[&str] = &["zanzibarish", "7001002003"];

fn bluesky(operation: &str) -> Value {
    let commit = json!({"operation": operation, "collection": "app.bsky.feed.post", "rkey": "7001002003"});
    let mut event =
        json!({"did": "did:example:a", "time_us": 1_709_252_040_000_000_i64, "kind": "commit", "commit": commit});
    if operation == "create" {
        event["commit"]["record"] = json!({"text": TEXT});
    }
    event
}

/// Posts with the notices that delete them.
fn deletions() -> [(Value, Value); 4] {
    let post = post("7001002003", "00:14", TEXT);
    [
        (post.clone(), json!({"delete": {"status": {"id": 7_001_002_003_i64, "id_str": "7001002003"}}})),
        (post.clone(), json!({"data": {"delete": {"tweet": {"id": "7001002003"}}}})),
        (post, json!({"event": "delete", "payload": "7001002003"})),
        (bluesky("create"), bluesky("delete")),
    ]
}

#[test]
fn a_notice_erases_what_earlier_runs_have_stored_by_the_end_of_its_own() {
    for (post, notice) in deletions() {
        let scratch = with(SLIDING, &[posts(0..20, 20), vec![post]].concat());
        assert!(!files_with(&scratch, TRACES).is_empty());
        append(&scratch, SLIDING, std::slice::from_ref(&notice));
        assert_eq!(files_with(&scratch, TRACES), [""; 0], "{notice}");
        append(&scratch, SLIDING, &posts(20..40, 20));
        assert_eq!((files_with(&scratch, TRACES), scratch.history("rows").len()), (Vec::new(), 120), "{notice}");
    }
}

#[test]
fn a_notice_counts_before_or_after_its_post_and_whatever_the_filter_is() {
    let (mut post, notice) = deletions().into_iter().next().unwrap();
    let mut kept = posts(0..1, 60).remove(0);
    (post["lang"], kept["lang"]) = (json!("en"), json!("en"));
    for records in [[&post, &kept, &notice], [&notice, &kept, &post]].map(|records| records.map(Value::clone)) {
        let scratch = with(&format!("{SLIDING} --set source.filter.lang=en"), &records);
        assert_eq!((files_with(&scratch, TRACES), scratch.history("rows").len()), (Vec::new(), 1));
        assert_eq!(with(&format!("{SLIDING} --set output.honour_deletes=false"), &records).history("rows").len(), 2);
    }
}

#[test]
fn a_tombstone_keeps_its_post_out_of_later_windows_of_a_live_run_which_erases_the_rest() {
    for key in [&b"7001002003"[..], br#""7001002003""#, &7_001_002_003_i64.to_be_bytes()] {
        let (scratch, broker) = (Scratch::new(), Broker::new(1));
        broker.send(0, [posts(0..14, 20), vec![post("7001002003", "00:14", TEXT)], posts(14..23, 20)].concat());
        let run = Running::live(&scratch, &broker, "--set window.size=30m");
        run.until_windows(2);
        broker.send_tombstone(0, key);
        broker.send(0, posts(23..43, 20));
        run.until_windows(4);
        assert!(
            files_with(&scratch, TRACES).iter().all(|path| !path.contains("T003000Z") && !path.contains("T004000Z"))
        );
        run.stop();
        scratch.run(&format!("run {} --set window.size=30m --until-end", broker.arguments())).succeeds();
        assert_eq!((files_with(&scratch, TRACES), outcomes(&scratch)), (Vec::new(), [130, 0, 0, 1, 0]));
    }
}

#[test]
fn a_notice_reaches_a_post_of_another_shard() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    let run = || {
        scratch.run(&format!("run {} --until-end --flush --set source.shard=partition", broker.arguments())).succeeds()
    };
    let (post, notice) = deletions().into_iter().next().unwrap();
    broker.send(0, [posts(0..20, 20), vec![post]].concat());
    run();
    broker.send(1, [notice]);
    run();
    assert_eq!((files_with(&scratch, TRACES), scratch.history("rows").len()), (Vec::new(), 60));
}
