//! Joins groups whose words are alike.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::space::{Members, Space, scale_of};
use super::sparse::{Entry, Sparse, keep_heaviest};
use super::sums::Sums;

const PROFILE_WORDS: usize = 64;
/// The mean cosine above which groups join.
pub(super) const ALIKE: f32 = 0.22;
/// The same for two clusters of the previous window, so that ids last.
const ALIKE_IF_ESTABLISHED: f32 = 0.6;
/// A cosine below this counts as zero.
pub(super) const UNRELATED: f32 = 0.02;
/// Caps both the groups scanned for a word and the links of a group.
const MOST_LINKS: usize = 128;
/// A cluster has come apart when two groups of its new rows are this like it, and this unlike each other.
const PART_OF: f32 = 0.4;
const APART: f32 = 0.05;
const FEWEST_ROWS_OF_A_PART: usize = 5;

/// The mean of each group's rows, as a unit vector of its heaviest words.
pub fn profiles(space: &Space, members: &Members) -> Sparse {
    Sparse::build(members.count(), space.width(), |group, sums, words| {
        let start = words.len();
        space.rows(members.get(group)).for_each(|row| sums.extend(row));
        words.extend(sums.drain());
        let scale = scale_of(words[start..].iter().map(|&(_, weight)| weight));
        words[start..].iter_mut().for_each(|(_, weight)| *weight *= scale);
        keep_heaviest(words, start, PROFILE_WORDS);
    })
}

/// For each group, the cosines of its profile to those most like it.
fn similarities(space: &Space, members: &Members) -> Sparse {
    let (profiles, width) = (profiles(space, members), space.width());
    let all = profiles.transpose(width);
    let postings = Sparse::build(width, 0, |word, _, groups| {
        let start = groups.len();
        groups.extend_from_slice(all.get(word));
        keep_heaviest(groups, start, MOST_LINKS);
    });
    Sparse::build(profiles.count(), profiles.count(), |group, sums, alike| {
        let start = alike.len();
        for &(word, weight) in profiles.get(group) {
            sums.extend(postings.get(word as usize).iter().map(|&(other, theirs)| (other, theirs * weight)));
        }
        sums.drain_into(alike, |other, cosine| (other as usize != group) & (cosine > UNRELATED));
        keep_heaviest(alike, start, MOST_LINKS);
    })
}

/// For each established group that holds two topics by now, the new groups that show it.
/// Merging alone would feed it both for ever.
pub fn divisions(space: &Space, members: &Members, established: &[bool]) -> Vec<Option<[u32; 2]>> {
    let alike = similarities(space, members);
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
    /// The most alike by average link, while they are alike enough.
    Alike,
    /// Those whose rows lose the least of their cosines to their group, as in Ward's method. A group is broken up
    /// instead if that loses less, so that no stray one holds a place that two large ones need.
    Cheapest,
}

struct Node {
    weight: f32,
    /// The squared length of the sum of its rows, each taken for the profile of the group that it began in.
    square: f32,
    /// Whether it holds a cluster of the previous window.
    established: bool,
    /// The sum of the cosines between its rows and those of other groups, which may since have joined others.
    /// One that is missing counts as zero.
    links: Vec<Entry>,
    /// How many joins had been made when it last changed. Earlier offers to join it are void.
    changed_at: u32,
}

/// Two groups that may join, or the same twice if it may be broken up. The best comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    merit_bits: u32,
    pair: Reverse<(u32, u32)>,
    made_at: u32,
}

impl Offer {
    fn new(rule: Rule, nodes: &[Node], (a, b): (u32, u32), cosines: f32, made_at: u32) -> Option<Self> {
        let (first, second) = (&nodes[a as usize], &nodes[b as usize]);
        let merit = match rule {
            Rule::Alike => {
                let least = if first.established && second.established { ALIKE_IF_ESTABLISHED } else { ALIKE };
                Some(cosines / (first.weight * second.weight)).filter(|&cosine| cosine > least)?
            }
            Rule::Cheapest if a == b => first.square.sqrt().recip(),
            Rule::Cheapest => {
                let together = (first.square + second.square + 2.0 * cosines).sqrt();
                (first.square.sqrt() + second.square.sqrt() - together).max(f32::EPSILON).recip()
            }
        };
        Some(Self { merit_bits: merit.to_bits(), pair: Reverse((a.min(b), a.max(b))), made_at })
    }
}

