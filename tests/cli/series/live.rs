//! Meters from Kafka.

use serde_json::json;

use super::*;
use crate::broker::{Broker, Running};

const WINDOW: &str = "--kind meters --set window.size=3d";

fn arguments(broker: &Broker) -> String {
    let source = format!("--set source.brokers={} --set source.topic=posts", broker.cluster.bootstrap_servers());
    format!("run {WINDOW} {source} --set source.elect=false --set output.checkpoint_every=200ms --set metrics.listen=0")
}

/// Three meters' readings, shuffled within each day.
fn messages(days: std::ops::Range<usize>, flow: &str, kwh: impl Fn(usize) -> f64) -> Vec<Value> {
    let reading = |at: usize| {
        let (meter, hour) = (at % 3, at / 3);
        json!({"meter": meter, "time": minutes(60 * hour), "kwh": kwh((hour + 6 * meter) % 24), "flow": flow})
    };
    let mut messages: Vec<_> = (72 * days.start..72 * days.end).map(reading).collect();
    let mut random = fastrand::Rng::with_seed(1);
    messages.chunks_mut(72).for_each(|day| random.shuffle(day));
    messages
}

#[test]
fn a_live_run_with_restarts_and_readings_out_of_order_gives_what_the_file_gives() {
    let (scratch, broker, messages) = (Scratch::new(), Broker::new(1), messages(0..12, "offtake", office));
    let mut sent = 0;
    for part in messages.chunks(460) {
        broker.send(0, part.to_vec());
        sent += part.len() as i64;
        let run = Running::start(&scratch, &arguments(&broker));
        run.until_counted(sent);
        run.until_windows(sent as usize / 72 - 3);
        run.stop();
    }
    scratch.run(&format!("{} --until-end --flush", arguments(&broker))).succeeds();
    scratch.write_lines("in.jsonl", &messages);
    scratch.run(&format!("run {WINDOW} -i in.jsonl -o file")).succeeds();
    assert_same_results(&scratch, "out", "file");
}

#[test]
fn once_a_live_run_is_under_way_no_reading_ends_it() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, messages(0..4, "offtake", office));
    broker.send(
        0,
        [json!("no reading"), json!(1e300), json!(-1e17)]
            .map(|kwh| json!({"meter": 0, "time": minutes(5000), "kwh": kwh})),
    );
    for day in 4..9 {
        broker.send(0, messages(day..day + 1, "offtake", office));
        broker.send(0, messages(day..day + 1, "heating", |_| 0.5));
    }
    let run = Running::start(&scratch, &arguments(&broker));
    run.until_windows(7);
    assert!(run.stop().stderr.contains("`flow`"));
    assert_eq!(latest(&scratch, "members")[0]["reason"], "conflicting_readings");
    assert_eq!(scratch.sum("out/intake", "rejected"), 2);
}

#[test]
fn a_register_that_a_live_run_has_asked_about_is_read_as_one_once_the_setting_says_so() {
    let (scratch, broker, answer) = (Scratch::new(), Broker::new(1), "--set meters.cumulative=true");
    let used_by = |hour: usize| 1000.0 + (0..hour).map(|hour| office(hour % 24)).sum::<f64>();
    let readings: Vec<_> =
        (0..=24 * 6).map(|hour| json!({"meter": "m", "time": minutes(60 * hour), "kwh": used_by(hour)})).collect();
    broker.send(0, readings[..60].to_vec());
    let run = Running::start(&scratch, &format!("{} --set window.idle=200ms", arguments(&broker)));
    run.until_logged("set meters.cumulative=true");
    run.until_windows(1);
    run.stop();
    let asked_in = scratch.table("out/members").len();

    // The second of these restores segments that the first has left as they were.
    for part in readings[60..].chunks(43) {
        broker.send(0, part.to_vec());
        scratch.run(&format!("{} {answer} --until-end --set window.lateness=9d", arguments(&broker))).succeeds();
    }
    scratch.run(&format!("{} {answer} --until-end --flush", arguments(&broker))).succeeds();
    let days = &scratch.table("out/members")[asked_in..];
    assert!(days.len() >= 12 && days.iter().all(|day| day["total_kwh"] == 128.0), "{}", column(days, "total_kwh"));
    let refused = scratch.run(&format!("{} --set meters.cumulative=false --until-end", arguments(&broker)));
    refused.fails(2, &["meters.cumulative", "another output"]);
}

#[test]
fn stored_readings_that_conflict_do_not_end_every_scheduled_run() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let to_end = |more: &str| scratch.run(&format!("{} --until-end {more}", arguments(&broker))).succeeds();
    let send = |days: std::ops::Range<usize>| {
        broker.send(0, messages(days.clone(), "offtake", office));
        broker.send(0, messages(days, "heating", |_| 0.5));
    };
    send(0..1);
    to_end("");
    send(1..3);
    assert!(to_end("").stderr.contains("source.filter"));
    send(3..8);
    to_end("--flush --set source.filter.flow=offtake");
    assert!(latest(&scratch, "members").iter().all(|day| day["total_kwh"] == 128.0));
}
