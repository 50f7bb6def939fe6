//! Taking out the rows that do not belong, and giving storms of copies their own clusters.
//!
//! Copies count once in every other step, so a storm would go wherever one post may, and swamp that topic.

use super::chatter::{self, Bond};
use super::merge::{self, Profiles, Rule};
use super::space::Members;
use super::variants::{self, Variant};
use super::{FEWEST_ROWS, FIRM_FIT, WEAK_FIT, Window, joining};
use crate::model::Reason;

/// So many copies of one row are a cluster even if nothing else is like them.
const STORM_COPIES: u32 = 5;
/// What a storm needs if it lacks its group's subject.
const STORM_FIT: f32 = 0.25;
/// The cosine from which two storms are one cluster.
const STORMS_ALIKE: f32 = 0.3;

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
        let cohesions = chatter::cohesions(&self.all, &self.postings, &self.input.patterns.features, &members);
        let topics = chatter::topics(&cohesions, &self.established());
        let weights = &self.input.patterns.weights;
        for ((rows, cohesion), is_topic) in members.iter().zip(cohesions).zip(topics) {
            let all_copies: u32 = rows.iter().map(|&row| weights[row as usize]).sum();
            let belongs = |((&row, &fit), &bond): ((&u32, &f32), &Bond)| {
                let copies = weights[row as usize];
                let least = match bond {
                    _ if strictness == Strictness::Placing => WEAK_FIT,
                    Bond::Incidental => FIRM_FIT,
                    _ if copies < STORM_COPIES => WEAK_FIT,
                    _ if copies > all_copies / 2 => FIRM_FIT,
                    Bond::SomeWords => STORM_FIT,
                    Bond::Subject => WEAK_FIT,
                };
                fit >= least
            };
            let belonging: Vec<bool> = rows.iter().zip(&cohesion.fits).zip(&cohesion.bonds).map(belongs).collect();
            let has_its_hashtag = |row: u32| cohesion.hashtag.is_some_and(|it| self.all.words(row).contains(&it));
            let is_too_small = belonging.iter().filter(|&&belongs| belongs).count() < FEWEST_ROWS;
            for ((&row, &fit), belongs) in rows.iter().zip(&cohesion.fits).zip(belonging) {
                fits[row as usize] = match () {
                    () if !belongs && rows.len() >= FEWEST_ROWS => Err(Reason::WeakFit),
                    () if is_too_small => Err(Reason::TooFewAlike),
                    () if strictness == Strictness::Topics && !is_topic && !has_its_hashtag(row) => {
                        Err(Reason::Chatter)
                    }
                    () => Ok(fit),
                };
            }
        }
        self.groups.of_row.iter_mut().zip(&fits).for_each(|(group, fit)| *group = group.filter(|_| fit.is_ok()));
        fits
    }

    /// Gives each storm that has no topic a cluster, with the other wordings of it.
    pub(super) fn add_storms(&mut self, fits: &mut [Fit]) {
        let weights = &self.input.patterns.weights;
        let says_something = |row: u32| self.all.words(row).iter().any(|&word| !self.all.is_muted(word));
        let is_storm = |&row: &u32| weights[row as usize] >= STORM_COPIES && fits[row as usize].is_err();
        let rows: Vec<u32> = (0..weights.len() as u32).filter(is_storm).filter(|&row| says_something(row)).collect();
        let variants = variants::of_storms(&self.all, &self.postings, &rows);
        let storms = Members { starts: (0..=rows.len()).collect(), items: rows };
        let (profiles, established) = (Profiles::of(&self.all, &storms), vec![false; storms.count()]);
        let joins = merge::joins(&profiles, &storms, &established, Rule::Alike(STORMS_ALIKE), 0);
        for (&row, target) in storms.items.iter().zip(joining::targets(storms.count(), &joins)) {
            self.groups.of_row[row as usize] = target.map(|target| self.groups.count as u32 + target);
            fits[row as usize] = Ok(1.0);
        }
        self.groups.count += storms.count();
        for Variant { row, of, cosine } in variants {
            if !fits[row as usize].is_ok_and(|fit| fit >= cosine) {
                (self.groups.of_row[row as usize], fits[row as usize]) = (self.groups.of_row[of as usize], Ok(cosine));
            }
        }
    }
}
