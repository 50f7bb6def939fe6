//! Which clusters of two successive windows are related, and how closely.

use std::collections::BTreeMap;

use foldhash::HashMap;
use itertools::Itertools;

use crate::cluster::{Label, Signature};

/// With fewer rows in both windows, where a cluster's rows went says little.
const TELLING_ROWS: u32 = 3;
/// The cosine from which signatures alone make two clusters kin.
const ALIKE: f32 = 0.4;
/// The cosine under which a few shared rows do not.
const UNLIKE: f32 = 0.15;
/// Bounds the search where thousands of clusters share a feature value.
const MOST_CLUSTERS_FOR_A_KEY: usize = 64;

/// Where a row that is in both windows was, and where it is.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: Option<Label>,
    pub to: Option<Label>,
}

/// A previous and a present cluster, by their labels.
pub struct Kin {
    pub before: usize,
    pub now: usize,
    /// Whether this is where most of the previous cluster went.
    pub went_there: bool,
    /// Whether this is where most of the present cluster came from.
    pub came_from_there: bool,
    shared: u32,
    cosine: f32,
}

pub fn closest_first(
    previous: &[Signature],
    present: &[Signature],
    sizes: &[u32],
    moves: impl Iterator<Item = Move>,
) -> Vec<Kin> {
    let (mut stayed, mut old_rows) = (vec![0; previous.len()], vec![0; present.len()]);
    let mut shared: HashMap<(usize, usize), u32> = HashMap::default();
    for Move { from, to } in moves {
        from.inspect(|from| stayed[from.index()] += 1);
        to.inspect(|to| old_rows[to.index()] += 1);
        from.zip(to).inspect(|(from, to)| *shared.entry((from.index(), to.index())).or_default() += 1);
    }
    let mut candidates: BTreeMap<_, _> = shared.into_iter().collect();
    let rows_tell = |before: usize, now: usize| stayed[before].min(old_rows[now]) >= TELLING_ROWS;
    for pair in alike(previous, present, rows_tell) {
        candidates.entry(pair).or_default();
    }

    let judge = |((before, now), shared): ((usize, usize), u32)| {
        let cosine = cosine(&previous[before], &present[now]);
        let by_signature = cosine >= ALIKE && !rows_tell(before, now);
        let by_rows = shared > 0 && (cosine >= UNLIKE || 2 * shared >= sizes[now]);
        let went_there = by_signature || (shared > 0 && 2 * shared >= stayed[before]);
        let came_from_there = by_signature || (by_rows && 2 * shared >= old_rows[now]);
        let overlaps = 4 * shared >= stayed[before].max(old_rows[now]) || cosine >= ALIKE;
        let is_kin = came_from_there || (by_rows && (went_there || overlaps));
        is_kin.then_some(Kin { before, now, went_there, came_from_there, shared, cosine })
    };
    let kin = candidates.into_iter().filter_map(judge);
    kin.sorted_by(|a, b| b.shared.cmp(&a.shared).then(b.cosine.total_cmp(&a.cosine))).collect()
}

/// The pairs whose signatures are alike, among those on which the rows are silent.
fn alike(
    previous: &[Signature],
    present: &[Signature],
    rows_tell: impl Fn(usize, usize) -> bool,
) -> Vec<(usize, usize)> {
    let mut holders: HashMap<&str, Vec<(usize, f32)>> = HashMap::default();
    for (before, signature) in previous.iter().enumerate() {
        let length = length(signature);
        signature.0.iter().for_each(|(key, weight)| holders.entry(key).or_default().push((before, weight / length)));
    }
    for holders in holders.values_mut().filter(|holders| holders.len() > MOST_CLUSTERS_FOR_A_KEY) {
        holders.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        holders.truncate(MOST_CLUSTERS_FOR_A_KEY);
    }
    let (mut pairs, mut dots) = (Vec::new(), HashMap::<usize, f32>::default());
    for (now, signature) in present.iter().enumerate() {
        for (key, weight) in &signature.0 {
            let silent = holders.get(&**key).into_iter().flatten().filter(|(before, _)| !rows_tell(*before, now));
            silent.for_each(|&(before, other)| *dots.entry(before).or_default() += weight * other);
        }
        let least = ALIKE * length(signature);
        pairs.extend(dots.drain().filter(|&(_, dot)| dot >= least).map(|(before, _)| (before, now)));
    }
    pairs
}

fn length(signature: &Signature) -> f32 {
    signature.0.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt().max(f32::MIN_POSITIVE)
}

fn cosine(a: &Signature, b: &Signature) -> f32 {
    let (mut others, mut dot) = (b.0.iter().peekable(), 0.0);
    for (key, weight) in &a.0 {
        while others.next_if(|(other, _)| other < key).is_some() {}
        dot += others.next_if(|(other, _)| other == key).map_or(0.0, |(_, other)| weight * other);
    }
    dot / length(a) / length(b)
}
