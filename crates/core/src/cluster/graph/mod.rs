//! Topics from a graph of similar rows. `docs/methods/topics.md` explains the steps.
//!
//! Every step is linear in the ones of the matrix, because each caps the postings that it scans.
//! Sums are made by one thread each and in a fixed order, so the threads never show in the result.

mod assign;
mod chatter;
mod communities;
mod links;
mod merge;
mod neighbours;
mod space;
mod sparse;
mod sums;
mod surprise;
#[cfg(test)]
mod tests;

use self::assign::Standing;
use self::merge::Rule;
use self::space::{Groups, Members, Postings, Space};
use self::sparse::keep_heaviest;
use self::sums::in_parts;
use super::{Clusterer, Clustering, Input, Label, Placement, Signature};
use crate::matrix::Ix;
use crate::model::Reason;

/// The fewest distinct rows that make a topic.
const FEWEST_ROWS: usize = 3;
/// So many copies of one row are a cluster even if nothing else is like them.
const STORM_COPIES: u32 = 5;
/// A core of so few rows saves no time, and can miss a topic.
const FEW_ROWS: usize = 200;
const MANY_ROWS: usize = 300_000;
/// No everyday word is in this share of a window's rows.
const BANNER_SHARE: f32 = 0.05;
const SIGNATURE_WORDS: usize = 24;
/// How often rows are assigned at each of two stages. Rows that carry on from the previous window have had its passes.
const PASSES_AFRESH: usize = 2;
const PASSES_WHEN_CARRYING_ON: usize = 1;
/// Modularity's resolution grows with the graph, so that its groups stay too fine rather than too coarse.
/// It is the lesser of these multiples of the rows and of their square root.
const RESOLUTION_FOR_A_ROW: f32 = 0.02;
const RESOLUTION_FOR_A_ROOT: f32 = 0.7;
/// A row's cosine to its group: under the first it fits nothing. From the second on, it is no seed for
/// a new group in the next window, and from the third on it simply stays.
const WEAK_FIT: f32 = 0.03;
const FAIR_FIT: f32 = 0.15;
const FIRM_FIT: f32 = 0.3;

pub struct Graph {
    /// The most topics, if the user knows how many there are.
    pub count: Option<usize>,
}

impl Clusterer for Graph {
    fn workspace(&self, _: usize, columns: usize) -> usize {
        // Each thread has counters as long as the vocabulary.
        8 * columns * rayon::current_num_threads()
    }

    fn cluster(&self, input: &Input) -> Clustering {
        let mut window = Window::new(input);
        window.seed();
        window.release_divided();
        window.reassign();
        // Likeness does the first part, because by cost alone large topics would stay in pieces.
        window.merge(Rule::Alike, self.count.map_or(0, |count| count + count / 2));
        window.reassign();
        let fits = if let Some(count) = self.count {
            window.merge(Rule::Cheapest, count);
            window.reassign();
            window.drop_misfits(Chatter::Stays)
        } else {
            let mut fits = window.drop_misfits(Chatter::Goes);
            window.add_storms(&mut fits);
            fits
        };
        window.finish(&fits)
    }
}

/// What becomes of the groups that mean nothing.
#[derive(Clone, Copy, PartialEq)]
enum Chatter {
    Stays,
    Goes,
}

/// A row's cosine to its group, or why it has none.
type Fit = Result<f32, Reason>;

/// One window on its way through the steps.
struct Window<'a> {
    input: &'a Input<'a>,
    /// The rows on all their words, and on those that FITS selected.
    all: Space<'a>,
    selected: Space<'a>,
    /// The rows of each word, from the seeding on.
    postings: Postings,
    groups: Groups,
    standings: Vec<Standing>,
}

