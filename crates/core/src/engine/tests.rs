//! The engine against itself: saved and restored, and fed in another order.

use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::Settings;
use crate::kinds::{Event, Events, KindJob, with_kind};
use crate::model::{ByteSize, Outcome};
use crate::record::{Record, json_object};
use crate::tables::MemberRow;
use crate::testing::seeded;

/// An id, if any, a minute, a language and a topic.
type Post = (Option<u8>, u8, bool, u8);

/// Feeds the records, with a watermark that is the lateness behind the newest, and restores the engine at each cut.
struct Feed<'a> {
    settings: &'a Settings,
    records: Vec<Json>,
    cuts: &'a [usize],
    watermarks: bool,
}

fn record(&(id, minute, english, topic): &Post) -> Json {
    let text =
        ["harbour storm ferry", "harbour storm pier", "orchard apple cider", "orchard apple frost"][usize::from(topic)];
    json!({"id": id, "time": format!("2024-03-01T10:{minute:02}:00Z"), "text": text, "lang": if english { "en" } else { "de" }})
}

fn event<K: Kind>(kind: &K, record: &Json) -> Event<K::Body> {
    let json = record.to_string();
    let mut events = Events::new();
    kind.decode(&Record::lone(&json_object(json.as_bytes()).unwrap()), &mut Default::default(), &mut events).unwrap();
    events.remove(0).unwrap()
}

impl KindJob for Feed<'_> {
    type Output = Result<(Vec<Snapshot>, Vec<Outcome>)>;

    fn run<K: Kind>(self, kind: K) -> Self::Output {
        let settings = EngineSettings {
            kind: self.settings.kind,
            shape: self.settings.window.shape(K::WINDOW)?,
            zone: TimeZone::UTC,
            run: Run::Live,
            window: self.settings.window.clone(),
            budget: Arc::new(Budget::new(ByteSize(1 << 30))),
            makes_reports: false,
            ungrouped: "".into(),
            timings: Arc::new(()),
            capture: None,
        };
        let kind = Arc::new(kind);
        let mut engine = Engine::new(kind.clone(), settings.clone(), Progress::new(StreamId(0)));
        let (mut snapshots, mut outcomes, mut segments, mut saved) = (Vec::new(), Vec::new(), Vec::new(), Arrival(0));
        for (at, record) in self.records.iter().enumerate() {
            if self.cuts.contains(&at) {
                segments.extend(engine.save_events(saved).map(|segment| rmp_serde::to_vec_named(&segment).unwrap()));
                saved = engine.progress().next_arrival;
                let (progress, memories) = (
                    serde_json::to_string(engine.progress()).unwrap(),
                    rmp_serde::to_vec_named(&engine.save_memories(&Default::default())).unwrap(),
                );
                engine = Engine::new(kind.clone(), settings.clone(), serde_json::from_str(&progress).unwrap());
                engine.restore_memories(rmp_serde::from_slice(&memories).unwrap());
                segments
                    .iter()
                    .for_each(|it: &Vec<u8>| engine.restore_events(rmp_serde::from_slice(it).unwrap(), Span::ZERO));
            }
            let event = event(&*kind, record);
            let watermark =
                Watermark { time: event.time - settings.window.lateness.unwrap(), cause: ClosedBy::Watermark };
            if engine.late_before().is_none_or(|start| event.time >= start) {
                outcomes.push(engine.admit(event).unwrap());
            }
            while self.watermarks
                && let Some(snapshot) = engine.close_next(watermark)?
            {
                snapshots.push(snapshot);
            }
        }
        let end = engine.end_of_input().pop().expect("there are posts");
        snapshots.extend(std::iter::from_fn(|| engine.close_next(end).unwrap()));
        Ok((snapshots.into_iter().map(|closed: super::ClosedWindow| closed.snapshot).collect(), outcomes))
    }
}

fn feed(posts: &[Post], cuts: &[usize], watermarks: bool) -> (Vec<Snapshot>, Vec<Outcome>) {
    let window = json!({"size": "16m", "slide": "7m", "lateness": "12m", "max_groups": 2});
    let settings = &serde_json::from_value(json!({"group_by": "lang", "window": window})).unwrap();
    with_kind(settings, Feed { settings, records: posts.iter().map(record).collect(), cuts, watermarks })
        .unwrap()
        .unwrap()
}

