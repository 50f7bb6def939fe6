//! A row's feature values, on their way from a record to the matrix.

use std::borrow::Cow;
use std::ops::Range;

use prefetch_index::prefetch_index;
use serde::{Deserialize, Serialize};
use wide::u8x16;

use super::fingerprint::{CHUNK, Fingerprint};

const TERM_END: u8 = 0x1e;
const NAME_START: u8 = 0x1f;
/// Nearly every term is shorter, and a copy of a fixed length needs neither a call nor a branch.
const COPIED_AT_ONCE: usize = 2 * CHUNK;

/// So many bytes of text take as much memory, with their copies, as one more short term.
pub(super) const BYTES_OF_A_TERM: usize = 32;
/// Every table that names a feature value has a copy of it.
const LONGEST_PART: usize = 1_000;

/// Feature values in one string, so that a row costs one allocation and needs no dictionary.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, derive_more::Deref)]
pub struct Terms(pub(super) String);

impl Terms {
    /// Adds a feature value by its lasting `key` and the `name` that this row spells it with.
    pub fn push(&mut self, key: &str, name: &str) {
        self.push_as_it_is(&made_fit(key), &made_fit(name));
    }

    /// For parts that are known to be short, and free of control characters.
    pub fn push_as_it_is(&mut self, key: &str, name: &str) {
        self.0.reserve(key.len() + name.len() + 2);
        self.0.push_str(key);
        if name != key {
            self.0.push(NAME_START.into());
            self.0.push_str(name);
        }
        self.0.push(TERM_END.into());
    }

    /// The whole terms that lie at each of `places`, of which some may be empty. `buffer` is only for reuse.
    pub fn picked(&self, places: &[Range<u32>], buffer: &mut Vec<u8>) -> Self {
        let needed = places.iter().map(|place| (place.end - place.start) as usize).sum::<usize>() + COPIED_AT_ONCE;
        buffer.resize(needed.max(buffer.len()), 0);
        let mut end = 0;
        for place in places {
            let length = (place.end - place.start) as usize;
            let (from, to) = (&self.as_bytes()[place.start as usize..], &mut buffer[end..]);
            let copied = from.first_chunk::<COPIED_AT_ONCE>().zip(to.first_chunk_mut()).map(|(from, to)| *to = *from);
            if copied.is_none() || length > COPIED_AT_ONCE {
                to[..length].copy_from_slice(&from[..length]);
            }
            end += length;
        }
        Self(simdutf8::basic::from_utf8(&buffer[..end]).expect("whole terms are text").to_owned())
    }

    /// How many there are, where a long one counts as several.
    pub fn weight(&self) -> usize {
        memchr::memchr_iter(TERM_END, self.as_bytes()).count() + self.0.len() / BYTES_OF_A_TERM
    }

    pub fn prefetch(&self) {
        [0, 64].into_iter().for_each(|at| prefetch_index(self.as_bytes(), at));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// The same terms, with nothing left of their order.
    pub fn sorted(&self) -> Self {
        let mut terms: Vec<_> = self.0.split_inclusive(char::from(TERM_END)).collect();
        terms.sort_unstable();
        Self(terms.concat())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(char::from(TERM_END)).map(|term| key_and_name(term).0)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(char::from(TERM_END)).map(|term| key_and_name(term).1)
    }

    /// Of whole terms.
    pub(super) fn joined<'a>(terms: impl Iterator<Item = &'a str> + Clone) -> Self {
        let mut all = String::with_capacity(terms.clone().map(str::len).sum());
        all.extend(terms);
        Self(all)
    }

    /// Gives where each term lies and its fingerprint. `padded` is only for reuse.
    #[inline]
    pub(super) fn fingerprints(&self, padded: &mut Vec<u8>) -> impl Iterator<Item = (Fingerprint, Range<usize>)> {
        padded.clear();
        padded.extend_from_slice(self.as_bytes());
        padded.extend_from_slice(&[0; CHUNK]);
        places(padded).map(|place| (Fingerprint::within(padded, place.clone()), place))
    }
}

/// A key or a name, neither too long nor with the marks that part them.
fn made_fit(part: &str) -> Cow<'_, str> {
    if part.len() > LONGEST_PART {
        // The hash keeps apart those that begin alike.
        let start = &part[..part.floor_char_boundary(LONGEST_PART - 20)];
        made_fit(&format!("{start}…{:016x}", xxhash_rust::xxh3::xxh3_64(part.as_bytes()))).into_owned().into()
    } else if part.bytes().fold(false, |found, byte| found | (byte == TERM_END) | (byte == NAME_START)) {
        part.replace([char::from(TERM_END), char::from(NAME_START)], "\u{fffd}").into()
    } else {
        part.into()
    }
}

pub(super) fn key_and_name(term: &str) -> (&str, &str) {
    let term = term.strip_suffix(char::from(TERM_END)).unwrap_or(term);
    term.bytes().position(|byte| byte == NAME_START).map_or((term, term), |at| (&term[..at], &term[at + 1..]))
}

/// Where the terms lie that end in the whole chunks of `bytes`.
#[inline]
fn places(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const BLOCK: usize = 4 * CHUNK;
    let ends_in = move |block: usize| {
        let chunks = bytes[block..].as_chunks::<CHUNK>().0.iter().take(BLOCK / CHUNK).enumerate();
        chunks.fold(0u64, |ends, (at, &chunk)| {
            ends | u64::from(u8x16::from_array(chunk).simd_eq(u8x16::splat(TERM_END)).to_bitmask()) << (at * CHUNK)
        })
    };
    let (mut start, mut block, mut ends) = (0, 0, ends_in(0));
    std::iter::from_fn(move || {
        while ends == 0 {
            block += BLOCK;
            ends = (block < bytes.len()).then(|| ends_in(block))?;
        }
        let end = block + ends.trailing_zeros() as usize;
        ends &= ends - 1;
        Some(std::mem::replace(&mut start, end + 1)..end)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn picked_terms_come_back_whole(names in prop::collection::vec(("[aé\0]{0,70}", any::<bool>()), 0..12)) {
            let (mut all, mut wanted) = (Terms::default(), Vec::new());
            for (name, is_wanted) in &names {
                let start = all.len() as u32;
                all.push("a", name);
                wanted.push(start..if *is_wanted { all.len() as u32 } else { start });
            }
            let picked = all.picked(&wanted, &mut Vec::new());
            let found: Vec<_> = picked.fingerprints(&mut Vec::new()).map(|(_, place)| key_and_name(&picked.0[place]).1).collect();
            prop_assert!(picked.names().eq(found));
            prop_assert!(picked.names().eq(names.iter().filter(|it| it.1).map(|it| &it.0)));
        }
    }
}
