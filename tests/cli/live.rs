//! Live runs: when windows close, and what survives a stop.

use std::io::Write;

use serde_json::json;

use crate::broker::{Broker, Running, outcomes};
use crate::feed::{assert_as_from_a_file, posts};
use crate::harness::{Scratch, post};

#[test]
fn a_partition_without_records_holds_a_window_only_for_the_idle_time() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    broker.send(0, [post(1, "10:01", "storm"), post(2, "10:15", "storm")]);
    let run = Running::live(&scratch, &broker, "");
    run.until_windows(1);
    run.stop();
    let windows = scratch.table("out/windows");
    assert_eq!(windows.len(), 1, "a signal closes no window");
    assert_eq!(windows[0]["window_end"], "2024-03-01T10:10:00Z");
    assert_eq!((&windows[0]["row_count"], &windows[0]["closed_by"]), (&json!(1), &json!("idle")));
}

#[test]
fn a_wild_time_makes_nothing_late_also_across_a_restart() {
    for wild in ["2024-03-02T10:00:00Z", "2099-01-01T00:00:00Z", "1970-01-02T00:00:00Z"] {
        let (scratch, broker) = (Scratch::new(), Broker::new(1));
        broker.send(0, [post(0, "10:00", "storm"), json!({"id": "wild", "created_at": wild, "text": "storm"})]);
        let run = Running::live(&scratch, &broker, "--set window.idle=50ms");
        run.until_counted(2);
        std::thread::sleep(std::time::Duration::from_millis(700));
        run.stop();

        broker.send(0, (1..10).map(|minute| post(minute, &format!("10:0{minute}"), "storm")));
        broker.send(0, [post(10, "10:12", "storm")]);
        let run = Running::live(&scratch, &broker, "");
        let whole = || {
            scratch
                .table("out/windows")
                .iter()
                .any(|row| row["window_end"] == "2024-03-01T10:10:00Z" && row["row_count"] == 10)
        };
        run.until("the ten posts' window", whole);
        run.stop();
        assert!(scratch.table("out/windows").len() <= 2, "{wild}");
        assert!(scratch.table("out/rejects").iter().all(|row| row["reason"] == "future"), "{wild}");
    }
}

#[test]
fn a_partition_that_is_delivered_first_makes_nothing_of_the_other_late() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(2), posts(0..360, 30));
    broker.send(0, records.iter().step_by(2).cloned());
    let run = Running::live(&scratch, &broker, "--set window.idle=1h");
    run.until_counted(360);
    assert!(scratch.table("out/windows").is_empty());
    broker.send(1, records.iter().skip(1).step_by(2).cloned());
    run.until_windows(20);
    run.stop();
    scratch.run(&format!("run {} --until-end --flush", broker.arguments())).succeeds();
    assert_eq!(outcomes(&scratch), [720, 0, 0, 0, 0]);
    assert_as_from_a_file(&scratch, &records, "10m", "10m");
}

#[test]
fn a_partition_that_runs_far_ahead_waits_in_kafka_and_not_in_memory() {
    let (scratch, broker) = (Scratch::new(), Broker::new(4));
    let tiny = |at: usize| json!({"id": at, "time": 1_709_251_200 + at / 3, "text": "a"});
    (0..3).for_each(|partition| broker.send(partition, (partition as usize..120_000).step_by(3).map(tiny)));
    let run = Running::live(&scratch, &broker, "--set window.idle=1h");
    run.until_counted(50_000);
    let figure = |name: &str| -> f64 {
        let metrics = run.get("/metrics", "localhost");
        metrics
            .lines()
            .filter(|line| line.starts_with(name))
            .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap())
            .sum()
    };
    run.until("a backlog that stands still", || {
        let read = figure("fitstream_records_read_total");
        std::thread::sleep(std::time::Duration::from_millis(1500));
        figure("fitstream_records_read_total") == read && figure("fitstream_partition_lag") > 20_000.0
    });
    broker.send(3, (200_000..200_005).map(tiny));
    run.until_counted(120_005);
    assert_eq!(outcomes(&scratch), [120_005, 0, 0, 0, 0]);
}

