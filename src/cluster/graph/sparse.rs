//! Sparse rows of weights, and the accumulator that all steps add them up in.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::runtime::lock;

/// A position and its weight.
pub type Entry = (u32, f32);

/// Enough tasks to even out the threads' loads.
const TASKS_FOR_A_THREAD: usize = 8;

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

    pub fn with_capacity(entries: usize) -> Self {
        Self { starts: vec![0], entries: Vec::with_capacity(entries) }
    }

    /// Adds a line, and returns it.
    pub fn push(&mut self, line: impl IntoIterator<Item = Entry>) -> &mut [Entry] {
        let start = self.entries.len();
        self.entries.extend(line);
        self.starts.push(self.entries.len());
        &mut self.entries[start..]
    }

    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn line(&self, line: usize) -> &[Entry] {
        &self.entries[self.starts[line]..self.starts[line + 1]]
    }

    pub fn lines(&self) -> impl Iterator<Item = &[Entry]> {
        (0..self.height()).map(|line| self.line(line))
    }

    /// Its lines are in ascending order.
    pub fn transpose(&self, width: usize) -> Self {
        let mut starts = vec![0; width + 1];
        self.entries.iter().for_each(|&(at, _)| starts[at as usize + 1] += 1);
        (0..width).for_each(|at| starts[at + 1] += starts[at]);
        let (mut next, mut entries) = (starts.clone(), vec![(0, 0.0); self.entries.len()]);
        for (line, cells) in self.lines().enumerate() {
            for &(at, weight) in cells {
                entries[next[at as usize]] = (line as u32, weight);
                next[at as usize] += 1;
            }
        }
        Self { starts, entries }
    }
}

/// Runs `work` on consecutive parts of `0..count`, on all threads, with empty sums of `width` positions.
pub fn in_parts<T: Send>(
    count: usize,
    width: usize,
    work: impl Fn(std::ops::Range<usize>, &mut Sums) -> T + Sync,
) -> Vec<T> {
    let step = count.div_ceil(TASKS_FOR_A_THREAD * rayon::current_num_threads()).max(16);
    let spare = Mutex::new(Vec::new());
    let part = |part: usize| {
        let sums = lock(&spare).pop();
        let mut sums = sums.unwrap_or_else(|| Sums::new(width));
        let result = work(part * step..count.min((part + 1) * step), &mut sums);
        lock(&spare).push(sums);
        result
    };
    (0..count.div_ceil(step)).into_par_iter().map(part).collect()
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

    #[inline]
    pub fn get(&self, at: u32) -> f32 {
        self.sums[at as usize]
    }

    /// The sums in the order in which they were first touched. It must be run to its end.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Entry> {
        let (count, sums) = (std::mem::take(&mut self.count), &mut self.sums);
        self.touched[..count].iter().map(|&at| (at, std::mem::take(&mut sums[at as usize])))
    }
}
