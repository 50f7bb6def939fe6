//! Joins groups whose words are alike.

use super::joining::{self, Candidate, Join, Node};
use super::space::{Members, Space, scale_of};
use super::sparse::{Sparse, keep_heaviest};

const PROFILE_WORDS: usize = 64;
/// The mean cosine above which groups join, where topics lie far apart.
pub(super) const ALIKE: f32 = 0.22;
/// The same for two clusters of the previous window, so that ids last.
const ALIKE_IF_ESTABLISHED: f32 = 0.5;
/// A cosine below this counts as zero.
pub(super) const UNRELATED: f32 = 0.02;
/// Caps both the groups scanned for a word and the links of a group.
const MOST_LINKS: usize = 128;
/// A cluster has come apart when two groups of its new rows are this like it, and this unlike each other.
const PART_OF: f32 = 0.4;
const APART: f32 = 0.05;
const FEWEST_ROWS_OF_A_PART: usize = 5;

/// The mean of each group's rows, as a unit vector of its heaviest words.
pub struct Profiles {
    pub words: Sparse,
    width: usize,
}

impl Profiles {
    pub fn of(space: &Space, members: &Members) -> Self {
        let words = Sparse::build(members.count(), space.width(), |group, sums, words| {
            let start = words.len();
            space.rows(members.get(group)).for_each(|row| sums.extend(row));
            words.extend(sums.drain());
            let scale = scale_of(words[start..].iter().map(|&(_, weight)| weight));
            words[start..].iter_mut().for_each(|(_, weight)| *weight *= scale);
            keep_heaviest(words, start, PROFILE_WORDS);
        });
        Self { words, width: space.width() }
    }

    /// For each group, the cosines to those most like it.
    fn similarities(&self) -> Sparse {
        let (postings, count) = (self.words.transpose(self.width).heaviest(MOST_LINKS), self.words.count());
        Sparse::build(count, count, |group, sums, alike| {
            let start = alike.len();
            for &(word, weight) in self.words.get(group) {
                sums.extend(postings.get(word as usize).iter().map(|&(other, theirs)| (other, theirs * weight)));
            }
            sums.drain_into(alike, |other, cosine| (other as usize != group) & (cosine > UNRELATED));
            keep_heaviest(alike, start, MOST_LINKS);
        })
    }
}

/// For each established group that holds two topics by now, the new groups that show it.
/// Merging alone would feed it both for ever.
pub fn divisions(space: &Space, members: &Members, established: &[bool]) -> Vec<Option<[u32; 2]>> {
    let alike = Profiles::of(space, members).similarities();
    let division = |group: usize| {
        let is_part = |other: usize| !established[other] && members.get(other).len() >= FEWEST_ROWS_OF_A_PART;
        let parts = alike.get(group).iter().filter(|&&(other, cosine)| cosine >= PART_OF && is_part(other as usize));
        let are_apart =
            |&[a, b]: &[u32; 2]| a < b && !alike.get(a as usize).iter().any(|it| it.0 == b && it.1 >= APART);
        parts.clone().flat_map(|a| parts.clone().map(|b| [a.0, b.0])).find(are_apart)
    };
    (0..members.count()).map(|group| established[group].then(|| division(group)).flatten()).collect()
}

/// Which two groups join next.
#[derive(Clone, Copy)]
pub enum Rule {
    /// The most alike by average link, while their mean cosine is above this. That is the join's merit.
    Alike(f32),
    /// Those whose rows lose the least of their cosines to their group, as in Ward's method. A group is broken up
    /// instead if that loses less, so that no stray one holds a place that two large ones need.
    Cheapest,
}

impl Rule {
    pub fn merit(self, candidate: Candidate) -> Option<f32> {
        match (self, candidate) {
            (Self::Alike(least), Candidate::Pair(first, second, cosines)) => {
                let least = if first.origin.and(second.origin).is_some() { ALIKE_IF_ESTABLISHED } else { least };
                Some(cosines / (first.weight * second.weight)).filter(|&cosine| cosine > least)
            }
            (Self::Alike(_), Candidate::BreakUp(_)) => None,
            (Self::Cheapest, Candidate::Pair(first, second, cosines)) => {
                let together = (first.inner + second.inner + 2.0 * cosines).sqrt();
                Some((first.inner.sqrt() + second.inner.sqrt() - together).max(f32::EPSILON).recip())
            }
            (Self::Cheapest, Candidate::BreakUp(alone)) => Some(alone.inner.sqrt().recip()),
        }
    }
}

/// Each row is taken for the profile of its group. It stops when `fewest` groups with rows are left.
pub fn joins(profiles: &Profiles, members: &Members, established: &[bool], rule: Rule, fewest: usize) -> Vec<Join> {
    let weight = |group: usize| members.get(group).len() as f32;
    let node = |(group, &is_established): (usize, &bool)| Node {
        weight: weight(group),
        inner: weight(group).powi(2),
        origin: is_established.then_some(group as u32),
        lead: None,
    };
    let links = joining::both_ways(&profiles.similarities(), weight);
    joining::joins(established.iter().enumerate().map(node).collect(), links, fewest, |it| rule.merit(it))
}
