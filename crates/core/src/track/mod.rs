//! Following clusters from one window to the next.
//!
//! Two clusters are kin when they share rows. Where the windows share too few rows to tell, as
//! tumbling ones do, their signatures decide.

pub mod bursts;
pub mod census;
mod kinship;
pub mod lives;
pub mod profile;
pub mod sightings;
pub mod stories;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::kinship::Kin;
pub use self::kinship::Move;
use crate::cluster::{Label, Signature};
use crate::model::{ClusterId, Forgotten, RowKey, StoryId, Text, named_enum};

named_enum! {
    pub enum Status { New = "new", Continued = "continued", Merged = "merged", Split = "split" }
}

/// What the previous window found. Its lists are indexed by its labels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub ids: Vec<ClusterId>,
    pub signatures: Vec<Signature>,
    /// Empty for a kind that has no stories.
    #[serde(default)]
    pub stories: Vec<StoryId>,
    /// Empty in a checkpoint of format 1.
    #[serde(default)]
    pub lives: Vec<lives::Life>,
    pub rows: HashMap<RowKey, Option<Label>>,
    /// This alone goes further back.
    #[serde(default)]
    pub remembered: stories::Stories,
}

impl Past {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let weights = self.signatures.iter().flat_map(|signature| &signature.0);
        let words: usize = weights.map(|(key, _)| size_of::<Text>() + key.len()).sum();
        let lives = self.lives.len() * (size_of::<lives::Life>() + profile::Profile::MOST_BYTES);
        16 * self.rows.len() + words + lives + self.remembered.bytes()
    }

    /// The same without the signatures that may have a word of a forgotten row, if there are any.
    pub fn without(&self, forgotten: &Forgotten) -> Option<Self> {
        let erased = self.rows.iter().filter(|(key, _)| forgotten.0.contains(key));
        let labels: Vec<Label> =
            if forgotten.is_empty() { Vec::new() } else { erased.filter_map(|it| *it.1).collect() };
        let mut clean = labels.iter().any(|it| !self.signatures[it.index()].0.is_empty()).then(|| self.clone())?;
        labels.iter().for_each(|label| clean.signatures[label.index()] = Signature::default());
        Some(clean)
    }
}

/// The next ids that nothing has had.
pub struct Unused<'a> {
    pub cluster: &'a mut ClusterId,
    pub story: &'a mut Option<StoryId>,
}

impl Unused<'_> {
    fn cluster(&mut self) -> ClusterId {
        std::mem::replace(self.cluster, ClusterId(self.cluster.0 + 1))
    }

    fn story(&mut self) -> StoryId {
        let id = self.story.unwrap_or_else(|| self.cluster.first_story_id());
        *self.story = Some(StoryId(id.0 + 1));
        id
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub id: ClusterId,
    pub status: Status,
    /// The closest first.
    pub parents: Vec<ClusterId>,
}

/// Gives each cluster its identity. `sizes` has their rows.
pub fn identify(
    past: &Past,
    signatures: &[Signature],
    sizes: &[u32],
    moves: impl Iterator<Item = Move>,
    unused: &mut Unused,
) -> Vec<Identity> {
    let kin = kinship::closest_first(&past.signatures, signatures, sizes, moves);
    let mut identities: Vec<Option<Identity>> = vec![None; signatures.len()];
    let mut passed_on = vec![false; past.ids.len()];
    let child_of = |id, status, parent: usize| Identity { id, status, parents: vec![past.ids[parent]] };

    for &Kin { before, now, .. } in &kin {
        if !passed_on[before] && identities[now].is_none() {
            passed_on[before] = true;
            identities[now] = Some(child_of(past.ids[before], Status::Continued, before));
        }
    }
    for &Kin { before, now, .. } in kin.iter().filter(|kin| kin.went_there) {
        if let Some(identity) = identities[now].as_mut().filter(|_| !passed_on[before]) {
            passed_on[before] = true;
            identity.status = Status::Merged;
            identity.parents.push(past.ids[before]);
        }
    }
    let mut split_from = vec![None; signatures.len()];
    kin.iter().rev().filter(|kin| kin.came_from_there).for_each(|kin| split_from[kin.now] = Some(kin.before));

    let complete = |(identity, split_from)| match (identity, split_from) {
        (Some(identity), _) => identity,
        (None, Some(parent)) => child_of(unused.cluster(), Status::Split, parent),
        (None, None) => Identity { id: unused.cluster(), status: Status::New, parents: Vec::new() },
    };
    identities.into_iter().zip(split_from).map(complete).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each cluster is a string of one-letter words. A flow is a count of rows, from and to; 9 is no cluster.
    fn follow(before: &[&str], now: &[(&str, u32)], flows: &[(usize, u32, u32)]) -> Vec<String> {
        let signature = |words: &str| Signature(words.chars().map(|word| (word.to_string().into(), 1.0)).collect());
        let past = Past {
            ids: (1..).map(ClusterId).take(before.len()).collect(),
            signatures: before.iter().map(|words| signature(words)).collect(),
            ..Past::default()
        };
        let (signatures, sizes): (Vec<_>, Vec<_>) = now.iter().map(|&(words, size)| (signature(words), size)).unzip();
        let label = |number| (number != 9).then_some(Label(number));
        let moves = flows.iter().flat_map(|&(rows, from, to)| vec![Move { from: label(from), to: label(to) }; rows]);
        let identities =
            identify(&past, &signatures, &sizes, moves, &mut Unused { cluster: &mut ClusterId(7), story: &mut None });
        let parents = |it: &Identity| it.parents.iter().map(|id| id.0).collect::<Vec<_>>();
        identities.iter().map(|it| format!("{} {} {:?}", it.id, it.status, parents(it))).collect()
    }

    #[test]
    fn a_merger_keeps_the_id_of_the_larger_parent() {
        assert_eq!(follow(&["abc", "cde"], &[("abcde", 30)], &[(8, 0, 0), (20, 1, 0)]), ["2 merged [2, 1]"]);
    }

    #[test]
    fn the_smaller_part_of_a_split_gets_an_unused_id() {
        let found = follow(&["abcd"], &[("ab", 10), ("cd", 20)], &[(8, 0, 0), (20, 0, 1)]);
        assert_eq!(found, ["7 split [1]", "1 continued [1]"]);
    }

    #[test]
    fn a_topic_is_new_though_its_first_rows_were_lodged_elsewhere() {
        let found = follow(&["abc"], &[("abc", 50), ("xyz", 20)], &[(40, 0, 0), (4, 0, 1)]);
        assert_eq!(found, ["1 continued [1]", "7 new []"]);
    }

    #[test]
    fn without_shared_rows_the_signatures_decide() {
        let found = follow(&["abc", "def", "gh", "ij"], &[("xyz", 9), ("deg", 9), ("ghij", 9)], &[]);
        assert_eq!(found, ["7 new []", "2 continued [2]", "3 merged [3, 4]"]);
    }

    #[test]
    fn shared_rows_overrule_the_signatures() {
        let found = follow(&["abc", "abd"], &[("abc", 9), ("abd", 9)], &[(9, 0, 1), (9, 1, 0)]);
        assert_eq!(found, ["2 continued [2]", "1 continued [1]"]);
    }
}
