//! Holding a window's topics to those of the previous one, where the two differ by little.

use itertools::Itertools;

use super::dense::{self, Dense};
use super::grouping::Partition;
use crate::cluster::graph::FEWEST_ROWS;
use crate::cluster::graph::space::Groups;

/// Two clusters of the previous window become one only if their centres have this cosine.
const ALIKE_IF_ESTABLISHED: f32 = 0.85;
/// A seed leaves its cluster for a topic whose centre has a cosine that is so much higher.
const LEAD: f32 = 0.3;

/// `before` has the seeds' clusters in the previous window.
pub fn steadied(topics: &Partition, before: &Groups, vectors: &Dense) -> Partition {
    let (established, mut count) = (before.members(), topics.members.count() as u32);
    let old_centres = dense::centres(vectors, &established);
    let heir = |(cluster, seeds): (usize, &[u32])| {
        topics
            .shares(seeds)
            .max()
            .filter(|_| seeds.len() >= FEWEST_ROWS)
            .map(|(share, topic)| (topic, std::cmp::Reverse(share), cluster))
    };
    // For each cluster the topic that it goes on as, and for each topic the clusters that are taken out of it again.
    let (mut homes, mut parts) = (vec![None; before.count], vec![Vec::new(); count as usize]);
    for heirs in established.iter().enumerate().filter_map(heir).sorted().collect_vec().chunk_by(|a, b| a.0 == b.0) {
        let (topic, _, largest) = heirs[0];
        for &(.., cluster) in heirs {
            let is_apart =
                cluster != largest && old_centres.row(cluster).dot(&old_centres.row(largest)) < ALIKE_IF_ESTABLISHED;
            homes[cluster] = Some(if is_apart { count } else { topic });
            parts[topic as usize].extend(is_apart.then_some(count));
            count += u32::from(is_apart);
        }
    }

    let home = |seed: usize| homes[before.of_row[seed]? as usize];
    let parted =
        |(seed, &topic): (usize, &u32)| home(seed).filter(|it| parts[topic as usize].contains(it)).or(Some(topic));
    let parted = Groups { of_row: topics.of_seed.iter().enumerate().map(parted).collect(), count: count as usize };
    let centres = dense::centres(vectors, &parted.members());
    let best = |(seed, &topic): (usize, &u32)| {
        let fit = |topic: &u32| {
            vectors.row(seed).dot(&centres.row(*topic as usize)) + LEAD * f32::from(home(seed) == Some(*topic))
        };
        let choices = home(seed).into_iter().chain(parts[topic as usize].iter().copied()).chain([topic]);
        choices.max_by(|a, b| fit(a).total_cmp(&fit(b))).unwrap_or(topic)
    };
    Partition::new(topics.of_seed.iter().enumerate().map(best))
}
