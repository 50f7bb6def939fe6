//! Avro and Protobuf through a schema registry. The stand-in has the paths and error codes of Confluent's.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::{Value, json};

use crate::broker::{Broker, Running, outcomes};
use crate::harness::{Finished, Scratch, post};
use crate::stand_in::serve;

const GUID: (&str, u128) = ("00112233-4455-6677-8899-aabbccddeeff", 0x00112233_4455_6677_8899_aabbccddeeff);
const ID: u64 = 18_436_278_513_418_522_631;

fn refer(name: &str) -> Value {
    json!({"name": name, "subject": name, "version": 1})
}

/// Schema 7 is a post in Avro, and schema 9 in Protobuf. The subject `feed.User` was soft-deleted.
fn registered(path: &str, query: &str) -> (u16, Value) {
    let record =
        |name, fields| json!({"type": "record", "name": name, "namespace": "feed", "fields": fields}).to_string();
    let decimal =
        |precision, scale| json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale});
    let post = json!([
        {"name": "id", "type": decimal(20, 0)},
        {"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "text", "type": "string", "default": null},
        {"name": "user", "type": "User"},
        {"name": "mention", "type": ["null", "feed.Mention"]},
    ]);
    let in_protobuf = "syntax = \"proto3\"; package feed; import \"google/protobuf/timestamp.proto\";
        import \"feed/user.proto\"; message Other {}
        message Post { fixed64 id = 1; google.protobuf.Timestamp created_at = 2; string text = 3; User user = 4; }";
    let schema = match path {
        _ if path == "/schemas/ids/7" || path.strip_prefix("/schemas/guids/") == Some(GUID.0) => {
            json!({"schema": record("Post", post), "references": [refer("feed.User"), refer("feed.Mention")]})
        }
        "/subjects/feed.Mention/versions/1" => {
            json!({"schema": record("Mention", json!([{"name": "of", "type": "User"}])), "references": [refer("feed.User")]})
        }
        "/subjects/feed.User/versions/1" if query == "deleted=true" => {
            json!({"schema": record("User", json!([{"name": "credit", "type": decimal(6, 2)}]))})
        }
        "/schemas/ids/9" => {
            json!({"schemaType": "PROTOBUF", "schema": in_protobuf, "references": [refer("feed/user.proto")]})
        }
        "/subjects/feed/user.proto/versions/1" => {
            json!({"schemaType": "PROTOBUF", "schema": "syntax = \"proto3\"; package feed; message User { double credit = 1; }"})
        }
        "/schemas/ids/10" => json!({"schemaType": "JSON", "schema": "{}", "references": [refer("gone")]}),
        "/schemas/ids/11" => json!({"schema": format!("\"{}\"", "x".repeat(4 << 20))}),
        _ if path.starts_with("/subjects/") => return (404, json!({"error_code": 40401})),
        // The id is a Java Integer, and the path does not match one that is too large for that.
        _ if path.strip_prefix("/schemas/ids/").is_some_and(|id| id.parse::<i32>().is_ok()) => return absent(),
        _ if path.starts_with("/schemas/guids/") => return absent(),
        _ => return (404, json!({"error_code": 404, "message": "HTTP 404 Not Found"})),
    };
    (200, schema)
}

fn absent() -> (u16, Value) {
    (404, json!({"error_code": 40403, "message": "Schema not found"}))
}

/// The setting for a registry in which `first` may overrule an answer.
fn registry(first: impl Fn(&str) -> Option<(u16, Value)> + Send + Sync + 'static) -> String {
    let url = serve(move |request| {
        let (status, body) = first(&request.path).unwrap_or_else(|| registered(&request.path, &request.query));
        request.answer(status, body);
    });
    format!("--set source.registry.url={url}")
}

fn long(number: i64) -> Vec<u8> {
    let zigzag = (number << 1) as u64;
    let groups = (64 - zigzag.leading_zeros()).div_ceil(7).max(1);
    (0..groups).map(|at| (zigzag >> (7 * at)) as u8 & 0x7f | if at + 1 < groups { 0x80 } else { 0 }).collect()
}

fn avro(id: u64) -> Vec<u8> {
    let (id, credit) = ([&[18, 0][..], &id.to_be_bytes()].concat(), [4, 0xfb, 0x2e]);
    [&id[..], &long(1_709_287_260_000), b"\x0astorm", &credit, &[2], &credit].concat()
}

