//! Gives each row to the group most likely to have written it, by a multinomial model of words.

use wide::{f32x4, u32x4};

use super::BANNER_SHARE;
use super::crowding::Crowding;
use super::space::{Groups, Space};
use super::sparse::{Sparse, keep_heaviest};
use super::sums::in_parts;
use crate::matrix::{ColumnIx, Ix, RowIx};

/// The count that a group is credited with for every word.
pub const SMOOTHING: f32 = 0.15;
const GROUPS_FOR_A_WORD: usize = 24;
/// The logarithm of how much likelier another group must be for a row to leave its previous cluster.
pub(super) const LOYALTY: f32 = 4.0;
/// A row that leads by this much in one pass is left out of the later ones.
pub(super) const SURE_LEAD: f32 = 8.0;
/// A word is no evidence for a group that has it under this share as often as the group that has it most.
/// Such uses are mostly rows that were misplaced, and they would hold each other there.
const STRAY_SHARE: f32 = 0.05;
/// A word that is all over the window is still one group's own if that group has this share of its uses.
const OWNER_SHARE: f32 = 0.8;
/// Beyond this count of a word, one row more or less makes no difference.
pub(super) const SMALL_COUNTS: usize = 16;
/// Fine enough to tell the evidence of all small counts apart.
const STEPS_IN_A_UNIT: f32 = 32.0;
const STEPS: usize = 256;
/// What is left of a word that only the row itself gives its group, so that the group still runs.
const TRACE: f32 = 0.001;
const LANES: usize = 4;

/// The rows that have a word.
type RowsWith<'a> = &'a (dyn Fn(usize) -> &'a [RowIx] + Sync);

/// What is known of a row from earlier passes and windows.
#[derive(Clone, Copy)]
pub struct Standing {
    /// The group that its cluster of the previous window has become.
    pub favoured: Option<u32>,
    pub is_sure: bool,
}

/// What the groups' rows say of their words.
struct Model {
    /// For each word, how much likelier the groups that use it most are to write it, as a logarithm.
    evidence: Sparse,
    /// For each step of evidence, the part of it that is owed to the word's last use.
    last_use: [f32; STEPS],
    /// For each group, the logarithms of its prior and of its smoothed count of words. The last is nobody.
    logs: Vec<(f32, f32)>,
}

pub fn evidence_of(count: f32) -> f32 {
    (count / SMOOTHING).ln_1p()
}

#[inline]
fn step_of(evidence: f32) -> usize {
    usize::from((evidence * STEPS_IN_A_UNIT) as u8)
}

impl Model {
    fn new(space: &Space, rows_with: RowsWith, groups: &Groups, crowding: Crowding) -> Self {
        let nobody = groups.count as u32;
        let group_of: Vec<u32> = groups.of_row.iter().map(|group| group.unwrap_or(nobody)).collect();
        let mut totals = vec![(0u32, 0usize); groups.count + 1];
        for (words, &group) in space.words.iter().zip(&group_of) {
            let (rows, all_words) = &mut totals[group as usize];
            (*rows, *all_words) = (*rows + 1, *all_words + words.len());
        }
        let (unseen, power) = (SMOOTHING * space.width() as f32, crowding.size_power());
        let logs =
            totals.iter().map(|&(rows, words)| (power * (rows.max(1) as f32).ln(), (words as f32 + unseen).ln()));

        let small: [f32; SMALL_COUNTS] = std::array::from_fn(|count| evidence_of(count as f32));
        let mut last_use = [0.0; STEPS];
        small.windows(2).for_each(|pair| last_use[step_of(pair[1])] = pair[1] - pair[0].max(TRACE));
        let stray_share = STRAY_SHARE * space.brevity();
        let evidence = Sparse::build(space.width(), groups.count + 1, |word, sums, entries| {
            let start = entries.len();
            sums.extend(rows_with(word).iter().map(|row| (group_of[row.index()], 1.0)));
            // Nobody has no evidence, so it can stand for a missing group and fill up lanes.
            sums.unlisted()[nobody as usize] = 0.0;
            // All the topics of an event have its hashtag, and the largest must not draw their rows by it.
            let (most, all) = (sums.largest(), rows_with(word).len() as f32);
            let is_shared = all >= BANNER_SHARE * group_of.len() as f32 && most < OWNER_SHARE * all;
            let least = if is_shared { 1.0 } else { (stray_share * most).max(1.0) };
            sums.drain_into(entries, |_, count| count >= least);
            keep_heaviest(entries, start, GROUPS_FOR_A_WORD);
            for (_, count) in &mut entries[start..] {
                *count = small.get(*count as usize).copied().unwrap_or_else(|| evidence_of(*count));
            }
        });
        Self { evidence, last_use, logs: logs.collect() }
    }

    /// The likeliest group, and its lead over the next.
    ///
    /// Much of a window's time is spent here, so no loop has a branch that a processor would have to guess.
    fn likeliest(
        &self,
        words: &[ColumnIx],
        own: Option<u32>,
        favoured: Option<u32>,
        may_run: impl Fn(u32) -> bool,
        sums: &mut [f32],
        met: &mut Vec<u32>,
    ) -> (Option<u32>, f32) {
        let nobody = self.logs.len() as u32 - 1;
        let [own, favoured] = [own, favoured].map(|group| group.unwrap_or(nobody));
        met.resize(met.len().max(words.len() * GROUPS_FOR_A_WORD + LANES), 0);
        // A row is no evidence for its own place, or it would never leave a small group.
        let (mut own_evidence, mut count, met) = (0.0, 0, &mut met[..]);
        for word in words {
            let evidence = self.evidence.get(word.index());
            for (&(group, evidence), met) in evidence.iter().zip(&mut met[count..]) {
                sums[group as usize] += evidence;
                *met = group;
            }
            count += evidence.len();
            let for_own = std::mem::take(&mut sums[own as usize]);
            own_evidence += for_own - self.last_use[step_of(for_own)];
        }
        sums[own as usize] = own_evidence;
        met[count..][..LANES].fill(nobody);
        sums[favoured as usize] += if sums[favoured as usize] > 0.0 { LOYALTY } else { 0.0 };

        let (length, logs) = (f32x4::splat(words.len() as f32), &self.logs[..sums.len()]);
        let mut race = Race::default();
        for &groups in met[..count.next_multiple_of(LANES)].as_chunks::<LANES>().0 {
            // A group's evidence is taken where it is first met, and elsewhere it does not run.
            let take = |group: u32| Some(std::mem::take(&mut sums[group as usize])).filter(|_| may_run(group));
            let evidence = f32x4::from_array(groups.map(take).map(Option::unwrap_or_default));
            let priors = f32x4::from_array(groups.map(|group| logs[group as usize].0));
            let all_words = f32x4::from_array(groups.map(|group| logs[group as usize].1));
            let scores = evidence + priors - length * all_words;
            race.enter(groups, evidence.simd_eq(f32x4::ZERO).select(f32x4::splat(f32::MIN), scores));
        }
        race.result()
    }
}

/// The two highest scores of each lane.
#[derive(smart_default::SmartDefault)]
struct Race {
    winners: u32x4,
    #[default(f32x4::splat(f32::MIN))]
    best: f32x4,
    #[default(f32x4::splat(f32::MIN))]
    second: f32x4,
}

impl Race {
    #[inline(always)]
    fn enter(&mut self, groups: [u32; LANES], scores: f32x4) {
        self.winners = scores.simd_gt(self.best).to_bits().select(u32x4::from_array(groups), self.winners);
        self.second = self.second.fast_max(scores.fast_min(self.best));
        self.best = self.best.fast_max(scores);
    }

    #[inline(always)]
    fn result(&self) -> (Option<u32>, f32) {
        let highest = |lanes: f32x4| lanes.to_array().into_iter().fold(f32::MIN, |a, b| if a > b { a } else { b });
        let top = highest(self.best);
        let leads = self.best.simd_eq(f32x4::splat(top));
        let (lane, is_tied) = (leads.to_bitmask().trailing_zeros() as usize, !leads.to_bitmask().is_power_of_two());
        let lead = if is_tied { 0.0 } else { top - highest(leads.select(self.second, self.best)) };
        ((top > f32::MIN).then(|| self.winners.to_array()[lane]), lead)
    }
}

/// The rows that are assigned, and how.
#[derive(Clone, Copy)]
pub struct Assigner<'a> {
    pub space: &'a Space<'a>,
    pub rows_with: RowsWith<'a>,
    pub crowding: Crowding,
}

