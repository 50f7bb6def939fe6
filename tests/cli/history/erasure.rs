//! `fitstream forget`.

use std::path::Path;

use serde_json::{Value, json};

use super::{SLIDING, append, files_with, with};
use crate::broker::{Broker, Running, outcomes};
use crate::feed::posts;
use crate::harness::{Scratch, files_below, post};
use crate::reports::{assert_says, report};
use crate::stored::copy_of;

const ID: &str = "9917203344556677";
const TEXT: &str = "Zanzibarish lantern parade downtown";
const TRACES: &[&str] = &[ID, "zanzibarish", "lantern parade downtown"];

/// The post to be forgotten, in a topic so small that it is one of the examples.
fn small_topic(clock: &str) -> Vec<Value> {
    vec![
        post(ID, clock, TEXT),
        post("a", clock, "parade downtown, lantern floats"),
        post("b", clock, "downtown parade, lantern drums"),
    ]
}

fn assert_commands_work(scratch: &Scratch) {
    for command in
        ["show out", "show out --from 2024-01-01", "search out storm", "export out --file a.csv", "repair out"]
    {
        scratch.run(command).succeeds();
    }
    report(scratch, "");
}

/// Every count of a snapshot is still that of its rows, and every topic's that of history.
fn assert_counts_agree(scratch: &Scratch) {
    let (members, rows) = (scratch.table("out/members"), scratch.history("rows"));
    let count = |rows: &[Value], of: &Value, by: &[&str]| {
        rows.iter().filter(|it| by.iter().all(|&key| it[key] == of[key])).count()
    };
    scratch
        .table("out/windows")
        .iter()
        .for_each(|it| assert_eq!(it["row_count"], count(&members, it, &["window_end", "group_key"])));
    scratch
        .table("out/clusters")
        .iter()
        .for_each(|it| assert_eq!(it["size"], count(&members, it, &["window_end", "cluster_id"])));
    scratch.history("topics").iter().for_each(|it| assert_eq!(it["row_count"], count(&rows, it, &["cluster_id"])));
}

#[test]
fn a_post_is_in_no_file_afterwards_and_stays_out() {
    let scratch = Scratch::new();
    scratch.write("settings.toml", "[[report]]\nschedule = '*/10 * * * *'");
    let settings = format!("settings.toml {SLIDING} --set output.keep=text");
    let broken = json!({"id": ID, "created_at": "soon", "text": TEXT});
    append(&scratch, &settings, &[posts(0..20, 20), small_topic("00:14"), vec![broken.clone()]].concat());
    append(&scratch, &settings, &posts(20..32, 20));
    let places = files_with(&scratch, TRACES).join(" ");
    for place in ["_state/stream-0", "clusters/", "members/", "history/rows/", "rejects/", "reports/"] {
        assert!(places.contains(place), "no {place} in {places}");
    }
    let reports = files_below(&scratch.path("out/reports"));

    let said = scratch.run(&format!("forget out --id {ID} --id unknown")).succeeds().stdout;
    for words in
        ["Erased     1 row", "5 windows rewritten", "Rejects    1 record", "no stored row: unknown", "cannot reach"]
    {
        assert!(said.contains(words), "no {words:?} in: {said}");
    }
    assert_eq!(files_with(&scratch, TRACES), [""; 0]);
    assert_eq!((scratch.history("rows").len(), files_below(&scratch.path("out/reports"))), (98, reports));
    assert_counts_agree(&scratch);
    assert_commands_work(&scratch);
    scratch.run(&format!("explain out {ID}")).fails(1, &["has been erased"]);

    append(
        &scratch,
        &settings,
        &[posts(32..60, 20), vec![post(ID, "00:40", TEXT), post(ID, "00:01", TEXT), broken]].concat(),
    );
    assert_eq!(files_with(&scratch, TRACES), [""; 0]);
    assert_eq!((scratch.history("rows").len(), &outcomes(&scratch)[3..]), (182, &[2, 2][..]));
    assert_counts_agree(&scratch);
}

/// Posts of one author, which are a topic of their own and use words that nobody else does.
fn with_an_author(settings: &str) -> Scratch {
    let own = (0..12).map(|at| {
        let text = format!("quokka marzipan {} {}", ["zeppelin", "gondola"][at % 2], ["bassoon", "tundra", "sextant"][at % 3]);
        json!({"id": format!("author-{at}"), "created_at": format!("2024-03-01T00:2{}:30Z", at % 10), "text": text, "user": {"name": "ada"}})
    });
    let others = posts(0..30, 20).into_iter().map(|mut post| {
        post["user"] = json!({"name": "bo"});
        post
    });
    let scratch = with(&format!("{settings} --set output.keep=user.name"), &Vec::from_iter(others.chain(own)));
    assert!(files_with(&scratch, &["quokka"]).iter().any(|path| path.starts_with("history/timeline")));
    scratch
}

