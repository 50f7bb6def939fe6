//! Records of a user's own that look a little like a platform's, and platforms' messages with `[fields]` set.

use serde_json::{Value, json};

use super::{column, run};

const TIME: &str = "2024-03-01T10:00:00Z";
const FERRY: &str = r#"["ferry"]"#;

/// Without FITS, `features` lists every word of a post.
fn members_of(records: &[Value], settings: &str) -> Vec<Value> {
    run(records, &format!("--set fits.rounds=[] {settings}")).table("out/members")
}

/// Records that have a text in `field`, and what also marks some platform's envelope.
fn lookalikes(field: &str) -> Vec<Value> {
    let marks = [
        json!({"event": "delete", "payload": "7"}),
        json!({"event": "update", "payload": r#"{"content":"other"}"#}),
        json!({"did": "did:example:a", "kind": "note"}),
        json!({"did": "5550100", "kind": "call"}),
        json!({"data": []}),
        json!({"data": {"warning": {}}}),
        json!({"data": {"id": "70", "text": "other"}}),
        json!({"data": [{"text": "yes"}, {"text": "no"}]}),
    ];
    let record = |(mut record, id): (Value, u8)| {
        (record["id"], record["time"], record[field]) = (id.into(), TIME.into(), "ferry".into());
        record
    };
    marks.into_iter().zip(1..).map(record).collect()
}

#[test]
fn a_record_with_a_text_of_its_own_is_one_post_whatever_else_it_has() {
    for (field, settings) in [("remark", "--set fields.text=remark"), ("body", "")] {
        let members = members_of(&lookalikes(field), settings);
        assert_eq!(column(&members, "id"), ["1", "2", "3", "4", "5", "6", "7", "8"]);
        assert_eq!(column(&members, "features"), [FERRY; 8]);
    }
}

#[test]
fn a_named_text_may_lie_in_a_field_that_a_platform_has_too() {
    let (one, two) = (json!({"text": "ferry"}), json!([{"text": "no"}, {"text": "ferry"}]));
    for (path, data) in [("payload", &two), ("data.text", &one), ("data.1.text", &two)] {
        let record = json!({"post_id": "1", "time": TIME, "event": "delete", "payload": "ferry", "data": data});
        let members = members_of(&[record], &format!("--set fields.text={path}"));
        assert_eq!([column(&members, "id"), column(&members, "features")], [["1"], [FERRY]], "{path}");
    }
}

#[test]
fn a_record_that_lacks_its_text_is_rejected_and_not_taken_for_a_notice() {
    let records = [
        json!({"id": 1, "time": TIME, "remark": "ferry"}),
        json!({"id": 2, "time": TIME, "event": "login", "payload": "x"}),
        json!({"id": 3, "time": TIME, "did": "5550100", "kind": "call"}),
        json!({"id": 4, "time": TIME, "data": []}),
    ];
    assert_eq!(run(&records, "--set fields.text=remark").sum("out/intake", "rejected"), 3);
}

#[test]
fn a_platforms_envelope_is_opened_whether_a_path_starts_at_it_or_at_the_post() {
    let tweet = json!({"data": {"id": "1", "created_at": TIME, "text": "ferry"}, "message": "ok"});
    let status = json!({"id": "1", "created_at": TIME, "content": "ferry"});
    let toot = json!({"event": "update", "payload": status.to_string()});
    let commit =
        json!({"operation": "create", "collection": "app.bsky.feed.post", "rkey": "1", "record": {"text": "ferry"}});
    let skeet =
        json!({"did": "did:example:a", "kind": "commit", "time_us": 1_709_287_200_000_000u64, "commit": commit});
    let address = "at://did:example:a/app.bsky.feed.post/1";
    for (message, settings, id) in [
        (&tweet, "", "1"),
        (&tweet, "--set fields.text=text", "1"),
        (&tweet, "--set fields.text=data.text", "1"),
        (&toot, "--set fields.text=content", "1"),
        (&skeet, "--set fields.text=commit.record.text", address),
        (&skeet, "--set fields.text=text --set fields.id=commit.rkey", "1"),
    ] {
        let members = members_of(std::slice::from_ref(message), settings);
        let found = ["id", "features", "event_time"].map(|name| column(&members, name));
        assert_eq!(found, [[id], [FERRY], [TIME]], "{settings}");
    }
}

#[test]
fn group_by_takes_the_language_field_that_it_names() {
    let record = json!({"id": 1, "time": TIME, "text": "ferry", "lang": "en", "language": "Rust"});
    assert_eq!(column(&members_of(&[record], "--set group_by=language"), "group_key"), ["Rust"]);
}
