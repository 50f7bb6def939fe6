//! Errors that end a command. A bad record is not one of them: see [`crate::model::Reject`].

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a command could not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The command line or the configuration file cannot be used.
    #[error("{0}")]
    Usage(String),
    /// One setting is wrong.
    #[error("setting `{key}`: {problem}")]
    Setting {
        /// The dotted name of the setting.
        key: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The input as a whole cannot be used.
    #[error("{place}: {problem}")]
    Input {
        /// The file, line, topic or series.
        place: String,
        /// What is wrong there.
        problem: String,
    },
    /// The operating system refused.
    #[error("cannot {action}: {source}")]
    Io {
        /// What was tried.
        action: String,
        /// The answer.
        source: std::io::Error,
    },
    /// A broker, schema registry or store refused, or stayed away too long.
    #[error("cannot {action}: {cause}")]
    Service {
        /// What was tried.
        action: String,
        /// The answer.
        cause: String,
    },
    /// What the output holds is damaged, or is not what was asked for.
    #[error("{place}: {problem}")]
    Output {
        /// The folder or file.
        place: String,
        /// What is wrong there.
        problem: String,
    },
    /// Another process committed to the same output.
    #[error("another process has taken over this output; nothing was overwritten")]
    Fenced,
    /// A signal arrived while waiting.
    #[error("stopped before the end; the output is whole, and the same command carries on")]
    Stopped,
}

impl Error {
    pub(crate) fn setting(key: impl Display, problem: impl Display) -> Self {
        Self::Setting { key: key.to_string(), problem: problem.to_string() }
    }

    pub(crate) fn input(place: impl Display, problem: impl Display) -> Self {
        Self::Input { place: place.to_string(), problem: problem.to_string() }
    }

    pub(crate) fn io(action: impl Display, source: std::io::Error) -> Self {
        Self::Io { action: action.to_string(), source }
    }

    pub(crate) fn service(action: impl Display, cause: impl Display) -> Self {
        Self::Service { action: action.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn output(place: impl Display, problem: impl Display) -> Self {
        Self::Output { place: place.to_string(), problem: problem.to_string() }
    }
}