const AUTHORS: &[&str] = &["author-", "quokka", "marzipan", "zeppelin", "gondola", "bassoon", "tundra", "sextant"];

#[test]
fn an_authors_words_leave_labels_features_and_memories() {
    for settings in [
        SLIDING,
        &format!("{SLIDING} --set output.text=false"),
        "--kind posts --set window.size=10m --set window.slide=10m",
    ] {
        let scratch = with_an_author(settings);
        let labels =
            scratch.history("timeline").into_iter().filter(|row| !row["label"].as_str().unwrap().contains("quokka"));
        let labels = Vec::from_iter(labels);
        scratch.run("forget out --where user.id=ada").fails(2, &["no stored row has a field", "output.keep"]);
        assert!(scratch.run("forget out --where user.name=ada").succeeds().stdout.contains("Erased     12 rows"));
        assert_eq!(files_with(&scratch, AUTHORS), [""; 0], "{settings}");
        assert!(
            labels.len() > 5 && labels.iter().all(|row| scratch.history("timeline").contains(row)),
            "other topics keep their labels"
        );
        assert_counts_agree(&scratch);
        assert_commands_work(&scratch);
    }
}

#[test]
fn they_leave_too_when_posts_go_one_by_one_or_members_are_gone() {
    let scratch = with_an_author(SLIDING);
    (0..12).for_each(|at| _ = scratch.run(&format!("forget out --id author-{at}")).succeeds());
    assert_eq!(files_with(&scratch, AUTHORS), [""; 0]);

    let scratch = with_an_author(SLIDING);
    std::fs::remove_dir_all(scratch.path("out/members")).unwrap();
    scratch.write(
        "ids.txt",
        format!("\u{feff}{}\r\n", String::from_iter((0..12).map(|at| format!("\"author-{at}\" \r\n")))),
    );
    scratch.run("forget out --ids ids.txt").succeeds();
    assert_eq!(files_with(&scratch, AUTHORS), [""; 0]);
}

#[test]
fn where_refuses_to_erase_another_groups_row_with_the_same_id() {
    let of = |lang: &str| json!({"id": 1, "created_at": "2024-03-01T10:00:00Z", "text": "storm", "lang": lang});
    let scratch = with(&format!("{SLIDING} --set group_by=lang"), &[of("en"), of("de")]);
    scratch
        .run("forget out --where lang=de")
        .fails(2, &["is also the id of a row with another lang", "nothing was erased"]);
    assert_eq!(scratch.history("rows").len(), 2);
    scratch.run("forget elsewhere --id 1").fails(1, &["not the output of a fitstream run"]);
    assert!(!scratch.path("elsewhere").exists());
}

#[test]
fn it_works_beside_a_live_run_which_goes_on_without_the_post() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, [posts(0..14, 20), small_topic("00:14"), posts(14..23, 20)].concat());
    let run = Running::live(&scratch, &broker, "--set window.size=30m");
    run.until("two windows in history", || scratch.history("windows").len() == 2);
    assert!(files_with(&scratch, TRACES).len() >= 3);
    scratch.run(&format!("forget out --id {ID}")).succeeds();
    assert_eq!(files_with(&scratch, TRACES), [""; 0]);

    broker.send(0, [posts(23..53, 20), vec![post(ID, "00:49", TEXT)]].concat());
    run.until_counted(163);
    run.until_windows(5);
    run.stop();
    assert_eq!((files_with(&scratch, TRACES), scratch.history("rows").len()), (Vec::new(), 152));
    assert_counts_agree(&scratch);
}

#[test]
fn what_a_killed_run_has_left_unfinished_goes_too() {
    let scratch = with(SLIDING, &[posts(0..20, 20), vec![post(ID, "00:14", TEXT)]].concat());
    scratch.write("out/_state/stream-0/0000000002-0123456789abcdef-0.staged", TEXT);
    scratch.write("out/_state/drafts/0123456789abcdef", TEXT);
    scratch.write("out/history/rows/open-0-1-0123456789abcdef.parquet", TEXT);
    scratch.run(&format!("forget out --id {ID}")).succeeds();
    assert_eq!(files_with(&scratch, TRACES), [""; 0]);
    append(&scratch, SLIDING, &posts(20..30, 20));
    assert_eq!(scratch.history("rows").len(), 90);
}

