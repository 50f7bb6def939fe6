//! Logs, which go to standard error above the progress line.

use std::fmt;
use std::io::{self, Write};

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::progress::{self, PROGRESS};
use super::terminal::inert;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
#[group(id = "logging")]
#[command(next_help_heading = "Logging")]
pub struct Args {
    /// How log lines are written
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// Log only warnings and errors
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Log more, such as the time in each stage and what librdkafka reports
    #[arg(short, long, global = true, conflicts_with = "quiet")]
    verbose: bool,
}

impl Args {
    pub fn start(&self) {
        let level = match (self.quiet, self.verbose) {
            (true, _) => LevelFilter::WARN,
            (_, true) => LevelFilter::DEBUG,
            _ => LevelFilter::INFO,
        };
        // Other crates' logs can quote requests, so they stay out.
        let registry = tracing_subscriber::registry().with(Targets::new().with_target("fitstream", level));
        let layer = tracing_subscriber::fmt::layer().with_writer(|| AboveProgress).log_internal_errors(false);
        match self.log_format {
            Format::Text => registry.with(layer.event_format(Plain)).init(),
            Format::Json => registry.with(layer.json().flatten_event(true).with_target(false)).init(),
        }
        if self.log_format == Format::Text && !self.quiet {
            progress::allow_line();
        }
    }
}

struct AboveProgress;

impl Write for AboveProgress {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        PROGRESS.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        let prefix = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            _ => "",
        };
        writeln!(line, "{prefix}{}", inert(&message))
    }
}
