//! `show` of a period, `search` and `export`.

use serde_json::{Value, json};

use super::{SLIDING, cells, printed, with};
use crate::feed::posts;
use crate::harness::{Scratch, files_below, parquet_rows, post};
use crate::reports::{assert_says, report};

fn two_hours() -> (Scratch, Vec<Value>) {
    let records = posts(0..120, 10);
    (with(SLIDING, &records), records)
}

fn has(post: &Value, word: &str) -> bool {
    post["text"].as_str().unwrap().split(' ').any(|it| it == word)
}

#[test]
fn a_period_ranks_its_topics_by_distinct_posts_and_its_report_says_the_same() {
    let (scratch, _) = two_hours();
    let period = "--from 2024-03-01T00:17 --to 2024-03-01T01:43";
    let shown = printed(&scratch, &format!("show out {period}"));
    let mut rows = scratch.history("rows");
    rows.retain(|row| ("2024-03-01T00:17".."2024-03-01T01:43").contains(&row["event_time"].as_str().unwrap()));
    assert_eq!((&shown["row_count"], rows.len()), (&json!(86 * 6), 86 * 6));
    let sizes = Vec::from_iter(shown["clusters"].as_array().unwrap().iter().map(|topic| {
        let own = Vec::from_iter(rows.iter().filter(|row| row["cluster_id"] == topic["cluster_id"]));
        assert!(topic["row_count"] == own.len() && own.iter().any(|row| row["text"] == topic["example"]), "{topic}");
        own.len()
    }));
    let peak = scratch.table("out/clusters").iter().map(|row| row["size"].as_u64().unwrap()).max().unwrap();
    assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes[0] as u64 > 2 * peak, "{sizes:?}");
    assert_says(
        &report(&scratch, period),
        &[&format!("was the largest topic: {} posts", sizes[0]), "516 posts in the period"],
    );
    assert!(scratch.run(&format!("show out {period}")).succeeds().stdout.contains("516 posts"));
    scratch.run("show out --from 2025-01-01").fails(2, &["no row is in that period", "2024-03-01 01:59:50"]);
}

#[test]
fn search_finds_the_posts_that_have_all_the_words_and_their_topics() {
    let (scratch, records) = two_hours();
    let found = printed(&scratch, "search out FERRY storm --from 2024-03-01T01:00");
    let expected = records[360..].iter().rev().filter(|post| has(post, "ferry") && has(post, "storm"));
    let ids = |rows: &mut dyn Iterator<Item = &Value>| Vec::from_iter(rows.map(|row| row["id"].clone()));
    assert_eq!(ids(&mut found["rows"].as_array().unwrap().iter()), ids(&mut expected.clone()));
    assert!(expected.clone().count() > 10 && found["clusters"][0]["matches"] == expected.count());
    assert!(scratch.run("search out ferr").succeeds().stdout.starts_with("Found 0 posts and 0 topics"));
    scratch.run("search out *").fails(2, &["WORDS"]);
}

#[test]
fn without_text_search_goes_by_the_selected_words() {
    let records = posts(0..20, 10);
    let found = printed(&with(&format!("{SLIDING} --set output.text=false"), &records), "search out comet");
    assert_eq!(found["row_count"], records.iter().filter(|post| has(post, "comet")).count());
}

