//! The shared tokio runtime, and waiting that a signal can cut short.

mod retry;
mod threads;

use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::Duration;

use fitstream_core::model::Time;
use fitstream_core::pool::lock;
pub use retry::{Fault, RetryPolicy};
pub use threads::{MOST_THREADS, concurrently, joined};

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