/// For each group, the one that it joins, which may be itself. It stops when `fewest` groups with rows are left.
pub fn targets(space: &Space, members: &Members, established: &[bool], rule: Rule, fewest: usize) -> Vec<Option<u32>> {
    const BROKEN_UP: u32 = u32::MAX;
    let filled = || (0..members.count() as u32).filter(|&group| !members.get(group as usize).is_empty());
    let most_joins = filled().count().saturating_sub(fewest) as u32;
    let mut nodes = nodes(&similarities(space, members), members, established);
    let links = (0..).zip(&nodes).flat_map(|(a, node)| node.links.iter().map(move |&(b, cosines)| ((a, b), cosines)));
    let pairs = links.filter(|((a, b), _)| a < b).chain(filled().map(|group| ((group, group), 0.0)));
    let mut offers: BinaryHeap<_> =
        pairs.filter_map(|(pair, cosines)| Offer::new(rule, &nodes, pair, cosines, 0)).collect();
    let (mut target, mut sums, mut joins) = ((0..nodes.len() as u32).collect::<Vec<_>>(), Sums::new(nodes.len()), 0);
    while let Some(Offer { pair: Reverse((a, b)), made_at, .. }) = offers.pop().filter(|_| joins < most_joins) {
        if nodes[a as usize].changed_at.max(nodes[b as usize].changed_at) > made_at {
            continue;
        }
        (target[b as usize], joins) = (a, joins + 1);
        let Ok([first, second]) = nodes.get_disjoint_mut([a as usize, b as usize]) else {
            nodes[a as usize].changed_at = BROKEN_UP;
            continue;
        };
        (first.changed_at, second.changed_at) = (joins, joins);
        (first.weight, first.established) = (first.weight + second.weight, first.established || second.established);
        let links = first.links.drain(..).chain(std::mem::take(&mut second.links));
        sums.extend(links.map(|(other, cosines)| (last_target(&mut target, other), cosines)));
        // The link between the two has come from both its ends.
        first.square += second.square + sums.get(a);
        sums.drain_into(&mut first.links, |other, _| other != a);
        let links = nodes[a as usize].links.iter().copied().chain([(a, 0.0)]);
        offers.extend(links.filter_map(|(other, cosines)| Offer::new(rule, &nodes, (a, other), cosines, joins)));
    }
    let targets = (0..target.len() as u32).map(|group| last_target(&mut target, group));
    targets.map(|group| (nodes[group as usize].changed_at != BROKEN_UP).then_some(group)).collect()
}

/// A link that either end has found is known to both.
fn nodes(alike: &Sparse, members: &Members, established: &[bool]) -> Vec<Node> {
    let (backwards, weight) = (alike.transpose(members.count()), |group: usize| members.get(group).len().max(1) as f32);
    let mut cosines = vec![0.0f32; members.count()];
    let node = |group: usize| {
        let both = alike.get(group).iter().chain(backwards.get(group));
        both.clone().for_each(|&(other, cosine)| cosines[other as usize] = cosine.max(cosines[other as usize]));
        let (mut links, mut count) = (vec![(0, 0.0); alike.get(group).len() + backwards.get(group).len()], 0);
        both.for_each(|&(other, _)| {
            let cosine = std::mem::take(&mut cosines[other as usize]);
            links[count] = (other, cosine * (weight(group) * weight(other as usize)));
            count += usize::from(cosine > 0.0);
        });
        links.truncate(count);
        Node {
            weight: weight(group),
            square: weight(group).powi(2),
            established: established[group],
            links,
            changed_at: 0,
        }
    };
    (0..members.count()).map(node).collect()
}

/// Follows the joins from `group` on, and shortens the way.
fn last_target(target: &mut [u32], group: u32) -> u32 {
    let mut last = target[target[group as usize] as usize];
    while target[last as usize] != last {
        last = target[last as usize];
    }
    target[group as usize] = last;
    last
}
