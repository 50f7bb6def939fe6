//! Input past a stated limit.

use super::{members, refused};

#[test]
fn deep_nesting_is_refused_in_lines_and_in_arrays() {
    refused("[".repeat(100_000) + &"]".repeat(100_000), "--kind posts", &["nested", "127"]);
    refused(r#"{"a":"#.repeat(100_000) + "1" + &"}".repeat(100_000), "--kind posts", &["nested", "127"]);
}

#[test]
fn a_header_may_not_be_endless() {
    refused("a,".repeat(20_001) + "\n1,2\n", "--kind posts", &["line 1", "20000 columns"]);
    refused("a".repeat(17 << 20), "--kind posts", &["line 1", "16 MiB"]);
}

/// A list of more values than are ever parsed.
fn long_list() -> String {
    format!("[{}0]", "0,".repeat(260_000))
}

#[test]
fn a_long_list_is_no_obstacle_until_it_is_needed() {
    let long = long_list();
    let own = format!(r#"{{"id":1,"body":"a","data":{long},"lang":{long}}}"#);
    let tweet = format!(r#"{{"data":[{{"id":2,"text":"a","samples":{long}}}]}}"#);
    assert_eq!(members(format!("{own}\n{tweet}\n"), ""), ["1 null", "2 null"]);
    assert_eq!(members(format!(r#"{{"a":{{"b":{long},"id":3}},"text":"a"}}"#), "--set fields.id=a.id"), ["3 null"]);
    refused(&own, "--kind posts --set fields.id=data.0", &["line 1", "250000 values"]);
    refused(&own, "--kind records", &["line 1", "250000 values"]);
    refused(format!(r#"{{"data":{long}}}"#), "--kind posts", &["line 1", "250000 values"]);
}

#[test]
fn a_record_may_not_multiply_one_long_text() {
    let long = " ".repeat(1 << 20);
    refused(format!(r#"{{"a{long}b":[{}0]}}"#, "0,".repeat(20)), "--kind records", &["16 MiB", "records.fields"]);
    let retweets = vec![serde_json::json!({"text": "", "referenced_tweets": [{"type": "retweeted", "id": "1"}]}); 40];
    let page = serde_json::json!({"data": retweets, "includes": {"tweets": [{"id": "1", "text": long}]}});
    refused(page.to_string(), "--kind posts", &["line 1", "32 MiB"]);
}
