//! Every kind against its published schema, and against input that makes no sense.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value as Json, json};

use super::USUAL_TIMES;
use crate::Settings;
use crate::kinds::{Kind, KindJob, meters, posts, prices, records, with_kind};
use crate::model::{KindName, Reject};
use crate::record::{Record, json_object};

/// Decodes messages, and gives the number of events in each.
struct Decode<'a>(&'a [Vec<u8>]);

impl KindJob for Decode<'_> {
    type Output = Vec<Result<usize, Reject>>;

    fn run<K: Kind>(self, kind: K) -> Self::Output {
        let mut scratch = K::Scratch::default();
        let decode = |message: &Vec<u8>| {
            let mut events = Vec::new();
            kind.decode(&Record::lone(&json_object(message)?), &mut scratch, &mut events)?;
            events.into_iter().try_fold(0, |count, event| event.map(|_| count + 1))
        };
        self.0.iter().map(decode).collect()
    }
}

fn decode(kind: KindName, messages: &[Vec<u8>]) -> Vec<Result<usize, Reject>> {
    let timezone = jiff::tz::TimeZone::get("Europe/London").unwrap();
    let settings = Settings { kind, timezone, keep: vec!["user.id".into()], ..Settings::default() };
    with_kind(&settings, Decode(messages)).unwrap()
}

fn usual_names(kind: KindName) -> Vec<(&'static str, &'static [&'static str])> {
    let (ids, more) = match kind {
        KindName::Posts => (posts::USUAL_IDS, Some(("text", posts::USUAL_TEXTS))),
        KindName::Meters => (meters::USUAL_IDS, Some(("value", meters::USUAL_VALUES))),
        KindName::Prices => (prices::USUAL_IDS, Some(("value", prices::USUAL_VALUES))),
        KindName::Records => (records::USUAL_IDS, None),
    };
    [("id", ids), ("time", USUAL_TIMES)].into_iter().chain(more).collect()
}

#[test]
#[expect(clippy::disallowed_methods, reason = "it reads the published schemas")]
fn the_input_schemas_list_the_usual_names_and_their_examples_decode() {
    for &kind in KindName::ALL {
        let path = format!("{}/../../schemas/input/{kind}.schema.json", env!("CARGO_MANIFEST_DIR"));
        let schema: Json = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let fields = usual_names(kind);
        let properties = fields.iter().flat_map(|&(field, names)| {
            names.iter().map(move |&name| (name, json!({"$ref": format!("#/$defs/{field}")})))
        });
        assert_eq!(schema["properties"], properties.collect::<Json>(), "{path}");
        let one_of =
            |names: &[&str]| json!({"anyOf": names.iter().map(|it| json!({"required": [it]})).collect::<Json>()});
        for required in schema["allOf"].as_array().into_iter().flatten() {
            assert!(fields.iter().any(|(_, names)| one_of(names) == *required), "{path}: {required}");
        }
        assert_eq!(decode(kind, &[schema["examples"][0].to_string().into()]), [Ok(1)], "{path}");
    }
}

/// Objects whose names lead into every kind's and every network's decoding, with values of any sort.
fn nonsense() -> impl Strategy<Value = Json> {
    const NAMES: &str = "id text content created_at time date kwh price ticker unit 00:00 01:00 24:00 23:00-00:00 lang data \
        includes tweets retweeted_status extended_tweet full_text referenced_tweets entities reblog account commit record \
        did kind time_us event payload user";
    let name = || select(NAMES.split_whitespace().collect::<Vec<_>>());
    let edges =
        vec!["9999-12-31 24:00", "0000-01-01", "2024-03-31 01:30", "10:00", "1e308", "1,234", "update", "commit"];
    let scalar = prop_oneof![
        Just(Json::Null),
        any::<i64>().prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        select(edges).prop_map(Json::from),
        "(\\PC|[<>&#@;: …]|RT |https://|&#x|<p>){0,12}".prop_map(Json::from),
    ];
    let value = scalar.prop_recursive(3, 24, 5, move |inner| {
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Json::from), vec((name(), inner), 0..6).prop_map(Json::from_iter)]
    });
    vec((name(), value), 0..12).prop_map(Json::from_iter)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, ..crate::testing::seeded() })]

    #[test]
    fn every_kind_takes_or_rejects_anything_whatever_came_before(
        messages in vec(prop_oneof![1 => vec(any::<u8>(), 0..40), 9 => nonsense().prop_map(|it| it.to_string().into())], 100),
    ) {
        let backwards: Vec<_> = messages.iter().rev().cloned().collect();
        for &kind in KindName::ALL {
            prop_assert!(decode(kind, &messages).into_iter().eq(decode(kind, &backwards).into_iter().rev()));
        }
    }
}
