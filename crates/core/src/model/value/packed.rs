//! The lists and objects of a large record, which stay JSON text until something looks into them.
//!
//! A parsed value takes up to forty times the room of its text, and most of a large record is never used.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Value;
use crate::model::{Reject, RejectReason};

/// How many values of one record are ever parsed.
pub const MOST_VALUES: usize = 250_000;

#[derive(derive_more::Debug)]
#[debug("{}", self.json())]
pub struct Packed {
    record: Arc<Whole>,
    place: Range<usize>,
    /// `None` if it has more items than the record had room for.
    opened: OnceLock<Option<Value<'static>>>,
}

struct Whole {
    json: String,
    /// How many more values may be parsed.
    room: AtomicUsize,
    is_overdrawn: AtomicBool,
}

impl Packed {
    /// Whether the text may have too many values to parse them all.
    pub fn is_needed_for(json: &str) -> bool {
        json.len() > 2 * MOST_VALUES
            && memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).nth(MOST_VALUES).is_some()
    }

    /// The record with only its top level parsed, or `None` if even that has too many values. It fails where
    /// parsing the whole would.
    pub fn record(json: Cow<str>) -> serde_json::Result<Option<Value<'static>>> {
        serde_json::from_str::<Dropped>(&json)?;
        let record = Arc::new(Whole { json: json.into_owned(), room: MOST_VALUES.into(), is_overdrawn: false.into() });
        Ok(Level(&record).parse(&record.json))
    }

    pub fn too_many_values() -> Reject {
        let detail = format!("the fields that are read from the record have over the limit of {MOST_VALUES} values");
        Reject::new(RejectReason::TooLarge, detail)
    }

    pub fn json(&self) -> &str {
        &self.record.json[self.place.clone()]
    }

    pub(super) fn try_open(&self) -> Option<&Value<'static>> {
        self.opened.get_or_init(|| Level(&self.record).parse(self.json())).as_ref()
    }

    #[cold]
    pub(super) fn open(&self) -> &Value<'static> {
        self.try_open().unwrap_or_else(|| {
            self.record.is_overdrawn.store(true, Relaxed);
            &Value::Null
        })
    }

    /// What it holds, if that has been looked at.
    pub fn opened(&self) -> Option<&Value<'static>> {
        self.opened.get()?.as_ref()
    }

    pub(super) fn is_overdrawn(&self) -> bool {
        self.record.is_overdrawn.load(Relaxed)
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.json() == other.json()
    }
}

/// Parses one level of a part of the record, and packs the lists and objects in it.
#[derive(Clone, Copy)]
struct Level<'a>(&'a Arc<Whole>);

impl Level<'_> {
    fn parse(self, json: &str) -> Option<Value<'static>> {
        if !json.trim_start().starts_with(['[', '{']) {
            return serde_json::from_str(json).ok().map(Value::into_owned);
        }
        serde_json::Deserializer::from_str(json).deserialize_any(self).ok()
    }

    fn item<E: de::Error>(self, raw: &RawValue) -> Result<Value<'static>, E> {
        let json = raw.get();
        if !json.starts_with(['[', '{']) {
            return self.parse(json).ok_or_else(|| E::custom("not JSON"));
        }
        let start = json.as_ptr().addr() - self.0.json.as_ptr().addr();
        let place = start..start + json.len();
        Ok(Value::Packed(Arc::new(Packed { record: self.0.clone(), place, opened: OnceLock::new() })))
    }

    /// Takes room for all the items, or for none.
    fn gather<T, E: de::Error>(self, items: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
        let room = self.0.room.load(Relaxed);
        let mut items = items.take(room + 1).collect::<Result<Vec<_>, _>>()?;
        self.0.room.store(room.checked_sub(items.len()).ok_or_else(|| E::custom("no room"))?, Relaxed);
        items.shrink_to_fit();
        Ok(items)
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = Value<'static>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let items = std::iter::from_fn(|| access.next_element().transpose());
        self.gather(items.map(|item| self.item(item?))).map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| access.next_entry().transpose());
        self.gather(entries.map(|entry| entry.and_then(|(name, raw)| Ok((Cow::Owned(name), self.item(raw)?)))))
            .map(Value::Object)
    }
}

/// Any value, checked and then dropped. With serde's `IgnoredAny`, neither nesting nor escapes would be checked.
struct Dropped;

impl<'de> Deserialize<'de> for Dropped {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self)
    }
}

macro_rules! drop_scalars {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}

impl<'de> Visitor<'de> for Dropped {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    drop_scalars!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Self, A::Error> {
        while access.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self, A::Error> {
        while access.next_entry::<Self, Self>()?.is_some() {}
        Ok(self)
    }
}