#[test]
fn a_partition_with_a_backlog_is_not_idle_however_slowly_it_is_read() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(3), posts(0..60, 10));
    broker.send(0, records.iter().step_by(2).cloned());
    // A fetch gets one batch of a partition, so the second stays far behind for many times the idle time.
    records
        .iter()
        .skip(1)
        .step_by(2)
        .cloned()
        .collect::<Vec<_>>()
        .chunks(12)
        .for_each(|batch| broker.send(1, batch.to_vec()));
    broker.cluster.broker_round_trip_time(1, std::time::Duration::from_millis(250)).unwrap();
    let run = Running::live(&scratch, &broker, "--set window.idle=50ms");
    run.until_counted(360);
    run.until_windows(5);
    assert_eq!(outcomes(&scratch), [360, 0, 0, 0, 0]);
}

#[test]
fn after_silence_a_window_appears_once_its_end_and_the_lateness_have_passed() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, [post(1, "10:09:55", "storm"), post(2, "10:09:57", "storm"), post(3, "10:09:59", "storm")]);
    let started = std::time::Instant::now();
    let run = Running::live(&scratch, &broker, "--set window.lateness=2s");
    run.until_windows(1);
    assert!(started.elapsed().as_secs() >= 3);
    let window = &scratch.table("out/windows")[0];
    assert_eq!((&window["row_count"], &window["closed_by"]), (&json!(3), &json!("idle")));
}

#[test]
fn a_producer_and_a_broker_that_were_down_catch_up_with_nothing_late() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(2), posts(600..720, 20));
    let send = |records: &[serde_json::Value]| {
        records.chunks(3).enumerate().for_each(|(at, chunk)| broker.send(at as i32 % 2, chunk.to_vec()))
    };
    send(&records[..120]);
    let run = Running::live(
        &scratch,
        &broker,
        "--set window.size=30m --set window.slide=5m --set window.lateness=0s --set window.idle=2s",
    );
    run.until_windows(7);
    broker.cluster.broker_down(1).unwrap();
    run.until("the outage to show", || run.get("/readyz", "localhost").contains("503"));
    broker.cluster.broker_up(1).unwrap();
    send(&records[120..]);
    run.until_counted(360);
    run.until_windows(23);
    assert!(run.get("/readyz", "localhost").contains("200 OK"));
    assert_eq!(outcomes(&scratch)[2..], [0, 0, 0]);
}

#[test]
fn a_partition_whose_records_are_mostly_a_year_old_goes_by_the_others_in_it() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..630, 10));
    let run = Running::live(&scratch, &broker, "--set window.idle=1h");
    run.until_windows(2);
    run.until("a tick", || run.get("/metrics", "localhost").contains("partition_lag{partition=\"0\"} 0"));
    let old = json!({"created_at": "2023-03-01T10:00:00Z", "text": "storm"});
    broker.send(0, posts(630..690, 10).into_iter().flat_map(|post| [post, old.clone(), old.clone()]));
    run.until_windows(8);
    run.until_counted(1260);
    assert_eq!(outcomes(&scratch), [540, 0, 0, 0, 720]);
}

#[test]
fn the_time_of_an_outage_is_no_silence() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    broker.send(0, posts(600..640, 20));
    let run = Running::live(&scratch, &broker, "--set window.idle=10s");
    run.until("a tick", || run.get("/metrics", "localhost").contains("partition_lag{partition=\"1\"} 0"));
    broker.cluster.broker_down(1).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(10));
    broker.cluster.broker_up(1).unwrap();
    broker.send(0, posts(640..641, 20));
    run.until_counted(123);
    std::thread::sleep(std::time::Duration::from_secs(2));
    broker.send(
        1,
        posts(600..640, 60).into_iter().map(|mut post| {
            post["id"] = format!("buffered-{}", post["id"]).into();
            post
        }),
    );
    run.until_counted(163);
    assert_eq!(outcomes(&scratch), [163, 0, 0, 0, 0]);
}

