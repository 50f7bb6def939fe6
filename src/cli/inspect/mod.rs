//! The commands that look at results.

mod explain;
mod layout;
mod score;
pub mod show;
mod sweep;
pub mod when;

use fitstream_io::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Args),
    Explain(explain::Args),
    Score(score::Args),
    Sweep(sweep::Args),
}

impl Command {
    pub fn execute(self) -> Result<()> {
        match self {
            Self::Show(args) => args.execute(),
            Self::Explain(args) => args.execute(),
            Self::Score(args) => args.execute(),
            Self::Sweep(args) => args.execute(),
        }
    }
}
