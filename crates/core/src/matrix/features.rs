//! Feature values by number, side by side in one allocation.

use super::Terms;
use super::terms::{BYTES_OF_A_TERM, key_and_name};

/// Each has a key, which is the same in every window, such as a stem; and the name that users see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Features {
    terms: Terms,
    ends: Vec<usize>,
}

impl Features {
    /// Feature values that are their own keys.
    pub fn named(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut features = Self::default();
        names.into_iter().for_each(|name| features.push(name.as_ref(), name.as_ref()));
        features
    }

    pub(super) fn push(&mut self, key: &str, name: &str) {
        self.terms.push_as_it_is(key, name);
        self.ends.push(self.terms.len());
    }

    /// Adds one as [`Features::term`] gives it.
    pub(super) fn push_term(&mut self, term: &str) {
        self.terms.0.push_str(term);
        self.ends.push(self.terms.len());
    }

    pub(super) fn term(&self, at: usize) -> &str {
        &self.terms[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]]
    }

    pub fn key(&self, at: usize) -> &str {
        key_and_name(self.term(at)).0
    }

    pub fn name(&self, at: usize) -> &str {
        key_and_name(self.term(at)).1
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    /// As [`Terms::weight`] counts.
    pub(super) fn weight(&self) -> usize {
        self.count() + self.terms.len() / BYTES_OF_A_TERM
    }
}
