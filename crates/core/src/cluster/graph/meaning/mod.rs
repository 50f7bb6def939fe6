//! Topics by meaning, once the words have had their say. `docs/methods/meaning.md` explains the steps.
//!
//! Words are exact where posts use the same ones, and they know chatter. Meaning joins what is put in other words.

mod axes;
mod dense;
mod grouping;
mod lexicon;
mod nearest;
mod senses;
mod settling;
mod steadying;
mod wording;

use itertools::Itertools;

use self::grouping::Web;
use self::senses::Senses;
use self::settling::Settling;
use super::Window;
use super::misfits::Fit;
use super::space::Groups;
use super::sparse::Sparse;

/// A topic of words is borne out if this share of its seeds' links stays within it. Those links then count so much more.
const BORNE_OUT: f32 = 0.55;
const AGREEMENT: f32 = 3.0;
/// How much more a link counts within a topic or a story of the previous window, so that they last.
const TOPIC_LOYALTY: f32 = 4.0;
const STORY_LOYALTY: f32 = 2.0;

/// The topics that the words have found.
struct Words {
    of_seed: Groups,
    /// In rows, whether those are seeds or not.
    sizes: Vec<usize>,
    is_borne_out: Vec<bool>,
    is_named: Vec<bool>,
}

impl Window<'_> {
    /// Replaces the groups and the `fits` that the words gave, and returns the story of each new group.
    pub(super) fn regroup_by_meaning(&mut self, fits: &mut [Fit], count: Option<usize>) -> Vec<u32> {
        let senses = Senses::new(&self.all, &self.input.patterns.meanings);
        let links = nearest::links(&senses.vectors);
        let words = self.words(&senses.seeds, &links);

        let before = senses.seeds.iter().map(|&row| *self.input.previous_labels.get(row as usize)?).collect_vec();
        let story_before = |seed: usize| self.input.previous_stories.get(before[seed]?.index());
        let factor = |a: usize, b: usize| {
            let group = &words.of_seed.of_row;
            let agree = group[a].is_some_and(|it| words.is_borne_out[it as usize] && group[b] == Some(it));
            (if agree { AGREEMENT } else { 1.0 })
                * if before[a].is_some() && before[a] == before[b] { TOPIC_LOYALTY } else { 1.0 }
        };
        let mut topics = Web::new(&links, &senses.vectors, factor).topics(count);
        if count.is_none() && !self.input.previous.is_empty() {
            let before = Groups {
                of_row: before.iter().map(|it| it.map(|label| label.0)).collect(),
                count: self.input.previous.len(),
            };
            topics = steadying::steadied(&topics, &before, &senses.vectors);
        }
        let factor =
            |a, b| if story_before(a).is_some() && story_before(a) == story_before(b) { STORY_LOYALTY } else { 1.0 };
        let stories = Web::new(&links, &senses.vectors, factor).stories(&mut topics);

        let settling = Settling::new(&senses, &topics, &words, self.input.patterns, count.is_some());
        self.groups = settling.settle(&self.groups, fits);
        let mut stories_by_meaning = vec![None; self.groups.count];
        let least = grouping::STORIES.least_cosine;
        let of_words =
            settling.fates.iter().map(|fate| Some(stories[fate.filter(|it| it.cosine >= least)?.nearest as usize]));
        for (new, story) in self.groups.regroup(Some).into_iter().zip(stories.iter().copied().map(Some).chain(of_words))
        {
            new.inspect(|&topic| stories_by_meaning[topic as usize] = story);
        }
        // They name groups of the words, which are gone.
        self.standings.iter_mut().for_each(|standing| standing.favoured = None);
        self.completed(&stories_by_meaning[..self.groups.count])
    }

    fn words(&self, seeds: &[u32], links: &Sparse) -> Words {
        let of_row = seeds.iter().map(|&row| self.groups.of_row[row as usize]).collect();
        let of_seed = Groups { of_row, count: self.groups.count };
        let (members, retained) = (self.groups.members(), retention(links, &of_seed));
        Words {
            sizes: members.iter().map(<[_]>::len).collect(),
            is_borne_out: retained.into_iter().map(|share| share > BORNE_OUT).collect(),
            is_named: wording::named(&self.all, &members),
            of_seed,
        }
    }

    /// A topic that only the words have found is in the story of the largest one that they tie it to.
    fn completed(&self, by_meaning: &[Option<u32>]) -> Vec<u32> {
        let members = self.groups.members();
        let by_words = self.stories(&members);
        let mut largest = vec![None; by_words.len()];
        for ((rows, &of_words), story) in members.iter().zip(&by_words).zip(by_meaning) {
            largest[of_words as usize] = largest[of_words as usize].max(story.map(|story| (rows.len(), story)));
        }
        let story =
            |(&own, &of_words): (&Option<u32>, &u32)| own.or(largest[of_words as usize].map(|it| it.1)).ok_or(of_words);
        let mut numbers = foldhash::HashMap::default();
        let number = |story| {
            let next = numbers.len() as u32;
            *numbers.entry(story).or_insert(next)
        };
        by_meaning.iter().zip(&by_words).map(story).map(number).collect()
    }
}

/// The share of each group's links that stays within it.
fn retention(links: &Sparse, groups: &Groups) -> Vec<f32> {
    let (mut weights, group_of) = (vec![(0.0, f32::MIN_POSITIVE); groups.count], |seed: usize| groups.of_row[seed]);
    for (seed, group) in (0..links.count()).filter_map(|seed| Some((seed, group_of(seed)?))) {
        let (within, all) = &mut weights[group as usize];
        for &(other, weight) in links.get(seed) {
            *within += if group_of(other as usize) == Some(group) { weight } else { 0.0 };
            *all += weight;
        }
    }
    weights.into_iter().map(|(within, all)| within / all).collect()
}
