//! Threads for work that mostly waits, such as streams and syncs.

use std::sync::Mutex;

use fitstream_core::pool::lock;
use itertools::Itertools;

/// More than there are cores, but not one for each stream.
pub const MOST_THREADS: usize = 16;

/// The results, in the order of `items`. The work may wait for rayon's pool, so the pool cannot do this.
pub fn concurrently<T: Send, U: Send>(items: Vec<T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let (threads, queue) = (items.len().min(MOST_THREADS), Mutex::new(items.into_iter().enumerate()));
    let take_turns =
        || std::iter::from_fn(|| lock(&queue).next()).map(|(at, item)| (at, work(item))).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(take_turns)).collect();
        let results = take_turns().into_iter().chain(others.into_iter().flat_map(|other| joined(other.join())));
        results.sorted_unstable_by_key(|(at, _)| *at).map(|(_, result)| result).collect()
    })
}

/// A thread's result. Its panic goes on in this thread.
pub fn joined<T>(result: std::thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
