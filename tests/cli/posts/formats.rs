//! Messages as the platforms send them, made up here, and words in other languages.

use serde_json::{Value, json};

use super::{column, run};
use crate::harness::{Scratch, post};

const TIME: &str = "2024-03-01T10:00:00.000Z";
/// Without FITS, `members` lists every word of a post.
const ALL_WORDS: &str = "--set fits.rounds=[]";

fn words_by_id(scratch: &Scratch) -> Value {
    let words = |row: &Value| {
        row["features"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    scratch.table("out/members").iter().map(|row| (row["id"].as_str().unwrap().to_owned(), words(row))).collect()
}

fn bluesky(operation: &str, collection: &str, record: Value) -> Value {
    let commit = json!({"operation": operation, "collection": collection, "rkey": "k1", "record": record});
    json!({"did": "did:example:a", "time_us": 1_709_287_200_000_000u64, "kind": "commit", "commit": commit})
}

#[test]
fn the_full_nested_text_is_used_and_no_fragment_is_a_word() {
    let (cut, full) = ("RT @a: ferry volc…", "ferry volcano");
    let v1 = "Fri Mar 01 10:00:00 +0000 2024";
    let long = json!({"text": "ferry volc… https://x.example/1", "extended_tweet": {"full_text": full}});
    let retweeted = json!([{"type": "retweeted", "id": "90"}]);
    let messages = [
        json!({"id_str": "1", "created_at": v1, "text": cut, "retweeted_status": long}),
        json!({"id_str": "2", "created_at": v1, "text": long["text"], "extended_tweet": long["extended_tweet"]}),
        json!({"data": {"id": "3", "created_at": TIME, "text": cut, "referenced_tweets": retweeted},
               "includes": {"tweets": [{"id": "89", "text": "other"}, {"id": "90", "text": full}]}}),
        json!({"id": "4", "created_at": TIME, "text": cut, "referenced_tweets": [{"type": "retweeted", "text": full}]}),
        json!({"data": [{"id": "5", "created_at": TIME, "text": "ferry volc…", "note_tweet": {"text": full}},
                        {"id": "6", "created_at": TIME, "text": cut, "referenced_tweets": retweeted}]}),
    ];
    let expected = json!({"1": full, "2": full, "3": full, "4": full, "5": full, "6": "ferry"});
    assert_eq!(words_by_id(&run(&messages, ALL_WORDS)), expected);
}

#[test]
fn html_is_undone_and_boosts_have_the_text_that_they_pass_on() {
    let content = "<p>Caf&eacute; &amp; ferry<br>gale <a href=\"https://x.example/t\">#<span>Storm</span></a></p>\
        <p><span class=\"h-card\"><a>@<span>desk</span></a></span> <a><span>https://</span><span>x.example/pier</span></a></p>";
    let status = json!({"id": "1", "created_at": TIME, "content": content, "spoiler_text": "", "reblog": null});
    let boost = json!({"id": "2", "created_at": TIME, "content": "", "reblog": status});
    let messages =
        [status, json!({"event": "update", "payload": boost.to_string()}), post(3, "10:00", "pier &lt;3 &amp; gale")];
    let words = "café ferry gale #storm";
    assert_eq!(words_by_id(&run(&messages, ALL_WORDS)), json!({"1": words, "2": words, "3": "gale pier"}));
}

#[test]
fn deletes_likes_and_notices_are_skipped() {
    let messages = [
        bluesky("create", "app.bsky.feed.post", json!({"text": "ferry", "createdAt": "whenever"})),
        bluesky("create", "app.bsky.feed.like", json!({"createdAt": TIME})),
        bluesky("delete", "app.bsky.feed.post", Value::Null),
        json!({"did": "did:example:a", "kind": "identity"}),
        json!({"delete": {"status": {"id_str": "1"}}}),
        json!({"limit": {"track": 12}}),
        json!({"meta": {"result_count": 0}}),
        json!({"event": "delete", "payload": "1"}),
        json!({"id": "2", "created_at": TIME, "wording": "a post in an unknown format"}),
    ];
    let scratch = run(&messages, &format!("{ALL_WORDS} --set output.honour_deletes=false"));
    assert_eq!(words_by_id(&scratch), json!({"at://did:example:a/app.bsky.feed.post/k1": "ferry"}));
    assert_eq!(["skipped", "rejected"].map(|outcome| scratch.sum("out/intake", outcome)), [7, 1]);
}

#[test]
fn group_by_lang_and_kept_fields_reach_into_every_format() {
    let messages = [
        json!({"id_str": "1", "created_at": TIME, "text": "ferry", "lang": "en"}),
        json!({"data": {"id": "2", "created_at": TIME, "text": "barco", "lang": "es", "author_id": "7"}}),
        json!({"id": "3", "created_at": TIME, "content": "<p>Fähre</p>", "language": "de"}),
        bluesky("create", "app.bsky.feed.post", json!({"text": "bateau", "langs": ["fr", "en"]})),
    ];
    let members = run(&messages, "--set group_by=lang --set output.keep=author_id,did").table("out/members");
    assert_eq!(column(&members, "group_key"), ["de", "en", "es", "fr"]);
    assert_eq!(column(&members, "kept"), ["{}", "{}", r#"{"author_id":"7"}"#, r#"{"did":"did:example:a"}"#]);
}

#[test]
fn a_noun_that_japanese_sentences_share_is_a_feature_value() {
    let places = ["東京", "大阪", "京都", "駅前", "学校"];
    let endings = ["がありました", "について話した", "の影響が出ている", "に備えましょう"];
    for noun in ["地震", "雪", "フェリー"] {
        let sentence = |at: usize| post(at, "10:00", &format!("{}で{noun}{}。", places[at % 5], endings[at % 4]));
        let features = run(&(0..20).map(sentence).collect::<Vec<_>>(), "").table("out/features");
        assert!(features.iter().any(|row| row["name"] == noun && row["support"] == 20), "{noun}: {features:?}");
    }
}

#[test]
fn english_words_survive_the_stop_lists_of_other_languages() {
    let texts =
        ["The fire is spreading to the", "war reaches", "A car crashed into the", "Die Feuerwehr war nicht in der"];
    let places = ["forest", "village", "harbour", "market", "school"];
    let posts: Vec<_> = (0..20).map(|at| post(at, "10:00", &format!("{} {}", texts[at % 4], places[at % 5]))).collect();
    let features = run(&posts, "").table("out/features");
    let support = |word| features.iter().find(|row| row["name"] == word).map(|row| row["support"].as_i64().unwrap());
    assert_eq!(["fire", "war", "car", "die", "nicht"].map(support), [Some(5), Some(5), Some(5), None, None]);
}
