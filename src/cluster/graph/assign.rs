//! Gives each row to the group most likely to have written it, by a multinomial model of words.

use super::space::{Groups, Space};
use super::sparse::{Sparse, Sums, in_parts, keep_heaviest};
use super::tune;

/// What the groups' rows say of their words.
struct Model {
    /// For each word, how much likelier the groups that use it most are to write it, as a logarithm.
    evidence: Sparse,
    /// For each group, the logarithms of its rows and of its smoothed count of words.
    logs: Vec<(f32, f32)>,
    smoothing: f32,
}

impl Model {
    fn new(space: &Space, postings: &Sparse, groups: &Groups) -> Self {
        let smoothing = tune!("BETA", 0.05);
        let mut totals = vec![(0u32, 0usize); groups.count];
        for (words, group) in space.rows.lines().zip(&groups.of_row) {
            if let Some(group) = group {
                let (rows, all_words) = &mut totals[*group as usize];
                (*rows, *all_words) = (*rows + 1, *all_words + words.len());
            }
        }
        let unseen = smoothing * space.width as f32;
        let logs = totals
            .iter()
            .map(|&(rows, words)| ((rows as f32).ln() * tune!("PRIOR", 1.0), (words as f32 + unseen).ln()))
            .collect();
        let table: Vec<f32> = (0..64).map(|count| (count as f32 / smoothing).ln_1p()).collect();
        let evidence = Sparse::build(space.width, groups.count, |word, sums, entries| {
            let start = entries.len();
            sums.extend(postings.line(word).iter().filter_map(|&(row, _)| Some((groups.of_row[row as usize]?, 1.0))));
            entries.extend(sums.drain());
            keep_heaviest(entries, start, tune!("GW", 32.0) as usize);
            for (_, count) in &mut entries[start..] {
                *count = table.get(*count as usize).copied().unwrap_or_else(|| (*count / smoothing).ln_1p());
            }
        });
        Self { evidence, logs, smoothing }
    }

    fn likeliest(&self, words: &[(u32, f32)], own: Option<u32>, favoured: Option<u32>, sums: &mut Sums) -> Option<u32> {
        let mut own_words = 0.0;
        for &(word, _) in words {
            let line = self.evidence.line(word as usize);
            let before = own.map_or(0.0, |own| sums.get(own));
            sums.add_scaled(line, 1.0);
            let gained = own.map_or(0.0, |own| sums.get(own)) - before;
            // A row is no evidence for its own place, or it would never leave a small group.
            if gained > 0.0 && gained < 6.0 && tune!("LOO", 1.0) > 0.0 {
                own_words += gained - (gained.exp() - self.smoothing.recip()).max(1.0).ln();
            }
        }
        let mut best = (None, f32::NEG_INFINITY);
        for (group, evidence) in sums.drain() {
            let (rows, all_words) = self.logs[group as usize];
            let mut score = evidence + rows - words.len() as f32 * all_words;
            if Some(group) == own {
                score -= own_words;
            }
            if Some(group) == favoured {
                score += tune!("STICK", 4.0);
            }
            if score > best.1 {
                best = (Some(group), score);
            }
        }
        best.0
    }
}

/// One pass. `postings` is the transpose of `space`. A row leaves its `favoured` group only for a much likelier one.
pub fn reassign(space: &Space, postings: &Sparse, favoured: &[Option<u32>], groups: &mut Groups) {
    let model = Model::new(space, postings, groups);
    let parts = in_parts(groups.of_row.len(), groups.count, |rows, sums| {
        rows.map(|row| model.likeliest(space.rows.line(row), groups.of_row[row], favoured[row], sums))
            .collect::<Vec<_>>()
    });
    groups.of_row = parts.concat();
}
