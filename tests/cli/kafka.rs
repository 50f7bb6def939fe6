//! Bounded runs on Kafka, the Kafka output, and what goes wrong with a topic.

use rdkafka::consumer::Consumer;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::broker::{Broker, Running, outcomes};
use crate::feed::{assert_as_from_a_file, posts};
use crate::harness::{Finished, Scratch, post};

fn to_end(scratch: &Scratch, broker: &Broker, more: &str) -> Finished {
    scratch.run(&format!("run {} --until-end {more}", broker.arguments()))
}

#[test]
fn a_produced_file_gives_what_the_file_gives() {
    let (scratch, broker, mut records) = (Scratch::new(), Broker::new(3), posts(600..660, 10));
    fastrand::Rng::with_seed(1).shuffle(&mut records);
    scratch.write_lines("in.jsonl", records.iter().map(Value::to_string).chain(["{broken".to_owned()]));
    let brokers = broker.cluster.bootstrap_servers();
    let sent = scratch.run(&format!("produce in.jsonl --kind posts --brokers {brokers} --topic posts")).succeeds();
    assert!(sent.stdout.contains("361 records"), "{}", sent.stdout);
    let times: Vec<_> =
        broker.messages("posts").iter().filter_map(|it| serde_json::from_slice::<Value>(it.payload()?).ok()).collect();
    assert!(times.len() >= 100 && times.is_sorted_by_key(|record| record["created_at"].to_string()));

    to_end(&scratch, &broker, "--flush --set window.size=30m --set window.slide=5m").succeeds();
    assert_eq!((outcomes(&scratch), scratch.table("out/intake").len()), ([360, 0, 0, 0, 1], 3));
    assert_as_from_a_file(&scratch, &records, "30m", "5m");
}

#[test]
fn scheduled_runs_carry_on_and_need_none_of_the_old_records() {
    let (scratch, broker, records) = (Scratch::new(), Broker::new(1), posts(600..660, 10));
    let sliding = "--set window.size=30m --set window.slide=5m --set source.group=lag";
    broker.send(0, records[..200].to_vec());
    to_end(&scratch, &broker, sliding).succeeds();
    assert_eq!(scratch.table("out/windows").len(), 6, "the open windows wait");
    assert!(to_end(&scratch, &broker, sliding).succeeds().stdout.contains("0 published"));

    // The mock keeps 5 MiB, so each round of padding pushes the records before it out.
    for _ in 0..2 {
        (0..4).for_each(|_| broker.send_bytes(0, [Some(vec![b' '; 900_000])]));
        to_end(&scratch, &broker, sliding).succeeds();
    }
    assert!(broker.log("posts").0 >= 200);
    broker.send(0, records[200..].to_vec());
    to_end(&scratch, &broker, &format!("--flush {sliding}")).succeeds();
    assert_as_from_a_file(&scratch, &records, "30m", "5m");

    let mut asked = TopicPartitionList::new();
    asked.add_partition("posts", 0);
    let committed = broker.consumer("lag").committed_offsets(asked, std::time::Duration::from_secs(30)).unwrap();
    assert_eq!(committed.elements()[0].offset(), Offset::Offset(368));
}

#[test]
fn expired_offsets_stop_the_run_unless_a_setting_accepts_the_loss() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..605, 60));
    to_end(&scratch, &broker, "").succeeds();
    (0..9).for_each(|_| broker.send_bytes(0, [Some(vec![b' '; 900_000])]));
    let oldest = broker.log("posts").0;
    let gap = format!("offsets 5 to {} expired", oldest - 1);
    to_end(&scratch, &broker, "").fails(1, &["partition 0", &gap, "source.on_gap"]);
    Running::live(&scratch, &broker, "").wait().fails(1, &[&gap]);

    to_end(&scratch, &broker, "--set source.on_gap=skip").succeeds();
    assert_eq!(scratch.sum("out/intake", "lost"), oldest - 5);
    assert_eq!(outcomes(&scratch).iter().sum::<i64>() + oldest - 5, 14);
}

#[test]
fn a_recreated_topic_is_noticed_whether_it_is_shorter_or_longer() {
    for count in [2, 5, 9] {
        let (scratch, before, recreated) = (Scratch::new(), Broker::new(1), Broker::new(1));
        before.send(0, posts(600..605, 60));
        to_end(&scratch, &before, "").succeeds();
        recreated.send(0, posts(610..610 + count, 60));
        to_end(&scratch, &recreated, "").fails(1, &["recreated", "source.on_gap"]);
        to_end(&scratch, &recreated, "--set source.on_gap=skip").succeeds();
        assert_eq!(outcomes(&scratch), [5 + count as i64, 0, 0, 0, 0]);
    }
}

#[test]
fn a_transaction_marker_at_the_end_stalls_no_run() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, [post(1, "10:01", "storm")]);
    broker.send_transaction_marker();
    assert_eq!(broker.log("posts"), (0, 2));
    to_end(&scratch, &broker, "").succeeds();
    assert_eq!(outcomes(&scratch), [1, 0, 0, 0, 0]);

    broker.send(0, [post(2, "10:15", "storm")]);
    broker.send_transaction_marker();
    Running::live(&scratch, &broker, "").until_windows(1);
}

