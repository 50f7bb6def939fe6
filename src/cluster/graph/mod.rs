//! Topics from a graph of similar rows. `docs/posts.md` explains the steps.
//!
//! Every step is linear in the ones of the matrix, because each caps the postings that it scans.
//! Sums are made by one thread each and in a fixed order, so the threads never show in the result.

mod assign;
mod chatter;
mod communities;
mod merge;
mod neighbours;
mod space;
mod sparse;

use self::space::{Groups, Space};
use self::sparse::{Sparse, keep_heaviest};
use super::{Clusterer, Clustering, Input, Label, Placement, Signature};
use crate::matrix::Ix;
use crate::model::Reason;

macro_rules! tune {
    ($name:literal, $default:expr) => {{
        static V: std::sync::LazyLock<f32> =
            std::sync::LazyLock::new(|| std::env::var(concat!("T_", $name)).map_or($default, |v| v.parse().unwrap()));
        *V
    }};
}
use tune;

/// The fewest distinct rows that make a topic.
const FEWEST_ROWS: usize = 3;
/// So many copies of one row are a cluster even if nothing else is like them.
const STORM_COPIES: u32 = 5;
const SIGNATURE_WORDS: usize = 24;

pub struct Graph;

impl Clusterer for Graph {
    fn cluster(&self, input: &Input) -> Clustering {
        let t = std::time::Instant::now();
        let lap = |name: &str| {
            if tune!("LAP", 0.0) > 0.0 {
                eprint!("{name}={:.1?} ", t.elapsed())
            }
        };
        let mut window = Window::new(input);
        lap("new");
        window.seed();
        lap("seed");
        window.reassign(tune!("P1", 3.0) as usize);
        lap("assign");
        window.merge();
        lap("merge");
        window.reassign(tune!("P2", 2.0) as usize);
        for _ in 0..tune!("AGAIN", 0.0) as usize {
            window.merge();
            window.reassign(1);
        }
        lap("assign");
        chatter::dump(&window.all, &window.groups, input);
        let mut fits = window.drop_chatter();
        window.add_storms(&mut fits);
        let c = window.finish(&fits);
        lap("finish");
        c
    }
}

/// A row's cosine to its group, or why it has none.
type Fit = Result<f32, Reason>;

/// One window on its way through the steps.
struct Window<'a> {
    input: &'a Input<'a>,
    /// The rows on all their words, and on those that FITS selected.
    all: Space,
    selected: Space,
    /// The rows of each selected word.
    postings: Sparse,
    groups: Groups,
    /// The group that each row's cluster of the previous window has become.
    favoured: Vec<Option<u32>>,
}

impl<'a> Window<'a> {
    fn new(input: &'a Input) -> Self {
        let matrix = &input.patterns.matrix;
        let idf = space::idf(matrix);
        let mut places = vec![None; matrix.width()];
        (0..).zip(&input.selection.columns).for_each(|(place, column)| {
            if let Some(slot) = places.get_mut(column.index()) {
                *slot = Some(place);
            }
        });
        let selected = Space::new(matrix, &idf, input.selection.columns.len(), |column| places[column]);
        let all = Space::new(matrix, &idf, matrix.width(), |column| Some(column as u32));
        let favoured: Vec<_> = input
            .previous_labels
            .iter()
            .map(|label| label.map(|label| label.0).filter(|_| tune!("WARM", 1.0) > 0.0))
            .collect();
        let groups = Groups { of_row: favoured.clone(), count: input.previous.len() };
        Self { input, postings: selected.rows.transpose(selected.width), all, selected, groups, favoured }
    }

    fn established(&self) -> Vec<bool> {
        let mut established = vec![false; self.groups.count];
        self.favoured.iter().flatten().for_each(|&group| established[group as usize] = true);
        established
    }

    fn regroup(&mut self, target: impl Fn(u32) -> Option<u32>) {
        let moved = self.groups.regroup(target);
        self.favoured.iter_mut().for_each(|group| *group = group.and_then(|group| moved[group as usize]));
    }

    /// Finds fine groups among the core rows that no previous cluster holds firmly.
    fn seed(&mut self) {
        let members = self.groups.members();
        let mut is_settled = vec![false; self.groups.of_row.len()];
        for (rows, cohesion) in members.iter().zip(chatter::cohesion(&self.all, &members, &self.established())) {
            rows.iter()
                .zip(cohesion.fits)
                .for_each(|(&row, fit)| is_settled[row as usize] = fit >= tune!("FIRM", 0.15));
        }
        let loose: Vec<u32> =
            self.input.selection.core.iter().filter(|row| !is_settled[row.index()]).map(|row| row.0).collect();
        let t = std::time::Instant::now();
        let graph = neighbours::graph(&self.selected, &loose);
        let t1 = t.elapsed();
        let resolution = (loose.len() as f32 / tune!("RDIV", 100.0)).clamp(1.0, tune!("RES", 5.0));
        let found = communities::find(&graph, resolution);
        if tune!("LAP", 0.0) > 0.0 {
            eprint!("(core {} knn {t1:.1?} louvain {:.1?} groups {}) ", loose.len(), t.elapsed() - t1, found.count)
        };
        for nodes in found.members().into_iter().filter(|nodes| nodes.len() >= FEWEST_ROWS) {
            nodes
                .iter()
                .for_each(|&node| self.groups.of_row[loose[node as usize] as usize] = Some(self.groups.count as u32));
            self.groups.count += 1;
        }
    }

