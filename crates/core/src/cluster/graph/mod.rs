//! Topics from a graph of similar rows. `docs/methods/topics.md` explains the steps.
//!
//! Every step is linear in the ones of the matrix, because each caps the postings that it scans.
//! Sums are made by one thread each and in a fixed order, so the threads never show in the result.

mod assign;
mod backdrop;
mod chatter;
mod communities;
mod crowding;
mod joining;
mod links;
mod meaning;
mod merge;
mod misfits;
mod neighbours;
mod space;
mod sparse;
mod stories;
mod sums;
mod surprise;
#[cfg(test)]
mod tests;
mod ties;
mod variants;

use self::assign::{Assigner, Standing};
pub(super) use self::assign::{SMOOTHING, evidence_of};
use self::crowding::Crowding;
use self::joining::Join;
use self::merge::{ALIKE, Profiles, Rule};
use self::misfits::{Fit, Strictness};
use self::space::{Groups, Members, Postings, Space};
use self::sparse::keep_heaviest;
use self::sums::in_parts;
use super::{Clusterer, Clustering, Input, Label, Placement, Signature, StoryLabel};
use crate::matrix::{ColumnIx, Ix};

/// The fewest distinct rows that make a topic.
const FEWEST_ROWS: usize = 3;
/// A core of so few rows saves no time, and can miss a topic.
const FEW_ROWS: usize = 200;
const MANY_ROWS: usize = 300_000;
/// No everyday word is in this share of a window's rows.
const BANNER_SHARE: f32 = 0.05;
const FEWEST_ROWS_OF_A_BANNER: f32 = 10.0;
/// A word in this share of a topic's rows is its subject.
const SUBJECT_SHARE: f32 = 0.3;
const SIGNATURE_WORDS: usize = 24;
/// How often rows are assigned at each of two stages. Rows that carry on from the previous window have had its passes.
const PASSES_AFRESH: usize = 2;
const PASSES_WHEN_CARRYING_ON: usize = 1;
/// Modularity's resolution grows with the graph, so that its groups stay too fine rather than too coarse.
/// It is the lesser of these multiples of the rows and of their square root.
const RESOLUTION_FOR_A_ROW: f32 = 0.02;
const RESOLUTION_FOR_A_ROOT: f32 = 0.7;
/// Long texts need a lower one, down to this.
const RESOLUTION_OF_LONG_TEXTS: f32 = 3.0;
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
        // Likeness does the first part, because by cost alone large topics would stay in pieces.
        let fewest = self.count.map_or(0, |count| count + count / 2);
        let mut window = Window::drafted(input, Crowding::default(), fewest);
        if window.crowding.is_dense() && input.previous.is_empty() {
            let crowding = std::mem::take(&mut window.crowding);
            drop(window);
            window = Window::drafted(input, crowding, fewest);
        }
        window.reassign();
        window.reassign_by_story();
        let mut fits = if let Some(count) = self.count {
            window.join(&window.joins(Rule::Cheapest, count));
            window.reassign();
            window.drop_misfits(Strictness::Placing)
        } else {
            // Where all rows are about one event, loose talk of it is no chatter.
            let mut fits =
                window.drop_misfits(if window.backdrop.is_empty() { Strictness::Topics } else { Strictness::Bonds });
            window.add_storms(&mut fits);
            fits
        };
        let stories = (!input.patterns.meanings.is_empty()).then(|| window.regroup_by_meaning(&mut fits, self.count));
        window.finish(&fits, stories)
    }
}

/// One window on its way through the steps.
struct Window<'a> {
    input: &'a Input<'a>,
    /// The rows on all their words, and on those that FITS selected.
    all: Space<'a>,
    selected: Space<'a>,
    backdrop: Vec<ColumnIx>,
    /// The words that FITS selected, less the backdrop.
    columns: Vec<ColumnIx>,
    crowding: Crowding,
    /// The rows of each word, from the seeding on.
    postings: Postings,
    groups: Groups,
    standings: Vec<Standing>,
}

impl<'a> Window<'a> {
    /// With its groups found and merged, but its rows not yet settled.
    fn drafted(input: &'a Input, crowding: Crowding, fewest: usize) -> Self {
        let mut window = Self::new(input, crowding);
        window.seed();
        window.release_divided();
        window.reassign();
        window.merge_alike(fewest);
        window
    }

