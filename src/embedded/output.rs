//! The history of an output, as tables in memory.

use std::time::Duration;

use fitstream_core::model::{ClusterId, KindName, Period, StoryId, Time};
use fitstream_core::tables::{
    AlertRow, ChangeRow, HistoryName, HistoryRow, HistoryTable, MeterRow, StoryRow, TimelineRow, TopicRow, WindowRow,
};
use fitstream_io::error::{Error, Result, reading_afresh};
use fitstream_io::history::{Batch, FileReader, Picks};
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::store::Store;

use super::job::pool;
use super::{Table, tables};
use crate::archive::{Archive, Query, Scope, Subject};
use crate::export::Selection;

const LONGEST_OUTAGE: Duration = Duration::from_secs(10);

/// Times are spelled as on the command line. All but the period and the group are for `rows` alone.
#[derive(Default)]
pub struct Filter {
    pub start: Option<String>,
    pub end: Option<String>,
    pub group: Option<String>,
    pub story: Option<i64>,
    pub cluster: Option<i64>,
    pub words: Option<String>,
    pub meter: Option<String>,
}

impl Filter {
    fn scope(&self, archive: &Archive) -> Result<Scope> {
        let (from, to) = (archive.time("start", self.start.as_deref())?, archive.time("end", self.end.as_deref())?);
        let scope = Scope { from, to, group: self.group.clone() };
        if scope.is_backwards() {
            Err(Error::Usage("end: the period must end after it starts".to_owned()))
        } else {
            Ok(scope)
        }
    }
}

/// Each question sees the output as it then stands.
pub struct Output(Store);

impl Output {
    /// It reads nothing yet.
    pub fn open(location: &str, ambient_credentials: bool) -> Result<Self> {
        Store::open(location, ambient_credentials, RetryPolicy::up_to(LONGEST_OUTAGE)).map(Self)
    }

    pub fn kind(&self) -> Result<&'static str> {
        reading_afresh(|| Ok(Archive::open(self.0.clone())?.kind().as_str()))
    }

    /// `is_unwanted` is asked between files, on the caller's thread.
    pub fn read(&self, table: &str, filter: &Filter, is_unwanted: &dyn Fn() -> bool) -> Result<Table> {
        let name: HistoryName = table.parse().map_err(|why| Error::Usage(format!("table: {why}")))?;
        reading_afresh(|| {
            let archive = &Archive::open(self.0.clone())?;
            let reading = Reading { archive, scope: filter.scope(archive)?, is_unwanted };
            match name {
                HistoryName::Rows => reading.rows(filter),
                HistoryName::Timeline => reading.by_time::<TimelineRow>(),
                HistoryName::Topics => reading.by_time::<TopicRow>(),
                HistoryName::Stories => reading.by_time::<StoryRow>(),
                HistoryName::Alerts => reading.by_time::<AlertRow>(),
                HistoryName::Meters => reading.by_time::<MeterRow>(),
                HistoryName::Changes => reading.by_time::<ChangeRow>(),
                HistoryName::Windows => reading.by_time::<WindowRow>(),
            }
        })
    }
}

struct Reading<'a> {
    archive: &'a Archive,
    scope: Scope,
    is_unwanted: &'a dyn Fn() -> bool,
}

impl Reading<'_> {
    fn rows(&self, filter: &Filter) -> Result<Table> {
        let (archive, scope) = (self.archive, self.scope.clone().for_kind(self.archive.kind(), &self.archive.zone));
        if archive.kind() == KindName::Prices && scope.from.or(scope.to).is_some() {
            return Err(Error::Usage("start and end: a ticker has only its latest row".to_owned()));
        }
        let selection = Selection {
            scope,
            subject: archive.as_it_stands(Subject::of(filter.story.map(StoryId), filter.cluster.map(ClusterId)))?,
            words: filter.words.as_deref().map(Query::new).transpose()?,
            meter: filter.meter.clone(),
            without: Default::default(),
        };
        let kind = archive.kind();
        self.picked::<HistoryRow>(selection.scope.period(), |reader| selection.pick(reader, selection.subject, kind))
    }

    fn by_time<T: HistoryTable>(&self) -> Result<Table> {
        let (scope, ends) = (&self.scope, self.scope.ends());
        let are_wanted = |batch: &Batch| {
            let rows = batch.times(T::TIME).values().iter().zip(batch.texts("group_key"));
            rows.map(|(&end, key)| ends.holds(Time::from_micros(end)) && scope.has_group(key.unwrap_or_default()))
                .collect()
        };
        self.picked::<T>(ends, |reader| reader.pick(&[T::TIME, "group_key"], are_wanted))
    }

    fn picked<T: HistoryTable>(
        &self,
        period: Period,
        pick: impl Fn(&FileReader) -> Result<Picks> + Sync,
    ) -> Result<Table> {
        let mut blocks = Vec::new();
        let read = |reader: &FileReader| reader.all_blocks::<T>(&pick(reader)?);
        self.archive.scan_files(&self.archive.files::<T>(period)?, read, |some| {
            blocks.extend(some);
            if (self.is_unwanted)() { Err(Error::Stopped) } else { Ok(()) }
        })?;
        Ok(pool()?.install(|| tables::of_blocks(&blocks)))
    }
}
