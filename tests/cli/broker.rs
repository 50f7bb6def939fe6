//! librdkafka's mock cluster, and live runs against it.

use std::io::{Read, Write};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::OwnedMessage;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::Value;

use crate::harness::{Finished, Scratch};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub struct Broker {
    producer: BaseProducer,
    pub cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Broker {
    /// A broker with the topic `posts`.
    pub fn new(partitions: i32) -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("posts", partitions, 1).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap_servers()).set("reconnect.backoff.max.ms", "200");
        // A connection that is made while the mock is down is never answered.
        config
            .set("socket.timeout.ms", "2000")
            .set("socket.connection.setup.timeout.ms", "2000")
            .set("api.version.request.timeout.ms", "2000");
        Self { producer: config.create().unwrap(), cluster }
    }

    /// Arguments of `run` and `check` for this broker, with ten-minute tumbling windows.
    pub fn arguments(&self) -> String {
        let brokers = self.cluster.bootstrap_servers();
        format!(
            "--kind posts --set source.brokers={brokers} --set source.topic=posts --set window.size=10m --set window.slide=10m"
        )
    }

    pub fn send(&self, partition: i32, records: impl IntoIterator<Item = Value>) {
        self.send_bytes(partition, records.into_iter().map(|record| Some(record.to_string().into_bytes())));
    }

    pub fn send_bytes(&self, partition: i32, payloads: impl IntoIterator<Item = Option<Vec<u8>>>) {
        for payload in payloads {
            let mut record = BaseRecord::<str, [u8]>::to("posts").partition(partition).key("key");
            record.payload = payload.as_deref();
            self.producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        self.producer.flush(PATIENCE).unwrap();
    }

    pub fn send_tombstone(&self, partition: i32, key: &[u8]) {
        let record = BaseRecord::<[u8], [u8]>::to("posts").partition(partition).key(key);
        self.producer.send(record).map_err(|(error, _)| error).unwrap();
        self.producer.flush(PATIENCE).unwrap();
    }

    /// Appends a commit marker to partition 0. The mock writes none itself, but stores any batch.
    pub fn send_transaction_marker(&self) {
        let record = [&[32, 0, 0, 0][..], &[8, 0, 0, 0, 1], &[12, 0, 0, 0, 0, 0, 0], &[0]].concat();
        let (transactional_control, one_record) = (0x30i16.to_be_bytes(), 1i32.to_be_bytes());
        let body =
            [&[0; 4][..], &[2], &[0; 4], &transactional_control, &[0; 20], &[0xff; 14], &one_record, &record].concat();
        let sized = |bytes: &[u8]| [&(bytes.len() as i32).to_be_bytes(), bytes].concat();
        let batch = [&[0; 8][..], &sized(&body)].concat();
        let produce_v3 = [0, 0, 0, 3, 0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff, 0, 1, 0, 0, 0x27, 0x10];
        let request =
            [&produce_v3[..], &[0, 0, 0, 1, 0, 5], b"posts", &[0, 0, 0, 1, 0, 0, 0, 0], &sized(&batch)].concat();
        let mut socket = std::net::TcpStream::connect(self.cluster.bootstrap_servers()).unwrap();
        socket.write_all(&sized(&request)).unwrap();
        socket.read_exact(&mut [0; 4]).unwrap();
    }

    pub fn consumer(&self, group: &str) -> BaseConsumer {
        ClientConfig::new()
            .set("bootstrap.servers", self.cluster.bootstrap_servers())
            .set("group.id", group)
            .create()
            .unwrap()
    }

    pub fn log(&self, topic: &str) -> (i64, i64) {
        self.producer.client().fetch_watermarks(topic, 0, PATIENCE).unwrap()
    }

    /// All of a topic's first partition.
    pub fn messages(&self, topic: &str) -> Vec<OwnedMessage> {
        let (consumer, mut from) = (self.consumer("test"), TopicPartitionList::new());
        from.add_partition_offset(topic, 0, Offset::Beginning).unwrap();
        consumer.assign(&from).unwrap();
        (0..self.log(topic).1).map(|_| consumer.poll(PATIENCE).unwrap().unwrap().detach()).collect()
    }
}

/// A run in the background. It is killed when dropped.
pub struct Running<'a> {
    scratch: &'a Scratch,
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl<'a> Running<'a> {
    /// A live run that is idle after 300 ms and joins no group, unless `more` says otherwise.
    pub fn live(scratch: &'a Scratch, broker: &Broker, more: &str) -> Self {
        let quick = "--set window.idle=300ms --set source.elect=false --set output.checkpoint_every=200ms --set metrics.listen=0";
        Self::start(scratch, &format!("run {} {quick} {more}", broker.arguments()))
    }

    pub fn start(scratch: &'a Scratch, arguments: &str) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut command = scratch.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        Self { scratch, child: command.spawn().unwrap(), log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn until(&self, what: &str, done: impl Fn() -> bool) {
        let started = Instant::now();
        while !done() {
            assert!(started.elapsed() < PATIENCE, "waited in vain for {what}; the log:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn until_logged(&self, words: &str) {
        self.until(words, || self.log().contains(words));
    }

    #[track_caller]
    pub fn until_windows(&self, count: usize) {
        self.until("windows", || self.scratch.table("out/windows").len() >= count);
    }

    #[track_caller]
    pub fn until_counted(&self, events: i64) {
        self.until("events to be counted", || outcomes(self.scratch).iter().sum::<i64>() >= events);
    }

    /// The status line and the body of an answer from the run's own server.
    pub fn get(&self, path: &str, host: &str) -> String {
        self.until_logged("http://");
        let log = self.log();
        let address = log.split_once("http://").unwrap().1.split_once('/').unwrap().0;
        assert!(address.starts_with("127.0.0.1:"));
        let (mut socket, mut answer) = (std::net::TcpStream::connect(address).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        socket.read_to_string(&mut answer).unwrap();
        answer
    }

    pub fn signal(&self, name: &str) {
        let kill = std::process::Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status();
        assert!(kill.unwrap().success());
    }

    /// Sends Ctrl-C, and expects a clean end.
    #[track_caller]
    pub fn stop(self) -> Finished {
        self.signal("INT");
        self.wait().succeeds()
    }

    #[track_caller]
    pub fn wait(mut self) -> Finished {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < PATIENCE, "the run did not end; the log:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(20));
        }
        let stdout = std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap();
        Finished { status: self.child.wait().unwrap().code(), stdout, stderr: self.log() }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

/// Accepted, delayed, duplicate, skipped and rejected, from `out/intake`.
pub fn outcomes(scratch: &Scratch) -> [i64; 5] {
    let intake = scratch.table("out/intake");
    ["accepted", "delayed", "duplicate", "skipped", "rejected"]
        .map(|name| intake.iter().map(|row| row[name].as_i64().unwrap()).sum())
}