#[test]
fn an_event_that_missed_some_windows_is_delayed_and_one_that_missed_all_is_late() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..623, 60));
    let run = Running::live(&scratch, &broker, "--set window.size=20m");
    run.until_windows(2);
    broker.send(
        0,
        (0..12).map(|at| post(format!("delayed{at}"), "10:15", "storm")).chain([post("late", "10:05", "storm")]),
    );
    run.until_logged("window.lateness");
    run.stop();
    scratch.run(&format!("run {} --set window.size=20m --until-end --flush", broker.arguments())).succeeds();
    assert_eq!(outcomes(&scratch), [23, 12, 0, 0, 1]);
    assert_eq!(scratch.table("out/rejects")[0]["reason"], "late");
    let last = &scratch.table("out/windows")[2];
    assert_eq!((&last["row_count"], &last["delayed_count"]), (&json!(25), &json!(12)));
}

#[test]
fn a_window_that_stays_open_over_many_checkpoints_is_whole_after_a_kill() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(1), posts(600..608, 5));
    let run = Running::live(&scratch, &broker, "--set output.checkpoint_every=1ms");
    for (sent, chunk) in records.chunks(6).enumerate() {
        broker.send(0, chunk.to_vec());
        run.until_counted(6 * (sent as i64 + 1));
    }
    drop(run);
    assert!(scratch.table("out/intake").len() >= 16);
    assert!(crate::harness::files_below(&scratch.path("out/_state")).len() < 16);
    scratch.run(&format!("run {} --until-end --flush", broker.arguments())).succeeds();
    assert_as_from_a_file(&scratch, &records, "10m", "10m");
}

#[test]
fn a_paused_process_that_wakes_after_a_takeover_is_fenced() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(1), posts(600..700, 20));
    broker.send(0, records[..60].to_vec());
    let sleeper = Running::live(&scratch, &broker, "");
    sleeper.until_counted(60);
    sleeper.signal("STOP");
    let successor = Running::live(&scratch, &broker, "");
    for (sent, chunk) in records[60..].chunks(40).enumerate() {
        broker.send(0, chunk.to_vec());
        successor.until_counted(100 + 40 * sent as i64);
    }
    sleeper.signal("CONT");
    sleeper.wait().fails(1, &["another process has taken over"]);
    successor.stop();
    scratch.run(&format!("run {} --until-end --flush", broker.arguments())).succeeds();
    assert_eq!(outcomes(&scratch), [300, 0, 0, 0, 0]);
    assert_as_from_a_file(&scratch, &records, "10m", "10m");
}

#[test]
fn a_second_member_stands_by_and_takes_over_after_a_kill() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(1), posts(600..660, 20));
    let elect = "--set source.elect=true --set source.kafka.session.timeout.ms=3000 --set source.kafka.heartbeat.interval.ms=300";
    broker.send(0, records[..90].to_vec());
    let mut members = vec![Running::live(&scratch, &broker, elect), Running::live(&scratch, &broker, elect)];
    let answering = |members: &[Running], words| {
        members.iter().position(|member| member.get("/readyz", "localhost").ends_with(words))
    };
    members[0].until("a worker and a standby", || {
        answering(&members, "working\n").and(answering(&members, "standing by\n")).is_some()
    });
    members[0].until_counted(90);
    drop(members.remove(answering(&members, "working\n").unwrap()));
    broker.send(0, records[90..].to_vec());
    members[0].until_counted(180);
    members.remove(0).stop();
    scratch.run(&format!("run {} --until-end --flush", broker.arguments())).succeeds();
    assert_as_from_a_file(&scratch, &records, "10m", "10m");
}

#[test]
fn a_stall_longer_than_the_poll_interval_costs_no_place_in_the_group() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(1), posts(600..660, 20));

    let (sink, limits) =
        (Broker::new(1), "--set source.kafka.session.timeout.ms=3000 --set source.kafka.max.poll.interval.ms=3000");
    let to_sink = format!("--set output.topic=posts --set output.brokers={}", sink.cluster.bootstrap_servers());
    let run = Running::live(&scratch, &broker, &format!("--set source.elect=true {limits} {to_sink}"));
    run.until_logged("working on");
    sink.cluster.broker_down(1).unwrap();
    broker.send(0, records[..90].to_vec());
    run.until_windows(1);
    broker.send(0, records[90..].to_vec());
    std::thread::sleep(std::time::Duration::from_secs(5));
    assert!(scratch.table("out/windows").len() < 5, "the stream is stalled");
    sink.cluster.broker_up(1).unwrap();
    run.until_windows(5);
    assert_eq!(run.stop().stderr.matches("working on").count(), 1);
    assert_eq!((scratch.table("out/windows").len(), sink.messages("posts").len()), (5, 5));
}