/// With the indexes of the file's second message.
fn protobuf(id: u64) -> Vec<u8> {
    [&[2, 2, 9][..], &id.to_le_bytes(), &[0x12, 6, 8, 0xdc, 0xce, 0x86, 0xaf, 6], b"\x1a\x05storm\x22\0"].concat()
}

fn framed(schema: u32, body: &[u8]) -> Option<Vec<u8>> {
    Some([&[0][..], &schema.to_be_bytes(), body].concat())
}

fn send_with_header(broker: &Broker, messages: &[(&str, &[u8], &[u8])]) {
    let mut config = rdkafka::ClientConfig::new();
    let producer: BaseProducer = config.set("bootstrap.servers", broker.cluster.bootstrap_servers()).create().unwrap();
    for &(key, header, value) in messages {
        let headers = OwnedHeaders::new().insert(Header { key, value: Some(header) });
        producer.send(BaseRecord::<(), _>::to("posts").payload(value).headers(headers)).unwrap();
    }
    producer.flush(Duration::from_secs(90)).unwrap();
}

fn read(scratch: &Scratch, broker: &Broker, more: &str) -> Finished {
    scratch.run(&format!("run {} --until-end --flush --set output.keep=user.credit {more}", broker.arguments()))
}

fn column(scratch: &Scratch, table: &str, name: &str) -> Vec<Value> {
    scratch.table(table).iter().map(|row| row[name].clone()).collect()
}

#[test]
fn avro_protobuf_and_json_share_a_topic_and_keep_their_exact_ids() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let plain = |id| post(id, "10:01", "storm").to_string().into_bytes();
    broker.send_bytes(
        0,
        [framed(7, &avro(ID)), framed(9, &protobuf(ID + 1)), framed(10, &plain(ID + 2)), Some(plain(ID + 3))],
    );
    read(&scratch, &broker, &registry(|_| None)).succeeds();

    assert_eq!(column(&scratch, "out/members", "id"), [0, 1, 2, 3].map(|at| (ID + at).to_string()));
    assert_eq!(column(&scratch, "out/members", "event_time"), ["2024-03-01T10:01:00Z"; 4]);
    assert_eq!(column(&scratch, "out/members", "kept")[..2], ["-12.34", "0.0"].map(|it| json!({"user.credit": it})));
}

#[test]
fn a_header_can_name_the_schema() {
    let (scratch, broker, key) = (Scratch::new(), Broker::new(1), "__value_schema_id");
    let (guid, plain) = ([&[1][..], &GUID.1.to_be_bytes()].concat(), post(4, "10:01", "storm").to_string());
    let messages: [(_, &[u8], &[u8]); 6] = [
        (key, &guid, &avro(1)),
        (key, &[0, 0, 0, 0, 9, 2, 2], &protobuf(2)[2..]),
        ("__key_schema_id", &[1; 17], &framed(7, &avro(3)).unwrap()),
        (key, &guid, plain.as_bytes()),
        (key, &guid[..9], &avro(5)),
        (key, &guid, b"\x01"),
    ];
    send_with_header(&broker, &messages);
    read(&scratch, &broker, &registry(|_| None)).succeeds();

    assert_eq!(column(&scratch, "out/members", "id"), ["1", "2", "3", "4"]);
    let not_avro = format!("it is not Avro of schema {}", GUID.0);
    assert_eq!(
        column(&scratch, "out/rejects", "detail"),
        ["its header __value_schema_id holds no schema id", &not_avro]
    );
}

#[test]
#[expect(unsafe_code, reason = "rdkafka takes a header's key as text, but only copies its bytes")]
fn a_header_whose_key_is_not_utf8_does_no_harm() {
    let (scratch, broker, key) = (Scratch::new(), Broker::new(1), Vec::from([0xff, 0xfe]));
    send_with_header(&broker, &[(unsafe { str::from_utf8_unchecked(&key) }, b"", &framed(7, &avro(1)).unwrap())]);
    read(&scratch, &broker, &registry(|_| None)).succeeds();
    assert_eq!(outcomes(&scratch), [1, 0, 0, 0, 0]);
}

