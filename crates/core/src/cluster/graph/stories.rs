//! Which topics make one story.
//!
//! Two topics are tied by the words that both use. They join while the tie, beyond what their sizes alone would give, is
//! a fair part of what holds the looser one together. So the vague topics of a broad subject become one story, and sharp
//! ones stay apart unless they are about the same thing. Topics that are led by the same word always join.

use itertools::{Itertools, izip};

use super::assign::{Assigner, Standing};
use super::joining::{self, Candidate, Node};
use super::space::{Groups, Members, Space};
use super::ties::Ties;
use super::{FAIR_FIT, PASSES_AFRESH, Window};
use crate::cluster::Input;

/// The part of the looser topic's hold that a tie must reach.
const TIED: f32 = 0.06;
/// A large topic has a little of every word, so a tie must be this cosine too, or it would take in all the small ones.
const UNRELATED: f32 = 0.02;
/// How much more a tie counts within a story of the previous window, and how much less between two, so that they last.
const LOYALTY: f32 = 2.0;

impl Window<'_> {
    /// For each group its story, numbered from zero.
    pub(super) fn stories(&self, members: &Members) -> Vec<u32> {
        of_topics(&self.all, members, &self.previous_stories(members))
    }

    /// For each group, the story of the previous window that most of its rows were in.
    fn previous_stories(&self, members: &Members) -> Vec<Option<u32>> {
        let Input { previous_labels, previous_stories, .. } = self.input;
        let of_row = |row: &u32| previous_stories.get((*previous_labels.get(*row as usize)?)?.index()).map(|it| it.0);
        let of_group = |rows: &[u32]| {
            let runs = rows.iter().filter_map(of_row).sorted_unstable().dedup_with_count();
            runs.max().filter(|&(count, _)| 2 * count > rows.len()).map(|(_, story)| story)
        };
        members.iter().map(of_group).collect()
    }

    /// A story knows more words than any of its topics. So a row that fits loosely chooses its story, and then a topic.
    pub(super) fn reassign_by_story(&mut self) {
        let members = self.groups.members();
        let (story_of, fits) = rayon::join(|| self.stories(&members), || self.fits(&members));
        let story = |group: Option<u32>| group.map(|group| story_of[group as usize]);
        let count = story_of.iter().max().map_or(0, |&last| last as usize + 1);
        let mut stories = Groups { of_row: self.groups.of_row.iter().copied().map(story).collect(), count };
        let mut standings: Vec<_> =
            self.standings.iter().map(|it| Standing { favoured: story(it.favoured), is_sure: true }).collect();
        fits.into_iter().for_each(|(row, fit)| standings[row as usize].is_sure = fit >= FAIR_FIT);

        let rows_with = |word: usize| self.postings.line(self.columns[word]);
        let assigner = Assigner { space: &self.selected, rows_with: &rows_with, crowding: self.crowding };
        (0..PASSES_AFRESH).for_each(|_| assigner.reassign(&mut standings, &mut stories));
        let has_moved = |&row: &u32| stories.of_row[row as usize] != story(self.groups.of_row[row as usize]);
        let moved: Vec<u32> = (0..standings.len() as u32).filter(has_moved).collect();
        let is_in_its_story =
            |row: u32, group: u32| story_of.get(group as usize).copied() == stories.of_row[row as usize];
        let choices = assigner.choices(&moved, &self.standings, &self.groups, is_in_its_story).collect::<Vec<_>>();
        for (row, (group, _)) in moved.into_iter().zip(choices) {
            self.groups.of_row[row as usize] = group.or(self.groups.of_row[row as usize]);
        }
    }
}

/// `previous` has the stories that the topics continue.
fn of_topics(space: &Space, topics: &Members, previous: &[Option<u32>]) -> Vec<u32> {
    let Ties { links, holds, leads } = Ties::between(space, topics);
    let links = joining::both_ways(&links, |_| 1.0);
    let node = |(links, &inner, &origin, &lead): (&Vec<_>, &f32, _, _)| Node {
        weight: inner + links.iter().map(|&(_, tie)| tie).sum::<f32>(),
        inner,
        origin,
        lead,
    };
    let nodes: Vec<Node> = izip!(&links, &holds, previous, &leads).map(node).collect();
    let total: f32 = nodes.iter().map(|node| node.weight).sum();
    let merit = |candidate: Candidate| {
        let Candidate::Pair(first, second, tie) = candidate else { return None };
        if first.lead.is_some() && first.lead == second.lead {
            return Some(f32::MAX);
        }
        let factor =
            first.origin.zip(second.origin).map_or(1.0, |(a, b)| if a == b { LOYALTY } else { LOYALTY.recip() });
        let beyond_chance = tie - first.weight * second.weight / total;
        let cosine = factor * beyond_chance / (first.inner * second.inner).sqrt();
        Some(factor * beyond_chance / first.inner.min(second.inner)).filter(|&part| part > TIED && cosine > UNRELATED)
    };
    let (mut numbers, mut count) = (vec![None; topics.count()], 0..);
    let targets = joining::targets(topics.count(), &joining::joins(nodes, links, 0, merit));
    targets.into_iter().flatten().filter_map(|it| *numbers[it as usize].get_or_insert_with(|| count.next())).collect()
}
