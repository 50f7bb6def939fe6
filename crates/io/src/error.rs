//! Errors that end a command. A bad record is not one of them: see [`fitstream_core::model::Reject`].

use std::fmt::Display;

pub use fitstream_core::Error as Invalid;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command could not finish.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command line or the configuration file cannot be used.
    #[error("{0}")]
    Usage(String),
    /// A setting or the input cannot be used.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The operating system refused.
    #[error("cannot {action}: {source}")]
    Io { action: String, source: std::io::Error },
    /// A broker, schema registry or store refused, or stayed away too long.
    #[error("cannot {action}: {cause}")]
    Service { action: String, cause: String },
    /// What the output holds is damaged, or is not what was asked for.
    #[error("{place}: {problem}")]
    Output { place: String, problem: String },
    /// A file was removed between its listing and its reading. To list again is the cure.
    #[error(
        "{place}: it is missing; if a run or `forget` is at work on the output, try again, and otherwise restore it"
    )]
    Vanished { place: String },
    /// Another process committed to the same output.
    #[error("another process has taken over this output; nothing was overwritten")]
    Fenced,
    /// A signal arrived while waiting.
    #[error("stopped before the end; the output is whole, and the same command carries on")]
    Stopped,
}

impl Error {
    pub fn setting(key: impl Display, problem: impl Display) -> Self {
        Invalid::setting(key, problem).into()
    }

    pub fn input(place: impl Display, problem: impl Display) -> Self {
        Invalid::input(place, problem).into()
    }

    pub fn io(action: impl Display, source: std::io::Error) -> Self {
        Self::Io { action: action.to_string(), source }
    }

    pub fn service(action: impl Display, cause: impl Display) -> Self {
        Self::Service { action: action.to_string(), cause: cause.to_string() }
    }

    pub fn output(place: impl Display, problem: impl Display) -> Self {
        Self::Output { place: place.to_string(), problem: problem.to_string() }
    }
}

/// For work that is meant to be stopped.
pub fn ignoring_a_stop<T>(ended: Result<T>) -> Result<()> {
    if matches!(ended, Err(Error::Stopped)) { Ok(()) } else { ended.map(drop) }
}

/// Starts a reading again when a file that it had listed is gone, as after a compaction or an erasure.
pub fn reading_afresh<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    const RETRIES: usize = 5;
    let mut tries = (0..RETRIES).map(|_| read());
    tries.find(|it| !matches!(it, Err(Error::Vanished { .. }))).unwrap_or_else(read)
}
