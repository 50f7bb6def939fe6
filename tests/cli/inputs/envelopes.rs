//! Records inside envelopes and documents.

use serde_json::{Value, json};

use super::{at, day, days, kwh, members, members_of, refused};
use crate::harness::{Scratch, post};

const TWO: [&str; 2] = ["1 2024-03-01T10:00:00Z", "2 2024-03-01T10:01:00Z"];

fn two() -> [Value; 2] {
    [post(1, "10:00", "ferry"), post(2, "10:01", "storm")]
}

#[test]
fn the_id_and_the_time_are_those_beside_the_text() {
    let wrappers: [fn(Value) -> Value; 5] = [
        |post| json!({"timestamp": "2030-01-01T00:00:00Z", "wrapped": {"post": post}}),
        |post| json!({"id": "event", "time": "2030-01-01T00:00:00Z", "data": post}),
        |post| json!({"topic": "posts", "payload": post.to_string()}),
        |post| json!({"payload": {"op": "u", "before": {"id": 9, "text": "old"}, "after": post}}),
        |post| json!({"id": post["id"], "time": post["created_at"], "body": {"text": "ferry"}}),
    ];
    for wrap in wrappers {
        let file = two().map(|post| wrap(post).to_string()).join("\n");
        assert_eq!(members(&file, ""), TWO, "{file}");
    }
    let file = two().map(|post| json!({"sent": 1, "a": {"b": post}}).to_string()).join("\n");
    assert_eq!(members(file, "--set fields.text=a.b.text"), TWO);
}

#[test]
fn a_post_without_a_text_does_not_take_that_of_what_it_links_to() {
    let photo = json!({"id": 1, "time": "2024-03-01T10:00:00Z", "link": {"title": "Ferries"}});
    refused(photo.to_string(), "--kind posts", &["line 1", "fields.text=link.title"]);
}

#[test]
fn a_documents_list_is_found_whether_it_is_on_one_line_or_on_many() {
    let documents = [
        json!({"id": 77, "members": [{"name": "x"}], "log": two(), "count": 2}),
        json!({"title": "Harbour chat", "entries": two()}),
        json!({"rooms": [{"name": "a", "log": [two()[0]]}, {"name": "b", "log": []}, {"name": "c", "log": [two()[1]]}]}),
    ];
    for document in documents {
        for file in [document.to_string(), format!("{document:#}"), format!("window.chat = {document:#};")] {
            assert_eq!(members(&file, ""), TWO, "{file}");
        }
    }
    let both = format!("{:#}", json!({"drafts": [post(9, "09:00", "x")], "sent": two()}));
    refused(&both, "--kind posts", &["`drafts`, `sent`", "source.records="]);
    assert_eq!(members(both, "--set source.records=sent"), TWO);
}

#[test]
fn a_document_may_be_larger_than_a_record_and_a_bad_item_costs_only_itself() {
    let (scratch, padding) = (Scratch::new(), "x".repeat(1 << 20));
    let item = |id| json!({"id": id, "text": "ferry", "time": if id == 3 { "soon" } else { "2024-03-01 10:00" }, "padding": padding});
    scratch.write("input", json!({"channel": "news", "log": (1..=20).map(item).collect::<Vec<_>>()}).to_string());
    scratch.run("run --kind posts --input input --set window.size=all --set group_by=channel").succeeds();
    assert_eq!((members_of(&scratch).len(), &scratch.table("out/members")[0]["group_key"]), (19, &json!("news")));
    assert_eq!(scratch.table("out/rejects").iter().map(|it| it["source_offset"].clone()).collect::<Vec<_>>(), [3]);
}

#[test]
fn readings_take_their_meter_date_and_unit_from_around_their_list() {
    let timed: Vec<_> =
        (0..24).map(|hour| json!({"id": hour, "start": at(hour), "value": 1000.0 * kwh(hour)})).collect();
    let clocked: Vec<_> = (0..24).map(|hour| json!({"time": format!("{hour:02}:00"), "kwh": kwh(hour)})).collect();
    for document in [
        json!({"all": timed, "meter_id": "A", "unit": "Wh"}),
        json!({"id": "A", "days": [{"date": "2024-03-18", "hours": clocked}]}),
    ] {
        assert_eq!(
            [days(document.to_string(), ""), days(format!("{document:#}"), "")],
            [[day("A", 1.0)], [day("A", 1.0)]]
        );
    }
}

#[test]
fn a_file_of_one_object_with_one_list_holds_records_of_any_kind() {
    let scratch = Scratch::new();
    scratch.write("input", json!({"count": 2, "rows": [{"id": 1, "a": "x"}, {"id": 2, "a": "y"}]}).to_string());
    scratch.run("run --kind records --input input").succeeds();
    assert_eq!(members_of(&scratch), ["1 null", "2 null"]);
}

#[test]
fn a_filter_picks_among_the_records_of_a_list() {
    let page = json!({"items": [{"id": 1, "text": "a", "lang": "en"}, {"id": 2, "text": "b", "lang": "de"}]});
    assert_eq!(members(page.to_string(), "--set source.filter.lang=de"), ["2 null"]);
}

#[test]
fn an_envelope_does_not_carry_the_text_into_an_output_without_text() {
    let file = json!({"sent": 1, "event": post(1, "10:00", "ferry")}).to_string();
    for setting in ["output.keep=event", "output.keep=../event", "group_by=event"] {
        refused(&file, &format!("--kind posts --set output.text=false --set {setting}"), &["holds the text"]);
    }
    assert_eq!(members(&file, "--set output.text=false --set output.keep=sent"), TWO[..1]);
}

fn readings(times: f64) -> Vec<Value> {
    (0..24).map(|hour| json!({"time": at(hour), "value": times * kwh(hour)})).collect()
}

#[test]
fn two_lists_of_readings_are_not_one_meter() {
    let meters =
        [("Depot", 1.0), ("Pool", 2.0)].map(|(label, times)| json!({"label": label, "readings": readings(times)}));
    let file = json!({"meters": meters}).to_string();
    refused(&file, "--kind meters", &["fields.id=label"]);
    assert_eq!(days(&file, "--set fields.id=label"), [day("Depot", 1.0), day("Pool", 2.0)]);
}

#[test]
fn a_reading_takes_its_meter_and_unit_from_around_its_list() {
    let described = json!({"meta": {"meter": "Depot", "unit": "Wh"}, "values": readings(1000.0)});
    assert_eq!(days(described.to_string(), ""), [day("Depot", 1.0)]);
    let mut numbered = readings(1.0);
    numbered.iter_mut().zip(1..).for_each(|(reading, id)| reading["id"] = json!(id));
    assert_eq!(days(json!({"id": "Depot", "readings": numbered}).to_string(), ""), [day("Depot", 1.0)]);
}

#[test]
fn a_missing_quote_costs_only_its_own_record() {
    let posts: Vec<_> = (1..=20).map(|id| post(id, "10:00", if id == 3 { "broken" } else { "ferry" })).collect();
    let one_to_a_line = format!("[\n{}\n]", posts.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n"));
    for file in [format!("{:#}", json!(posts)), format!("{:#}", json!({"posts": posts})), one_to_a_line] {
        assert_eq!(members(file.replace("broken\"", "broken"), "").len(), 19, "{file}");
    }
}
