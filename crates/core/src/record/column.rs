//! Which values of a file belong together, as far as their spelling goes.

use std::ptr;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::spelling::{is_clock, narrow};
use crate::model::Value;

/// The values at one path in all records, known by a hash of that path.
///
/// The items of a list are one column. So are the slots of a wide row, such as `00:00` or `00:00-00:15`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Column(u64);

impl Column {
    /// Where all paths start.
    pub const RECORD: Self = Self(0);

    pub fn field(self, name: &str) -> Self {
        let is_slot = is_clock(name.split(['-', '–']).next().unwrap_or(name).trim());
        Self(xxh3_64_with_seed(if is_slot { "00:00" } else { name }.as_bytes(), self.0))
    }

    /// The column of `wanted`, which is `within` or a part of it.
    pub fn of(self, wanted: &Value, within: &Value) -> Option<Self> {
        match within {
            _ if ptr::eq(wanted, within) => Some(self),
            Value::Object(entries) => {
                // Fields lie in the order of their addresses, so a row of any width is searched at once.
                let at = entries.partition_point(|(_, value)| ptr::from_ref(value) < ptr::from_ref(wanted));
                let own = entries.get(at).filter(|(_, value)| ptr::eq(value, wanted));
                own.into_iter().chain(entries).find_map(|(name, value)| self.field(name).of(wanted, value))
            }
            Value::List(items) => items.iter().find_map(|item| self.of(wanted, item)),
            Value::Packed(packed) => self.of(wanted, packed.opened()?),
            _ => None,
        }
    }

    /// Gives `each` every text in `value`, with its column.
    pub fn texts(self, value: &Value, each: &mut impl FnMut(Self, &str)) {
        match value.try_open() {
            Some(Value::Text(text)) => each(self, &narrow(text.trim())),
            Some(Value::List(items)) => items.iter().for_each(|item| self.texts(item, each)),
            Some(Value::Object(entries)) => {
                entries.iter().for_each(|(name, inner)| self.field(name).texts(inner, each))
            }
            _ => {}
        }
    }
}
