//! The terms that the held rows use, each spelled out once.

use std::ops::Range;

use foldhash::HashMap;

use super::{Features, Fingerprint, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TermId(pub u32);

const UNKNOWN: TermId = TermId(u32::MAX);

#[derive(Default)]
pub(super) struct Vocabulary {
    ids: HashMap<Fingerprint, TermId>,
    /// In the order of their ids.
    pub terms: Features,
    /// Buffers for the row at hand.
    sought: Vec<(Fingerprint, Range<usize>)>,
    padded: Vec<u8>,
}

impl Vocabulary {
    /// Appends the ids of a row's terms to `found`.
    pub fn look_up(&mut self, row: &Terms, found: &mut Vec<TermId>) {
        let (mut sought, first) = (std::mem::take(&mut self.sought), found.len());
        sought.clear();
        sought.extend(row.fingerprints(&mut self.padded));
        // In a loop this tight, the waits for memory overlap.
        found.extend(sought.iter().map(|(fingerprint, _)| self.ids.get(fingerprint).copied().unwrap_or(UNKNOWN)));
        for (id, (fingerprint, place)) in found[first..].iter_mut().zip(&sought).filter(|(id, _)| **id == UNKNOWN) {
            *id = self.add(*fingerprint, &row.as_str()[place.start..=place.end]);
        }
        self.sought = sought;
    }

    #[inline(never)]
    fn add(&mut self, fingerprint: Fingerprint, term: &str) -> TermId {
        *self.ids.entry(fingerprint).or_insert_with(|| {
            self.terms.push_term(term);
            TermId(self.terms.count() as u32 - 1)
        })
    }

    /// Forgets the terms that are not among `used`, and gives those their new ids.
    pub fn keep_only<'a>(&mut self, used: impl Iterator<Item = &'a mut TermId>) {
        let (mut renumbered, mut old) = (vec![UNKNOWN; self.terms.count()], std::mem::take(self));
        for id in used {
            let new = &mut renumbered[id.0 as usize];
            if *new == UNKNOWN {
                *new = TermId(self.terms.count() as u32);
                self.terms.push_term(old.terms.term(id.0 as usize));
            }
            *id = *new;
        }
        old.ids.retain(|_, id| {
            *id = renumbered[id.0 as usize];
            *id != UNKNOWN
        });
        // The room that a flood took must not stay taken.
        old.ids.shrink_to(2 * old.ids.len());
        self.ids = old.ids;
    }

    /// Frees what only [`Vocabulary::look_up`] needs, which must not be called again.
    pub fn seal(&mut self) {
        self.ids = HashMap::default();
    }
}