#[test]
fn a_report_that_has_outlived_its_rows_loses_the_quote() {
    let scratch = Scratch::new();
    scratch
        .write("settings.toml", "output.retain = { snapshots = '1h', rows = '1h' }\n[[report]]\nschedule = '@hourly'");
    let settings = format!("settings.toml {SLIDING}");
    append(&scratch, &settings, &[posts(0..200, 20), small_topic("00:54")].concat());
    assert!(files_with(&scratch, &[TEXT]).iter().any(|path| path.starts_with("reports/")));
    assert!(scratch.history("rows").iter().all(|row| row["id"] != ID));
    scratch.run(&format!("forget out --id {ID}")).succeeds();
    assert_eq!((files_with(&scratch, TRACES), files_below(&scratch.path("out/reports")).len()), (Vec::new(), 3));
}

#[test]
fn a_report_that_has_outlived_some_rows_keeps_its_totals_and_loses_an_authors_words() {
    let scratch = Scratch::new();
    scratch.write("settings.toml", "output.retain.rows = '50m'\n[[report]]\nschedule = '@hourly'");
    append(&scratch, &format!("settings.toml {SLIDING}"), &[posts(0..80, 20), small_topic("00:54")].concat());
    let page = || std::fs::read_to_string(&files_below(&scratch.path("out/reports"))[0]).unwrap();
    assert_says(&page(), &["183 posts in the period", "lantern"]);
    let told = scratch.run(&format!("forget out --id {ID} --id a --id b")).succeeds().stdout;
    assert!(told.contains("Reports    1 rewritten"), "{told}");
    assert_says(&page(), &["183 posts in the period", "(erased)", "storm"]);
    assert_eq!(files_with(&scratch, &["lantern", "parade", "downtown"]), [""; 0]);
}

fn released(kind: &str) -> Scratch {
    copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/format-1").join(kind))
}

#[test]
fn a_post_a_meter_a_day_and_a_ticker_leave_an_output_of_the_first_release_and_it_carries_on() {
    for (kind, id, trace) in [
        ("posts", "31", "\"31\""),
        ("meters", "office", "office"),
        ("meters", "hall/2024-01-09", "hall/2024-01-09"),
        ("prices", "T1", "\"T1\""),
    ] {
        for is_upgraded_first in [false, true] {
            let scratch = released(kind);
            let upgrade = || scratch.run("run settings.toml -i first.jsonl").succeeds();
            is_upgraded_first.then(upgrade);
            assert!(!files_with(&scratch, &[trace]).is_empty());
            scratch.run(&format!("forget out --id {id}")).succeeds();
            assert_eq!(files_with(&scratch, &[trace]), [""; 0], "{id}");
            scratch.run("run settings.toml -i second.jsonl").succeeds();
            assert_eq!(files_with(&scratch, &[trace]), [""; 0], "{id}");
            assert!(
                scratch.table("out/clusters").iter().all(|it| !it["label"]
                    .as_str()
                    .unwrap()
                    .split(", ")
                    .any(|it| it == id))
            );
            assert_counts_agree(&scratch);
            assert_commands_work(&scratch);
        }
    }
}

#[test]
fn where_history_never_had_the_text_any_example_that_may_be_the_post_goes() {
    for is_upgraded_first in [false, true] {
        let scratch = with(SLIDING, &[posts(0..60, 20), small_topic("00:14")].concat());
        std::fs::remove_dir_all(scratch.path("out/history")).unwrap();
        is_upgraded_first.then(|| scratch.run(&format!("run {SLIDING} --input in")).succeeds());
        scratch
            .write("out/reports/old.html", format!("<footer>Made by fitstream 0.1.0 from 12 windows. </footer>{TEXT}"));
        scratch.write("out/reports/own.html", "a page of the user's");
        scratch.run(&format!("forget out --id {ID}")).succeeds();
        assert_eq!(files_with(&scratch, TRACES), [""; 0]);
        assert!(scratch.table("out/clusters").iter().any(|row| row["examples"][0].is_string()));
        let page = |name: &str| std::fs::read_to_string(scratch.path("out/reports").join(name)).unwrap();
        assert_says(&page("old.html"), &["182 posts in the period"]);
        assert_eq!(page("own.html"), "a page of the user's");
        append(&scratch, SLIDING, &posts(60..70, 20));
        assert_eq!(scratch.history("rows").len(), 212);
        assert_counts_agree(&scratch);
    }
}
