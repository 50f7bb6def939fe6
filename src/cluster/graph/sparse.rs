//! Sparse rows of weights, and the accumulator that all steps add them up in.

use std::sync::Mutex;

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use crate::runtime::lock;

/// A position and its weight.
pub type Entry = (u32, f32);

/// Enough tasks to even out the threads' loads.
const TASKS_FOR_A_THREAD: usize = 12;
const ENTRIES_IN_A_CACHE_LINE: usize = 8;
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

    /// Like [`Sparse::build`] with no copy, for lines of up to `most` entries. `fill` says how many it wrote.
    pub fn build_narrow(
        height: usize,
        width: usize,
        most: usize,
        fill: impl Fn(usize, &mut Sums, &mut [Entry]) -> usize + Sync,
    ) -> Self {
        let (mut starts, mut entries) = (vec![0; height + 1], vec![(0, 0.0); height * most]);
        let (step, spare) = (part_length(height), Spare::new(width));
        let parts = starts[1..].par_chunks_mut(step).zip(entries.par_chunks_mut(step * most)).enumerate();
        parts.with_max_len(1).for_each(|(part, (ends, entries))| {
            spare.lend(|sums| {
                let mut end = 0;
                for (line, its_end) in (part * step..).zip(ends) {
                    end += fill(line, sums, &mut entries[end..][..most]);
                    *its_end = end;
                }
            })
        });
        let mut filled = 0;
        for (part, ends) in starts[1..].chunks_mut(step).enumerate() {
            let (first, length) = (part * step * most, ends[ends.len() - 1]);
            entries.copy_within(first..first + length, filled);
            ends.iter_mut().for_each(|end| *end += filled);
            filled += length;
        }
        entries.truncate(filled);
        Self { starts, entries }
    }

    /// `starts` has where each line begins in `entries`, and their end.
    pub fn new(starts: Vec<usize>, entries: Vec<Entry>) -> Self {
        Self { starts, entries }
    }

    #[cfg(test)]
    pub fn push(&mut self, line: impl IntoIterator<Item = Entry>) {
        self.entries.extend(line);
        self.starts.push(self.entries.len());
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn line(&self, line: usize) -> &[Entry] {
        &self.entries[self.starts[line]..self.starts[line + 1]]
    }

    /// Lets [`Sparse::line_and_more`] read so many entries.
    pub fn with_room(mut self, entries: usize) -> Self {
        self.entries.resize(self.entries.len() + entries, (0, 0.0));
        self
    }

    /// A fixed number of entries from the start of a line on, and how many are its own.
    #[inline]
    pub fn line_and_more<const COUNT: usize>(&self, line: usize) -> (&[Entry; COUNT], usize) {
        let (start, end) = (self.starts[line], self.starts[line + 1]);
        (self.entries[start..].first_chunk().expect("there is room"), end - start)
    }

    /// Has the start of a line fetched into the cache.
    #[inline]
    pub fn prefetch(&self, line: usize) {
        if let Some(&start) = self.starts.get(line) {
            prefetch_index(&self.entries, start);
            prefetch_index(&self.entries, start + ENTRIES_IN_A_CACHE_LINE);
        }
    }

    /// The lines at `places`, each fetched while those before it are worked on.
    #[inline]
    pub fn lines_at(&self, places: &[u32]) -> impl Iterator<Item = &[Entry]> {
        places.iter().enumerate().map(|(at, &line)| {
            places.get(at + 2 * AHEAD).inspect(|&&later| prefetch_index(&self.starts, later as usize));
            places.get(at + AHEAD).inspect(|&&next| self.prefetch(next as usize));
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
        // Each line's end moves up from its start as it is filled.
        let (mut starts, mut total) = (vec![0; counts.len() + 1], 0);
        for (end, count) in starts[1..].iter_mut().zip(counts) {
            (*end, total) = (total, total + count as usize);
        }
        let mut entries = vec![(0, 0.0); total];
        let mut later = lines.clone().skip(3).take(if total > ENTRIES_IN_THE_CACHE { usize::MAX } else { 0 });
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

fn part_length(count: usize) -> usize {
    count.div_ceil(TASKS_FOR_A_THREAD * rayon::current_num_threads()).max(16)
}

/// Runs `work` on consecutive parts of `0..count`, on all threads, with empty sums of `width` positions.
pub fn in_parts<T: Send>(
    count: usize,
    width: usize,
    work: impl Fn(std::ops::Range<usize>, &mut Sums) -> T + Sync,
) -> Vec<T> {
    let (step, spare) = (part_length(count), Spare::new(width));
    let part = |part: usize| spare.lend(|sums| work(part * step..count.min((part + 1) * step), sums));
    (0..count.div_ceil(step)).into_par_iter().with_max_len(1).map(part).collect()
}

/// Sums for the threads to borrow, so that there are no more than there are threads.
struct Spare {
    width: usize,
    idle: Mutex<Vec<Sums>>,
}

impl Spare {
    fn new(width: usize) -> Self {
        Self { width, idle: Mutex::default() }
    }

    fn lend<T>(&self, work: impl FnOnce(&mut Sums) -> T) -> T {
        let sums = lock(&self.idle).pop();
        let mut sums = sums.unwrap_or_else(|| Sums::new(self.width));
        let result = work(&mut sums);
        lock(&self.idle).push(sums);
        result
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

/// Sums of positive weights by position. Emptying it costs only as much as filling it did.
pub struct Sums {
    sums: Vec<f32>,
    touched: Vec<u32>,
    count: usize,
}

impl Sums {
    pub fn new(width: usize) -> Self {
        Self { sums: vec![0.0; width], touched: vec![0; width + 1], count: 0 }
    }

    #[inline]
    pub fn extend(&mut self, entries: impl IntoIterator<Item = Entry>) {
        let (sums, touched, mut count) = (&mut self.sums[..], &mut self.touched[..], self.count);
        for (at, weight) in entries {
            debug_assert!(weight > 0.0);
            // No branch: whether a position is new is what a processor cannot guess.
            let sum = &mut sums[at as usize];
            touched[count] = at;
            count += usize::from(sum.to_bits() == 0);
            *sum += weight;
        }
        self.count = count;
    }

    #[inline]
    pub fn add_scaled(&mut self, entries: &[Entry], scale: f32) {
        self.extend(entries.iter().map(|&(at, weight)| (at, weight * scale)));
    }

    /// For a caller that keeps its own list of what it touches, and leaves all zero.
    #[inline]
    pub fn unlisted(&mut self) -> &mut [f32] {
        &mut self.sums
    }

    #[inline]
    pub fn get(&self, at: u32) -> f32 {
        self.sums[at as usize]
    }

    pub fn largest(&self) -> f32 {
        f32::from_bits(self.touched[..self.count].iter().map(|&at| self.get(at).to_bits()).max().unwrap_or(0))
    }

    /// Like [`Sums::drain`], and appends those that are wanted without a branch on which they are.
    #[inline]
    pub fn drain_into(&mut self, entries: &mut Vec<Entry>, is_wanted: impl Fn(u32, f32) -> bool) {
        let mut end = entries.len();
        entries.resize(end + self.count, (0, 0.0));
        for (at, sum) in self.drain() {
            entries[end] = (at, sum);
            end += usize::from(is_wanted(at, sum));
        }
        entries.truncate(end);
    }

    /// The sums in the order in which they were first touched. It must be run to its end.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Entry> {
        let (count, sums) = (std::mem::take(&mut self.count), &mut self.sums);
        self.touched[..count].iter().map(|&at| (at, std::mem::take(&mut sums[at as usize])))
    }
}
