//! `fitstream export`: rows of history as one file.

use std::path::PathBuf;

use fitstream_core::model::wording::{Nouns, counted};
use fitstream_core::model::{ClusterId, StoryId};
use fitstream_io::error::{Error, Result};

use super::when::{ScopeArgs, local};
use crate::archive::Subject;
use crate::cli::saving::save;
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{inert, print};
use crate::export::{Format, Selection};

/// Write the rows of a period, a story or a cluster as CSV, Parquet or JSON Lines
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream export out --cluster 5 --file storm.csv
  fitstream export out --from 2024-06-01 --to 2024-07-01 --file june.parquet")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// Only the rows of this cluster
    #[arg(long, value_name = "ID")]
    cluster: Option<i64>,
    /// Only the rows of this story
    #[arg(long, value_name = "ID", conflicts_with = "cluster")]
    story: Option<i64>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// The file to write: .csv, .parquet or .jsonl
    #[arg(long, value_name = "FILE")]
    file: PathBuf,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let format = self.file.extension().and_then(|ending| Format::named(ending.to_str()?));
        let format =
            format.ok_or_else(|| Error::Usage("--file: its name must end in .csv, .parquet or .jsonl".to_owned()))?;
        let subject = Subject::of(self.story.map(StoryId), self.cluster.map(ClusterId));
        let written = self.output.read(|archive| {
            let (scope, mut rows) = (self.scope.of_rows(archive)?, 0);
            let selection = Selection { scope, subject, words: None, meter: None, without: Default::default() };
            save(&self.file, |file| {
                rows = selection.write(archive, format, file)?;
                // An earlier file must not give way to an empty one because of a mistyped group or date.
                match self.story {
                    _ if rows > 0 => Ok(()),
                    Some(id) => Err(Error::Usage(format!("--story: no row of story {id} is in that period")).into()),
                    None => Err(archive.nothing_in(&selection.scope, |time| local(time, &archive.zone)).into()),
                }
            })?;
            Ok(counted(rows, Nouns::of(archive.kind()).row))
        })?;
        print(&format!("Wrote {written} to {}\n", inert(&self.file.display().to_string())))
    }
}
