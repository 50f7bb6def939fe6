//! The built-in layouts, and a user's own.

use serde_json::json;

use super::{at, day, days, days_of, hourly, kwh, members, members_of, refused};
use crate::broker::Broker;
use crate::harness::Scratch;

const OWN: &str = r#"
description = "Our loggers"
when.has = ["Logger", "Ch1"]
fields = { id = "Logger", value = "Ch1" }
meters = { unit = "Wh", stamp = "end" }
"#;

fn logged() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(
        "input",
        hourly("Logger,When,Ch1,Ch2", |hour, kwh| format!("A,{},{},{}", at(hour + 1), 1000.0 * kwh, 2000.0 * kwh)),
    );
    scratch.write("layouts/logger.toml", OWN);
    scratch
}

#[test]
fn a_users_layout_is_taken_and_named_and_a_setting_overrules_it() {
    for (setting, times) in [("", 1.0), ("--set fields.value=Ch2", 2.0), ("--set meters.unit=kWh", 1000.0)] {
        let scratch = logged();
        let ran = scratch.run(&format!(
            "run --kind meters --input input --set window.size=all --set source.layouts=layouts {setting}"
        ));
        assert!(ran.succeeds().stderr.contains("took the layout logger: Our loggers"));
        assert_eq!(days_of(&scratch), [day("A", times)]);
    }
}

#[test]
fn a_faulty_layout_is_refused_with_its_file_and_line() {
    for (layout, words) in
        [("[when]\nhsa = []", "line 2: unknown field `hsa`"), ("description = 'all'", "needs `has` or `any`")]
    {
        let scratch = logged();
        scratch.write("layouts/bad.toml", layout);
        scratch.run("run --kind meters --input input --set source.layouts=layouts").fails(2, &["bad.toml", words]);
    }
    logged().run("run --kind meters --input input --set source.layout=nem13").fails(2, &["source.layout", "nem12"]);
}

