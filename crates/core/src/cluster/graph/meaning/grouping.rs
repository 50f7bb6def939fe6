//! Topics and stories among the seeds, from the links between their vectors.

use itertools::Itertools;

use super::dense::{self, Dense};
use super::nearest;
use crate::cluster::graph::communities;
use crate::cluster::graph::joining::{self, Candidate, Node};
use crate::cluster::graph::links::Links;
use crate::cluster::graph::merge::Rule;
use crate::cluster::graph::space::{Groups, Members};
use crate::cluster::graph::sparse::Sparse;

/// The resolution of the fine groups is the lesser of these multiples of the seeds and of their square root.
const FINE_FOR_A_ROW: f32 = 0.005;
const FINE_FOR_A_ROOT: f32 = 0.17;
/// Modularity alone would put any two small groups together, so their centres must have some cosine too.
const TOPICS: Level = Level { resolution: 2.2, least_cosine: 0.45 };
pub const STORIES: Level = Level { resolution: 0.33, least_cosine: 0.25 };
/// Two topics are one if this share of their links runs between them. Modularity cuts large topics up.
const ENTWINED: f32 = 0.05;
/// A topic of up to so many seeds may be several, if two of them have less than that cosine on average.
const SEEDS_OF_A_SMALL_TOPIC: usize = 40;
const LOOSE: f32 = 0.35;
/// Groups whose centres have this cosine are one, whether they are linked or not.
const TWIN_TOPICS: f32 = 0.88;
const TWIN_STORIES: f32 = 0.65;
const CENTRES_COMPARED: usize = 32;
/// For a given count, the resolution rises from that of stories by this factor until there are enough groups.
const RESOLUTION_STEP: f32 = 1.5;

#[derive(Clone, Copy)]
pub struct Level {
    resolution: f32,
    pub least_cosine: f32,
}

/// A group for every seed. None is empty.
pub struct Partition {
    pub of_seed: Vec<u32>,
    pub members: Members,
}

impl Partition {
    pub fn new(numbers: impl Iterator<Item = u32>) -> Self {
        let of_row = numbers.map(Some).collect_vec();
        let mut groups = Groups { count: of_row.iter().flatten().max().map_or(0, |&last| last as usize + 1), of_row };
        groups.regroup(Some);
        Self { members: groups.members(), of_seed: groups.of_row.into_iter().flatten().collect() }
    }

    /// How many of `seeds` each group has, and that group.
    pub fn shares(&self, seeds: &[u32]) -> impl Iterator<Item = (usize, u32)> {
        seeds.iter().map(|&seed| self.of_seed[seed as usize]).sorted_unstable().dedup_with_count()
    }

    fn joined(&self, targets: &[Option<u32>]) -> Self {
        Self::new(self.of_seed.iter().map(|&group| targets[group as usize].unwrap_or(group)))
    }
}

pub struct Web<'v> {
    links: Links,
    vectors: &'v Dense,
}

