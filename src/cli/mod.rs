//! The command line. Results go to standard output; logs and progress go to standard error.

mod check;
mod demo;
mod forget;
mod inspect;
mod logging;
mod produce;
mod progress;
mod repair;
mod report;
mod run;
mod saving;
mod serve;
mod settings;
mod signals;
mod terminal;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};
use fitstream_core::model::KindName;
use fitstream_io::error::{Error, Invalid, Result};

/// Explained clusters of posts, meter readings, prices or records over sliding windows.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  fitstream demo --live
  fitstream run --kind posts --input posts.jsonl --output out
  fitstream show out
  fitstream serve out"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    /// Print a commented starter configuration
    #[command(after_help = "Example:\n  fitstream init posts > posts.toml")]
    Init {
        /// posts, meters, prices or records
        kind: KindName,
    },
    Check(check::Args),
    Produce(produce::Args),
    Show(inspect::show::Args),
    Serve(serve::Args),
    Explain(inspect::explain::Args),
    Search(inspect::search::Args),
    Export(inspect::export::Args),
    Score(inspect::score::Args),
    Sweep(inspect::sweep::Args),
    Report(report::Args),
    Forget(forget::Args),
    Repair(repair::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(fitstream completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn execute(self) -> Result<()> {
        match self {
            Self::Demo(args) => args.execute(),
            Self::Run(args) => args.execute(),
            Self::Init { kind } => terminal::print(match kind {
                KindName::Posts => include_str!("../../config/posts.toml"),
                KindName::Meters => include_str!("../../config/meters.toml"),
                KindName::Prices => include_str!("../../config/prices.toml"),
                KindName::Records => include_str!("../../config/records.toml"),
            }),
            Self::Check(args) => args.execute(),
            Self::Produce(args) => args.execute(),
            Self::Show(args) => args.execute(),
            Self::Serve(args) => args.execute(),
            Self::Explain(args) => args.execute(),
            Self::Search(args) => args.execute(),
            Self::Export(args) => args.execute(),
            Self::Score(args) => args.execute(),
            Self::Sweep(args) => args.execute(),
            Self::Report(args) => args.execute(),
            Self::Forget(args) => args.execute(),
            Self::Repair(args) => args.execute(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "fitstream", &mut script);
                terminal::print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

/// Runs the `fitstream` command, and returns its exit status. The first argument is the program's name.
pub fn main(arguments: Vec<OsString>) -> u8 {
    #[cfg(target_os = "linux")]
    crate::allocator::trim_when_large();
    let cli = Cli::parse_from(arguments);
    cli.logging.start();
    allow_more_open_files();
    match cli.command.execute() {
        Ok(()) => 0,
        Err(Error::Io { source, .. }) if source.kind() == std::io::ErrorKind::BrokenPipe => 0,
        Err(error) => {
            tracing::error!("{error}");
            let is_misuse = matches!(error, Error::Usage(_) | Error::Invalid(Invalid::Setting { .. }));
            if is_misuse { 2 } else { 1 }
        }
    }
}

/// Each topic has a connection to every broker, and the usual soft limit is 1,024.
fn allow_more_open_files() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}
