//! Joins groups whose words are alike, by average link.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::space::{Space, normalise};
use super::sparse::{Sparse, keep_heaviest};

const PROFILE_WORDS: usize = 64;
/// The mean cosine above which groups join.
const ALIKE: f32 = 0.22;
/// The same for two clusters of the previous window, so that ids last.
const ALIKE_IF_ESTABLISHED: f32 = 0.6;
/// A cosine below this counts as zero.
const UNRELATED: f32 = 0.02;
/// Caps both the groups scanned for a word and the links of a group.
const MOST_LINKS: usize = 128;
/// A cluster has come apart when two groups of its new rows are this like it, and this unlike each other.
const PART_OF: f32 = 0.4;
const APART: f32 = 0.05;
const FEWEST_ROWS_OF_A_PART: usize = 5;

/// The mean of each group's rows, as a unit vector of its heaviest words.
pub fn profiles(space: &Space, members: &[Vec<u32>]) -> Sparse {
    Sparse::build(members.len(), space.width, |group, sums, words| {
        let start = words.len();
        members[group].iter().for_each(|&row| sums.add_scaled(space.row(row), 1.0));
        words.extend(sums.drain());
        normalise(&mut words[start..]);
        keep_heaviest(words, start, PROFILE_WORDS);
    })
}

/// For each profile, the cosines to those most like it.
fn similarities(profiles: &Sparse, width: usize) -> Sparse {
    let all = profiles.transpose(width);
    let postings = Sparse::build(width, 0, |word, _, groups| {
        let start = groups.len();
        groups.extend_from_slice(all.line(word));
        keep_heaviest(groups, start, MOST_LINKS);
    });
    Sparse::build(profiles.height(), profiles.height(), |group, sums, alike| {
        let start = alike.len();
        profiles.line(group).iter().for_each(|&(word, weight)| sums.add_scaled(postings.line(word as usize), weight));
        alike.extend(sums.drain().filter(|&(other, cosine)| other as usize != group && cosine > UNRELATED));
        keep_heaviest(alike, start, MOST_LINKS);
    })
}

/// For each established group that holds two topics by now, the new groups that show it.
/// Merging alone would feed it both for ever.
pub fn divisions(profiles: &Sparse, width: usize, sizes: &[usize], established: &[bool]) -> Vec<Option<[u32; 2]>> {
    let alike = similarities(profiles, width);
    let division = |group: usize| {
        let is_part = |other: usize| !established[other] && sizes[other] >= FEWEST_ROWS_OF_A_PART;
        let parts = alike.line(group).iter().filter(|&&(other, cosine)| cosine >= PART_OF && is_part(other as usize));
        let are_apart =
            |&[a, b]: &[u32; 2]| a < b && !alike.line(a as usize).iter().any(|it| it.0 == b && it.1 >= APART);
        parts.clone().flat_map(|a| parts.clone().map(|b| [a.0, b.0])).find(are_apart)
    };
    (0..sizes.len()).map(|group| established[group].then(|| division(group)).flatten()).collect()
}

struct Node {
    weight: f32,
    /// Whether it holds a cluster of the previous window.
    established: bool,
    /// The mean cosine to other nodes. One that is missing counts as zero.
    links: HashMap<u32, f32>,
}

/// For each group, the one that it joins, which may be itself.
pub fn targets(profiles: &Sparse, width: usize, sizes: &[usize], established: &[bool]) -> Vec<u32> {
    let node = |(&size, &established): (&usize, &bool)| Node {
        weight: size.max(1) as f32,
        established,
        links: HashMap::default(),
    };
    let mut nodes: Vec<_> = sizes.iter().zip(established).map(node).collect();
    let mut queue = BinaryHeap::new();
    for (a, alike) in (0..).zip(similarities(profiles, width).lines()) {
        for &(b, cosine) in alike {
            nodes[a as usize].links.insert(b, cosine);
            nodes[b as usize].links.insert(a, cosine);
            queue.extend((cosine > ALIKE).then(|| (cosine.to_bits(), Reverse((a.min(b), a.max(b))))));
        }
    }
    let mut target: Vec<u32> = (0..nodes.len() as u32).collect();
    while let Some((bits, Reverse((a, b)))) = queue.pop() {
        let (first, second, cosine) = (&nodes[a as usize], &nodes[b as usize], f32::from_bits(bits));
        if first.links.get(&b) != Some(&cosine)
            || (first.established && second.established && cosine <= ALIKE_IF_ESTABLISHED)
        {
            continue;
        }
        let share = second.weight / (first.weight + second.weight);
        let (weight, established) = (first.weight + second.weight, first.established || second.established);
        let mut links = std::mem::take(&mut nodes[a as usize].links);
        links.values_mut().for_each(|cosine| *cosine *= 1.0 - share);
        for (other, cosine) in std::mem::take(&mut nodes[b as usize].links) {
            *links.entry(other).or_default() += share * cosine;
        }
        links.retain(|&other, _| other != a && other != b);
        for (&other, &cosine) in &links {
            nodes[other as usize].links.remove(&b);
            nodes[other as usize].links.insert(a, cosine);
            queue.extend((cosine > ALIKE).then(|| (cosine.to_bits(), Reverse((a.min(other), a.max(other))))));
        }
        nodes[a as usize] = Node { weight, established, links };
        target[b as usize] = a;
    }
    // A group joins a lower one, whose own target is final by the time it is read.
    (0..target.len()).for_each(|group| target[group] = target[target[group] as usize]);
    target
}
