//! Joining groups two at a time, the best pair first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::sparse::{Entry, Sparse};
use super::sums::Sums;

pub struct Node {
    /// Zero for a group without rows, which joins nothing.
    pub weight: f32,
    /// The sum of the links within it, each from both its ends.
    pub inner: f32,
    /// What it continues of the previous window.
    pub origin: Option<u32>,
    /// The word that leads it, where that matters.
    pub lead: Option<u32>,
}

#[derive(Clone, Copy)]
pub struct Join {
    /// The second joins the first. The same group twice is broken up.
    pub pair: (u32, u32),
    pub merit: f32,
}

/// Two groups and the link between them, or one group alone.
pub enum Candidate<'a> {
    Pair(&'a Node, &'a Node, f32),
    BreakUp(&'a Node),
}

/// The best comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    merit_bits: u32,
    pair: Reverse<(u32, u32)>,
    /// How many joins had been made. It is void if either group has changed since.
    made_at: usize,
}

/// A link that either end has found, at both its ends. `scale` gives a factor for each end.
pub fn both_ways(found: &Sparse, scale: impl Fn(usize) -> f32) -> Vec<Vec<Entry>> {
    let (backwards, mut weights) = (found.transpose(found.count()), vec![0.0f32; found.count()]);
    let links_of = |group: usize| {
        let both = found.get(group).iter().chain(backwards.get(group));
        both.clone().for_each(|&(other, weight)| weights[other as usize] = weight.max(weights[other as usize]));
        let (mut links, mut count) = (vec![(0, 0.0); found.get(group).len() + backwards.get(group).len()], 0);
        both.for_each(|&(other, _)| {
            let weight = std::mem::take(&mut weights[other as usize]);
            links[count] = (other, weight * (scale(group) * scale(other as usize)));
            count += usize::from(weight > 0.0);
        });
        links.truncate(count);
        links
    };
    (0..found.count()).map(links_of).collect()
}

/// Makes the joins that have a `merit`, which is positive, until `fewest` groups are left.
/// Links add up as groups join, and one that is missing counts as zero.
pub fn joins(
    mut nodes: Vec<Node>,
    mut links: Vec<Vec<Entry>>,
    fewest: usize,
    merit: impl Fn(Candidate) -> Option<f32>,
) -> Vec<Join> {
    let offer = |nodes: &[Node], (a, b): (u32, u32), link: f32, made_at: usize| {
        let (first, second) = (&nodes[a as usize], &nodes[b as usize]);
        let merit = merit(if a == b { Candidate::BreakUp(first) } else { Candidate::Pair(first, second, link) })?;
        Some(Offer { merit_bits: merit.to_bits(), pair: Reverse((a.min(b), a.max(b))), made_at })
    };
    let filled: Vec<u32> = (0..).zip(&nodes).filter(|(_, node)| node.weight > 0.0).map(|(group, _)| group).collect();
    let linked = (0..).zip(&links).flat_map(|(a, links)| links.iter().map(move |&(b, link)| ((a, b), link)));
    let pairs = linked.filter(|((a, b), _)| a < b).chain(filled.iter().map(|&group| ((group, group), 0.0)));
    let mut offers: BinaryHeap<_> = pairs.filter_map(|(pair, link)| offer(&nodes, pair, link, 0)).collect();

    let (mut target, mut changed_at) = ((0..nodes.len() as u32).collect::<Vec<_>>(), vec![0; nodes.len()]);
    let (mut sums, mut joins) = (Sums::new(nodes.len()), Vec::new());
    while let Some(best) = offers.pop().filter(|_| fewest + joins.len() < filled.len()) {
        let Reverse(pair @ (a, b)) = best.pair;
        let (kept, gone) = (a as usize, b as usize);
        if changed_at[kept].max(changed_at[gone]) > best.made_at {
            continue;
        }
        joins.push(Join { pair, merit: f32::from_bits(best.merit_bits) });
        (target[gone], changed_at[kept]) = (a, joins.len());
        changed_at[gone] = usize::MAX;
        let Ok([first, second]) = nodes.get_disjoint_mut([kept, gone]) else { continue };
        for (other, link) in [kept, gone].map(|end| std::mem::take(&mut links[end])).into_iter().flatten() {
            sums.extend([(last_target(&mut target, other), link)]);
        }
        let (heavier, lighter) = if first.weight >= second.weight { (&*first, &*second) } else { (&*second, &*first) };
        *first = Node {
            weight: first.weight + second.weight,
            // The link between the two has come from both its ends.
            inner: first.inner + second.inner + sums.get(a),
            origin: heavier.origin.or(lighter.origin),
            lead: heavier.lead,
        };
        sums.drain_into(&mut links[kept], |other, _| other != a);
        let links = links[kept].iter().copied().chain([(a, 0.0)]);
        offers.extend(links.filter_map(|(other, link)| offer(&nodes, (a, other), link, joins.len())));
    }
    joins
}

/// For each of `count` groups, the one that it ends in, which may be itself. `None` if that is broken up.
pub fn targets(count: usize, joins: &[Join]) -> Vec<Option<u32>> {
    let mut targets: Vec<_> = (0..count as u32).map(Some).collect();
    for &Join { pair: (a, b), .. } in joins.iter().rev() {
        targets[b as usize] = targets[a as usize].filter(|_| a != b);
    }
    targets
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
