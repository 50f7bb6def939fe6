//! The library as its users see it.

use fitstream_core::{Error, RejectReason, Settings, Stream, cluster};
use serde_json::{Value, json};

fn settings(json: Value) -> Settings {
    serde_json::from_value(json).unwrap()
}

fn post(minute: usize) -> Value {
    let words = [["storm", "ferry", "harbour", "pier"], ["frost", "orchard", "apple", "cider"]][minute % 2];
    let text = [0, 1, 2].map(|next| words[(minute / 2 + next) % 4]).join(" ");
    json!({"id": minute, "time": format!("2024-03-01T10:{minute:02}:00Z"), "text": text})
}

#[test]
fn rows_make_one_snapshot_and_bad_ones_are_named() {
    let mut rows: Vec<_> = (0..40).map(post).collect();
    rows.extend([json!("no object"), json!({"id": 77})]);
    let (snapshot, rejected) = cluster(&Settings::default(), &rows).unwrap();
    assert_eq!(snapshot.clusters.iter().map(|it| it.size).collect::<Vec<_>>(), [20, 20]);
    let clusters: Vec<_> = snapshot.member_rows().map(|member| member.cluster_id.unwrap()).collect();
    assert!(clusters[0] != clusters[1] && clusters.chunks(2).all(|pair| *pair == clusters[..2]));
    assert_eq!(snapshot.members[0].to_arrow().num_rows(), 40);
    let reasons: Vec<_> = rejected.iter().map(|it| (it.row, it.reject.reason)).collect();
    assert_eq!(reasons, [(40, RejectReason::Malformed), (41, RejectReason::MissingField)]);
    assert!(cluster(&Settings::default(), &[]).unwrap().0.windows.is_empty());
}

#[test]
fn a_stream_closes_windows_by_its_watermarks_and_keeps_the_ids_of_its_topics() {
    let mut stream = Stream::new(&settings(json!({"window": {"size": "20m", "slide": "10m"}}))).unwrap();
    assert_eq!(stream.push(&(0..35).rev().map(post).collect::<Vec<_>>()), []);
    let mut snapshots = stream.advance("2024-03-01T10:30:00Z".parse().unwrap()).unwrap();
    assert_eq!(snapshots.len(), 3);
    let rejected = stream.push(&[post(5), json!({"text": "no time"}), post(36)]);
    assert_eq!(
        rejected.iter().map(|it| it.reject.reason).collect::<Vec<_>>(),
        [RejectReason::Late, RejectReason::MissingField]
    );
    snapshots.extend(stream.finish().unwrap());
    assert_eq!(snapshots.iter().map(|it| it.windows[0].row_count).collect::<Vec<_>>(), [10, 20, 20, 16]);
    assert!(snapshots.iter().all(|it| it.clusters.len() == 2 && it.clusters.iter().all(|it| it.cluster_id.0 <= 2)));
}

#[test]
fn meter_readings_become_days() {
    let reading = |hour: usize| {
        let kwh = if (8..18).contains(&(hour % 24)) { 5 } else { 1 };
        json!({"meter": "hall", "time": format!("2024-03-{:02}T{:02}:00:00", 1 + hour / 24, hour % 24), "kwh": kwh})
    };
    let (snapshot, _) =
        cluster(&settings(json!({"kind": "meters"})), &(0..96).map(reading).collect::<Vec<_>>()).unwrap();
    assert_eq!(snapshot.clusters[0].label, "on 08:00–18:00");
    assert_eq!(snapshot.member_rows().map(|day| day.total_kwh).collect::<Vec<_>>(), [Some(64.0); 4]);
}

#[test]
fn a_wrong_setting_is_named() {
    let error = Stream::new(&settings(json!({"window": {"size": "1m", "slide": "1h"}}))).err().unwrap();
    assert!(matches!(error, Error::Setting { key, .. } if key == "window.slide"));
}

#[test]
fn the_first_and_the_last_of_all_times_serve_as_watermarks() {
    let mut stream = Stream::new(&settings(json!({"kind": "meters", "timezone": "Asia/Tokyo"}))).unwrap();
    assert_eq!(stream.push(&[json!({"meter": "hall", "time": "2024-03-01T10:00:00", "kwh": 1})]), []);
    let [first, last] = [jiff::Timestamp::MIN, jiff::Timestamp::MAX];
    assert_eq!([first, last, first].map(|watermark| stream.advance(watermark).unwrap().len()), [0, 28, 0]);
}
