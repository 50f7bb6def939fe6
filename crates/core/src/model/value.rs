//! The fields of a record, whatever format it came in. Strings borrow from the input.

mod packed;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

pub use self::packed::{MOST_VALUES, Packed};
use super::Reject;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// Wide enough for any 64-bit id, signed or not.
    Integer(i128),
    Float(f64),
    Text(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Object(Vec<(Cow<'a, str>, Value<'a>)>),
    /// A list or an object in a large record. [`Value::open`] tells which.
    Packed(Arc<Packed>),
}

impl<'a> Value<'a> {
    /// The value, ready to be matched on. One that is too large for that is null, and fails [`Value::check_size`].
    #[inline]
    pub fn open(&self) -> &Self {
        if let Self::Packed(packed) = self { packed.open() } else { self }
    }

    /// Like [`Value::open`], for a caller that can do without a value that is too large.
    pub fn try_open(&self) -> Option<&Self> {
        if let Self::Packed(packed) = self { packed.try_open() } else { Some(self) }
    }

    /// Fails if a part of this record was needed, and was too large to be opened.
    pub fn check_size(&self) -> Result<(), Reject> {
        let is_overdrawn = |(_, value): &(_, Self)| matches!(value, Self::Packed(packed) if packed.is_overdrawn());
        if self.entries().iter().any(is_overdrawn) { Err(Packed::too_many_values()) } else { Ok(()) }
    }

    #[inline]
    pub fn entries(&self) -> &[(Cow<'a, str>, Value<'a>)] {
        match self.open() {
            Self::Object(entries) => entries,
            _ => &[],
        }
    }

    /// The field of this name, or else of one like it: see [`Value::same_name`]. A null counts as absent.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Self> {
        let mut found = None;
        for (key, value) in self.entries().iter().filter(|(key, _)| !plainly_differ(key, name)) {
            if key == name {
                found = Some(value);
                break;
            }
            found = found.or_else(|| Self::same_name(key, name).then_some(value));
        }
        found.filter(|value| !matches!(value, Self::Null))
    }

    /// Whether two names differ only in letter case, spacing and brackets, as `Meter ID` and `meterId` do.
    pub fn same_name(one: &str, other: &str) -> bool {
        !plainly_differ(one, other) && (one == other || same_letters(one, other))
    }

    /// The field at a dotted path, where a number picks from a list. A name may hold dots itself.
    pub fn at(&self, path: &str) -> Option<&Self> {
        let step = |name: &str| match self.open() {
            Self::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => self.get(name),
        };
        step(path).or_else(|| {
            let (first, rest) = path.split_once('.')?;
            step(first)?.at(rest)
        })
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The same value, borrowing nothing.
    pub fn into_owned(self) -> Value<'static> {
        let owned = |text: Cow<str>| Cow::Owned(text.into_owned());
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Float(value) => Value::Float(value),
            Self::Text(text) => Value::Text(owned(text)),
            Self::List(items) => Value::List(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(entries) => {
                Value::Object(entries.into_iter().map(|(key, value)| (owned(key), value.into_owned())).collect())
            }
            Self::Packed(packed) => Value::Packed(packed),
        }
    }

    /// A string as it is, anything else as JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Packed(packed) => Cow::Borrowed(packed.json()),
            other => Cow::Owned(serde_json::to_string(other).expect("keys are strings")),
        }
    }
}

/// Whether the first or the last bytes tell two names apart, as they nearly always do.
#[inline(always)]
fn plainly_differ(one: &str, other: &str) -> bool {
    let differ = |a: Option<&u8>, b: Option<&u8>| match (a.map(u8::to_ascii_lowercase), b.map(u8::to_ascii_lowercase)) {
        (Some(a @ b'a'..=b'z'), Some(b @ b'a'..=b'z')) => a != b,
        _ => false,
    };
    let (one, other) = (one.as_bytes(), other.as_bytes());
    differ(one.first(), other.first()) || differ(one.last(), other.last())
}

pub(super) fn same_letters(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    let letters =
        name.chars().filter(|it| !matches!(it, ' ' | '\u{a0}' | '_' | '-' | '(' | ')' | '[' | ']' | '<' | '>'));
    letters.map(|it| if it.is_ascii() { it.to_ascii_lowercase() } else { it.to_lowercase().next().unwrap_or(it) })
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => to.serialize_unit(),
            Self::Bool(value) => to.serialize_bool(*value),
            Self::Integer(value) => to.serialize_i128(*value),
            Self::Float(value) => to.serialize_f64(*value),
            Self::Text(text) => to.serialize_str(text),
            Self::List(items) => to.collect_seq(items),
            Self::Object(entries) => to.collect_map(entries.iter().map(|(key, value)| (key, value))),
            Self::Packed(packed) => {
                serde_json::from_str::<&RawValue>(packed.json()).map_err(serde::ser::Error::custom)?.serialize(to)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Value<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Value<'de>, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value<'de>, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value<'de>, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value<'de>, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value<'de>, E> {
        Ok(Value::Float(value))
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Value<'de>, E> {
        Ok(Value::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value<'de>, E> {
        Ok(Value::Text(Cow::Owned(text.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value<'de>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value<'de>, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = access.next_entry()? {
            if let Value::Text(key) = key {
                entries.push((key, value));
            }
        }
        Ok(Value::Object(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_reach_into_objects_lists_and_dotted_names() {
        let json = r#"{"User":{"id":18446744073709551615},"langs":["ja"],"a.b":1,"gone":null,"X":1,"x":2}"#;
        let value: Value = serde_json::from_str(json).unwrap();
        let at = |path| value.at(path).map(|found| found.to_text().into_owned());
        assert_eq!(at("user.id").unwrap(), "18446744073709551615");
        assert_eq!(at("langs.0").unwrap(), "ja");
        assert_eq!(at("a.b").unwrap(), "1");
        assert_eq!(at("x").unwrap(), "2");
        assert_eq!(at("gone"), None);
    }
}
