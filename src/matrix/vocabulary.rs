//! The terms that the held rows use. A term is forgotten with the last row that has it.

use std::hash::BuildHasher;

use hashbrown::HashTable;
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

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.packed().filter_map(|term| term.rsplit(char::from(NAME_START)).next())
    }

    pub(super) fn packed(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(char::from(TERM_END))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TermId(pub u32);

struct Term {
    packed: Text,
    feature: Feature,
    uses: u32,
}

#[derive(Default)]
pub(super) struct Vocabulary {
    ids: HashTable<TermId>,
    hasher: foldhash::fast::RandomState,
    terms: Vec<Option<Term>>,
    free: Vec<TermId>,
}

impl Vocabulary {
    /// Counts one more use of a term.
    pub fn acquire(&mut self, packed: &str) -> TermId {
        let Self { ids, hasher, terms, free } = self;
        let hash = hasher.hash_one(packed);
        if let Some(&id) = ids.find(hash, |&id| *live(terms, id).packed == *packed) {
            terms[id.0 as usize].as_mut().expect("listed terms are live").uses += 1;
            return id;
        }
        let packed = Text::from(packed);
        let feature = match packed.split_once(char::from(NAME_START)) {
            Some((key, name)) => Feature { key: key.into(), name: name.into() },
            None => Feature { key: packed.clone(), name: packed.clone() },
        };
        let id = free.pop().unwrap_or_else(|| {
            terms.push(None);
            TermId(terms.len() as u32 - 1)
        });
        terms[id.0 as usize] = Some(Term { packed, feature, uses: 1 });
        ids.insert_unique(hash, id, |&id| hasher.hash_one(&*live(terms, id).packed));
        id
    }

    pub fn release(&mut self, id: TermId) {
        let slot = &mut self.terms[id.0 as usize];
        let term = slot.as_mut().expect("held rows use live terms");
        term.uses -= 1;
        if term.uses == 0 {
            let listed = self.ids.find_entry(self.hasher.hash_one(&*term.packed), |&other| other == id);
            listed.expect("live terms are listed").remove();
            *slot = None;
            self.free.push(id);
        }
    }

    pub fn feature(&self, id: TermId) -> &Feature {
        &live(&self.terms, id).feature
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

fn live(terms: &[Option<Term>], id: TermId) -> &Term {
    terms[id.0 as usize].as_ref().expect("ids in use are live")
}