#[test]
fn check_shows_which_field_is_taken_for_what_and_writes_nothing() {
    let scratch = logged();
    let shown = scratch.run("check --kind meters --input input --set source.layouts=layouts").succeeds().stdout;
    for line in [
        "Layout    logger",
        "  meter   Logger",
        "  value   Ch1",
        "  unit    Wh",
        "2024-03-18T01:00:00Z  A: 0.5, up to this time",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
    assert!(!scratch.path("out").exists());
    scratch.run("check input.csv --kind meters").fails(1, &["cannot read input.csv"]);
    scratch.run("check --kind meters --input input --set fields.value=Ch3").fails(1, &["line 2", "Ch1 (a number)"]);
}

fn nem12() -> String {
    let values = |times: f64, each: usize| {
        (0..24 * each).map(|at| format!("{},", times * kwh(at / each) / each as f64)).collect::<String>()
    };
    let channel = |suffix, minutes, values| {
        format!("200,61,E1B1,1,{suffix},N1,7,kWh,{minutes},\n300,20240318,{values}V,,,20240319000000,\n400,1,48,A,,\n")
    };
    format!(
        "100,NEM12,202403190000,A,B\n{}{}900\n",
        channel("E1", 30, values(1.0, 2)),
        channel("B1", 15, values(2.0, 4))
    )
}

#[test]
fn each_channel_of_nem12_has_its_own_interval_and_an_export_counts_below_zero() {
    let found = days(nem12(), "");
    assert_eq!((found.len(), &found[1]), (2, &day("61 E1", 1.0)));
    assert!(found[0].starts_with("61 B1 export/2024-03-18: -56.0 kWh"), "{found:?}");
    refused(
        nem12().replace("kWh,30", "kWh,60").replace("kWh,15", "kWh,5"),
        "--kind meters",
        &["line 3", "not as many values"],
    );
}

fn registers() -> String {
    let sum = |until: usize, amount: &dyn Fn(usize) -> f64| (0..until).map(amount).sum::<f64>();
    let row = |hour| {
        let [low, high] =
            [1.0, 3.0].map(|tariff| 900.0 * tariff + sum(hour, &|hour| if hour == 12 { 0.0 } else { kwh(hour) / 2.0 }));
        format!("{},{low},{high},{},0\n", at(hour), 50.0 + sum(hour, &|hour| if hour == 12 { 4.0 } else { 0.0 }))
    };
    (0..=24).fold("time,Import T1 kWh,Import T2 kWh,Export T1 kWh,Export T2 kWh\n".to_owned(), |file, hour| {
        file + &row(hour)
    })
}

#[test]
fn registers_of_import_and_export_make_one_meter_that_may_run_backwards() {
    assert_eq!(days(registers(), ""), ["meter/2024-03-18: 21.5 kWh, 000000000111-11110000000"]);
}

#[test]
fn what_only_a_whole_file_can_tell_goes_with_its_records_to_kafka() {
    let numbered = hourly("date,hour,kwh", |hour, kwh| format!("2024-03-18,{},{kwh}", hour + 1));
    let to_24 = hourly("time,kwh", |hour, kwh| format!("2024-03-18 {:02}:00,{kwh}", hour + 1));
    let wide = hourly("Unit: MWh\ntime,Depot,Pool", |hour, kwh| format!("{},{kwh},{kwh}", at(hour)));
    for file in [numbered, to_24, wide, nem12(), registers()] {
        let (scratch, broker) = (Scratch::new(), Broker::new(1));
        scratch.write("input", &file);
        let brokers = broker.cluster.bootstrap_servers();
        scratch.run(&format!("produce input --kind meters --brokers {brokers} --topic posts")).succeeds();
        let source = format!("--set source.brokers={brokers} --set source.topic=posts");
        scratch.run(&format!("run --kind meters {source} --set window.size=all --until-end --flush")).succeeds();
        assert_eq!(days_of(&scratch), days(&file, ""), "{file}");
    }
}

#[test]
fn each_platform_gives_its_posts_whole_text() {
    let scratch = Scratch::new();
    let posts = [
        json!({"id": 1, "created_utc": 1_709_287_200, "retrieved_utc": 1_809_287_200, "title": "ferry", "selftext": "storm"}),
        json!({"id": 2, "created_utc": 1_709_287_200, "title": "ferry storm", "selftext": "[removed]"}),
        json!({"id": 3, "type": "message", "date": "2024-03-01T11:00:00", "date_unixtime": "1709287200", "text": ["fer", {"text": "ry"}, " storm"]}),
        json!({"id": 9, "type": "service", "date": "2024-03-01T11:00:00", "actor_id": "a", "text": ""}),
        json!({"tweet": {"id_str": "4", "created_at": "Fri Mar 01 10:00:00 +0000 2024", "full_text": "ferry storm"}}),
        json!({"id": 5, "created_at": "2024-03-01T10:00:00Z", "spoiler_text": "ferry", "content": "storm<br/><span class=\"x\"></span>"}),
    ];
    scratch.write_lines("in/all.jsonl", posts);
    scratch.write("in/twarc.csv", "id,conversation_id,created_at,text\n6,6,2024-03-01T10:00:00Z,ferry\\nstorm\n");
    scratch.run("run --kind posts --input in --set window.size=all --set fits.rounds=[]").succeeds();
    assert_eq!(members_of(&scratch), [1, 2, 3, 4, 5, 6].map(|id| format!("{id} 2024-03-01T10:00:00Z")));
    assert!(scratch.table("out/members").iter().all(|row| row["features"] == json!(["ferry", "storm"])));
}

#[test]
fn a_row_that_debezium_deletes_is_erased() {
    let scratch = Scratch::new();
    let row = |id| json!({"id": id, "time": "2024-03-01T10:00:00Z", "text": "ferry"});
    let events = [
        json!({"op": "c", "after": row(1)}),
        json!({"op": "r", "after": row(2)}),
        json!({"op": "d", "before": row(1), "after": null}),
    ];
    scratch.write_lines("input", events.map(|event| json!({"schema": {"type": "struct"}, "payload": event})));
    scratch.run("run --kind posts --input input --set window.size=all").succeeds();
    assert_eq!(
        (members_of(&scratch), scratch.sum("out/intake", "rejected")),
        (vec!["2 2024-03-01T10:00:00Z".to_owned()], 0)
    );
}

#[test]
fn replies_are_posts_too_and_comments_on_one_post_are_not_one() {
    let comment = |id, replies| json!({"kind": "t1", "data": {"id": id, "subreddit": "town", "body": "ferry", "replies": replies}});
    let listing = |child| json!({"kind": "Listing", "data": {"children": [child]}});
    assert_eq!(members(listing(comment("a", listing(comment("b", json!(""))))).to_string(), ""), ["a null", "b null"]);
    assert_eq!(members("post_id,comment_id,text\n1,7,ferry\n1,8,storm\n", ""), ["7 null", "8 null"]);
}

#[test]
fn a_deletion_in_another_table_erases_no_post() {
    let event = |table, kind, data| json!({"database": "shop", "table": table, "type": kind, "data": data}).to_string();
    let posts = [1, 2, 3].map(|id| event("posts", "insert", json!({"id": id, "text": "ferry"})));
    let deletions = [
        event("likes", "delete", json!({"post_id": 1})),
        event("drafts", "delete", json!({"id": 2, "text": "storm"})),
        event("posts", "delete", json!({"id": 3, "text": null})),
    ];
    let file = [posts, deletions].concat().join("\n");
    assert_eq!(members(&file, "--set source.filter.table=posts"), ["1 null", "2 null"]);
    assert_eq!(members(&file, "--set source.filter.table=posts --set fields.id=data.id"), ["1 null", "2 null"]);
    assert_eq!(members(&file, ""), ["1 null"]);
}

#[test]
fn only_the_tweets_of_an_x_archive_are_read() {
    let scratch = Scratch::new();
    for (part, id) in [("tweets", 1), ("deleted_tweets", 2), ("direct_messages", 3)] {
        let list = json!([{"tweet": {"id_str": id.to_string(), "full_text": "ferry"}}]);
        scratch.write(&format!("data/{part}.js"), format!("window.YTD.{part}.part0 = {list:#}"));
    }
    scratch.run("run --kind posts --input data").succeeds();
    assert_eq!(members_of(&scratch), ["1 null"]);
}
