//! The command line. Results go to standard output; logs and progress go to standard error.

mod inspect;
mod logging;
mod run;
mod settings;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::{Error, Result};

/// Explained clusters of posts, meter readings and prices over sliding windows.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    #[command(flatten)]
    Inspect(inspect::Command),
}

impl Command {
    fn execute(self) -> Result<()> {
        match self {
            Self::Run(args) => args.execute(),
            Self::Inspect(command) => command.execute(),
        }
    }
}

/// Runs the `fitstream` command.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    cli.logging.start();
    match cli.command.execute() {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            ExitCode::from(if matches!(error, Error::Usage(_) | Error::Setting { .. }) { 2 } else { 1 })
        }
    }
}