#[test]
fn metrics_health_and_json_logs_describe_the_run() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..615, 60));
    let run = Running::live(&scratch, &broker, "--log-format json");
    for line in [
        "events_total{outcome=\"accepted\"} 15",
        "partition_lag{partition=\"0\"} 0",
        "windows_published_total 1",
        "ready 1",
    ] {
        run.until(line, || run.get("/metrics", "localhost").contains(&format!("\nfitstream_{line}")));
    }
    let metrics = run.get("/metrics", "localhost");
    assert!(metrics.contains("fitstream_partition_clock_seconds{partition=\"0\"} 1709287620"), "{metrics}");
    assert!(metrics.contains("fitstream_stage_seconds_total{stage=\"fits\"}"));
    assert!(run.get("/healthz", "localhost").contains("200 OK"));
    assert!(run.get("/report", "localhost").contains("404") && run.get("/report", "elsewhere.test").contains("403"));
    for line in run.stop().stderr.lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["message"].is_string());
    }
}

#[test]
fn a_live_topic_in_which_nothing_decodes_fails_and_is_read_again_with_mended_settings() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, (0..20).map(|at| json!({"id": at, "created_at": "2024-03-01T10:00:00Z", "zzz": "storm"})));
    Running::live(&scratch, &broker, "").wait().fails(1, &["nothing could be read", "fields.text", "zzz"]);
    scratch.run(&format!("run {} --set fields.text=zzz --until-end --flush", broker.arguments())).succeeds();
    assert_eq!(outcomes(&scratch), [20, 0, 0, 0, 0]);
}

#[test]
fn followed_standard_input_publishes_as_it_goes_and_flushes_at_its_end() {
    let (scratch, records) = (Scratch::new(), posts(600..640, 10));
    let mut run = Running::start(
        &scratch,
        "run --kind posts -i - --follow --set window.size=10m --set window.slide=10m --set metrics.listen=off",
    );
    let mut pipe = run.child.stdin.take().unwrap();
    records.iter().for_each(|record| writeln!(pipe, "{record}").unwrap());
    run.until_windows(3);
    drop(pipe);
    run.wait().succeeds();
    assert_as_from_a_file(&scratch, &records, "10m", "10m");
}

#[test]
fn a_busy_partition_whose_records_are_all_skipped_holds_no_window_back() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    broker.send(0, posts(600..630, 20));
    let run = Running::live(&scratch, &broker, "--set window.idle=2s");
    let started = std::time::Instant::now();
    while scratch.table("out/windows").is_empty() {
        assert!(started.elapsed().as_secs() < 90, "{}", run.log());
        broker.send_bytes(1, [None]);
    }
}

#[test]
fn an_output_of_one_window_takes_no_live_run() {
    let scratch = Scratch::new();
    scratch.write_lines("in.jsonl", posts(600..610, 60));
    scratch.run("run --kind posts -i in.jsonl --set window.size=all").succeeds();
    scratch.run("run --kind posts -i - --follow --set metrics.listen=off").fails(2, &["window.size=all"]);
}

#[test]
fn a_signal_that_comes_with_the_end_of_the_pipe_closes_no_window() {
    use std::io::Write;
    use std::process::{Command, Stdio};

    let scratch = Scratch::new();
    let settings =
        "--kind posts --set window.size=30m --set window.slide=10m --set window.idle=1s --set metrics.listen=off";
    let mut run = scratch
        .command(&format!("run -i - --follow {settings}"))
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut pipe = run.stdin.take().unwrap();
    crate::feed::posts(600..625, 50).iter().for_each(|post| writeln!(pipe, "{post}").unwrap());
    while !scratch.path("out/windows/window_date=2024-03-01/20240301T102000Z-0.parquet").exists() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    // The pipe's last writer is the shell that sends the signal.
    Command::new("sh").args(["-c", &format!("kill -INT {}", run.id())]).stdout(pipe).status().unwrap();
    assert!(run.wait().unwrap().success());
    assert_eq!(scratch.table("out/windows").len(), 2);
}
