//! The place of each row: in a topic by meaning, in a topic of its words, or in none.

use itertools::Itertools;
use ndarray::Axis;

use super::Words;
use super::dense::{self, Dense, cohesion};
use super::grouping::Partition;
use super::senses::Senses;
use super::wording::{self, Fate};
use crate::cluster::graph::FEWEST_ROWS;
use crate::cluster::graph::misfits::Fit;
use crate::cluster::graph::space::Groups;
use crate::matrix::{Patterns, RowIx};
use crate::model::Reason;

/// Chatter can be grouped by meaning too. A group is a topic if the words have placed this share of its rows,
const PLACED_BY_WORDS: f32 = 0.6;
/// or if two of its known vectors have this cosine on average.
/// Among few posts, chatter has less choice of what to group, so the cosine rises with the rows from the first to the second.
const COHESIVE: [(f32, f32); 2] = [(100.0, 0.15), (3000.0, 0.4)];
/// In any case, its vectors need this much of that cosine.
const LEAST_COHESION: f32 = 0.1;
const MOST_ROWS_COMPARED: usize = 256;
/// The cosine to its topic that a row needs, if the words have not placed it.
const WEAK_FIT: f32 = 0.2;

pub struct Settling<'s> {
    senses: &'s Senses<'s>,
    topics: &'s Partition,
    centres: Dense,
    is_real: Vec<bool>,
    /// For each topic of words, the real topic that takes it in, and whether that takes all its rows.
    homes: Vec<Option<(u32, bool)>>,
    pub fates: Vec<Option<Fate>>,
    least_fit: f32,
    has_a_count: bool,
}

impl<'s> Settling<'s> {
    /// With a count, nothing is chatter.
    pub fn new(
        senses: &'s Senses,
        topics: &'s Partition,
        words: &Words,
        patterns: &Patterns,
        has_a_count: bool,
    ) -> Self {
        let of_words = &words.of_seed;
        let sums = dense::sums(&senses.vectors, &topics.members);
        let is_placed = |&&seed: &&u32| {
            of_words.of_row[seed as usize].is_some()
                || patterns.matrix.line(RowIx(senses.seeds[seed as usize])).is_empty()
        };
        let [(few, least), (many, most)] = COHESIVE;
        let cohesive = least + (most - least) * (patterns.count() as f32 / few).log(many / few).clamp(0.0, 1.0);
        let is_real = |(topic, seeds): (usize, &[u32])| {
            let is_cohesive = || {
                let known = seeds.iter().map(|&seed| senses.seeds[seed as usize]).filter(|&row| senses.is_known(row));
                let known = senses.as_known(&known.take(MOST_ROWS_COMPARED).collect_vec());
                cohesion(known.sum_axis(Axis(0)).view(), known.nrows()) >= cohesive
            };
            let is_vouched_for = seeds.iter().filter(is_placed).count() as f32 >= PLACED_BY_WORDS * seeds.len() as f32;
            has_a_count
                || (cohesion(sums.row(topic), seeds.len()) >= LEAST_COHESION && (is_vouched_for || is_cohesive()))
        };
        let is_real = topics.members.iter().enumerate().map(is_real).collect_vec();

        let centres = dense::normalised(sums);
        let fates = wording::fates(of_words, &words.is_named, topics, (&senses.vectors, &centres));
        let fates = fates.into_iter().map(|fate| fate.filter(|it| is_real[it.nearest as usize])).collect_vec();
        let home = |(group, fate): (usize, &Option<Fate>)| {
            // With fewer rows it is a storm of copies, which would swamp any topic.
            let goes = |fate: &Fate| has_a_count || !(fate.stays || words.sizes[group] < FEWEST_ROWS);
            Some((fate.filter(goes)?.nearest, words.is_borne_out[group]))
        };
        let homes = fates.iter().enumerate().map(home).collect();
        let least_fit = if has_a_count { f32::EPSILON } else { WEAK_FIT };
        Self { senses, topics, centres, is_real, homes, fates, least_fit, has_a_count }
    }

    /// The topics by meaning come first, and then those of words.
    pub fn settle(&self, of_words: &Groups, fits: &mut [Fit]) -> Groups {
        let rows = (0..fits.len() as u32).collect_vec();
        let places = dense::in_blocks(&rows, |block| self.places(block, of_words, fits));
        let count = self.centres.nrows() + of_words.count;
        let mut sizes = vec![0; count];
        places.iter().flatten().for_each(|&(topic, _)| sizes[topic as usize] += 1);
        let is_large_enough =
            |&(topic, _): &(u32, f32)| sizes[topic as usize] >= FEWEST_ROWS || topic as usize >= self.centres.nrows();
        let settled = |(place, fit): (Result<(u32, f32), Reason>, &mut Fit)| {
            let place = place.and_then(|it| Some(it).filter(is_large_enough).ok_or(Reason::TooFewAlike));
            *fit = place.map(|(_, cosine)| cosine);
            place.ok().map(|(topic, _)| topic)
        };
        Groups { of_row: places.into_iter().zip(fits).map(settled).collect(), count }
    }

    /// For each row its topic and its cosine to that, or why it has none.
    fn places(&self, rows: &[u32], of_words: &Groups, fits: &[Fit]) -> Vec<Result<(u32, f32), Reason>> {
        let seed_of = |row: u32| self.senses.seeds.binary_search(&row).ok();
        let others = self.senses.of(&rows.iter().copied().filter(|&row| seed_of(row).is_none()).collect_vec());
        let cosines = dense::cosines(others.view(), &self.centres);
        let mut others = others.rows().into_iter().zip(cosines.rows());
        let place = |&row: &u32| {
            let (group, fit) = (of_words.of_row[row as usize], fits[row as usize]);
            let home = group.and_then(|group| self.homes[group as usize]);
            let (vector, own) = match seed_of(row) {
                Some(seed) => (self.senses.vectors.row(seed), Some(self.topics.of_seed[seed])),
                None => {
                    let (vector, cosines) = others.next().expect("each row that is no seed has a vector");
                    (vector, home.filter(|it| it.1).map(|it| it.0).or_else(|| dense::highest(cosines)))
                }
            };
            let placed = |topic: u32| (topic, vector.dot(&self.centres.row(topic as usize)).clamp(0.0, 1.0));
            let real = own.filter(|&topic| self.is_real[topic as usize]).map(placed);
            let fitting = real.filter(|&(_, cosine)| cosine >= self.least_fit);
            let reason = match fit {
                Err(Reason::NoSelectedFeatures) if self.senses.is_known(row) => Reason::Chatter,
                fit => fit.err().unwrap_or(Reason::WeakFit),
            };
            match (group, home) {
                (Some(group), None) if !self.has_a_count => fit.map(|fit| (self.centres.nrows() as u32 + group, fit)),
                (_, Some((home, _))) => Ok(fitting.unwrap_or_else(|| placed(home))),
                _ => fitting.ok_or(if real.is_some() { Reason::WeakFit } else { reason }),
            }
        };
        rows.iter().map(place).collect()
    }
}
