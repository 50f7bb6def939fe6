//! What the Delta tables hold.

use serde_json::json;

use super::{SLIDING, append, assert_follows_the_snapshots, cells, with};
use crate::broker::{Broker, Running, outcomes};
use crate::feed::posts;
use crate::harness::{Scratch, files_below, post};

#[test]
fn each_post_is_there_once_as_its_last_window_had_it_however_many_runs_brought_it() {
    let scratch = Scratch::new();
    for part in 0..24 {
        // Some runs follow a silence, in which topics end.
        let start = 13 * part + 50 * (part / 6);
        append(&scratch, SLIDING, &posts(start..start + 13, 20));
    }
    assert_follows_the_snapshots(&scratch);
    let rows = scratch.history("rows");
    assert_eq!(rows.len(), 24 * 39);
    assert_eq!(rows[0]["text"], posts(0..1, 60)[0]["text"]);
    assert!(scratch.history("topics").len() > 3);

    assert!(scratch.delta_files("out/history/rows").len() < 12, "small files are merged");
    assert!(scratch.path("out/history/rows/_delta_log/_last_checkpoint").exists());
    assert!(files_below(&scratch.path("out/intake")).len() <= 2, "a day's checkpoints share a file");
    assert_eq!((scratch.table("out/intake").len(), outcomes(&scratch).iter().sum::<i64>()), (24, 24 * 39));
}

#[test]
fn a_post_that_comes_twice_is_one_row_and_an_id_that_is_used_again_later_is_another() {
    let again = [
        post("a", "10:01", "first"),
        post("a", "10:21", "copy"),
        post("a", "12:00", "another"),
        post("z", "13:00", "end"),
    ];
    let scratch = with(SLIDING, &again);
    assert_eq!(outcomes(&scratch), [3, 0, 1, 0, 0]);
    let rows = Vec::from_iter(scratch.history("rows").iter().map(|row| cells(row, &["id", "text"])));
    assert_eq!(rows, [json!(["a", "copy"]), json!(["a", "another"]), json!(["z", "end"])]);
}

#[test]
fn a_post_that_closes_no_window_is_there_when_its_run_ends_and_is_clustered_by_the_next() {
    let scratch = with(SLIDING, &posts(0..22, 20));
    append(&scratch, SLIDING, &[post("late", "00:23", "harbour storm ferry"), posts(21..22, 60).remove(0)]);
    let late = || scratch.history("rows").into_iter().find(|row| row["id"] == "late").unwrap();
    assert_eq!((scratch.history("rows").len(), cells(&late(), &["reason", "cluster_id"])), (67, json!(["late", null])));
    let explained = scratch.run("explain out late").succeeds().stdout;
    assert!(explained.contains("after its windows had closed"), "{explained}");

    append(&scratch, SLIDING, &posts(25..40, 20));
    assert!(late()["cluster_id"].is_i64());
    assert_follows_the_snapshots(&scratch);
}

#[test]
fn without_text_a_row_has_its_selected_words() {
    let rows = with(&format!("{SLIDING} --set output.text=false"), &posts(0..20, 20)).history("rows");
    assert!(rows.iter().all(|row| row["text"].is_null()) && rows.iter().any(|row| row["features"][0].is_string()));
}

#[test]
fn one_window_of_posts_without_times_has_a_history_too() {
    let untimed = Vec::from_iter(posts(0..20, 20).iter().map(|post| json!({"id": post["id"], "text": post["text"]})));
    assert_follows_the_snapshots(&with("--kind posts", &untimed));
}

#[test]
fn a_live_run_keeps_history_up_with_its_windows() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(0..33, 20));
    let run = Running::live(&scratch, &broker, "--set window.size=20m");
    run.until("three windows in history", || scratch.history("windows").len() == 3);
    assert_follows_the_snapshots(&scratch);
    broker.send(0, posts(33..53, 20));
    run.until("five windows in history", || scratch.history("windows").len() == 5);
    run.stop();
    assert_follows_the_snapshots(&scratch);
}

#[test]
fn history_that_is_moved_away_is_made_again_from_the_snapshots() {
    let scratch = with(SLIDING, &posts(0..60, 20));
    std::fs::remove_dir_all(scratch.path("out/history")).unwrap();
    append(&scratch, SLIDING, &posts(60..70, 20));
    assert_follows_the_snapshots(&scratch);
}

#[test]
fn a_damaged_file_is_named_with_a_way_on() {
    let scratch = with(SLIDING, &posts(0..60, 20));
    for file in scratch.delta_files("out/history/rows") {
        let size = file.metadata().unwrap().len();
        std::fs::write(file, vec![7; size as usize]).unwrap();
    }
    scratch.run("search out storm").fails(1, &["out/history/rows/", "it is damaged", "If history is damaged"]);
}
