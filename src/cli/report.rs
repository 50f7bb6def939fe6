//! `fitstream report`: a report on demand.

use crate::error::{Error, Result};

/// Write one self-contained HTML report
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn execute(self) -> Result<()> {
        Err(Error::Usage("reports are not supported yet".to_owned()))
    }
}
