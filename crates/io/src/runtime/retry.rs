//! Trying again through an outage.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::Stop;
use crate::error::{Error, Result};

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

    /// For a request that got no answer. Waiting does not make a certificate trusted.
    pub fn of_connection(error: &dyn std::error::Error) -> Self {
        match Self::passing(error).into_cause() {
            cause if cause.contains("certificate verify failed") => Self::Lasting(
                "its certificate is untrusted, expired or for another host; SSL_CERT_FILE can name your own CA"
                    .to_owned(),
            ),
            cause => Self::Passing(cause),
        }
    }

    pub fn into_cause(self) -> String {
        let (Self::Passing(cause) | Self::Lasting(cause)) = self;
        cause
    }
}

/// How long to keep trying through an outage.
#[derive(Clone, Default)]
pub struct RetryPolicy {
    /// For ever when absent.
    pub limit: Option<Duration>,
    pub stop: Stop,
    /// How many calls are waiting out a fault.
    pub waiting: Arc<AtomicUsize>,
}

impl RetryPolicy {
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
