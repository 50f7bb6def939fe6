//! The terms that the held rows use. A term is forgotten with the last row that has it.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Feature;
use crate::model::Text;

const TERM_END: u8 = 0x1e;
const NAME_START: u8 = 0x1f;

/// A row's feature values in one string, so that a row costs one allocation and needs no dictionary.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms(String);

impl Terms {
    /// Adds a feature value by its lasting `key` and the `name` that this row spells it with.
    pub fn push(&mut self, key: &str, name: &str) {
        self.0.reserve(key.len() + name.len() + 2);
        self.push_part(key);
        if name != key {
            self.0.push(NAME_START.into());
            self.push_part(name);
        }
        self.0.push(TERM_END.into());
    }

    fn push_part(&mut self, part: &str) {
        if part.bytes().any(|byte| byte == TERM_END || byte == NAME_START) {
            self.0.push_str(&part.replace([char::from(TERM_END), char::from(NAME_START)], "\u{fffd}"));
        } else {
            self.0.push_str(part);
        }
    }

    /// Adds the whole terms that lie at `bytes` in `other`.
    #[inline]
    pub fn append(&mut self, other: &Self, bytes: &std::ops::Range<u32>) {
        self.0.push_str(&other.0[bytes.start as usize..bytes.end as usize]);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// The same terms, with nothing left of their order.
    pub fn sorted(&self) -> Self {
        let mut terms: Vec<_> = self.0.split_inclusive(char::from(TERM_END)).collect();
        terms.sort_unstable();
        Self(terms.concat())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.packed().filter_map(|term| term.rsplit(char::from(NAME_START)).next())
    }

    pub(super) fn packed(&self) -> impl Iterator<Item = &str> {
        let mut start = 0;
        memchr::memchr_iter(TERM_END, self.as_bytes())
            .map(move |end| &self.0[std::mem::replace(&mut start, end + 1)..end])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TermId(pub u32);

/// Stands for a string in a hash table, so that a look-up never follows a pointer. 128 bits do not collide.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64, u64);

impl Fingerprint {
    #[inline]
    pub fn of(text: &str) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128(text.as_bytes());
        Self((hash >> 64) as u64, hash as u64)
    }
}

struct Term {
    fingerprint: Fingerprint,
    feature: Feature,
}

#[derive(Default)]
pub(super) struct Vocabulary {
    ids: HashMap<Fingerprint, TermId>,
    terms: Vec<Option<Term>>,
    uses: Vec<u32>,
    free: Vec<TermId>,
}

impl Vocabulary {
    /// Counts one more use of a term.
    pub fn acquire(&mut self, packed: &str) -> TermId {
        let Self { ids, terms, uses, free } = self;
        let fingerprint = Fingerprint::of(packed);
        let id = *ids.entry(fingerprint).or_insert_with(|| {
            let (key, name) =
                packed.split_once(char::from(NAME_START)).map_or((packed, None), |(key, name)| (key, Some(name)));
            let key = Text::from(key);
            let feature = Feature { name: name.map_or_else(|| key.clone(), Text::from), key };
            let id = free.pop().unwrap_or_else(|| {
                terms.push(None);
                uses.push(0);
                TermId(terms.len() as u32 - 1)
            });
            terms[id.0 as usize] = Some(Term { fingerprint, feature });
            id
        });
        uses[id.0 as usize] += 1;
        id
    }

    pub fn release(&mut self, id: TermId) {
        self.uses[id.0 as usize] -= 1;
        if self.uses[id.0 as usize] == 0 {
            let term = self.terms[id.0 as usize].take().expect("held rows use live terms");
            self.ids.remove(&term.fingerprint);
            self.free.push(id);
        }
    }

    pub fn feature(&self, id: TermId) -> &Feature {
        &self.terms[id.0 as usize].as_ref().expect("ids in use are live").feature
    }

    /// One more than the highest id in use.
    pub fn capacity(&self) -> usize {
        self.terms.len()
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.ids.len()
    }
}