impl<'a> Window<'a> {
    fn new(input: &'a Input) -> Self {
        let all = Space::new(&input.patterns.matrix);
        let selected = all.on(&input.selection.columns);
        let mut of_row: Vec<_> = input.previous_labels.iter().map(|label| label.map(|label| label.0)).collect();
        of_row.resize(input.patterns.count(), None);
        let standings = of_row.iter().map(|&favoured| Standing { favoured, is_sure: false }).collect();
        let groups = Groups { of_row, count: input.previous.len() };
        Self { input, all, selected, postings: Postings::new(0), groups, standings }
    }

    /// Which groups hold a cluster of the previous window.
    fn established(&self) -> Vec<bool> {
        let mut established = vec![false; self.groups.count];
        self.standings.iter().filter_map(|it| it.favoured).for_each(|group| established[group as usize] = true);
        established
    }

    fn regroup(&mut self, target: impl Fn(u32) -> Option<u32>) {
        let moved = self.groups.regroup(target);
        for (standing, group) in self.standings.iter_mut().zip(&self.groups.of_row) {
            standing.favoured = standing.favoured.and_then(|favoured| moved[favoured as usize]);
            standing.is_sure &= group.is_some();
        }
    }

    /// The core, and the rows that share no word with it, as those of a topic of one hashtag do. In a small window, all rows.
    fn seeds(&self) -> impl Iterator<Item = u32> {
        let count = self.standings.len();
        let (mut is_core, mut in_core) = (vec![count <= FEW_ROWS; count], vec![false; self.selected.width()]);
        for row in &self.input.selection.core {
            is_core[row.index()] = true;
            self.selected.words(row.0).iter().for_each(|word| in_core[word.index()] = true);
        }
        (0..count as u32).filter(move |&row| {
            let words = self.selected.words(row);
            !words.is_empty() && (is_core[row as usize] || words.iter().all(|word| !in_core[word.index()]))
        })
    }

    /// Finds fine groups among the seeds that no previous cluster fits fairly.
    fn seed(&mut self) {
        let members = self.groups.members();
        let fits = in_parts(members.count(), self.all.width(), |groups, sums| {
            groups.flat_map(|group| chatter::fits(&self.all, members.get(group), sums).0).collect::<Vec<_>>()
        });
        let mut is_settled = vec![false; self.standings.len()];
        for (&row, fit) in members.iter().flatten().zip(fits.into_iter().flatten()) {
            is_settled[row as usize] = fit >= FAIR_FIT;
            self.standings[row as usize].is_sure = fit >= FIRM_FIT;
        }
        let loose: Vec<u32> = self.seeds().filter(|&row| !is_settled[row as usize]).collect();
        let rows = loose.len() as f32;
        let resolution = (RESOLUTION_FOR_A_ROW * rows).min(RESOLUTION_FOR_A_ROOT * rows.sqrt()).max(1.0);
        let graph = neighbours::graph(&self.selected, &loose);
        let (find, transpose) = (|| communities::find(graph, resolution), || self.input.patterns.matrix.transpose());
        let (found, postings) = if self.standings.len() < MANY_ROWS {
            // Finding communities is work for one thread, so another gets on with what comes later.
            rayon::join(find, transpose)
        } else {
            // This is the window's peak of memory, so what is quickly made again makes way.
            self.selected = Space::default();
            let found = find();
            let (selected, postings) = rayon::join(|| self.all.on(&self.input.selection.columns), transpose);
            self.selected = selected;
            (found, postings)
        };
        self.postings = postings;
        for nodes in found.members().iter().filter(|nodes| nodes.len() >= FEWEST_ROWS) {
            nodes
                .iter()
                .for_each(|&node| self.groups.of_row[loose[node as usize] as usize] = Some(self.groups.count as u32));
            self.groups.count += 1;
        }
    }

    /// Frees the rows of previous clusters that have come apart, so that the new groups share them out.
    fn release_divided(&mut self) {
        if self.input.previous.is_empty() {
            return;
        }
        let divisions = merge::divisions(&self.selected, &self.groups.members(), &self.established());
        // The parts count as established, or the old rows that they take in would merge them again.
        let mut is_part = vec![false; self.groups.count];
        divisions.iter().flatten().flatten().for_each(|&part| is_part[part as usize] = true);
        for (standing, group) in self.standings.iter_mut().zip(&self.groups.of_row) {
            standing.favoured = group.filter(|&group| is_part[group as usize]).or(standing.favoured);
        }
        self.regroup(|group| divisions[group as usize].is_none().then_some(group));
    }