impl Assigner<'_> {
    /// One pass over the rows that are not sure.
    pub fn reassign(self, standings: &mut [Standing], groups: &mut Groups) {
        let open: Vec<u32> = (0..standings.len() as u32).filter(|&row| !standings[row as usize].is_sure).collect();
        let choices = self.choices(&open, standings, groups, |_, _| true);
        for (row, (group, lead)) in open.into_iter().zip(choices) {
            groups.of_row[row as usize] = group;
            standings[row as usize].is_sure = group.is_some() && lead >= SURE_LEAD;
        }
    }

    /// For each of `rows`, the likeliest group of those that it `may_join`, and that group's lead over the next.
    pub fn choices<MayJoin: Fn(u32, u32) -> bool + Sync>(
        self,
        rows: &[u32],
        standings: &[Standing],
        groups: &Groups,
        may_join: MayJoin,
    ) -> impl Iterator<Item = (Option<u32>, f32)> + use<MayJoin> {
        let model = Model::new(self.space, self.rows_with, groups, self.crowding);
        let parts = in_parts(rows.len(), groups.count + 1, |part, sums| {
            let mut met = Vec::new();
            let choose = |at: usize| {
                let words = |ahead: usize| rows.get(at + ahead).map_or(&[][..], |&row| self.space.words(row));
                words(3).iter().for_each(|word| model.evidence.prefetch_start(word.index()));
                words(1).iter().for_each(|word| model.evidence.prefetch(word.index()));
                let (own, favoured) = (groups.of_row[rows[at] as usize], standings[rows[at] as usize].favoured);
                model.likeliest(words(0), own, favoured, |group| may_join(rows[at], group), sums.unlisted(), &mut met)
            };
            part.map(choose).collect::<Vec<_>>()
        });
        parts.into_iter().flatten()
    }
}
