//! Where the meaning of posts comes from: a model that reads some of them, or the posts themselves.

mod given;
mod reading;

pub use reading::{Readings, gist};

pub use self::given::Given;
use self::reading::Reader;
use crate::Settings;
use crate::error::{Error, Result};
use crate::settings::ReadingBudget;
use crate::window::Contents;

/// Each common word has a vector, and each row a second placement.
const SOME_VECTORS: Contents = Contents { rows: 40, columns: 300, ..Contents::NONE };

pub enum Meaning {
    /// Posts are clustered by their words alone.
    Off,
    Read(Reader),
    Given(Box<Given>),
}

impl Meaning {
    pub fn new(common: &Settings) -> Result<Self> {
        match (&common.encoder, &common.fields.vector) {
            (Some(encoder), _) => Ok(Self::Read(Reader::new(encoder.clone(), &common.meaning))),
            (None, Some(_)) => Ok(Self::Given(Box::new(Given::new(common)))),
            (None, None) if common.meaning.model.is_none() => Ok(Self::Off),
            (None, None) => Err(Error::setting("meaning.model", "names a model that was not opened as the `encoder`")),
        }
    }

    /// What a window needs for it, beyond what words need.
    pub fn closing_costs(&self) -> Contents {
        match self {
            Self::Off => Contents::NONE,
            Self::Read(reader) if reader.budget != ReadingBudget::All => SOME_VECTORS,
            Self::Read(_) => Contents { rows: 900, ..SOME_VECTORS },
            Self::Given(_) => Contents { rows: 120, ..SOME_VECTORS },
        }
    }
}