#[test]
fn tombstones_are_skipped() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let record = |id| Some(post(id, "10:01", "storm").to_string().into_bytes());
    broker.send_bytes(0, [record(1), None, record(2), None]);
    to_end(&scratch, &broker, "--flush").succeeds();
    assert_eq!((outcomes(&scratch), scratch.table("out/members").len()), ([2, 0, 0, 2, 0], 2));
}

#[test]
fn starting_at_the_latest_offset_is_decided_once() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..605, 60));
    to_end(&scratch, &broker, "--set source.start=latest").succeeds();
    broker.send(0, posts(605..608, 60));
    to_end(&scratch, &broker, "--set source.start=latest").succeeds();
    assert_eq!(outcomes(&scratch), [3, 0, 0, 0, 0]);
}

#[test]
fn kafkas_own_timestamp_can_be_the_event_time() {
    let (scratch, broker, before) = (Scratch::new(), Broker::new(1), jiff::Timestamp::now().as_second());
    broker.send(0, [json!({"id": 1, "text": "storm"})]);
    to_end(&scratch, &broker, "--flush --set fields.time=kafka:timestamp").succeeds();
    let time: jiff::Timestamp = scratch.table("out/members")[0]["event_time"].as_str().unwrap().parse().unwrap();
    assert!((before..=jiff::Timestamp::now().as_second()).contains(&time.as_second()));
}

#[test]
fn another_topic_is_refused() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..605, 60));
    to_end(&scratch, &broker, "").succeeds();
    to_end(&scratch, &broker, "--set source.topic=other").fails(2, &["source.topic", "other", "posts"]);
}

#[test]
fn errors_that_cannot_pass_end_a_live_run_and_name_the_cause() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.cluster.topic_error("absent", RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    Running::live(&scratch, &broker, "--set source.topic=absent").wait().fails(1, &["`absent`", "does not exist"]);
    broker
        .cluster
        .request_errors(RDKafkaApiKey::JoinGroup, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 5]);
    Running::live(&scratch, &broker, "--set source.elect=true")
        .wait()
        .fails(1, &["no permission for the consumer group"]);
    broker.cluster.topic_error("posts", RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED).unwrap();
    Running::live(&scratch, &broker, "").wait().fails(1, &["no permission for the topic"]);
}

#[test]
fn a_password_from_the_environment_reaches_no_log() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let sasl = "--set source.kafka.security.protocol=SASL_PLAINTEXT --set source.kafka.sasl.mechanism=PLAIN";
    let mut command = scratch.command(&format!("run -v {} {sasl} --until-end", broker.arguments()));
    command
        .env("FITSTREAM_SOURCE__KAFKA__SASL_USERNAME", "reader")
        .env("FITSTREAM_SOURCE__KAFKA__SASL_PASSWORD", "opensesame");
    let refused = Finished::from(command.output().unwrap()).fails(1, &["authentication failed"]);
    let misspelt = scratch
        .run(&format!("check {} --set source.kafka.sasl.pasword=opensesame", broker.arguments()))
        .fails(2, &["sasl.pasword"]);
    assert!(!(refused.stderr + &misspelt.stderr).contains("opensesame"));
}

#[test]
fn a_bounded_run_gives_up_on_a_broker_that_stays_away() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.cluster.broker_down(1).unwrap();
    to_end(&scratch, &broker, "--set source.timeout=1s").fails(1, &["cannot read topic `posts`", "refused"]);
}

#[test]
fn clusters_go_to_kafka_as_arrow_in_parts_that_fit() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.cluster.create_topic("clusters", 1, 1).unwrap();
    let wordy = |at: usize| post(at, "10:01", &format!("topic{0} thing{0} {1}", at % 8, ".".repeat(3000)));
    broker.send(0, (0..80).map(wordy));
    to_end(&scratch, &broker, "--flush --set output.topic=clusters --set output.kafka.message.max.bytes=15000")
        .succeeds();

    let messages = broker.messages("clusters");
    let batches =
        messages.iter().flat_map(|it| arrow_ipc::reader::StreamReader::try_new(it.payload().unwrap(), None).unwrap());
    assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 8);
    assert!(messages.len() > 1 && messages.iter().all(|it| it.payload().unwrap().len() <= 15_000));
    assert!(messages[0].key().unwrap().starts_with(b"2024-03-01T10:10:00Z/0/0-"));
}