impl<'v> Web<'v> {
    /// `factor` says how much more the link between two seeds counts.
    pub fn new(links: &Sparse, vectors: &'v Dense, factor: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        let weighted = Sparse::build(links.count(), 0, |seed, _, weighted| {
            weighted
                .extend(links.get(seed).iter().map(|&(other, weight)| (other, weight * factor(seed, other as usize))));
        });
        Self { links: Links::one_sided(weighted), vectors }
    }

    pub fn topics(&self, count: Option<usize>) -> Partition {
        let seeds = self.links.nodes() as f32;
        let finest = (FINE_FOR_A_ROW * seeds).min(FINE_FOR_A_ROOT * seeds.sqrt()).max(1.0);
        let fine = Partition::new(communities::find(self.links.clone(), finest).of_row.into_iter().flatten());
        let Some(count) = count else {
            let level = Level { resolution: TOPICS.resolution.min(finest), ..TOPICS };
            let topics = self.parted(&self.untwined(&self.coarser(&fine, level)));
            return topics.joined(&self.twins(&topics.members, TWIN_TOPICS));
        };
        let resolutions = std::iter::successors(Some(STORIES.resolution), |it| Some(it * RESOLUTION_STEP));
        let levels = resolutions.take_while(|&it| it < finest).map(|resolution| Level { resolution, ..STORIES });
        let enough = levels.map(|level| self.coarser(&fine, level)).find(|it| it.members.count() >= count);
        self.cut_down(&enough.unwrap_or(fine), count)
    }

    /// The story of each topic. A seed that fits another story better moves to that one's topic which it has most links to.
    pub fn stories(&self, topics: &mut Partition) -> Vec<u32> {
        let linked = self.communities(topics, STORIES);
        let stories = Groups {
            of_row: topics.of_seed.iter().map(|&it| Some(linked[it as usize])).collect(),
            count: linked.len(),
        };
        let twins = self.twins(&stories.members(), TWIN_STORIES);
        let story_of = linked.into_iter().map(|story| twins[story as usize].unwrap_or(story)).collect_vec();
        let before = topics.of_seed.iter().map(|&topic| story_of[topic as usize]).collect_vec();
        let after = communities::polished(&self.links, STORIES.resolution, before.clone());
        let topic = |seed: usize| {
            let links = self.links.of(seed).into_iter().flatten().filter(|it| before[it.0 as usize] == after[seed]);
            let sums = links.map(|&(other, weight)| (topics.of_seed[other as usize], weight)).into_grouping_map().sum();
            sums.into_iter().max_by_key(|&(topic, weight)| (weight.to_bits(), topic)).map(|it| it.0)
        };
        let moved = |seed: usize| (before[seed] != after[seed]).then(|| topic(seed)).flatten();
        let of_seed = (0..before.len()).map(|seed| moved(seed).unwrap_or(topics.of_seed[seed])).collect_vec();
        *topics = Partition::new(of_seed.iter().copied());
        topics.members.iter().map(|seeds| story_of[of_seed[seeds[0] as usize] as usize]).collect()
    }

    fn volumes(&self, groups: &Partition) -> Vec<f32> {
        let degrees = self.links.degrees();
        groups.members.iter().map(|seeds| seeds.iter().map(|&seed| degrees[seed as usize]).sum()).collect()
    }

    /// The links between groups whose centres have at least this cosine.
    fn between(&self, groups: &Partition, least_cosine: f32) -> Sparse {
        let all = communities::between(&self.links, &groups.of_seed, &groups.members);
        let centres = dense::centres(self.vectors, &groups.members);
        Sparse::build(all.count(), 0, |group, _, kept| {
            let is_near = |other: u32| centres.row(group).dot(&centres.row(other as usize)) >= least_cosine;
            kept.extend(all.get(group).iter().filter(|it| is_near(it.0)));
        })
    }

    /// The community of each group.
    fn communities(&self, groups: &Partition, level: Level) -> Vec<u32> {
        let links = Links::symmetric(self.between(groups, level.least_cosine));
        communities::find_by_degrees(links, self.volumes(groups), level.resolution)
            .of_row
            .into_iter()
            .flatten()
            .collect()
    }

    fn coarser(&self, groups: &Partition, level: Level) -> Partition {
        let found = self.communities(groups, level);
        let of_seed = groups.of_seed.iter().map(|&group| found[group as usize]).collect();
        Partition::new(communities::polished(&self.links, level.resolution, of_seed).into_iter())
    }

    fn untwined(&self, topics: &Partition) -> Partition {
        let node = |weight| Node { weight, inner: 0.0, origin: None, lead: None };
        let links = joining::both_ways(&communities::between(&self.links, &topics.of_seed, &topics.members), |_| 1.0);
        let merit = |candidate: Candidate| {
            let Candidate::Pair(first, second, link) = candidate else { return None };
            Some(link / (first.weight * second.weight).sqrt()).filter(|&share| share > ENTWINED)
        };
        let joins = joining::joins(self.volumes(topics).into_iter().map(node).collect(), links, 0, merit);
        topics.joined(&joining::targets(topics.members.count(), &joins))
    }

    /// A few posts that are unlike all others can only link to each other, whatever each is about. Seen alone, they come apart.
    fn parted(&self, topics: &Partition) -> Partition {
        let (sums, mut of_seed, mut count) =
            (dense::sums(self.vectors, &topics.members), topics.of_seed.clone(), topics.members.count());
        for (seeds, sum) in topics.members.iter().zip(sums.rows()) {
            if seeds.len() > SEEDS_OF_A_SMALL_TOPIC || dense::cohesion(sum, seeds.len()) >= LOOSE {
                continue;
            }
            let within = Sparse::build(seeds.len(), 0, |at, _, within| {
                let links = self.links.of(seeds[at] as usize).into_iter().flatten();
                within.extend(
                    links.filter_map(|(other, weight)| Some((seeds.binary_search(other).ok()? as u32, *weight))),
                );
            });
            let parts = communities::find(Links::symmetric(within), 1.0);
            for (&seed, part) in seeds.iter().zip(parts.of_row.into_iter().flatten()) {
                of_seed[seed as usize] = count as u32 + part;
            }
            count += parts.count;
        }
        Partition::new(of_seed.into_iter())
    }

    /// For each group, the cosines of the centres that are nearest to its own.
    fn alike(&self, groups: &Members) -> Sparse {
        let centres = dense::centres(self.vectors, groups);
        let near = dense::in_blocks(&(0..groups.count() as u32).collect_vec(), |block| {
            let cosines = dense::cosines(dense::picked(&centres, block).view(), &centres);
            cosines.rows().into_iter().map(|cosines| nearest::highest(cosines, CENTRES_COMPARED)).collect()
        });
        Sparse::build(groups.count(), 0, |group, _, alike| {
            alike.extend(near[group].iter().filter(|it| it.0 as usize != group))
        })
    }

    /// The group that each joins by its centre. Rows in one wording or language may have no links to those in another.
    fn twins(&self, groups: &Members, least_cosine: f32) -> Vec<Option<u32>> {
        let size = |group: usize| groups.get(group).len() as f32;
        let nodes = (0..groups.count()).map(|group| Node { weight: size(group), inner: 0.0, origin: None, lead: None });
        let links = joining::both_ways(&self.alike(groups), size);
        let joins = joining::joins(nodes.collect(), links, 0, |it| Rule::Alike(least_cosine).merit(it));
        joining::targets(groups.count(), &joins)
    }

    /// Joins groups as Ward's method does. The seeds of one that is broken up go to the nearest of those that are left.
    fn cut_down(&self, groups: &Partition, count: usize) -> Partition {
        let sums = dense::sums(self.vectors, &groups.members);
        let square = |group: usize| sums.row(group).dot(&sums.row(group)).max(f32::EPSILON);
        let node = |at: usize| Node {
            weight: groups.members.get(at).len() as f32,
            inner: square(at),
            origin: None,
            lead: None,
        };
        let links = joining::both_ways(&self.alike(&groups.members), |group| square(group).sqrt());
        let joins = joining::joins((0..links.len()).map(node).collect(), links, count, |it| Rule::Cheapest.merit(it));
        let targets = joining::targets(groups.members.count(), &joins);
        let mut left = Groups { of_row: groups.of_seed.iter().map(|&it| Some(it)).collect(), count: targets.len() };
        left.regroup(|group| targets[group as usize]);
        let centres = dense::centres(self.vectors, &left.members());
        let nearest = |seed: usize| dense::highest(centres.dot(&self.vectors.row(seed)).view()).unwrap_or(0);
        Partition::new(left.of_row.iter().enumerate().map(|(seed, group)| group.unwrap_or_else(|| nearest(seed))))
    }
}
