//! Follows two made-up stories through sliding windows: `cargo run --example topics`.

use fitstream_core::{Settings, Stream};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

const STORM: [&str; 4] = ["storm", "ferry", "harbour", "cancelled"];
const FROST: [&str; 4] = ["frost", "orchards", "apples", "growers"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let settings: Settings = serde_json::from_value(json!({"window": {"size": "20m", "slide": "10m"}}))?;
    let (mut stream, mut snapshots) = (Stream::new(&settings)?, Vec::new());
    let start: Timestamp = "2024-03-01T10:00:00Z".parse()?;
    for minute in 0..40 {
        let time = start.checked_add(SignedDuration::from_mins(minute as i64))?;
        let words = if minute < 20 || minute % 2 == 0 { STORM } else { FROST };
        let text = [0, 1, 2].map(|next| words[(minute / 2 + next) % 4]).join(" ");
        for rejected in stream.push(&[json!({"id": minute, "time": time, "text": text})]) {
            eprintln!("{}", rejected.reject.detail);
        }
        snapshots.extend(stream.advance(time)?);
    }
    snapshots.extend(stream.finish()?);
    for topic in snapshots.iter().flat_map(|snapshot| &snapshot.clusters) {
        println!("{} #{} {}, {} posts: {}", topic.window_end, topic.cluster_id, topic.status, topic.size, topic.label);
    }
    Ok(())
}
