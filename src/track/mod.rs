//! Following clusters from one window to the next.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::cluster::{Label, Signature};
use crate::model::{ClusterId, named_enum};

named_enum! {
    pub enum Status { New = "new", Continued = "continued", Merged = "merged", Split = "split" }
}

/// A row's id, hashed, so that the carry stays small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RowKey(u64);

impl RowKey {
    pub fn of(id: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(id.as_bytes()))
    }
}

/// What the previous window found. `ids` and `signatures` are indexed by its labels.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Past {
    pub ids: Vec<ClusterId>,
    pub signatures: Vec<Signature>,
    pub rows: HashMap<RowKey, Option<Label>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub id: ClusterId,
    pub status: Status,
    pub parents: Vec<ClusterId>,
}

/// Gives each cluster its identity. `moves` has the previous and the present label of each row
/// that has both. Unused ids are taken from `next_id`.
pub fn identify(
    past: &Past,
    signatures: &[Signature],
    moves: impl Iterator<Item = (Label, Label)>,
    next_id: &mut ClusterId,
) -> Vec<Identity> {
    let mut shared: BTreeMap<(Label, Label), u32> = BTreeMap::new();
    moves.for_each(|pair| *shared.entry(pair).or_default() += 1);
    let mut shared: Vec<_> = shared.into_iter().collect();
    shared.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows));
    let mut heir_of = vec![None; signatures.len()];
    let mut taken = vec![false; past.ids.len()];
    for ((before, now), _) in shared {
        if !taken[before.index()] && heir_of[now.index()].is_none() {
            taken[before.index()] = true;
            heir_of[now.index()] = Some(past.ids[before.index()]);
        }
    }
    let identity = |heir_of| match heir_of {
        Some(id) => Identity { id, status: Status::Continued, parents: vec![id] },
        None => {
            next_id.0 += 1;
            Identity { id: ClusterId(next_id.0 - 1), status: Status::New, parents: Vec::new() }
        }
    };
    heir_of.into_iter().map(identity).collect()
}
