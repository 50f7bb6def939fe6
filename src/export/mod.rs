//! Rows of history as one file, for the command and the explorer alike.

mod formats;

use std::io::{self, Write};

use fitstream_core::model::{ClusterId, KindName, Period, StoryId, Text};
use fitstream_core::tables::{HistoryRow, TopicRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::history::{Batch, DataFile, FileReader, Picks};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use self::formats::Sheet;
pub use self::formats::{Format, table_as_csv};
use crate::archive::{Archive, Query, Scope, Subject};

/// Files whose times overlap are sorted together, up to so many rows.
const MOST_ROWS_SORTED: usize = 1_000_000;

/// A row takes some 400 bytes, and would be moved several times on its way.
type Rows = Vec<Box<HistoryRow>>;

/// Why a file was not written: the file itself, or what was to go into it.
#[derive(derive_more::From)]
pub enum Unsaved {
    File(io::Error),
    Content(Error),
}

pub type Saved<T = ()> = Result<T, Unsaved>;

/// The rows of a scope that meet all of the rest.
pub struct Selection {
    pub scope: Scope,
    pub subject: Subject,
    pub words: Option<Query>,
    pub meter: Option<String>,
    pub without: HashSet<StoryId>,
}

impl Selection {
    /// Returns the number of rows.
    pub fn write(&self, archive: &Archive, format: Format, out: &mut (dyn Write + Send)) -> Saved<usize> {
        let (labels, mut rows) = (self.labels(archive)?, 0);
        let mut sheet = Sheet::new(format, archive, &labels, out)?;
        self.each_run(archive, |run| {
            rows += run.len();
            sheet.write(run)
        })?;
        sheet.finish().map(|()| rows)
    }

    fn labels(&self, archive: &Archive) -> Result<HashMap<ClusterId, Text>> {
        if let Subject::Cluster(id) = self.subject {
            return Ok([(id, archive.topic(id)?.label)].into_iter().collect());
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
        let (mut labels, since) = (HashMap::default(), Period { first: self.scope.period().first, ..Period::ALWAYS });
        archive.scan::<TopicRow, _>(since, read, |some| labels.extend(some)).map(|()| labels)
    }

    /// Its rows in a file, with the muted ones. `subject` is its own, as that now stands.
    pub fn pick(&self, reader: &FileReader, subject: Subject, kind: KindName) -> Result<Picks> {
        let (Self { scope, words, meter, .. }, mut columns) = (self, Vec::from_iter(subject.column()));
        columns.extend(words.iter().flat_map(|_| Query::columns(kind)));
        columns.extend(meter.iter().map(|_| "entity"));
        scope.pick(reader, &columns, |batch: &Batch, marks: &mut [bool]| {
            subject.narrow(batch, marks);
            words.iter().for_each(|words| words.narrow(batch, marks, kind));
            if let Some(meter) = meter {
                marks.iter_mut().zip(batch.texts("entity")).for_each(|(mark, name)| *mark &= name == Some(meter));
            }
        })
    }

    /// Hands over the rows in the order of their times, a few files at a time.
    fn each_run(&self, archive: &Archive, mut take: impl FnMut(Rows) -> Saved) -> Saved {
        let (Self { scope, without, .. }, subject) = (self, archive.as_it_stands(self.subject)?);
        let read = |reader: &FileReader| reader.brief_rows(&self.pick(reader, subject, archive.kind())?);
        let (files, mut waiting) = (archive.files::<HistoryRow>(scope.period())?, Rows::new());
        for (some, next) in files.chunks(2).zip(files.chunks(2).skip(1).map(<[_]>::first).chain([None])) {
            archive.scan_files(some, read, |rows: Rows| {
                waiting.extend(rows.into_iter().filter(|row| row.story_id.is_none_or(|id| !without.contains(&id))));
                Ok(())
            })?;
            waiting.sort_by(|a, b| (a.event_time, &a.group_key, &a.id).cmp(&(b.event_time, &b.group_key, &b.id)));
            let start = |next: &DataFile| next.period.map(|period| period.first);
            let ready = next.map_or(waiting.len(), |next| waiting.partition_point(|row| row.event_time < start(next)));
            take(waiting.drain(..ready.max(waiting.len().saturating_sub(MOST_ROWS_SORTED))).collect_vec())?;
        }
        Ok(())
    }
}
