//! Communities of high modularity: Louvain's levels, revisiting only the nodes whose neighbours have moved.

use super::links::Links;
use super::space::{Groups, Members};
use super::sparse::Sparse;

/// Few nodes still move after this, and rounding could let some swing between two communities for ever.
const SWEEPS: usize = 4;

/// The community of each node. A higher `resolution` makes smaller ones.
pub fn find(graph: Links, resolution: f32) -> Groups {
    let degrees = graph.degrees();
    find_by_degrees(graph, degrees, resolution)
}

/// For nodes that stand for groups, whose degrees count the links within them too.
pub fn find_by_degrees(mut graph: Links, mut degrees: Vec<f32>, resolution: f32) -> Groups {
    let cost = cost(&degrees, resolution);
    let mut found = Groups { of_row: (0..graph.nodes() as u32).map(Some).collect(), count: graph.nodes() };
    loop {
        let joined = move_nodes(&graph, &degrees, cost, (0..graph.nodes() as u32).collect());
        let of_row = found.regroup(|node| Some(joined[node as usize]));
        if found.count == graph.nodes() {
            return found;
        }
        let community: Vec<u32> = of_row.iter().map(|it| it.expect("every node has a row")).collect();
        let members = Groups { of_row, count: found.count }.members();
        degrees = members.iter().map(|nodes| nodes.iter().map(|&node| degrees[node as usize]).sum()).collect();
        graph = Links::symmetric(between(&graph, &community, &members));
    }
}

/// The given communities, after single nodes have moved where they fit better.
pub fn polished(graph: &Links, resolution: f32, community: Vec<u32>) -> Vec<u32> {
    let degrees = graph.degrees();
    move_nodes(graph, &degrees, cost(&degrees, resolution), community)
}

fn cost(degrees: &[f32], resolution: f32) -> f32 {
    let total: f64 = degrees.iter().copied().map(f64::from).sum();
    (f64::from(resolution) / total.max(f64::MIN_POSITIVE)).min(f32::MAX.into()) as f32
}

/// The summed links between communities, at both their ends.
pub fn between(graph: &Links, community: &[u32], members: &Members) -> Sparse {
    let mut links_of = vec![0; members.count()];
    for (node, &own) in community.iter().enumerate() {
        links_of[own as usize] += graph.of(node).iter().map(|links| links.len()).sum::<usize>();
    }
    let most = |own: usize| links_of[own].min(members.count());
    Sparse::build_within(members.count(), members.count(), most, |own, sums, links| {
        for (at, &node) in members.get(own).iter().enumerate() {
            graph.prefetch_ahead(&members.items[members.starts[own] + at..]);
            for links in graph.of(node as usize) {
                sums.extend(links.iter().map(|&(other, weight)| (community[other as usize], weight)));
            }
        }
        let others = sums.drain().filter(|&(other, _)| other as usize != own);
        others.fold(0, |count, link| {
            links[count] = link;
            count + 1
        })
    })
}

/// Moves nodes to the neighbouring community that gains most.
fn move_nodes(graph: &Links, degrees: &[f32], cost: f32, mut community: Vec<u32>) -> Vec<u32> {
    let count = graph.nodes();
    // For each community, its volume, and its links to the node at hand. They are read together.
    let mut totals = vec![(0.0f32, 0.0f32); count];
    community.iter().zip(degrees).for_each(|(&own, degree)| totals[own as usize].0 += degree);
    let (mut is_due, mut met) = (vec![true; count], Vec::new());
    for _ in 0..SWEEPS {
        for node in 0..count {
            if !std::mem::take(&mut is_due[node]) {
                continue;
            }
            let (own, links, price) = (community[node], graph.of(node), cost * degrees[node]);
            met.clear();
            for links in links {
                met.extend(links.iter().map(|&(other, weight)| {
                    let theirs = community[other as usize];
                    totals[theirs as usize].1 += weight;
                    theirs
                }));
            }
            let (volume, linked) = &mut totals[own as usize];
            let staying = std::mem::take(linked) - price * (*volume - degrees[node]);
            // Positive floats order as their bits do, which finds the best without a branch.
            let gains = met.iter().map(|&other| {
                let (volume, linked) = &mut totals[other as usize];
                i64::from((std::mem::take(linked) - price * *volume).to_bits() as i32) << 32 | i64::from(!other)
            });
            let best = gains.fold(0, i64::max);
            let (gain, best) = (f32::from_bits((best >> 32) as u32), !(best as u32));
            if gain > staying.max(0.0) {
                totals[own as usize].0 -= degrees[node];
                totals[best as usize].0 += degrees[node];
                community[node] = best;
                let (outward, inward) = met.split_at(links[0].len());
                for (links, met) in links.into_iter().zip([outward, inward]) {
                    links.iter().zip(met).for_each(|(&(other, _), &theirs)| is_due[other as usize] |= theirs != best);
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
        let graph = Sparse::build(30, 0, |node, _, links| {
            let node = node as u32;
            let clique = (node / 5 * 5..node / 5 * 5 + 5).filter(|&other| other != node);
            let ring = [(0, 29), (4, 1)].into_iter().filter(|(place, _)| node % 5 == *place);
            links.extend(clique.chain(ring.map(|(_, step)| (node + step) % 30)).map(|other| (other, 1.0)));
        });
        assert_eq!(find(Links::symmetric(graph), 1.0).of_row, (0..30).map(|node| Some(node / 5)).collect::<Vec<_>>());
    }
}
