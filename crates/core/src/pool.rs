//! Sharing out work on rayon's pool where there is enough of it, and freeing memory.

use std::sync::Mutex;

use rayon::prelude::*;

/// Frees a value of so many rows. If that takes long, another thread does it.
pub fn discard(value: impl Send + 'static, rows: usize) {
    const ROWS_WORTH_A_TASK: usize = 5_000;
    if rows >= ROWS_WORTH_A_TASK {
        rayon::spawn(move || drop(value));
    }
}

/// Whether work is shared out on the pool, or left to the thread that has it.
#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    One,
    All,
}

impl Threads {
    pub fn for_rows(rows: usize) -> Self {
        const ROWS_WORTH_SHARING: usize = 10_000;
        if rows < ROWS_WORTH_SHARING { Self::One } else { Self::All }
    }

    pub fn both<A: Send, B: Send>(self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        match self {
            Self::One => (a(), b()),
            Self::All => rayon::join(a, b),
        }
    }

    pub fn map<T: Send, U: Send>(self, items: Vec<T>, map: impl Fn((usize, T)) -> U + Send + Sync) -> Vec<U> {
        match self {
            Self::One => items.into_iter().enumerate().map(map).collect(),
            Self::All => items.into_par_iter().enumerate().with_max_len(1).map(map).collect(),
        }
    }
}

/// A panic elsewhere ends the run by itself, so a poisoned lock needs no second one.
pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The same without spare room. To shrink in place would leave up to half of it with the allocator.
pub fn compacted<T: Clone>(value: &T) -> T {
    value.clone()
}
