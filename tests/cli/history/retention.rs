//! `[output.retain]`.

use serde_json::Value;

use super::{SLIDING, append, with};
use crate::broker::{Broker, Running};
use crate::feed::posts;
use crate::harness::{Scratch, files_below};
use crate::reports::{assert_says, report};

fn earliest(rows: &[Value], column: &str) -> String {
    rows.iter().map(|row| row[column].as_str().unwrap()).min().unwrap()[11..16].to_owned()
}

#[test]
fn nothing_expires_unless_it_is_set_and_then_each_part_by_its_own_time() {
    let scratch = Scratch::new();
    scratch.write("settings.toml", "[[report]]\nschedule = '@hourly'");
    let settings = format!("settings.toml {SLIDING}");
    let firsts = || {
        let snapshots =
            ["windows", "members", "features"].map(|it| earliest(&scratch.table(&format!("out/{it}")), "window_end"));
        let history =
            [("rows", "event_time"), ("timeline", "window_end")].map(|(it, time)| earliest(&scratch.history(it), time));
        ([&snapshots[..], &history].concat().join(" "), files_below(&scratch.path("out/reports")).len())
    };
    append(&scratch, &settings, &posts(0..290, 10));
    assert_eq!(firsts(), ("00:05 00:05 00:05 00:00 00:05".to_owned(), 4));
    let retain = "--set output.retain.snapshots=1h --set output.retain.rows=2h";
    append(&scratch, &format!("{settings} {retain}"), &posts(290..300, 10));
    assert_eq!(firsts(), ("04:00 04:00 04:00 03:00 00:05".to_owned(), 5));
    assert_says(&report(&scratch, ""), &["have expired", "720 posts in the period"]);
    assert!(!report(&scratch, "--from 2024-03-01T03:00").contains("have expired"));

    let retain = "--set output.retain.timeline=3h --set output.retain.reports=90m --set output.retain.rows=0s";
    append(&scratch, &format!("{settings} {retain}"), &posts(300..310, 10));
    assert_eq!(firsts(), ("04:00 04:00 04:00 04:40 02:10".to_owned(), 2));
    assert_eq!(scratch.sum("out/intake", "accepted"), 310 * 6, "intake goes by the day of its commit");
}

#[test]
fn a_live_run_lets_snapshots_expire_as_it_goes() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(0..123, 30));
    let run = Running::live(&scratch, &broker, "--set output.retain.snapshots=30m");
    run.until("twelve windows in history", || scratch.history("windows").len() == 12);
    run.until("all but four to expire", || files_below(&scratch.path("out/members/window_date=2024-03-01")).len() == 4);
    run.stop();
    assert_eq!(scratch.history("rows").len(), 240);
}

#[test]
fn replaced_files_stay_an_hour_for_readers_and_then_go_with_the_old_log() {
    let scratch = with(SLIDING, &posts(0..5, 30));
    (1..30).for_each(|part| append(&scratch, SLIDING, &posts(5 * part..5 * part + 5, 30)));
    let (table, live) = (scratch.path("out/history/rows"), scratch.delta_files("out/history/rows"));
    let data = || files_below(&table).into_iter().filter(|it| it.parent() == Some(&*table)).count();
    assert!(data() > live.len() + 29);
    let two_hours_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(7200);
    files_below(&table).iter().for_each(|it| std::fs::File::open(it).unwrap().set_modified(two_hours_ago).unwrap());
    scratch.run(&format!("run {SLIDING} --input in")).succeeds();
    assert!(data() == live.len() && !table.join("_delta_log/00000000000000000000.json").exists());
    append(&scratch, SLIDING, &posts(150..160, 30));
    assert!(scratch.run("show out --from 2024-03-01").succeeds().stdout.contains("320 posts"));
}

#[test]
fn every_starter_configuration_sets_it() {
    for kind in ["posts", "meters", "prices", "records"] {
        let settings: toml::Table = Scratch::new().run(&format!("init {kind}")).succeeds().stdout.parse().unwrap();
        assert!(settings["output"]["retain"]["snapshots"].is_str(), "{kind}");
    }
}