#[test]
fn the_three_formats_of_an_export_have_the_same_rows_in_order_of_time() {
    let (scratch, _) = two_hours();
    let mut rows = scratch.history("rows");
    let cluster = rows[0]["cluster_id"].clone();
    rows.retain(|row| row["cluster_id"] == cluster && row["event_time"].as_str() >= Some("2024-03-01T00:30"));
    rows.sort_by_key(|row| row["event_time"].to_string());
    let export = |name: &str| {
        let said =
            scratch.run(&format!("export out --cluster {cluster} --from 2024-03-01T00:30 --file {name}")).succeeds();
        assert_eq!(said.stdout, format!("Wrote {} posts to {name}\n", rows.len()));
        scratch.path(name)
    };
    let brief = |rows: Vec<Value>| Vec::from_iter(rows.iter().map(|row| cells(row, &["id", "text"])));
    let lines = std::fs::read_to_string(export("a.jsonl")).unwrap();
    assert_eq!(brief(lines.lines().map(|line| line.parse().unwrap()).collect()), brief(rows.clone()));
    assert_eq!(brief(parquet_rows(&export("a.parquet")).collect()), brief(rows.clone()));
    let records = csv::Reader::from_path(export("a.CSV")).unwrap().into_records().map(Result::unwrap);
    assert_eq!(Vec::from_iter(records.map(|it| json!([it[1], it[7]]))), brief(rows.clone()));

    scratch.run("export out --file a.xlsx").fails(2, &[".csv, .parquet or .jsonl"]);
    scratch.run("export out --cluster 999 --file a.jsonl").fails(2, &["no cluster 999"]);
    assert_eq!(std::fs::read_to_string(scratch.path("a.jsonl")).unwrap(), lines);
}

#[test]
fn exported_text_is_no_formula_in_a_spreadsheet_and_found_text_no_command_in_a_terminal() {
    let texts = ["=HYPERLINK(1) storm", "@user storm", " +1 storm", "-2 storm", "\tstorm", "a \"storm\",\n\u{1b}[2J"];
    let records =
        Vec::from_iter(texts.iter().enumerate().map(|(at, text)| post(format!("={at}"), &format!("10:0{at}"), text)));
    let scratch = with(SLIDING, &records);
    scratch.run("export out --file a.csv").succeeds();
    let rows =
        Vec::from_iter(csv::Reader::from_path(scratch.path("a.csv")).unwrap().into_records().map(Result::unwrap));
    for (at, (row, text)) in rows.iter().zip(texts).enumerate() {
        assert_eq!([&row[1], &row[7]], [format!("'={at}"), format!("{}{text}", if at < 5 { "'" } else { "" })]);
    }
    let found = scratch.run("search out storm").succeeds().stdout;
    assert!(rows.len() == 6 && found.starts_with("Found 6 posts") && !found.contains('\u{1b}'), "{found}");
}

#[test]
fn the_commands_answer_from_history_when_snapshots_are_gone() {
    let (scratch, _) = two_hours();
    let facts = || {
        let (window, post) =
            (printed(&scratch, "show out --window 2024-03-01T00:45"), printed(&scratch, "explain out 60"));
        let topics =
            Vec::from_iter(window[0]["clusters"].as_array().unwrap().iter().map(|it| cells(it, &["label", "size"])));
        let whole = printed(&scratch, &format!("show out --cluster {}", post[0]["cluster_id"]))["life"].clone();
        assert!(post[0]["cluster"]["shared"][0].is_object(), "{post}");
        assert_says(&report(&scratch, ""), &["720 posts in the period"]);
        assert_says(&report(&scratch, "--to 2024-03-01T00:45"), &["270 posts in the period"]);
        (
            topics,
            cells(&post[0], &["text", "window_start", "window_end", "score"]),
            post[0]["cluster"]["label"].clone(),
            whole,
        )
    };
    let before = facts();
    files_below(&scratch.path("out/members")).iter().take(15).for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!(facts(), before);
    ["members", "clusters", "windows", "features"]
        .iter()
        .for_each(|it| std::fs::remove_dir_all(scratch.path("out").join(it)).unwrap());
    assert_eq!(facts(), before);
    scratch.run("show out").succeeds();
}

#[test]
fn an_export_that_would_be_empty_leaves_the_earlier_file() {
    let scratch = with(SLIDING, &posts(0..10, 30));
    scratch.write("a.csv", "earlier");
    scratch.run("export out --file a.csv --group nowhere").fails(2, &["no row of the group \"nowhere\""]);
    scratch.run("export out --file a.csv --from 2025-01-01").fails(2, &["history runs from 2024-03-01"]);
    assert_eq!(std::fs::read_to_string(scratch.path("a.csv")).unwrap(), "earlier");
}
