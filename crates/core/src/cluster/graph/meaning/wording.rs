//! What becomes of each topic that the words have found, beside the topics by meaning.

use itertools::Itertools;

use super::dense::{self, Dense};
use super::grouping::Partition;
use crate::cluster::graph::FEWEST_ROWS;
use crate::cluster::graph::space::{Groups, Members, Space};
use crate::cluster::graph::sums::in_parts;

/// A topic of words stays by itself if its vectors have this cohesion, and less than that cosine to its nearest.
const TIGHT: f32 = 0.35;
const AKIN: f32 = 0.4;
/// A word names a topic if this share of its rows has it, and it has that share of the word's uses.
const NAMING_SHARE: f32 = 0.6;
const OWNED: f32 = 0.8;
/// A model does not know a name if no topic has this share of its rows, and they are less than that share of theirs.
const GATHERED: f32 = 0.6;
const PURE: f32 = 0.5;

#[derive(Clone, Copy)]
pub struct Fate {
    /// The topic by meaning that has most of its seeds, and the cosine between the two.
    pub nearest: u32,
    pub cosine: f32,
    pub stays: bool,
}

/// For each topic of words that has seeds. `of_words` has those of the seeds.
pub fn fates(
    of_words: &Groups,
    is_named: &[bool],
    topics: &Partition,
    (vectors, centres): (&Dense, &Dense),
) -> Vec<Option<Fate>> {
    let members = of_words.members();
    let sums = dense::sums(vectors, &members);
    let fate = |(group, seeds): (usize, &[u32])| {
        let counts = topics.shares(seeds).collect_vec();
        let (&(most, nearest), sum, size) = (counts.iter().max()?, sums.row(group), seeds.len() as f32);
        let cosine = sum.dot(&centres.row(nearest as usize)) / sum.dot(&sum).sqrt().max(f32::EPSILON);
        let share =
            |&(count, topic): &(usize, u32)| count.pow(2) as f32 / topics.members.get(topic as usize).len() as f32;
        let is_unknown =
            is_named[group] && (most as f32) < GATHERED * size && counts.iter().map(share).sum::<f32>() < PURE * size;
        let is_apart = cosine < AKIN && dense::cohesion(sum, seeds.len()) >= TIGHT;
        Some(Fate { nearest, cosine, stays: is_unknown || is_apart })
    };
    members.iter().enumerate().map(fate).collect()
}

/// Whether each group has a word of its own.
pub fn named(space: &Space, members: &Members) -> Vec<bool> {
    let parts = in_parts(members.count(), space.width(), |some, sums| {
        let is_named = |rows: &[u32]| {
            rows.iter().for_each(|&row| sums.extend(space.words(row).iter().map(|word| (word.0, 1.0))));
            let is_a_name = |&(word, count): &(u32, f32)| {
                count >= (NAMING_SHARE * rows.len() as f32).max(OWNED * space.uses[word as usize] as f32)
            };
            sums.drain().filter(is_a_name).count() > 0 && rows.len() >= FEWEST_ROWS
        };
        some.map(|group| members.get(group)).map(is_named).collect_vec()
    });
    parts.concat()
}