    fn new(input: &'a Input, crowding: Crowding) -> Self {
        let all = Space::new(&input.patterns.matrix);
        let backdrop = backdrop::hashtags(&all, &input.patterns.features);
        let all = all.muting(&backdrop);
        let columns: Vec<_> = input.selection.columns.iter().copied().filter(|&word| !all.is_muted(word)).collect();
        let selected = all.on(&columns);
        let mut of_row: Vec<_> = input.previous_labels.iter().map(|label| label.map(|label| label.0)).collect();
        of_row.resize(input.patterns.count(), None);
        let standings = of_row.iter().map(|&favoured| Standing { favoured, is_sure: false }).collect();
        let groups = Groups { of_row, count: input.previous.len() };
        Self { input, all, selected, backdrop, columns, crowding, postings: Postings::new(0), groups, standings }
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

    /// The core, and the rows that share no word with it, as those of a topic of one hashtag do. In a small window or a dense
    /// crowd, all rows.
    fn seeds(&self) -> impl Iterator<Item = u32> {
        let count = self.standings.len();
        let (mut is_core, mut in_core) =
            (vec![count <= FEW_ROWS || self.crowding.is_dense(); count], vec![false; self.selected.width()]);
        for row in &self.input.selection.core {
            is_core[row.index()] = true;
            self.selected.words(row.0).iter().for_each(|word| in_core[word.index()] = true);
        }
        (0..count as u32).filter(move |&row| {
            let words = self.selected.words(row);
            !words.is_empty() && (is_core[row as usize] || words.iter().all(|word| !in_core[word.index()]))
        })
    }

    /// The rows that have a group, with their cosines to it.
    fn fits(&self, members: &Members) -> Vec<(u32, f32)> {
        let fits = in_parts(members.count(), self.all.width(), |groups, sums| {
            groups.flat_map(|group| chatter::fits(&self.all, members.get(group), sums).0).collect::<Vec<_>>()
        });
        members.iter().flatten().copied().zip(fits.into_iter().flatten()).collect()
    }

    /// Finds fine groups among the seeds that no previous cluster fits fairly.
    fn seed(&mut self) {
        let mut is_settled = vec![false; self.standings.len()];
        for (row, fit) in self.fits(&self.groups.members()) {
            is_settled[row as usize] = fit >= FAIR_FIT;
            self.standings[row as usize].is_sure = fit >= FIRM_FIT;
        }
        let loose: Vec<u32> = self.seeds().filter(|&row| !is_settled[row as usize]).collect();
        let rows = loose.len() as f32;
        let resolution = (RESOLUTION_FOR_A_ROW * rows).min(RESOLUTION_FOR_A_ROOT * rows.sqrt());
        let resolution = (resolution * self.all.brevity()).max(resolution.clamp(1.0, RESOLUTION_OF_LONG_TEXTS));
        let graph = neighbours::graph(&self.selected, &loose);
        let (find, transpose) = (|| communities::find(graph, resolution), || self.input.patterns.matrix.transpose());
        let (found, postings) = if self.standings.len() < MANY_ROWS {
            // Finding communities is work for one thread, so another gets on with what comes later.
            rayon::join(find, transpose)
        } else {
            // This is the window's peak of memory, so what is quickly made again makes way.
            self.selected = Space::default();
            let found = find();
            let (selected, postings) = rayon::join(|| self.all.on(&self.columns), transpose);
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
        let rows_with = |word: usize| self.postings.line(self.columns[word]);
        let labels = self.input.previous_labels;
        let carries_on = 2 * labels.iter().flatten().count() > labels.len();
        let passes = if carries_on { PASSES_WHEN_CARRYING_ON } else { PASSES_AFRESH };
        let assigner = Assigner { space: &self.selected, rows_with: &rows_with, crowding: self.crowding };
        for _ in 0..passes + self.crowding.further_passes() {
            assigner.reassign(&mut self.standings, &mut self.groups);
        }
    }

    fn joins(&self, rule: Rule, fewest: usize) -> Vec<Join> {
        let members = self.groups.members();
        merge::joins(&Profiles::of(&self.selected, &members), &members, &self.established(), rule, fewest)
    }

    fn join(&mut self, joins: &[Join]) {
        let targets = joining::targets(self.groups.count, joins);
        self.regroup(|group| targets[group as usize]);
    }

    /// Tries the joins that would suit topics far apart, and keeps fewer of them if that leaves a crowd.
    fn merge_alike(&mut self, fewest: usize) {
        let joins = self.joins(Rule::Alike(ALIKE), fewest);
        let (targets, mut tried) = (joining::targets(self.groups.count, &joins), self.groups.clone());
        tried.regroup(|group| targets[group as usize]);
        self.crowding = Crowding::of(&self.all, &tried.members());
        let kept = joins.iter().take_while(|join| join.merit > self.crowding.alike()).count();
        self.join(&joins[..kept]);
    }

    /// Without `stories`, the words decide those.
    fn finish(mut self, fits: &[Fit], stories: Option<Vec<u32>>) -> Clustering {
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
        let members = self.groups.members();
        let (stories, signatures) = rayon::join(
            || stories.unwrap_or_else(|| self.stories(&members)),
            || Profiles::of(&self.all, &members).words.iter().map(signature).collect(),
        );
        Clustering {
            placements: self.groups.of_row.iter().zip(fits).map(placement).collect(),
            signatures,
            stories: stories.into_iter().map(StoryLabel).collect(),
            backdrop: self.backdrop,
            coordinates: Vec::new(),
        }
    }
}
