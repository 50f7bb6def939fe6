//! Each method on each kind, at the smallest sizes and on very many copies.

use serde_json::json;

use super::*;

const METHODS: [&str; 5] = ["agglomerative", "tsne-dbscan", "graph", "classes", "schedules"];

/// `rows` rows of a kind, of so many `patterns`, and the settings that read them.
fn input(kind: &str, rows: usize, patterns: usize) -> (Scratch, &'static str) {
    let all = (0..rows).map(|row| (row, row % patterns));
    match kind {
        "meters" => {
            let lines = all.map(|(row, it)| format!("m{row},2024-01-01,{},{},{}", (it + 1) & 1, it & 1, it >> 1 & 1));
            (
                with_csv("meter,date,00:00,08:00,16:00", lines),
                "--set meters.slot=8h --set meters.on_kw=0.1 --set meters.zeros=off",
            )
        }
        "prices" => {
            let prices = all.flat_map(|(row, it)| [(row, 1, 5), (row, 2, [1, 9][it % 2] + it), (row, 3, 5)]);
            (
                with_csv("ticker,date,price", prices.map(|(row, day, price)| format!("t{row},2024-01-0{day},{price}"))),
                "",
            )
        }
        "records" => (with_csv("id,a,b", all.map(|(row, it)| format!("{row},a{it},b{it}"))), ""),
        _ => {
            let texts = ["harbour storm ferry", "league final goal", "budget vote senate", "comet orbit probe"];
            (with_csv("id,text", all.map(|(row, it)| format!("{row},{}", texts[it]))), "")
        }
    }
}

/// The sizes of the clusters that each method finds.
fn sizes(kind: &str, rows: usize, patterns: usize) -> Vec<(&'static str, Value)> {
    let (scratch, settings) = input(kind, rows, patterns);
    let run = |method| {
        let method_settings = format!("--set window.size=all --set cluster.method={method}");
        scratch.run(&format!("run --kind {kind} -i in.csv -o {method} {method_settings} {settings}")).succeeds();
        assert_eq!(scratch.sum(&format!("{method}/windows"), "row_count"), rows as i64, "{kind} by {method}");
        (method, column(&scratch.table(&format!("{method}/clusters")), "size"))
    };
    let usable = match kind {
        "prices" => &METHODS[..2],
        "meters" => &METHODS,
        _ => &METHODS[..4],
    };
    usable.iter().copied().map(run).collect()
}

#[test]
fn windows_of_1_2_and_87_rows_are_published_by_each_method() {
    for kind in ["meters", "prices", "records", "posts"] {
        for rows in [1, 2, 87] {
            for (method, sizes) in sizes(kind, rows, 4) {
                assert!(rows < 87 || sizes.as_array().unwrap().len() >= 2, "{kind} by {method}: {sizes}");
            }
        }
    }
}

fn assert_two_clusters_in_50_000_rows(kind: &str) {
    for (method, sizes) in sizes(kind, 50_000, 2) {
        assert_eq!(sizes, json!([25_000, 25_000]), "{method}");
    }
}

#[test]
fn two_patterns_of_records_are_two_clusters_by_each_method() {
    assert_two_clusters_in_50_000_rows("records");
}

#[test]
fn two_patterns_of_meter_days_are_two_clusters_by_each_method() {
    assert_two_clusters_in_50_000_rows("meters");
}

#[test]
fn two_patterns_of_prices_are_two_clusters_by_each_method() {
    assert_two_clusters_in_50_000_rows("prices");
}

#[test]
fn two_patterns_of_posts_are_two_clusters_by_each_method() {
    assert_two_clusters_in_50_000_rows("posts");
}

#[test]
fn a_method_that_a_kind_cannot_use_is_refused() {
    let (scratch, _) = input("records", 2, 2);
    scratch.run("run --kind records -i in.csv --set cluster.method=schedules").fails(2, &["cluster.method", "meters"]);
    scratch
        .run("run --kind prices -i in.csv --set cluster.method=graph")
        .fails(2, &["cluster.method", "agglomerative"]);
}
