//! Sparse rows of weights.

use prefetch_index::prefetch_index;
use rayon::prelude::*;

pub use super::sums::Entry;
use super::sums::{Spare, Sums, in_parts, part_length};
use crate::matrix::Lists;

/// Below this, to send for memory ahead only costs time.
const ENTRIES_IN_THE_CACHE: usize = 500_000;
/// How many lines before it is written a place in a large transpose is sent for.
const AHEAD: usize = 3;

pub type Sparse = Lists<Entry>;

impl Sparse {
    /// Makes `height` lines on all threads. `fill` appends one line, and may use sums of `width` positions.
    pub fn build(height: usize, width: usize, fill: impl Fn(usize, &mut Sums, &mut Vec<Entry>) + Sync) -> Self {
        Self::stacked(in_parts(height, width, |lines, sums| {
            let mut part = Self::default();
            for line in lines {
                fill(line, sums, &mut part.items);
                part.end_list();
            }
            part
        }))
    }

    /// Like [`Sparse::build`] with no copy, where the `most` entries of each line are known.
    /// `fill` says how many it wrote.
    pub fn build_within(
        height: usize,
        width: usize,
        most: impl Fn(usize) -> usize,
        fill: impl Fn(usize, &mut Sums, &mut [Entry]) -> usize + Sync,
    ) -> Self {
        let (step, spare) = (part_length(height), Spare::new(width));
        let room_from = |first: usize| (first..height.min(first + step)).map(&most).sum();
        let rooms: Vec<usize> = (0..height).step_by(step).map(room_from).collect();
        let (mut starts, mut entries) = (vec![0; height + 1], vec![(0, 0.0); rooms.iter().sum()]);
        let mut rest = &mut entries[..];
        let parts: Vec<_> = rooms.iter().filter_map(|&room| rest.split_off_mut(..room)).collect();
        starts[1..].par_chunks_mut(step).zip(parts).enumerate().with_max_len(1).for_each(|(part, (ends, entries))| {
            spare.lend(|sums| {
                let mut end = 0;
                for (line, its_end) in (part * step..).zip(ends) {
                    end += fill(line, sums, &mut entries[end..]);
                    *its_end = end;
                }
            })
        });
        let (mut first, mut filled) = (0, 0);
        for (ends, room) in starts[1..].chunks_mut(step).zip(rooms) {
            let length = ends[ends.len() - 1];
            entries.copy_within(first..first + length, filled);
            ends.iter_mut().for_each(|end| *end += filled);
            (first, filled) = (first + room, filled + length);
        }
        entries.truncate(filled);
        Self { starts, items: entries }
    }

    /// Each line cut down to its `most` heaviest entries.
    pub fn heaviest(self, most: usize) -> Self {
        if self.iter().all(|line| line.len() <= most) {
            return self;
        }
        Self::build(self.count(), 0, |line, _, entries| {
            let start = entries.len();
            entries.extend_from_slice(self.get(line));
            keep_heaviest(entries, start, most);
        })
    }

    /// Its lines are in ascending order.
    pub fn transpose(&self, width: usize) -> Self {
        let mut counts = vec![0; width];
        self.items.iter().for_each(|&(at, _)| counts[at as usize] += 1);
        Self::of_columns(self.iter().map(|line| line.iter().copied()), counts)
    }

    /// The transpose of `lines`, given how many entries they have at each position.
    pub fn of_columns(lines: impl Iterator<Item: Iterator<Item = Entry>> + Clone, counts: Vec<u32>) -> Self {
        let mut all = Self::to_fill(counts, (0, 0.0));
        let mut later =
            lines.clone().skip(AHEAD).take(if all.items.len() > ENTRIES_IN_THE_CACHE { usize::MAX } else { 0 });
        for (line, cells) in (0..).zip(lines) {
            later
                .next()
                .into_iter()
                .flatten()
                .for_each(|(at, _)| prefetch_index(&all.items, all.starts[at as usize + 1]));
            cells.for_each(|(at, weight)| all.fill(at as usize, (line, weight)));
        }
        all
    }
}

/// Cuts what was appended to `entries` from `start` on down to its `most` heaviest, in no order.
pub fn keep_heaviest(entries: &mut Vec<Entry>, start: usize, most: usize) {
    if entries.len() - start > most {
        // Positive floats order as their bits do.
        entries[start..]
            .select_nth_unstable_by_key(most, |&(at, weight)| u64::from(!weight.to_bits()) << 32 | u64::from(at));
        entries.truncate(start + most);
    }
}
