//! Taking out the rows that do not belong, and giving storms of copies their own clusters.
//!
//! Copies count once in every other step, so a storm would go wherever one post may, and swamp that topic.

use std::cmp::Reverse;

use foldhash::HashMap;
use itertools::izip;

use super::chatter::{self, Bond, Chattiness};
use super::space::Groups;
use super::variants::{self, Variant};
use super::{FEWEST_ROWS, FEWEST_ROWS_OF_A_BANNER, FIRM_FIT, WEAK_FIT, Window};
use crate::matrix::ColumnIx;
use crate::model::Reason;

/// So many copies of one row are a cluster even if nothing else is like them.
const STORM_COPIES: u32 = 5;
const MOST_ROWS_COMPARED: usize = 64;
/// The cosine from which two shared words link rows.
const LINKED: f32 = 0.3;
/// A group's subject is a name if this share of its rows is linked. Otherwise it is only a word that they all use.
const KNIT: f32 = 0.75;

/// What a row needs to stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// Any fit at all.
    Placing,
    /// More than an incidental word too.
    Bonds,
    /// A group that is no chatter too.
    Topics,
}

/// A row's cosine to its group, or why it has none.
pub type Fit = Result<f32, Reason>;

impl Window<'_> {
    /// Takes away the rows that fit nothing.
    pub(super) fn drop_misfits(&mut self, strictness: Strictness) -> Vec<Fit> {
        let ungrouped = |words: &[_]| if words.is_empty() { Reason::NoSelectedFeatures } else { Reason::TooFewAlike };
        let mut fits: Vec<Fit> = self.selected.words.iter().map(|words| Err(ungrouped(words))).collect();

        let members = self.groups.members();
        let cohesions =
            chatter::cohesions(&self.all, &self.postings, &self.input.patterns.features, &members, self.crowding);
        let chattiness =
            if strictness == Strictness::Topics { Chattiness::of(&cohesions) } else { Chattiness::default() };
        let weights = &self.input.patterns.weights;
        let mut homes = HashMap::<ColumnIx, (f32, u32)>::default();
        for (group, (rows, cohesion, is_established)) in (0..).zip(izip!(members.iter(), cohesions, self.established()))
        {
            let all_copies: u32 = rows.iter().map(|&row| weights[row as usize]).sum();
            let has_its_hashtag = |row: u32| cohesion.hashtag.is_some_and(|it| self.all.words(row).contains(&it));
            let belongs = |(&row, &fit, bond): (&u32, &f32, &Bond)| {
                let copies = weights[row as usize];
                let least = match () {
                    () if strictness == Strictness::Placing => WEAK_FIT,
                    () if copies >= STORM_COPIES && copies > all_copies / 2 => FIRM_FIT,
                    () if bond.has_subject || has_its_hashtag(row) => WEAK_FIT,
                    () if copies >= STORM_COPIES || bond.evidence < chattiness.least_evidence(rows.len()) => FIRM_FIT,
                    () => WEAK_FIT,
                };
                fit >= least
            };
            let belonging: Vec<bool> = izip!(rows, &cohesion.fits, &cohesion.bonds).map(belongs).collect();
            let is_too_small = belonging.iter().filter(|&&belongs| belongs).count() < FEWEST_ROWS;
            let is_topic = strictness != Strictness::Topics || cohesion.is_topic(chattiness, is_established);
            for (&row, &fit, belongs) in izip!(rows, &cohesion.fits, belonging) {
                fits[row as usize] = match () {
                    () if rows.len() < FEWEST_ROWS => Err(Reason::TooFewAlike),
                    () if !is_topic && (!has_its_hashtag(row) || is_too_small) => Err(Reason::Chatter),
                    () if !belongs => Err(Reason::WeakFit),
                    () if is_too_small => Err(Reason::TooFewAlike),
                    () => Ok(fit),
                };
            }
            let subject = cohesion.subject.filter(|_| is_topic && !is_too_small);
            let is_named = subject.is_some_and(|(_, uses)| uses >= FEWEST_ROWS_OF_A_BANNER);
            let is_doubted = chattiness.is_high()
                && cohesion.hashtag.is_none()
                && !subject.is_some_and(|(word, _)| self.all.is_banner(word.0));
            let is_cut = is_doubted && self.keep_knit_parts(rows, is_named, &mut fits);
            if let Some((word, uses)) = subject.filter(|_| !is_cut && (is_named || !is_doubted)) {
                let home = homes.entry(word).or_insert((uses, group));
                *home = if uses > home.0 { (uses, group) } else { *home };
            }
        }
        self.groups.of_row.iter_mut().zip(&fits).for_each(|(group, fit)| *group = group.filter(|_| fit.is_ok()));
        self.rehome(&mut fits, &homes);
        fits
    }

    /// Among chatter, a few rows or two unrelated stories can hang together by one word. So a small group is cut into
    /// the parts whose rows are linked by two. Says whether it was.
    fn keep_knit_parts(&mut self, rows: &[u32], is_named: bool, fits: &mut [Fit]) -> bool {
        let mut loose: Vec<u32> = rows.iter().copied().filter(|&row| fits[row as usize].is_ok()).collect();
        let count = loose.len();
        if count > MOST_ROWS_COMPARED {
            return false;
        }
        let are_linked = |row: u32, other: u32| {
            let (words, cosine) = self.all.overlap(row, other);
            words > 2 || (words == 2 && cosine >= LINKED)
        };
        let mut parts = Vec::new();
        while let Some(first) = loose.pop() {
            let (mut part, mut searched) = (vec![first], 0);
            while let Some(&row) = part.get(searched) {
                part.extend(loose.extract_if(.., |other| are_linked(row, *other)));
                searched += 1;
            }
            parts.push(part);
        }
        parts.sort_by_key(|part| Reverse(part.len()));
        if is_named && parts.first().is_some_and(|part| part.len() as f32 >= KNIT * count as f32) {
            return false;
        }
        for (rank, part) in parts.iter().enumerate() {
            if part.len() < FEWEST_ROWS {
                part.iter().for_each(|&row| fits[row as usize] = Err(Reason::WeakFit));
            } else if rank > 0 {
                part.iter().for_each(|&row| self.groups.of_row[row as usize] = Some(self.groups.count as u32));
                self.groups.count += 1;
            }
        }
        true
    }

    /// Gives a row that was taken out to a topic whose subject it has. `homes` has the topic that uses a subject most.
    fn rehome(&mut self, fits: &mut [Fit], homes: &HashMap<ColumnIx, (f32, u32)>) {
        let (weights, mut has_come) = (&self.input.patterns.weights, vec![false; self.groups.count]);
        for row in (0..fits.len()).filter(|&row| fits[row].is_err() && weights[row] < STORM_COPIES) {
            let offers = self.all.words(row as u32).iter().filter_map(|word| homes.get(word));
            let home = offers.min_by(|a, b| a.0.total_cmp(&b.0)).map(|&(_, group)| group);
            self.groups.of_row[row] = home.inspect(|&group| has_come[group as usize] = true);
        }
        let changed = self.groups.of_row.iter().map(|group| group.filter(|&group| has_come[group as usize]));
        for (row, fit) in self.fits(&Groups { of_row: changed.collect(), count: self.groups.count }.members()) {
            fits[row as usize] = fits[row as usize].or(Ok(fit));
        }
    }

    /// Gives each storm that has no topic a cluster, with the other wordings of it.
    pub(super) fn add_storms(&mut self, fits: &mut [Fit]) {
        let weights = &self.input.patterns.weights;
        let says_something = |row: u32| self.all.words(row).iter().any(|&word| !self.all.is_muted(word));
        let is_storm = |&row: &u32| weights[row as usize] >= STORM_COPIES && fits[row as usize].is_err();
        let mut storms: Vec<u32> =
            (0..weights.len() as u32).filter(is_storm).filter(|&row| says_something(row)).collect();
        storms.sort_by_key(|&row| Reverse(weights[row as usize]));
        for (&storm, variants) in storms.iter().zip(variants::of_storms(&self.all, &self.postings, &storms)) {
            // It may have become a variant of a larger storm.
            let group = self.groups.of_row[storm as usize].unwrap_or_else(|| {
                self.groups.count += 1;
                self.groups.count as u32 - 1
            });
            for Variant { row, cosine } in [Variant { row: storm, cosine: 1.0 }].into_iter().chain(variants) {
                if !fits[row as usize].is_ok_and(|fit| fit >= cosine) {
                    (self.groups.of_row[row as usize], fits[row as usize]) = (Some(group), Ok(cosine));
                }
            }
        }
    }
}
