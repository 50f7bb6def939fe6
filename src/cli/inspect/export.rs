//! `fitstream export`: rows of history as one file.

mod formats;

use std::path::PathBuf;

use fitstream_core::model::wording::{Nouns, counted};
use fitstream_core::model::{ClusterId, Period, StoryId, Text};
use fitstream_core::tables::{HistoryRow, TopicRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::history::{Batch, DataFile, FileReader};
use foldhash::HashMap;
use itertools::Itertools;

use self::formats::{Format, Sheet};
use super::when::{ScopeArgs, local};
use crate::archive::{Archive, Scope};
use crate::cli::saving::{Saved, save};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{inert, print};

/// Files whose times overlap are sorted together, up to so many rows.
const MOST_ROWS_SORTED: usize = 1_000_000;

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
        let format = Format::of(&self.file)?;
        let written = self.output.read(|archive| {
            let (scope, mut rows) = (self.scope.of_rows(archive)?, 0);
            let labels = self.labels(archive, &scope)?;
            save(&self.file, |file| {
                let mut sheet = Sheet::new(format, archive, &labels, file)?;
                rows = 0;
                self.each_run(archive, &scope, |run| {
                    rows += run.len();
                    sheet.write(run)
                })?;
                // An earlier file must not give way to an empty one because of a mistyped group or date.
                if let Some(id) = self.story.filter(|_| rows == 0) {
                    return Err(Error::Usage(format!("--story: no row of story {id} is in that period")).into());
                } else if rows == 0 {
                    return Err(archive.nothing_in(&scope, |time| local(time, &archive.zone)).into());
                }
                sheet.finish()
            })?;
            Ok(counted(rows, Nouns::of(archive.kind()).row))
        })?;
        print(&format!("Wrote {written} to {}\n", inert(&self.file.display().to_string())))
    }

    fn labels(&self, archive: &Archive, scope: &Scope) -> Result<HashMap<ClusterId, Text>> {
        let label = |topic: TopicRow| (topic.cluster_id, topic.label);
        if let Some(id) = self.cluster.map(ClusterId) {
            let topic = archive.topics(&[id].into_iter().collect(), None)?.remove(&id);
            return Ok([label(
                topic.ok_or_else(|| Error::Usage(format!("--cluster: this output has no cluster {id}")))?,
            )]
            .into_iter()
            .collect());
        }
        let read = |reader: &FileReader| {
            let mut labels = Vec::new();
            reader.read(Some(&["cluster_id", "label"]), None, |batch| {
                let topics = batch.numbers("cluster_id").values().iter().zip(batch.texts("label").iter().flatten());
                labels.extend(topics.map(|(&id, label)| (ClusterId(id), Text::from(label))));
                Ok(())
            })?;
            Ok(labels)
        };
        let (mut labels, since) = (HashMap::default(), Period { first: scope.period().first, ..Period::ALWAYS });
        archive.scan::<TopicRow, _>(since, read, |some| labels.extend(some)).map(|()| labels)
    }

    /// Hands over the rows in the order of their times, a few files at a time.
    fn each_run(&self, archive: &Archive, scope: &Scope, mut take: impl FnMut(&[HistoryRow]) -> Saved) -> Saved {
        // A story's rows may be kept for longer than it is.
        let story = self.story.map(|id| Ok::<_, Error>(archive.story(StoryId(id))?.map_or(id, |it| it.story_id.0)));
        let only = self.cluster.map(|id| ("cluster_id", id)).or(story.transpose()?.map(|id| ("story_id", id)));
        let columns = only.map(|(column, _)| column);
        let narrow = |batch: &Batch, marks: &mut [bool]| {
            let Some((column, wanted)) = only else { return };
            marks.iter_mut().zip(batch.numbers(column)).for_each(|(mark, id)| *mark &= id == Some(wanted));
        };
        let read = |reader: &FileReader| reader.brief_rows(&scope.pick(reader, columns.as_slice(), narrow)?);
        let (files, mut waiting) = (archive.files::<HistoryRow>(scope.period())?, Vec::<HistoryRow>::new());
        for (some, next) in files.chunks(2).zip(files.chunks(2).skip(1).map(<[_]>::first).chain([None])) {
            archive.scan_files(some, read, |rows| {
                waiting.extend(rows);
                Ok(())
            })?;
            waiting.sort_by(|a, b| (a.event_time, &a.group_key, &a.id).cmp(&(b.event_time, &b.group_key, &b.id)));
            let start = |next: &DataFile| next.period.map(|period| period.first);
            let ready = next.map_or(waiting.len(), |next| waiting.partition_point(|row| row.event_time < start(next)));
            take(&waiting.drain(..ready.max(waiting.len().saturating_sub(MOST_ROWS_SORTED))).collect_vec())?;
        }
        Ok(())
    }
}