#[test]
fn clusters_that_kafka_did_not_get_are_sent_after_a_restart() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.cluster.create_topic("clusters", 1, 1).unwrap();
    broker.send(0, posts(600..630, 10));
    let (json, refusal) = (
        "--flush --set output.topic=clusters --set output.format=json",
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
    );
    broker.cluster.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR, refusal]);
    to_end(&scratch, &broker, json).fails(1, &["no permission"]);
    assert_eq!((scratch.table("out/windows").len(), broker.messages("clusters").len()), (3, 1));

    (0..2).for_each(|_| drop(to_end(&scratch, &broker, json).succeeds()));
    let messages = broker.messages("clusters");
    assert_eq!(messages.len(), 4);
    assert_eq!((messages[0].key(), messages[0].payload()), (messages[1].key(), messages[1].payload()));
    let rows = messages[1..].iter().flat_map(|it| serde_json::from_slice::<Vec<Value>>(it.payload().unwrap()).unwrap());
    let identity = |row: Value| ["window_end", "cluster_id", "label", "size"].map(|name| row[name].clone());
    assert_eq!(
        rows.map(identity).collect::<Vec<_>>(),
        scratch.table("out/clusters").into_iter().map(identity).collect::<Vec<_>>()
    );
}

#[test]
fn each_shard_is_a_stream_with_its_own_files_and_ids() {
    let (scratch, broker, sharded) = (Scratch::new(), Broker::new(2), "--flush --set source.shard=partition");
    (0..2).for_each(|partition| broker.send(partition, posts(600..620, 10)));
    to_end(&scratch, &broker, sharded).succeeds();
    assert_eq!(scratch.table("out/windows").len(), 4);
    for cluster in scratch.table("out/clusters") {
        assert_eq!(cluster["group_key"], (cluster["cluster_id"].as_i64().unwrap() / 1_000_000_000_000).to_string());
    }
    to_end(&scratch, &Broker::new(3), sharded).fails(2, &["3 partitions", "sharded over 2"]);
}

#[test]
fn a_demo_on_the_output_of_an_earlier_one_shows_it_again() {
    let scratch = Scratch::new();
    let [first, second] = [(); 2].map(|()| scratch.run("demo prices -o out").succeeds().stdout);
    assert_eq!(first.split_once("Events").unwrap().0, second.split_once("Events").unwrap().0);
    assert!(second.contains("Events   0 "), "{second}");
}

#[test]
fn check_shows_how_the_topics_records_decode() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    broker.send(0, [post(7, "10:01", "harbour storm"), json!({"id": 8})]);
    let checked = scratch.run(&format!("check {} --connect", broker.arguments())).succeeds().stdout;
    for words in ["2 partitions", "2024-03-01T10:01:00Z", "harbour", "missing_field", "can be written"] {
        assert!(checked.contains(words), "no {words} in {checked}");
    }
    scratch
        .run(&format!("check {} --connect --set fields.text=absent", broker.arguments()))
        .fails(1, &["nothing decodes; at partition 0 offset 0: missing_field"]);
    scratch
        .run(&format!("check {} --set source.kafka.enable.auto.commit=true", broker.arguments()))
        .fails(2, &["no record is lost"]);
}

#[test]
fn a_topic_that_is_recreated_with_fewer_partitions_goes_on_with_those() {
    let (scratch, before, recreated) = (Scratch::new(), Broker::new(2), Broker::new(1));
    (0..2).for_each(|partition| before.send(partition, posts(600..605, 60)));
    to_end(&scratch, &before, "").succeeds();
    recreated.send(0, posts(610..640, 60));
    let run = Running::live(&scratch, &recreated, "--set source.on_gap=skip");
    run.until_windows(3);
    run.stop();
    to_end(&scratch, &recreated, "").succeeds();
}

#[test]
fn a_scheduled_run_waits_for_a_partition_that_is_behind_only_while_it_is_written_to() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    broker.send(0, posts(600..660, 60));
    broker.send(1, [post("straggler", "10:01", "storm")]);
    assert!(to_end(&scratch, &broker, "--set window.idle=1h").succeeds().stdout.contains(" 0 published"));
    assert!(to_end(&scratch, &broker, "--set window.idle=1ms").succeeds().stdout.contains(" 5 published"));
}

#[test]
fn a_mistyped_field_on_a_later_run_consumes_nothing_but_a_stray_record_is_only_rejected() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send(0, posts(600..605, 60));
    to_end(&scratch, &broker, "").succeeds();
    broker.send(0, [json!({"stray": true})]);
    to_end(&scratch, &broker, "").succeeds();
    broker.send(0, posts(605..608, 60));
    to_end(&scratch, &broker, "--set fields.text=txet").fails(1, &["nothing could be read", "txet"]);
    to_end(&scratch, &broker, "").succeeds();
    assert_eq!(outcomes(&scratch), [8, 0, 0, 0, 1]);
}

#[test]
fn a_shard_of_stray_records_stops_no_other() {
    let (scratch, broker) = (Scratch::new(), Broker::new(2));
    broker.send(0, vec![json!({"stray": true}); 12]);
    to_end(&scratch, &broker, "--set source.shard=partition -o other").fails(1, &["nothing could be read"]);
    broker.send(1, posts(600..605, 60));
    to_end(&scratch, &broker, "--set source.shard=partition").succeeds();
    assert_eq!(outcomes(&scratch), [5, 0, 0, 0, 12]);
}
