//! Rows that must stay out of an output, known only by the hashes of their ids.

use foldhash::HashSet;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// A row's id, hashed. Outputs store it, so the hash must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey(u64);

impl RowKey {
    pub fn of(id: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(id.as_bytes()))
    }
}

impl std::fmt::Display for RowKey {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(to, "{:016x}", self.0)
    }
}

impl std::str::FromStr for RowKey {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u64::from_str_radix(hex, 16).map(Self)
    }
}

/// The ids of posts, records, tickers, meters and meter-days.
#[derive(Clone, Debug, Default)]
pub struct Forgotten(pub HashSet<RowKey>);

impl Forgotten {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, id: &str) -> bool {
        !self.is_empty() && self.0.contains(&RowKey::of(id))
    }

    /// A meter's name stands for all its days.
    pub fn has_row(&self, id: &str, entity: Option<&str>) -> bool {
        self.has(id) || entity.is_some_and(|entity| self.has(entity))
    }

    pub fn has_day(&self, entity: &str, date: Date) -> bool {
        self.has_row(&format!("{entity}/{date}"), Some(entity))
    }
}

impl FromIterator<RowKey> for Forgotten {
    fn from_iter<Keys: IntoIterator<Item = RowKey>>(keys: Keys) -> Self {
        Self(keys.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_hash_is_xxh3() {
        // The reference implementation's value for no input.
        assert_eq!(RowKey::of("").to_string(), "2d06800538d394c2");
        assert_eq!("2d06800538d394c2".parse(), Ok(RowKey::of("")));
    }
}
