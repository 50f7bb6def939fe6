//! How strongly topics are tied by the words that they both use.

use super::space::{Members, Space};
use super::sparse::{Entry, Sparse, keep_heaviest};
use super::{FEWEST_ROWS, SUBJECT_SHARE};
use crate::matrix::ColumnIx;

const LEAD_SHARE: f32 = 0.7;
/// Longer texts are led by everyday words.
const BRIEF: f32 = 0.5;
const MOST_SUBJECTS: usize = 8;
const TOPICS_FOR_A_WORD: usize = 48;
const MOST_TIES: usize = 128;

pub struct Ties {
    pub links: Sparse,
    /// Each topic's tie to itself.
    pub holds: Vec<f32>,
    /// The word that most of a topic's rows have, if it is all over the window.
    pub leads: Vec<Option<u32>>,
}

impl Ties {
    pub fn between(space: &Space, topics: &Members) -> Self {
        let (usage, subjects) = usage(space, topics);
        let postings = usage.transpose(space.width()).heaviest(TOPICS_FOR_A_WORD);
        let ties = Sparse::build(topics.count(), 2 * topics.count(), |topic, sums, ties| {
            let (start, count) = (ties.len(), topics.count());
            for &(word, weight) in usage.get(topic) {
                let others = postings.get(word as usize);
                sums.extend(others.iter().map(|&(other, theirs)| (other, weight * theirs)));
                // Any two topics may share a word by accident, so the strongest counts only if it is the subject of both.
                let is_subject = |topic: usize| subjects.get(topic).iter().any(|it| it.0 == word);
                let (is_own_subject, strongest) = (is_subject(topic), &mut sums.unlisted()[count..]);
                for &(other, theirs) in others.iter().filter(|it| !(is_own_subject && is_subject(it.0 as usize))) {
                    strongest[other as usize] = strongest[other as usize].max(weight * theirs);
                }
            }
            ties.extend(sums.drain());
            let strongest = &mut sums.unlisted()[count..];
            let mut found = ties.split_off(start);
            found.iter_mut().for_each(|(other, tie)| *tie -= std::mem::take(&mut strongest[*other as usize]));
            ties.extend(found.into_iter().filter(|&(other, tie)| other as usize != topic && tie > 0.0));
            keep_heaviest(ties, start, MOST_TIES);
        });
        let hold = |words: &[_]| words.iter().map(|&(_, weight)| weight * weight).sum::<f32>().max(f32::EPSILON);
        let lead = |(rows, subjects): (&[u32], &[Entry])| {
            let uses = |word: u32| space.uses[word as usize];
            let (word, count) =
                subjects.iter().copied().max_by_key(|&(word, count)| (count as u32, uses(word), word))?;
            (space.is_banner(word) && space.brevity() >= BRIEF && count >= LEAD_SHARE * rows.len() as f32)
                .then_some(word)
        };
        Self {
            links: ties,
            holds: usage.iter().map(hold).collect(),
            leads: topics.iter().zip(subjects.iter()).map(lead).collect(),
        }
    }
}

/// The summed weight of each word in each topic, less for words that the whole window uses much; and the subjects.
fn usage(space: &Space, topics: &Members) -> (Sparse, Sparse) {
    let mut usage = Sparse::build(topics.count(), space.width(), |topic, sums, words| {
        space.rows(topics.get(topic)).for_each(|row| sums.extend(row));
        words.extend(sums.drain());
    });
    let subjects = Sparse::build(topics.count(), space.width(), |topic, sums, words| {
        let rows = topics.get(topic);
        rows.iter().for_each(|&row| sums.extend(space.words(row).iter().map(|word| (word.0, 1.0))));
        let start = words.len();
        // All the words of a storm are in all its rows.
        let is_telling =
            |word, count| !space.is_muted(ColumnIx(word)) && (count >= FEWEST_ROWS as f32 || space.is_banner(word));
        sums.drain_into(words, |word, count| count >= SUBJECT_SHARE * rows.len() as f32 && is_telling(word, count));
        keep_heaviest(words, start, MOST_SUBJECTS);
    });
    let mut totals = vec![0.0f32; space.width()];
    usage.items.iter().for_each(|&(word, weight)| totals[word as usize] += weight);
    usage.items.iter_mut().for_each(|(word, weight)| *weight /= totals[*word as usize].sqrt().sqrt());
    (usage, subjects)
}
