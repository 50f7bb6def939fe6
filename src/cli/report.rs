//! `fitstream report`: a report on demand.

use std::path::PathBuf;

use fitstream_io::error::{Error, Result};

use super::inspect::when::{ScopeArgs, local};
use super::saving::save;
use super::settings::OutputArgs;
use super::terminal::{inert, print};
use crate::archive::Archive;
use crate::report;

/// Write one self-contained HTML report
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream report out --html report.html
  fitstream report out --from 2024-06-01 --to 2024-07-01 --html june.html
  fitstream report out --meter library --html library.html")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    scope: ScopeArgs,
    /// A page on this meter alone
    #[arg(long, value_name = "ID")]
    meter: Option<String>,
    /// The file to write; - is standard output
    #[arg(long, value_name = "FILE")]
    html: PathBuf,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let page = self.output.read(|archive| match (self.scope.resolve(archive)?, &self.meter) {
            (scope, Some(meter)) => report::of_meter(archive, meter, &scope),
            (scope, None) => report::on_demand(archive, &scope)?.map_or_else(|| self.refusal(archive), Ok),
        })?;
        if self.html.as_os_str() == "-" {
            return print(&page);
        }
        save(&self.html, |file| file.write_all(page.as_bytes()).map_err(Into::into))?;
        print(&format!("{}\n", inert(&self.html.display().to_string())))
    }

    fn refusal<T>(&self, archive: &Archive) -> Result<T> {
        let ends = archive.recorded_ends()?;
        let [first, last] = [ends[0], ends[ends.len() - 1]].map(|end| local(end, &archive.zone));
        Err(Error::Usage(match &self.scope.group {
            Some(key) if !self.scope.resolve(archive)?.windows_among(ends).is_empty() => {
                format!("no window of the group {key:?} ends in that period")
            }
            _ => format!("no window ends after --from and by --to; the first ends at {first} and the last at {last}"),
        }))
    }
}