#[test]
fn no_record_is_lost_to_an_outage_or_to_a_passing_miss_of_a_schema_or_its_reference() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send_bytes(0, (1..=20).map(|id| framed(7, &avro(id))));
    let faults =
        [("Mention/versions/1", (404, json!({"error_code": 40402}))), ("/7", absent()), ("/7", (503, json!({})))];
    let faults = Arc::new(Mutex::new(faults.to_vec()));
    let left = faults.clone();
    let lagging = registry(move |path| Some(faults.lock().unwrap().pop_if(|(end, _)| path.ends_with(*end))?.1));
    read(&scratch, &broker, &lagging).succeeds();
    assert_eq!((outcomes(&scratch), left.lock().unwrap().len()), ([20, 0, 0, 0, 0], 0));
}

#[test]
fn a_bad_message_or_schema_is_one_reject_that_says_why() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let bad = [
        Some(vec![0, 0xff, 0xfe, 1, 2]),
        framed(7, &avro(1)[..20]),
        framed(9, &[2, 4]),
        framed(11, &[]),
        framed(1 << 30, &[]),
    ];
    broker.send_bytes(0, bad.into_iter().chain([framed(1 << 29, &[]), framed(7, &avro(1))]));
    send_with_header(&broker, &[("__value_schema_id", &[1; 17], &avro(2))]);
    let old_and_guarded = registry(|path| match path {
        "/schemas/ids/536870912" => Some((403, json!({"error_code": 40301}))),
        _ => path.contains("guids").then(|| (404, json!({"error_code": 404}))),
    });
    read(&scratch, &broker, &format!("{old_and_guarded} --set source.timeout=5s")).succeeds();

    assert_eq!(outcomes(&scratch), [1, 0, 0, 0, 7]);
    let details = [
        "it starts with a zero byte, but no schema id follows",
        "it is not Avro of schema 7",
        "it is not Protobuf of schema 9",
        "schema 11 is over the limit of 1 MiB and 100 references",
        "schema 1073741824 is not in the registry",
        "schema 536870912 is not one that the registry lets this user read",
        "schema 01010101-0101-0101-0101-010101010101 cannot be looked up in this registry: 404 Not Found",
    ];
    assert_eq!(column(&scratch, "out/rejects", "detail"), details);
}

#[test]
fn random_bytes_do_not_flood_the_registry_or_cost_a_live_run_its_next_schema() {
    let (scratch, broker, mut random) = (Scratch::new(), Broker::new(1), fastrand::Rng::with_seed(1));
    let mut noise = || -> Vec<_> { (0..2500).map(|_| framed(random.u32(..), &random.u64(..).to_be_bytes())).collect() };
    broker.send_bytes(0, [vec![framed(7, &avro(1))], noise(), vec![framed(9, &protobuf(2))], noise()].concat());
    let (requests, misses_of_the_next) = (Arc::new(AtomicUsize::new(0)), AtomicUsize::new(0));
    let counted = requests.clone();
    let lagging = registry(move |path| {
        counted.fetch_add(1, Ordering::Relaxed);
        (path == "/schemas/ids/9" && misses_of_the_next.fetch_add(1, Ordering::Relaxed) < 2).then(absent)
    });
    let run = Running::live(&scratch, &broker, &lagging);
    run.until_counted(5002);
    run.stop();
    assert_eq!(outcomes(&scratch), [2, 0, 0, 0, 5000]);
    assert!(requests.load(Ordering::Relaxed) < 400, "{requests:?}");
}

#[test]
fn wrong_registry_settings_end_the_run_and_commit_nothing() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    broker.send_bytes(0, [framed(7, &avro(1))]);
    let url = serve(|request| {
        let (status, body) = match request.header("authorization") {
            Some("Basic cmVhZGVyOjEyMzQuNTA=") => registered(&request.path, &request.query),
            Some("Basic Z3Vlc3Q6MTIzNC41MA==") => (403, json!({"error_code": 40301})),
            _ => (401, json!({"error_code": 401})),
        };
        request.answer(status, body);
    });
    let attempt = |path, user, password| {
        let login = format!("--set source.registry.username={user} --set source.registry.password={password}");
        read(&scratch, &broker, &format!("--set source.registry.url={url}{path} {login}"))
    };
    read(&scratch, &broker, "").fails(1, &["set source.registry.url"]);
    assert!(!attempt("", "reader", "wrongword").fails(1, &["schema registry", "401"]).stderr.contains("wrongword"));
    attempt("", "guest", "1234.50").fails(1, &["403", "read this schema's subject"]);
    attempt("/elsewhere", "reader", "1234.50").fails(1, &["404", "check source.registry.url"]);
    attempt("", "reader", "1234.50").succeeds();
    assert_eq!(outcomes(&scratch), [1, 0, 0, 0, 0]);
}
