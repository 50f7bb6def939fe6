//! Categorical records.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;

const RECORDS: &str = "run --kind records --input in.csv";

fn feature_names(scratch: &Scratch) -> Value {
    column(&latest(scratch, "features"), "name")
}

#[test]
fn fields_that_go_together_make_clusters_and_fields_of_noise_make_none() {
    let mut random = fastrand::Rng::with_seed(3);
    let lines = (0..600).map(|row| {
        let class = row % 3;
        let [a, b, c, d] = [(); 4].map(|()| if random.f64() < 0.04 { random.usize(0..3) } else { class });
        let noise = [2, 2, 4].map(|values| random.u8(0..values).to_string()).join(",");
        format!("{class},a{a},b{b},c{c},d{d},{:.2},{noise},u{row}", 100.0 * class as f64 + 30.0 * random.f64())
    });
    let scratch = with_csv("label,a,b,c,d,amount,x,y,z,user", lines);
    scratch.run(&format!("{RECORDS} --set output.keep=label")).succeeds();
    let members = latest(&scratch, "members");
    let pairs: BTreeSet<_> =
        members.iter().map(|row| (row["cluster_id"].as_i64(), row["kept"]["label"].as_str())).collect();
    assert_eq!((latest(&scratch, "clusters").len(), pairs.len()), (3, 3));
    assert!(!feature_names(&scratch).to_string().contains("label"));
    scratch.run(&format!("{RECORDS} --set cluster.count=5 -o five")).succeeds();
    assert_eq!(scratch.table("five/clusters").len(), 5);
}

#[test]
fn numbers_go_into_round_bins_or_the_given_ones_and_codes_into_none() {
    let scratch = with_csv("age,height,zip", (0..100).map(|row| format!("{row},{},0{}", row + 100, 100 + row % 20)));
    scratch.run(&format!("{RECORDS} --set records.bins=2 --set records.edges.height=[120,180.5]")).succeeds();
    let names = feature_names(&scratch);
    let expected = json!(["age<50", "age>=50", "height<120", "height=120..180.5", "height>=180.5", "zip=0100"]);
    assert_eq!(names.as_array().unwrap()[..6], expected.as_array().unwrap()[..]);
}

#[test]
fn nested_fields_and_lists_are_values_and_the_id_and_time_are_not() {
    let scratch = Scratch::new();
    let record = |id| json!({"id": id, "time": minutes(id), "user": {"plan": "pro", "key": "k"}, "tags": ["x", 1.50]});
    scratch.write_lines("in.jsonl", (0..5).map(record));
    scratch.run("run --kind records -i in.jsonl --set records.ignore=user.key --set window.size=all").succeeds();
    assert_eq!(feature_names(&scratch), json!(["tags=1.5", "tags=x", "user.plan=pro"]));
}

#[test]
fn ids_and_the_order_of_the_rows_do_not_change_the_clusters() {
    let mut random = fastrand::Rng::with_seed(5);
    // Fields that vary together with no gaps, so that there are many ways to cut them.
    let mut row = |label| {
        let size = random.f64();
        format!("{label},{}", [(); 4].map(|()| format!("{:.2}", size + 0.3 * random.f64())).join(","))
    };
    let mut rows: Vec<_> = (0..120).map(&mut row).collect();
    for method in ["classes", "agglomerative --set cluster.count=4"] {
        let mut partition = || {
            random.shuffle(&mut rows);
            let scratch = with_csv("id,label,a,b,c,d", rows.iter().zip(0..).map(|(row, id)| format!("{id},{row}")));
            scratch.run(&format!("{RECORDS} --set output.keep=label --set cluster.method={method}")).succeeds();
            let placed = |row: &Value| (row["kept"]["label"].to_string(), row["cluster_id"].as_i64());
            latest(&scratch, "members").iter().map(placed).collect::<BTreeSet<_>>()
        };
        let first = partition();
        assert!(first.iter().map(|(_, cluster)| cluster).collect::<BTreeSet<_>>().len() > 1);
        (0..3).for_each(|_| assert_eq!(partition(), first, "{method}"));
    }
}

#[test]
fn edges_that_are_added_or_removed_on_the_same_output_are_refused() {
    let scratch = with_csv("time,age", (0..40).map(|at| format!("{},{at}", minutes(at))));
    let run = |more: &str| scratch.run(&format!("run --kind records -i in.csv --set window.size=30m {more}"));
    run("").succeeds();
    run("--set records.edges.age=[18]").fails(2, &["records.edges.age", "unset", "--change-settings"]);
    write_csv(&scratch, "more.csv", "time,age", [format!("{},7", minutes(50))]);
    run("-i more.csv --set records.edges.age=[18] --change-settings").succeeds();
    run("").fails(2, &["records.edges.age", "is unset"]);
}
