//! What format 1 stored, field by field. None of this may change.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitstream_core::kinds::{self, series};
use fitstream_core::matrix::Terms;
use fitstream_core::model::{Kept, Text, Time};
use serde::{Deserialize, Serialize};

type Pairs = Vec<(Text, Text)>;

#[derive(Serialize, Deserialize)]
pub struct Held<Body> {
    pub arrival: u64,
    pub time: Time,
    pub body: Body,
}

/// The id, the terms, the text and the kept fields.
#[derive(Serialize, Deserialize)]
pub struct Item(Option<Text>, Terms, Option<String>, Option<Pairs>);

impl From<Item> for kinds::Item {
    fn from(Item(id, terms, text, kept): Item) -> Self {
        Self { id, terms, text, kept: Kept(kept.map(Arc::from)), vector: None }
    }
}

/// The entity with its tags and kept fields, the value, and three attributes.
#[derive(Serialize, Deserialize)]
pub struct Reading((Text, Pairs, Option<Pairs>), f64, bool, u32, u16);

impl From<Reading> for series::Reading {
    fn from(Reading((entity, tags, kept), value, is_power, seconds, again_after_minutes): Reading) -> Self {
        let source = Arc::new(series::Source { entity, tags, kept: Kept(kept.map(Arc::from)) });
        let plain = series::Attributes::of(source);
        Self { value, attributes: series::Attributes { is_power, seconds, again_after_minutes, ..plain } }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Memory<Carry> {
    last_end: Option<i64>,
    unseen_from: u64,
    past: Past,
    carry: Carry,
}

#[derive(Serialize, Deserialize)]
struct Past {
    ids: Vec<i64>,
    signatures: Vec<Vec<(Text, f32)>>,
    rows: BTreeMap<u64, Option<u32>>,
}

#[derive(Serialize, Deserialize)]
pub struct MeterCarry {
    has_closed_a_window: bool,
    histories: BTreeMap<Text, History>,
}

#[derive(Serialize, Deserialize)]
struct History {
    blocks: Vec<(i32, Histogram)>,
    recent: Vec<Conduct>,
    anchor: Option<Anchor>,
}

#[derive(Serialize, Deserialize)]
struct Histogram {
    bins: Vec<(f32, u32)>,
    silent: u32,
}

#[derive(Serialize, Deserialize)]
struct Conduct {
    day: i32,
    /// The present format lacks it, so it is empty after an erasure.
    #[serde(default)]
    slots: Text,
    kwh: f32,
}

#[derive(Serialize, Deserialize)]
struct Anchor {
    time: i64,
    kwh: f64,
}