    fn reassign(&mut self, passes: usize) {
        (0..passes).for_each(|_| assign::reassign(&self.selected, &self.postings, &self.favoured, &mut self.groups));
    }

    fn merge(&mut self) {
        let members = self.groups.members();
        let space = if tune!("MALL", 0.0) > 0.0 { &self.all } else { &self.selected };
        let sizes: Vec<_> = members.iter().map(Vec::len).collect();
        let targets = merge::targets(&merge::profiles(space, &members), space.width, &sizes, &self.established());
        self.regroup(|group| Some(targets[group as usize]));
    }

    /// Takes away the groups that mean nothing and the rows that fit nothing.
    fn drop_chatter(&mut self) -> Vec<Fit> {
        let ungrouped = |words: &[_]| if words.is_empty() { Reason::NoSelectedFeatures } else { Reason::TooFewAlike };
        let mut fits: Vec<Fit> = self.selected.rows.lines().map(|words| Err(ungrouped(words))).collect();
        let members = self.groups.members();
        for (rows, cohesion) in members.iter().zip(chatter::cohesion(&self.all, &members, &self.established())) {
            let least = tune!("WEAK", 0.03);
            let fitting = cohesion.fits.iter().filter(|&&fit| fit >= least).count();
            for (&row, &fit) in rows.iter().zip(&cohesion.fits) {
                fits[row as usize] = match () {
                    () if fit < least && rows.len() >= FEWEST_ROWS => Err(Reason::WeakFit),
                    () if fitting < FEWEST_ROWS => Err(Reason::TooFewAlike),
                    () if !cohesion.is_topic => Err(Reason::Chatter),
                    () => Ok(fit),
                };
            }
        }
        self.groups.of_row.iter_mut().zip(&fits).for_each(|(group, fit)| *group = group.filter(|_| fit.is_ok()));
        fits
    }

    /// Copies count once in every step so far. Here a row with many gets a cluster of its own,
    /// if it has none, or would swamp one that it is not much like.
    fn add_storms(&mut self, fits: &mut [Fit]) {
        let mut rows_in = vec![0; self.groups.count];
        let weights = &self.input.patterns.weights;
        for (group, weight) in self.groups.of_row.iter().zip(weights) {
            group.iter().for_each(|&group| rows_in[group as usize] += weight);
        }
        let is_storm = |&row: &usize| {
            let swamps =
                |group: u32| weights[row] > rows_in[group as usize] / 2 && fits[row].is_ok_and(|fit| fit < 0.3);
            weights[row] >= STORM_COPIES && self.groups.of_row[row].is_none_or(swamps)
        };
        let storms: Vec<_> = (0..weights.len()).filter(is_storm).map(|row| vec![row as u32]).collect();
        let count = storms.len();
        let targets =
            merge::targets(&merge::profiles(&self.all, &storms), self.all.width, &vec![1; count], &vec![false; count]);
        for (storm, target) in storms.iter().zip(targets) {
            self.groups.of_row[storm[0] as usize] = Some(self.groups.count as u32 + target);
            fits[storm[0] as usize] = Ok(1.0);
        }
        self.groups.count += count;
    }

    fn finish(mut self, fits: &[Fit]) -> Clustering {
        self.regroup(Some);
        let signature = |profile: &[_]| {
            let mut words = profile.to_vec();
            keep_heaviest(&mut words, 0, SIGNATURE_WORDS);
            words.sort_unstable_by_key(|&(word, _)| word);
            let key = |word| self.input.patterns.features[word as usize].key.clone();
            Signature(words.into_iter().map(|(word, weight)| (key(word), weight)).collect())
        };
        let placement = |(group, fit): (&Option<u32>, &Fit)| match *fit {
            Ok(score) => Placement::In { label: Label(group.expect("rows that fit have a group")), score },
            Err(reason) => Placement::Out(reason),
        };
        Clustering {
            placements: self.groups.of_row.iter().zip(fits).map(placement).collect(),
            signatures: merge::profiles(&self.all, &self.groups.members()).lines().map(signature).collect(),
            coordinates: Vec::new(),
        }
    }
}
