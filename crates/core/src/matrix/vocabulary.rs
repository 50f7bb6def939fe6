//! The terms that the held rows use. A term is forgotten with the last row that has it.

use std::ops::Range;

use foldhash::HashMap;

use super::terms::BYTES_OF_A_TERM;
use super::{Feature, Fingerprint, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TermId(pub u32);

const UNKNOWN: TermId = TermId(u32::MAX);

struct Term {
    fingerprint: Fingerprint,
    feature: Feature,
}

impl Term {
    fn weight(&self) -> usize {
        1 + self.feature.key.len().max(self.feature.name.len()) / BYTES_OF_A_TERM
    }
}

#[derive(Default)]
pub(super) struct Vocabulary {
    ids: HashMap<Fingerprint, TermId>,
    terms: Vec<Option<Term>>,
    uses: Vec<u32>,
    free: Vec<TermId>,
    /// As [`Terms::weight`] counts.
    pub weight: usize,
    /// Buffers for the row at hand.
    sought: Vec<(Fingerprint, Range<usize>)>,
    padded: Vec<u8>,
}

impl Vocabulary {
    /// Counts one more use of each of a row's terms, and appends their ids to `found`.
    pub fn acquire(&mut self, row: &Terms, found: &mut Vec<TermId>) {
        let (mut sought, first) = (std::mem::take(&mut self.sought), found.len());
        sought.clear();
        sought.extend(row.fingerprints(&mut self.padded));
        // In a loop this tight, the waits for memory overlap.
        found.extend(sought.iter().map(|(fingerprint, _)| self.ids.get(fingerprint).copied().unwrap_or(UNKNOWN)));
        for (id, (fingerprint, place)) in found[first..].iter_mut().zip(&sought) {
            if *id == UNKNOWN {
                *id = self.add(*fingerprint, row, place.clone());
            }
            self.uses[id.0 as usize] += 1;
        }
        self.sought = sought;
    }

    #[inline(never)]
    fn add(&mut self, fingerprint: Fingerprint, row: &Terms, place: Range<usize>) -> TermId {
        *self.ids.entry(fingerprint).or_insert_with(|| {
            let id = self.free.pop().unwrap_or_else(|| {
                self.terms.push(None);
                self.uses.push(0);
                TermId(self.terms.len() as u32 - 1)
            });
            self.weight += self.terms[id.0 as usize].insert(Term { fingerprint, feature: row.feature(place) }).weight();
            id
        })
    }

    pub fn release(&mut self, id: TermId) {
        self.uses[id.0 as usize] -= 1;
        if self.uses[id.0 as usize] == 0 {
            let term = self.terms[id.0 as usize].take().expect("held rows use live terms");
            self.ids.remove(&term.fingerprint);
            self.free.push(id);
            self.weight -= term.weight();
        }
    }

    /// Gives back the room of forgotten terms, if they are most. Then it returns each old id's new one.
    pub fn compact(&mut self) -> Option<Vec<TermId>> {
        if self.free.len() <= self.ids.len() {
            return None;
        }
        let old = std::mem::replace(self, Self { weight: self.weight, ..Self::default() });
        let renumber = |(term, uses): (Option<Term>, u32)| {
            let (Some(term), id) = (term, TermId(self.terms.len() as u32)) else { return UNKNOWN };
            self.ids.insert(term.fingerprint, id);
            self.terms.push(Some(term));
            self.uses.push(uses);
            id
        };
        Some(old.terms.into_iter().zip(old.uses).map(renumber).collect())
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
