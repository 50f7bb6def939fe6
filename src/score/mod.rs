//! Comparing clusters with known labels.

mod labels;

use std::collections::BTreeMap;

use itertools::Itertools;
pub use labels::Labels;
use serde::Serialize;

/// How many rows each class shares with each cluster. `None` is one more class, and one more cluster.
pub struct Contingency<Class, Cluster> {
    cells: BTreeMap<(Option<Class>, Option<Cluster>), u64>,
    classes: BTreeMap<Option<Class>, u64>,
    clusters: BTreeMap<Option<Cluster>, u64>,
    rows: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Agreement {
    pub classes: usize,
    pub clusters: usize,
    /// Mutual information over the arithmetic mean of the entropies.
    pub nmi: f64,
    pub ari: f64,
    /// The mean over classes of the best similarity to a cluster.
    pub sim_labels_clusters: f64,
    /// The mean over clusters of the best similarity to a class.
    pub sim_clusters_labels: f64,
}

/// A class and a cluster that are each other's most similar.
#[derive(Debug, PartialEq, Serialize)]
pub struct Pair<Class, Cluster> {
    pub label: Class,
    pub cluster_id: Cluster,
    pub shared_rows: u64,
    pub sim: f64,
}

/// For each part of one side, its most similar part of the other side, and how similar that is.
type Nearest<'a, From, To> = BTreeMap<&'a Option<From>, (&'a Option<To>, f64)>;

impl<Class: Ord + Clone, Cluster: Ord + Clone> Contingency<Class, Cluster> {
    pub fn new(rows: &[(Option<Class>, Option<Cluster>)]) -> Self {
        let (mut cells, mut classes, mut clusters) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        rows.iter().for_each(|row| *cells.entry(row.clone()).or_default() += 1);
        for ((class, cluster), count) in &cells {
            *classes.entry(class.clone()).or_default() += count;
            *clusters.entry(cluster.clone()).or_default() += count;
        }
        Self { cells, classes, clusters, rows: rows.len() as u64 }
    }

    pub fn agreement(&self) -> Agreement {
        let (of_classes, of_clusters) = self.nearest();
        Agreement {
            classes: self.classes.len(),
            clusters: self.clusters.len(),
            nmi: self.nmi(),
            ari: self.ari(),
            sim_labels_clusters: of_classes.values().map(|(_, sim)| sim).sum::<f64>() / of_classes.len() as f64,
            sim_clusters_labels: of_clusters.values().map(|(_, sim)| sim).sum::<f64>() / of_clusters.len() as f64,
        }
    }

    /// Largest first. The rows without a label, and the unassigned ones, are in no pair.
    pub fn mutual_nearest(&self) -> Vec<Pair<Class, Cluster>> {
        let (of_classes, of_clusters) = self.nearest();
        let mutual = of_classes.into_iter().filter(|(class, (cluster, _))| of_clusters[cluster].0 == *class);
        let pairs = mutual.filter_map(|(class, (cluster, sim))| {
            let shared_rows = self.cells[&(class.clone(), cluster.clone())];
            Some(Pair { label: class.clone()?, cluster_id: cluster.clone()?, shared_rows, sim })
        });
        pairs.sorted_by_key(|pair| std::cmp::Reverse(pair.shared_rows)).collect()
    }

    fn nearest(&self) -> (Nearest<'_, Class, Cluster>, Nearest<'_, Cluster, Class>) {
        let (mut of_classes, mut of_clusters) = (BTreeMap::new(), BTreeMap::new());
        for ((class, cluster), &shared) in &self.cells {
            let sim = 2.0 * shared as f64 / (self.classes[class] + self.clusters[cluster]) as f64;
            if of_classes.get(class).is_none_or(|&(_, best)| sim > best) {
                of_classes.insert(class, (cluster, sim));
            }
            if of_clusters.get(cluster).is_none_or(|&(_, best)| sim > best) {
                of_clusters.insert(cluster, (class, sim));
            }
        }
        (of_classes, of_clusters)
    }

    /// The sums of `term` over the classes, the clusters and the cells.
    fn sums(&self, term: impl Fn(f64) -> f64) -> [f64; 3] {
        let sum = |counts: &mut dyn Iterator<Item = &u64>| counts.map(|&count| term(count as f64)).sum();
        [sum(&mut self.classes.values()), sum(&mut self.clusters.values()), sum(&mut self.cells.values())]
    }

    fn nmi(&self) -> f64 {
        let rows = self.rows as f64;
        let [classes, clusters, joint] = self.sums(|count| count / rows * (rows / count).ln());
        if self.cells.len() == 1 { 1.0 } else { (2.0 * (classes + clusters - joint) / (classes + clusters)).max(0.0) }
    }

    fn ari(&self) -> f64 {
        let pairs = |count: f64| count * (count - 1.0) / 2.0;
        let [classes, clusters, both] = self.sums(pairs);
        let by_chance = classes * clusters / pairs(self.rows as f64);
        if classes == both && clusters == both {
            1.0
        } else {
            (both - by_chance) / (classes.midpoint(clusters) - by_chance)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A character for each row; `-` is none.
    fn contingency(classes: &str, clusters: &str) -> Contingency<char, char> {
        let part = |it| (it != '-').then_some(it);
        Contingency::new(&classes.chars().map(part).zip(clusters.chars().map(part)).collect::<Vec<_>>())
    }

    #[test]
    fn a_small_case_has_the_values_worked_out_by_hand() {
        let table = contingency("aaabbb", "xx--yy");
        let found = table.agreement();
        let nmi = (4.0 / 3.0) * 2f64.ln() / 6f64.ln();
        for (found, expected) in [
            (found.nmi, nmi),
            (found.ari, 8.0 / 33.0),
            (found.sim_labels_clusters, 0.8),
            (found.sim_clusters_labels, 2.0 / 3.0),
        ] {
            assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
        }
        let pairs: Vec<_> = table.mutual_nearest().iter().map(|it| (it.label, it.cluster_id, it.shared_rows)).collect();
        assert_eq!(pairs, [('a', 'x', 2), ('b', 'y', 2)]);
    }

    #[test]
    fn trivial_partitions_score_one_or_zero() {
        for (classes, clusters, expected) in
            [("a", "x", 1.0), ("aaa", "xxx", 1.0), ("abc", "xyz", 1.0), ("aabb", "----", 0.0)]
        {
            let found = contingency(classes, clusters).agreement();
            assert!((found.nmi - expected).abs() < 1e-12 && found.ari == expected, "{classes} {clusters}: {found:?}");
        }
    }
}
