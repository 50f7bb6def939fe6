//! Communities of high modularity: Louvain's levels, with the queue of the Leiden method.

use std::collections::VecDeque;

use super::space::Groups;
use super::sparse::{Sparse, Sums};

/// Bounds a level's time where rounding lets a node swing between two communities.
const MOST_VISITS_FOR_A_NODE: usize = 16;

/// The community of each node of an undirected graph. A higher `resolution` makes smaller ones.
pub fn find(graph: &Sparse, resolution: f32) -> Groups {
    let mut degrees: Vec<f32> = graph.lines().map(|links| links.iter().map(|(_, weight)| weight).sum()).collect();
    let total: f64 = degrees.iter().copied().map(f64::from).sum();
    let cost = (f64::from(resolution) / total.max(f64::MIN_POSITIVE)).min(f32::MAX.into()) as f32;
    let mut found = Groups { of_row: (0..graph.height() as u32).map(Some).collect(), count: graph.height() };
    let mut coarse = None;
    loop {
        let graph = coarse.as_ref().unwrap_or(graph);
        let joined = move_nodes(graph, &degrees, cost);
        let of_row = found.regroup(|node| Some(joined[node as usize]));
        if found.count == graph.height() {
            return found;
        }
        let level = Groups { of_row, count: found.count };
        let members = level.members();
        degrees = members.iter().map(|nodes| nodes.iter().map(|&node| degrees[node as usize]).sum()).collect();
        coarse = Some(Sparse::build(level.count, level.count, |community, sums, links| {
            let all = members[community].iter().flat_map(|&node| graph.line(node as usize));
            sums.extend(all.filter_map(|&(other, weight)| Some((level.of_row[other as usize]?, weight))));
            links.extend(sums.drain().filter(|&(other, _)| other as usize != community));
        }));
    }
}

/// Moves nodes to the neighbouring community that gains most, until none gains.
fn move_nodes(graph: &Sparse, degrees: &[f32], cost: f32) -> Vec<u32> {
    let count = graph.height();
    let mut community: Vec<u32> = (0..count as u32).collect();
    let mut volumes = degrees.to_vec();
    let mut queue: VecDeque<u32> = community.iter().copied().collect();
    let (mut queued, mut sums) = (vec![true; count], Sums::new(count));
    for _ in 0..count * MOST_VISITS_FOR_A_NODE {
        let Some(node) = queue.pop_front().map(|node| node as usize) else { break };
        queued[node] = false;
        let (own, links, price) = (community[node], graph.line(node), cost * degrees[node]);
        sums.extend(links.iter().map(|&(other, weight)| (community[other as usize], weight)));
        let mut best = (own, sums.get(own) - price * (volumes[own as usize] - degrees[node]));
        for (other, weight) in sums.drain() {
            let gain = weight - price * volumes[other as usize];
            if gain > best.1 {
                best = (other, gain);
            }
        }
        if best.0 != own {
            volumes[own as usize] -= degrees[node];
            volumes[best.0 as usize] += degrees[node];
            community[node] = best.0;
            for &(other, _) in links {
                if community[other as usize] != best.0 && !std::mem::replace(&mut queued[other as usize], true) {
                    queue.push_back(other);
                }
            }
        }
    }
    community
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_of_cliques_comes_apart_at_its_thin_links() {
        let mut graph = Sparse::default();
        for node in 0..30u32 {
            let clique = (node / 5 * 5..node / 5 * 5 + 5).filter(|&other| other != node);
            let ring = [(0, 29), (4, 1)].into_iter().filter(|(place, _)| node % 5 == *place);
            graph.push(clique.chain(ring.map(|(_, step)| (node + step) % 30)).map(|other| (other, 1.0)));
        }
        assert_eq!(find(&graph, 1.0).of_row, (0..30).map(|node| Some(node / 5)).collect::<Vec<_>>());
    }
}