/// Three meters whose use drifts, with zeros, gaps, late readings and corrections. The last begins idle.
fn readings(seed: u64) -> Vec<Json> {
    let (mut random, mut arrivals) = (fastrand::Rng::with_seed(seed), Vec::new());
    for (hour, meter) in itertools::iproduct!(0..24 * 16, 0..3) {
        let time = format!("2024-03-{:02}T{:02}:00:00Z", 1 + hour / 24, hour % 24);
        let is_zero = random.u8(..40) == 0 || (meter == 2 && hour < 24 && hour % 2 == 0);
        let kwh = if is_zero { 0 } else { 5 + random.u32(..4) + hour / 20 * u32::from(hour % 24 > 8) };
        let reading = |kwh| json!({"meter": meter, "time": time, "kwh": kwh});
        match random.u8(..) {
            0 => {}
            1 => arrivals.push((hour + 70, reading(kwh))),
            2 => arrivals.extend([(hour, reading(kwh)), (hour + 70, reading(kwh + 9))]),
            _ => arrivals.push((hour, reading(kwh))),
        }
    }
    arrivals.sort_by_key(|&(hour, _)| hour);
    arrivals.into_iter().map(|(_, reading)| reading).collect()
}

#[test]
fn days_that_the_last_window_has_judged_come_out_as_they_do_afresh() {
    let ways = [json!({}), json!({"meters": {"baseline": "shared"}}), json!({"series": {"normalisation": "global"}})];
    for (seed, mut settings) in (0..9).zip(ways.into_iter().cycle()) {
        (settings["kind"], settings["window"]) =
            (json!("meters"), json!({"size": "10d", "slide": "1d", "lateness": "1h"}));
        let settings = &serde_json::from_value(settings).unwrap();
        let feed = |cuts| with_kind(settings, Feed { settings, records: readings(seed), cuts, watermarks: true });
        // A restored engine knows no day.
        let twice_a_day: Vec<_> = (0..1200).step_by(36).collect();
        let [unbroken, afresh] = [&[][..], &twice_a_day].map(|cuts| feed(cuts).unwrap().unwrap());
        assert!(unbroken.0.len() >= 16 && unbroken.1.contains(&Outcome::Delayed));
        assert!(unbroken == afresh, "seed {seed}");
    }
}

/// Roughly in time order, with repeated and missing ids.
fn posts() -> impl Strategy<Value = Vec<Post>> {
    let post = (prop::option::weighted(0.8, 0..90u8), 0..20u8, prop::bool::weighted(0.8), 0..4u8);
    let spread = |(at, (id, jitter, english, topic)): (usize, Post)| (id, at as u8 / 2 + jitter, english, topic);
    prop::collection::vec(post, 40..80).prop_map(move |posts| posts.into_iter().enumerate().map(spread).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..seeded() })]

    #[test]
    fn an_engine_that_is_saved_and_restored_gives_the_same_output(posts in posts(), cuts in prop::collection::vec(0..80usize, 1..6)) {
        let unbroken = feed(&posts, &[], true);
        prop_assert!(unbroken.0.len() >= 3);
        prop_assert_eq!(feed(&posts, &cuts, true), unbroken);
    }

    #[test]
    fn the_order_of_arrival_changes_no_window(posts in posts(), seed: u64) {
        let mut shuffled = posts.clone();
        fastrand::Rng::with_seed(seed).shuffle(&mut shuffled);
        let snapshots = feed(&posts, &[], false).0;
        for snapshot in &snapshots {
            let members: Vec<MemberRow> = snapshot.member_rows().collect();
            let ids: std::collections::BTreeSet<_> = members.iter().map(|row| (&row.group_key, &row.id)).collect();
            prop_assert_eq!(ids.len() as i64, snapshot.windows.iter().map(|row| row.row_count).sum::<i64>());
            prop_assert_eq!(ids.len(), members.len());
        }
        prop_assert_eq!(feed(&shuffled, &[], false).0, snapshots);
    }
}
