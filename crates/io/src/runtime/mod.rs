//! The shared tokio runtime, threads for work that mostly waits, and waiting that a signal can cut short.

mod retry;

use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::Duration;

use fitstream_core::model::Time;
use fitstream_core::pool::lock;
use itertools::Itertools;
pub use retry::{Fault, RetryPolicy};

use crate::error::{Error, Result};

/// More than there are cores, but not one for each stream.
pub const MOST_THREADS: usize = 16;

/// Network I/O and signals run here. Decoding and clustering run on rayon.
pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.expect("the operating system can start a thread")
});

/// A request to stop, shared by all that should heed it.
#[derive(Clone, Default)]
pub struct Stop(Arc<(Mutex<bool>, Condvar)>);

impl Stop {
    pub fn request(&self) {
        *lock(&self.0.0) = true;
        self.0.1.notify_all();
    }

    /// A guard that requests the stop. After a panic, a scope would otherwise wait for ever for its threads.
    pub fn on_drop(&self) -> impl Drop {
        scopeguard::guard(self, Self::request)
    }

    pub fn is_requested(&self) -> bool {
        *lock(&self.0.0)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::Stopped) } else { Ok(()) }
    }

    pub fn sleep(&self, length: Duration) -> Result<()> {
        drop(self.0.1.wait_timeout_while(lock(&self.0.0), length, |stop| !*stop));
        self.check()
    }
}

pub fn wall_clock() -> Time {
    jiff::Timestamp::now().into()
}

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

/// Works on items on so many threads, and hands each result to `take` in the items' order while later ones are made.
/// No thread gets more than two results ahead.
pub fn in_order<T: Send, U: Send, E>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    work: impl Fn(T) -> U + Sync,
    take: impl FnMut(U) -> Result<(), E>,
) -> Result<(), E> {
    let (items, work) = (items.into_iter().collect_vec(), &work);
    let (count, threads) = (items.len(), threads.min(items.len()));
    if threads <= 1 {
        return items.into_iter().map(work).try_for_each(take);
    }
    let mut shares: Vec<_> = (0..threads).map(|_| Vec::new()).collect();
    items.into_iter().enumerate().for_each(|(at, item)| shares[at % threads].push(item));
    std::thread::scope(|scope| {
        let start = |share: Vec<T>| {
            let (results, queue) = std::sync::mpsc::sync_channel(1);
            // It ends when the queue is dropped.
            scope.spawn(move || share.into_iter().try_for_each(|item| results.send(work(item)).map_err(drop)));
            queue
        };
        let queues = shares.into_iter().map(start).collect_vec();
        queues.iter().cycle().take(count).map_while(|queue| queue.recv().ok()).try_for_each(take)
    })
}

/// A thread's result. Its panic goes on in this thread.
pub fn joined<T>(result: std::thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn results_come_in_order_and_an_error_ends_the_work() {
        for threads in [1, 3] {
            let (mut taken, made) = (Vec::new(), AtomicUsize::new(0));
            let work = |item: usize| (made.fetch_add(1, Relaxed), item).1;
            let take = |item| (item < 50).then(|| taken.push(item)).ok_or(item);
            assert_eq!(in_order(0..1000, threads, work, take), Err(50));
            assert_eq!(taken, Vec::from_iter(0..50));
            assert!(made.into_inner() <= 51 + 2 * threads);
        }
    }
}