    fn reassign(&mut self) {
        let columns = &self.input.selection.columns;
        let rows_with = |word: usize| self.postings.line(columns[word]);
        let labels = self.input.previous_labels;
        let carries_on = 2 * labels.iter().flatten().count() > labels.len();
        let passes = if carries_on { PASSES_WHEN_CARRYING_ON } else { PASSES_AFRESH };
        (0..passes).for_each(|_| assign::reassign(&self.selected, &rows_with, &mut self.standings, &mut self.groups));
    }

    fn merge(&mut self, rule: Rule, fewest: usize) {
        let targets = merge::targets(&self.selected, &self.groups.members(), &self.established(), rule, fewest);
        self.regroup(|group| targets[group as usize]);
    }

    /// Takes away the rows that fit nothing.
    fn drop_misfits(&mut self, chatter: Chatter) -> Vec<Fit> {
        let ungrouped = |words: &[_]| if words.is_empty() { Reason::NoSelectedFeatures } else { Reason::TooFewAlike };
        let mut fits: Vec<Fit> = self.selected.words.iter().map(|words| Err(ungrouped(words))).collect();

        let members = self.groups.members();
        let cohesions = chatter::cohesions(&self.all, &self.postings, &self.input.patterns.features, &members);
        let topics = chatter::topics(&cohesions, &self.established());
        for ((rows, cohesion), is_topic) in members.iter().zip(cohesions).zip(topics) {
            let fitting = cohesion.fits.iter().filter(|&&fit| fit >= WEAK_FIT).count();
            for (&row, &fit) in rows.iter().zip(&cohesion.fits) {
                fits[row as usize] = match () {
                    () if fit < WEAK_FIT && rows.len() >= FEWEST_ROWS => Err(Reason::WeakFit),
                    () if fitting < FEWEST_ROWS => Err(Reason::TooFewAlike),
                    () if chatter == Chatter::Goes && !is_topic => Err(Reason::Chatter),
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
                |group: u32| weights[row] > rows_in[group as usize] / 2 && fits[row].is_ok_and(|fit| fit < FIRM_FIT);
            weights[row] >= STORM_COPIES && self.groups.of_row[row].is_none_or(swamps)
        };
        let rows: Vec<_> = (0..weights.len()).filter(is_storm).map(|row| row as u32).collect();
        let storms = Members { starts: (0..=rows.len()).collect(), items: rows };
        let targets = merge::targets(&self.all, &storms, &vec![false; storms.count()], Rule::Alike, 0);
        for (storm, target) in storms.iter().zip(targets) {
            self.groups.of_row[storm[0] as usize] = target.map(|target| self.groups.count as u32 + target);
            fits[storm[0] as usize] = Ok(1.0);
        }
        self.groups.count += storms.count();
    }

    fn finish(mut self, fits: &[Fit]) -> Clustering {
        self.regroup(Some);
        let signature = |profile: &[_]| {
            let mut words = profile.to_vec();
            keep_heaviest(&mut words, 0, SIGNATURE_WORDS);
            words.sort_unstable_by_key(|&(word, _)| word);
            let key = |word| self.input.patterns.features.key(word as usize).into();
            Signature(words.into_iter().map(|(word, weight)| (key(word), weight)).collect())
        };
        let placement = |(group, fit): (&Option<u32>, &Fit)| match *fit {
            Ok(score) => Placement::In { label: Label(group.expect("rows that fit have a group")), score },
            Err(reason) => Placement::Out(reason),
        };
        Clustering {
            placements: self.groups.of_row.iter().zip(fits).map(placement).collect(),
            signatures: merge::profiles(&self.all, &self.groups.members()).iter().map(signature).collect(),
            coordinates: Vec::new(),
        }
    }
}
