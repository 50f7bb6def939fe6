//! Errors that stop the engine. A bad record is not one of them: see [`crate::model::Reject`].

use std::fmt::Display;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the engine cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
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
}

#[doc(hidden)]
impl Error {
    pub fn setting(key: impl Display, problem: impl Display) -> Self {
        Self::Setting { key: key.to_string(), problem: problem.to_string() }
    }

    pub fn input(place: impl Display, problem: impl Display) -> Self {
        Self::Input { place: place.to_string(), problem: problem.to_string() }
    }
}
