//! Gives each row to the group most likely to have written it, by a multinomial model of words.

use super::space::{Groups, Space};
use super::sparse::{Entry, Sparse, Sums, in_parts, keep_heaviest};

/// The count that a group is credited with for every word.
const SMOOTHING: f32 = 0.15;
/// The power of a group's size that serves as its prior. At 1, large groups swallow short posts.
const SIZE_POWER: f32 = 0.5;
const GROUPS_FOR_A_WORD: usize = 24;
/// The logarithm of how much likelier another group must be for a row to leave its previous cluster.
const LOYALTY: f32 = 4.0;
/// A row that leads by this much in one pass is left out of the later ones.
const SURE_LEAD: f32 = 8.0;
/// Beyond this count of a word, one row more or less makes no difference.
const SMALL_COUNTS: usize = 16;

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
    small_evidence: [f32; SMALL_COUNTS],
    /// For each group, the logarithms of its prior and of its smoothed count of words.
    logs: Vec<(f32, f32)>,
}

fn evidence_of(count: f32) -> f32 {
    (count / SMOOTHING).ln_1p()
}

impl Model {
    fn new(space: &Space, postings: &Sparse, groups: &Groups) -> Self {
        let mut totals = vec![(0u32, 0usize); groups.count];
        for (words, group) in space.rows.lines().zip(&groups.of_row) {
            if let Some(group) = group {
                let (rows, all_words) = &mut totals[*group as usize];
                (*rows, *all_words) = (*rows + 1, *all_words + words.len());
            }
        }
        let unseen = SMOOTHING * space.width as f32;
        let logs = totals.iter().map(|&(rows, words)| (SIZE_POWER * (rows as f32).ln(), (words as f32 + unseen).ln()));
        let small_evidence = std::array::from_fn(|count| evidence_of(count as f32));
        let evidence = Sparse::build(space.width, groups.count, |word, sums, entries| {
            let start = entries.len();
            sums.extend(postings.line(word).iter().filter_map(|&(row, _)| Some((groups.of_row[row as usize]?, 1.0))));
            entries.extend(sums.drain());
            keep_heaviest(entries, start, GROUPS_FOR_A_WORD);
            for (_, count) in &mut entries[start..] {
                *count = small_evidence.get(*count as usize).copied().unwrap_or_else(|| evidence_of(*count));
            }
        });
        Self { evidence, small_evidence, logs: logs.collect() }
    }

    /// The part of a word's `evidence` that is owed to its last use.
    fn last_use(&self, evidence: f32) -> f32 {
        const ROUNDING: f32 = 0.01;
        match self.small_evidence.iter().filter(|&&step| step < evidence - ROUNDING).count() {
            0 | SMALL_COUNTS => 0.0,
            count => evidence - self.small_evidence[count - 1],
        }
    }

    /// The likeliest group, and its lead over the next.
    fn likeliest(
        &self,
        words: &[Entry],
        own: Option<u32>,
        favoured: Option<u32>,
        sums: &mut Sums,
    ) -> (Option<u32>, f32) {
        // A row is no evidence for its own place, or it would never leave a small group.
        let (mut own_so_far, mut own_uses) = (0.0, 0.0);
        for &(word, _) in words {
            sums.extend(self.evidence.line(word as usize).iter().copied());
            if let Some(own) = own {
                own_uses += self.last_use(sums.get(own) - own_so_far);
                own_so_far = sums.get(own);
            }
        }
        let (mut winner, mut best, mut second) = (None, f32::MIN, f32::MIN);
        for (group, evidence) in sums.drain() {
            let (prior, all_words) = self.logs[group as usize];
            let mut score = evidence + prior - words.len() as f32 * all_words;
            score -= if Some(group) == own { own_uses } else { 0.0 };
            score += if Some(group) == favoured { LOYALTY } else { 0.0 };
            if score > best {
                (winner, best, second) = (Some(group), score, best);
            } else if score > second {
                second = score;
            }
        }
        (winner, best - second)
    }
}

/// One pass. `postings` is the transpose of `space`.
pub fn reassign(space: &Space, postings: &Sparse, standings: &mut [Standing], groups: &mut Groups) {
    let model = Model::new(space, postings, groups);
    let parts = in_parts(standings.len(), groups.count, |rows, sums| {
        let open = rows.filter(|&row| !standings[row].is_sure);
        let choose =
            |row| (row, model.likeliest(space.rows.line(row), groups.of_row[row], standings[row].favoured, sums));
        open.map(choose).collect::<Vec<_>>()
    });
    for (row, (group, lead)) in parts.into_iter().flatten() {
        groups.of_row[row] = group;
        standings[row].is_sure = group.is_some() && lead >= SURE_LEAD;
    }
}
