//! The commands that look at results.

pub mod show;

use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Args),
}

impl Command {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Show(args) => args.execute(),
        }
    }
}
