//! Sparse rows of weights.

use prefetch_index::prefetch_index;
use rayon::prelude::*;

pub use super::sums::Entry;
use super::sums::{Spare, Sums, in_parts, part_length};
use crate::matrix::starts_to_fill;

const ENTRIES_IN_A_CACHE_LINE: usize = 8;
/// Below this, to send for memory ahead only costs time.
const ENTRIES_IN_THE_CACHE: usize = 500_000;
/// Main memory takes about as long to answer as this many short lines take to add up.
const AHEAD: usize = 6;

#[derive(Clone)]
pub struct Sparse {
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

impl Default for Sparse {
    fn default() -> Self {
        Self { starts: vec![0], entries: Vec::new() }
    }
}

impl Sparse {
    /// Makes `height` lines on all threads. `fill` appends one line, and may use sums of `width` positions.
    pub fn build(height: usize, width: usize, fill: impl Fn(usize, &mut Sums, &mut Vec<Entry>) + Sync) -> Self {
        let parts = in_parts(height, width, |lines, sums| {
            let mut part = Self::default();
            for line in lines {
                fill(line, sums, &mut part.entries);
                part.starts.push(part.entries.len());
            }
            part
        });
        let mut whole = Self::default();
        whole.entries.reserve_exact(parts.iter().map(|part| part.entries.len()).sum());
        for part in parts {
            whole.starts.extend(part.starts[1..].iter().map(|end| end + whole.entries.len()));
            whole.entries.extend(part.entries);
        }
        whole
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
        Self { starts, entries }
    }

    /// `starts` has where each line begins in `entries`, and their end.
    pub fn new(starts: Vec<usize>, entries: Vec<Entry>) -> Self {
        Self { starts, entries }
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn line(&self, line: usize) -> &[Entry] {
        &self.entries[self.starts[line]..self.starts[line + 1]]
    }

    /// Has what says where a line lies fetched into the cache.
    #[inline]
    pub fn prefetch_start(&self, line: usize) {
        prefetch_index(&self.starts, line);
    }

    /// Has the start of a line fetched into the cache.
    #[inline]
    pub fn prefetch(&self, line: usize) {
        if let Some(&start) = self.starts.get(line) {
            prefetch_index(&self.entries, start);
            prefetch_index(&self.entries, start + ENTRIES_IN_A_CACHE_LINE);
        }
    }

    /// Call it before each of several lines, with those that are still to come.
    #[inline]
    pub fn prefetch_ahead(&self, coming: &[u32]) {
        coming.get(2 * AHEAD).inspect(|&&later| self.prefetch_start(later as usize));
        coming.get(AHEAD).inspect(|&&next| self.prefetch(next as usize));
    }

    /// The lines at `places`, each fetched while those before it are worked on.
    #[inline]
    pub fn lines_at(&self, places: &[u32]) -> impl Iterator<Item = &[Entry]> {
        places.iter().enumerate().map(|(at, &line)| {
            self.prefetch_ahead(&places[at..]);
            self.line(line as usize)
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = &[Entry]> + Clone {
        self.starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]])
    }

    /// Its lines are in ascending order.
    pub fn transpose(&self, width: usize) -> Self {
        let mut counts = vec![0; width];
        self.entries.iter().for_each(|&(at, _)| counts[at as usize] += 1);
        Self::of_columns(self.lines(), counts)
    }

    /// The transpose of `lines`, given how many entries they have at each position.
    pub fn of_columns<'a>(lines: impl Iterator<Item = &'a [Entry]> + Clone, counts: Vec<u32>) -> Self {
        let (mut starts, total) = starts_to_fill(counts);
        let mut entries = vec![(0, 0.0); total];
        let mut later = lines.clone().skip(AHEAD / 2).take(if total > ENTRIES_IN_THE_CACHE { usize::MAX } else { 0 });
        for (line, cells) in (0..).zip(lines) {
            later.next().into_iter().flatten().for_each(|&(at, _)| prefetch_index(&entries, starts[at as usize + 1]));
            for &(at, weight) in cells {
                let end = &mut starts[at as usize + 1];
                entries[*end] = (line, weight);
                *end += 1;
            }
        }
        Self { starts, entries }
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
