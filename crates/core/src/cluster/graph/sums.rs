//! The accumulator that all steps add their weights up in, and sharing out work that needs one.

use std::sync::Mutex;

use rayon::prelude::*;

use crate::pool::lock;

/// A position and its weight.
pub type Entry = (u32, f32);

/// Enough tasks to even out the threads' loads.
const TASKS_FOR_A_THREAD: usize = 12;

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

    /// For a caller that keeps its own list of what it touches, and leaves all zero.
    #[inline]
    pub fn unlisted(&mut self) -> &mut [f32] {
        &mut self.sums
    }

    #[inline]
    pub fn get(&self, at: u32) -> f32 {
        self.sums[at as usize]
    }

    pub fn square(&self) -> f64 {
        self.touched[..self.count].iter().map(|&at| f64::from(self.get(at)).powi(2)).sum()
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

pub fn part_length(count: usize) -> usize {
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
pub struct Spare {
    width: usize,
    idle: Mutex<Vec<Sums>>,
}

impl Spare {
    pub fn new(width: usize) -> Self {
        Self { width, idle: Mutex::default() }
    }

    pub fn lend<T>(&self, work: impl FnOnce(&mut Sums) -> T) -> T {
        let sums = lock(&self.idle).pop();
        let mut sums = sums.unwrap_or_else(|| Sums::new(self.width));
        let result = work(&mut sums);
        lock(&self.idle).push(sums);
        result
    }
}
