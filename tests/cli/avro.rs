//! Avro through a schema registry.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::broker::{Broker, outcomes};
use crate::harness::{Scratch, post};

/// Serves schema 7, which refers to another, to `reader:1234.50`. Its first answer is an outage.
fn registry() -> String {
    let post = json!({"type": "record", "name": "Post", "fields": [
        {"name": "id", "type": "long"},
        {"name": "created_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "text", "type": ["null", "string"]},
        {"name": "offer", "type": "Offer"},
    ]});
    let offer = json!({"type": "record", "name": "Offer", "fields": [
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}},
    ]});
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (count, mut socket) in listener.incoming().flatten().enumerate() {
            let request: Vec<_> =
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let (status, body) = match request[0].split(' ').nth(1).unwrap() {
                _ if count == 0 => (503, json!({})),
                _ if !request.iter().any(|line| line.ends_with("Basic cmVhZGVyOjEyMzQuNTA=")) => (401, json!({})),
                "/schemas/ids/7" => {
                    (200, json!({"schema": post.to_string(), "references": [{"subject": "offer", "version": 1}]}))
                }
                "/subjects/offer/versions/1" => (200, json!({"schema": offer.to_string()})),
                _ => (404, json!({"error_code": 40403})),
            };
            write!(socket, "HTTP/1.1 {status} Answer\r\nConnection: close\r\n\r\n{body}").unwrap();
        }
    });
    url
}

fn long(number: i64) -> Vec<u8> {
    let zigzag = (number << 1) as u64;
    let groups = (64 - zigzag.leading_zeros()).div_ceil(7).max(1);
    (0..groups).map(|at| (zigzag >> (7 * at)) as u8 & 0x7f | if at + 1 < groups { 0x80 } else { 0 }).collect()
}

#[test]
fn avro_is_read_by_its_schema_and_bad_messages_are_rejected() {
    let (scratch, broker) = (Scratch::new(), Broker::new(1));
    let datum = [
        long(1436278513418522631),
        long(1_709_287_260_000),
        long(1),
        long(5),
        b"storm".to_vec(),
        long(2),
        vec![0xfb, 0x2e],
    ]
    .concat();
    let framed = |schema, datum: &[u8]| Some([&[0, 0, 0, 0, schema], datum].concat());
    broker.send_bytes(0, [framed(7, &datum), framed(7, &datum[..20]), framed(8, &datum)]);
    broker.send(0, [post(2, "10:02", "storm")]);

    let run = format!(
        "run {} --until-end --flush --set output.keep=offer.price --set source.registry.url={}",
        broker.arguments(),
        registry()
    );
    let login =
        |password| format!("{run} --set source.registry.username=reader --set source.registry.password={password}");
    assert!(!scratch.run(&login("wrongword")).fails(1, &["schema registry", "401"]).stderr.contains("wrongword"));
    scratch.run(&login("1234.50")).succeeds();

    assert_eq!(outcomes(&scratch), [2, 0, 0, 0, 2]);
    let row = &scratch.table("out/members")[0];
    assert_eq!(
        json!([row["id"], row["event_time"], row["kept"]]),
        json!(["1436278513418522631", "2024-03-01T10:01:00Z", {"offer.price": "-12.34"}])
    );
    let details: Vec<_> = scratch.table("out/rejects").iter().map(|row| row["detail"].clone()).collect();
    assert_eq!(details, ["it is not Avro of schema 7", "schema 8 is not in the registry"]);
}
