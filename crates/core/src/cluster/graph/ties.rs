//! How strongly topics are tied by the words that they both use.

use super::space::{Members, Space};
use super::sparse::{Entry, Sparse, keep_heaviest};
use super::sums::in_parts;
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
        let ties = Sparse::stacked(in_parts(topics.count(), topics.count(), |some, sums| {
            let (mut ties, mut strongest) = (Sparse::default(), vec![0.0f32; topics.count()]);
            for topic in some {
                for &(word, weight) in usage.get(topic) {
                    let others = postings.get(word as usize).iter().map(|&(other, theirs)| (other, weight * theirs));
                    // Any two topics may share a word by accident, so the strongest counts only if it is the subject of both.
                    let is_subject = |topic: usize| subjects.get(topic).iter().any(|it| it.0 == word);
                    let mut note = |&(other, tie): &Entry| {
                        let strongest = &mut strongest[other as usize];
                        *strongest = if tie > *strongest { tie } else { *strongest };
                    };
                    match others.len() {
                        1 => {}
                        _ if !is_subject(topic) => sums.extend(others.inspect(note)),
                        _ => sums.extend(others.inspect(|it| _ = (!is_subject(it.0 as usize)).then(|| note(it)))),
                    }
                }
                let start = ties.items.len();
                let found =
                    sums.drain().map(|(other, tie)| (other, tie - std::mem::take(&mut strongest[other as usize])));
                ties.items.extend(found.filter(|&(other, tie)| other as usize != topic && tie > 0.0));
                keep_heaviest(&mut ties.items, start, MOST_TIES);
                ties.end_list();
            }
            ties
        }));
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
    let width = space.width();
    // Beside each word's sum lies its count.
    let parts = in_parts(topics.count(), 2 * width, |some, sums| {
        let (mut usage, mut subjects) = (Sparse::default(), Sparse::default());
        for rows in some.map(|topic| topics.get(topic)) {
            for row in space.rows(rows) {
                sums.extend(row.clone().map(|(word, weight)| (2 * word, weight)));
                row.for_each(|(word, _)| sums.unlisted()[2 * word as usize + 1] += 1.0);
            }
            let (first_word, first_subject) = (usage.items.len(), subjects.items.len());
            usage.items.extend(sums.drain().map(|(at, weight)| (at / 2, weight)));
            let count = |&(word, _): &Entry| (word, std::mem::take(&mut sums.unlisted()[2 * word as usize + 1]));
            // All the words of a storm are in all its rows.
            let is_telling =
                |word, count| !space.is_muted(ColumnIx(word)) && (count >= FEWEST_ROWS as f32 || space.is_banner(word));
            let is_subject =
                |&(word, count): &Entry| count >= SUBJECT_SHARE * rows.len() as f32 && is_telling(word, count);
            subjects.items.extend(usage.items[first_word..].iter().map(count).filter(is_subject));
            keep_heaviest(&mut subjects.items, first_subject, MOST_SUBJECTS);
            usage.end_list();
            subjects.end_list();
        }
        (usage, subjects)
    });
    let (usage, subjects) = parts.into_iter().unzip();
    let (mut usage, subjects) = (Sparse::stacked(usage), Sparse::stacked(subjects));
    let mut totals = vec![0.0f32; space.width()];
    usage.items.iter().for_each(|&(word, weight)| totals[word as usize] += weight);
    usage.items.iter_mut().for_each(|(word, weight)| *weight /= totals[*word as usize].sqrt().sqrt());
    (usage, subjects)
}
