//! The shared tokio runtime, sharing out work, and waiting that a signal can cut short.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::error::{Error, Result};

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

/// A panic elsewhere ends the run by itself, so a poisoned lock needs no second one.
pub fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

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

/// A thread's result. Its panic goes on in this thread.
pub fn joined<T>(result: std::thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Why one attempt failed.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Such as an outage: worth another try.
    Passing(String),
    /// Such as a wrong password.
    Lasting(String),
}

impl Fault {
    /// The innermost cause, which is the one that says what happened.
    pub fn passing(error: &dyn std::error::Error) -> Self {
        Self::Passing(std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string())
    }

    pub fn into_cause(self) -> String {
        let (Self::Passing(cause) | Self::Lasting(cause)) = self;
        cause
    }
}

/// How long to keep trying through an outage.
#[derive(Clone, Default)]
pub struct Patience {
    /// For ever when absent.
    pub limit: Option<Duration>,
    pub stop: Stop,
    /// How many calls are waiting out a fault.
    pub waiting: Arc<AtomicUsize>,
}

impl Patience {
    const FIRST_PAUSE: Duration = Duration::from_millis(100);
    const LONGEST_PAUSE: Duration = Duration::from_secs(5);
    const WARN_EVERY: Duration = Duration::from_secs(30);

    pub fn up_to(limit: Duration) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }

    pub fn retry<T>(&self, action: impl Fn() -> String, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
        let (started, mut pause, mut warned) = (Instant::now(), Self::FIRST_PAUSE, None::<Instant>);
        let result = loop {
            let cause = match attempt() {
                Ok(value) => break Ok(value),
                Err(Fault::Passing(cause)) if self.limit.is_none_or(|limit| started.elapsed() < limit) => cause,
                Err(fault) => break Err(Error::service(action(), fault.into_cause())),
            };
            self.waiting.fetch_add(usize::from(warned.is_none()), Ordering::Relaxed);
            if warned.is_none_or(|warned| warned.elapsed() >= Self::WARN_EVERY) {
                tracing::warn!("cannot {}, and will try again: {cause}", action());
                warned = Some(Instant::now());
            }
            if let Err(stopped) = self.stop.sleep(pause) {
                break Err(stopped);
            }
            pause = (2 * pause).min(Self::LONGEST_PAUSE);
        };
        self.waiting.fetch_sub(usize::from(warned.is_some()), Ordering::Relaxed);
        result
    }
}
