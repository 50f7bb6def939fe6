//! An output as the commands and reports read it.
//!
//! Every question about a period goes to history. A window is read from its snapshot while that is kept, and pieced
//! together from history after that.

mod accounts;
mod amounts;
mod bars;
mod counts;
mod findings;
mod fleet;
mod lineage;
mod listing;
mod meaning;
mod memo;
mod meter;
mod ranking;
mod scope;
mod search;
pub mod stories;
mod tally;
mod usage;
mod windows;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use accounts::{Intake, Rejected, Rejects};
pub use amounts::Use;
pub use findings::Findings;
use fitstream_core::model::{ClusterId, KindName, Period, Span, Text, Time};
use fitstream_core::record::Stamp;
use fitstream_core::tables::{HistoryRow, HistoryTable, Lifetime, TopicRow, WindowRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::history::{Batch, DataFile, FileReader, History, Picks, scan};
use fitstream_io::store::Store;
use fitstream_io::tables::Catalogue;
pub use fleet::{Fleet, MeterOrder, Prices, Segment};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::tz::TimeZone;
pub use lineage::{Change, Flow, Frame, Life, Lineage};
pub use listing::{AlertsAbout, RowOrder};
pub use memo::Memo;
pub use meter::{Meter, Schedule, surprise};
pub use ranking::{Field, Level};
pub use scope::{Scope, Subject};
pub use search::Query;
pub use tally::{ClusterTally, Tally, Totals};
pub use usage::{MeterUse, UnitUsage, Usage};

pub struct Archive {
    pub store: Store,
    /// A row of the latest window, which tells the kind and the time zone.
    pub newest: WindowRow,
    pub zone: TimeZone,
    /// Whether a run has given the output its history. If not, that is made in memory when it is first needed.
    pub has_history: bool,
    history: OnceLock<History>,
    snapshots: OnceLock<Catalogue>,
    ends: OnceLock<Vec<Time>>,
    memo: Option<Arc<Memo>>,
}

/// [`OnceLock::get_or_init`] for what may fail.
fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

impl Archive {
    /// Fails if the output has no window.
    pub fn open(store: Store) -> Result<Self> {
        match Self::of(History::new(store.clone()))? {
            Some(archive) => Ok(archive),
            None => Err(Catalogue::open(store.clone()).err().unwrap_or_else(|| store.vanished("windows"))),
        }
    }

    pub fn of(history: History) -> Result<Option<Self>> {
        let (store, files) = (history.store().clone(), history.files::<WindowRow>()?);
        let (snapshots, last_file) = (OnceLock::new(), files.iter().max_by_key(|file| file.period.map(|it| it.last)));
        let newest = match last_file {
            Some(file) => {
                let (reader, mut last) = (FileReader::open(&store, file)?, None);
                reader.read(Some(&[WindowRow::TIME]), None, |batch| {
                    last = batch.times(WindowRow::TIME).values().iter().copied().zip(batch.first..).chain(last).max();
                    Ok(())
                })?;
                reader.rows_at::<WindowRow>(Some(&last.map(|(_, at)| at).into_iter().collect()))?.pop()
            }
            None => {
                let catalogue = once(&snapshots, || Catalogue::list(&store))?;
                catalogue
                    .windows()
                    .last()
                    .map(|last| catalogue.read::<WindowRow>(last))
                    .transpose()?
                    .and_then(|mut it| it.pop())
            }
        };
        let has_history = last_file.is_some();
        let history = if has_history { OnceLock::from(history) } else { OnceLock::new() };
        Ok(newest.map(|newest| Self {
            store,
            zone: newest.zone(),
            newest,
            has_history,
            history,
            snapshots,
            ends: OnceLock::new(),
            memo: None,
        }))
    }

    pub fn remembering(self, memo: Arc<Memo>) -> Self {
        Self { memo: Some(memo), ..self }
    }

    /// From the first row to the end of the latest window, or of the last day for meters. Absent if no row has a time.
    pub fn extent(&self) -> Result<Option<Range<Time>>> {
        let rows = Period::around(self.files::<HistoryRow>(Period::ALWAYS)?.iter().filter_map(|file| file.period));
        Ok(rows.map(|Period { first, last }| match self.kind() {
            KindName::Meters => first..bars::Step::Day.around(last, &self.zone).end,
            _ => first..self.newest.window_end.max(last + Span::MICROSECOND),
        }))
    }

    /// A time as users spell it, in the output's zone. `name` is what an error calls it.
    pub fn time(&self, name: &str, text: Option<&str>) -> Result<Option<Time>> {
        let stamp = text.map(str::parse::<Stamp>).transpose().map_err(|why| Error::Usage(format!("{name}: {why}")))?;
        Ok(stamp.map(|stamp| stamp.resolve(&self.zone)))
    }

    pub fn kind(&self) -> KindName {
        self.newest.kind
    }

    pub fn snapshots(&self) -> Result<&Catalogue> {
        once(&self.snapshots, || Catalogue::list(&self.store))
    }

    fn history(&self) -> Result<&History> {
        once(&self.history, || History::from_snapshots(&self.store, &self.snapshots()?.streams()))
    }

    /// The files of a table that may have rows of the period.
    pub fn files<T: HistoryTable>(&self, period: Period) -> Result<Vec<DataFile>> {
        Ok(self.history()?.files::<T>()?.into_iter().filter(|file| file.may_hold(period)).collect())
    }

    /// The time from which `rows` is whole, if some of the scope's may have expired. Tickers are counted from windows.
    pub fn rows_expired_before(&self, scope: &Scope) -> Result<Option<Time>> {
        let first = scope.clone().for_kind(self.kind(), &self.zone).period().first;
        Ok(self.history()?.whole_from::<HistoryRow>()?.filter(|&from| self.kind() != KindName::Prices && first < from))
    }

    /// Works on those files side by side, and hands the results to `take` in the order of their times.
    pub fn scan<T: HistoryTable, U: Send>(
        &self,
        period: Period,
        work: impl Fn(&FileReader) -> Result<U> + Sync,
        mut take: impl FnMut(U),
    ) -> Result<()> {
        self.scan_files(&self.files::<T>(period)?, work, |result| {
            take(result);
            Ok(())
        })
    }

    pub fn scan_files<'f, U: Send>(
        &self,
        files: impl IntoIterator<Item = &'f DataFile>,
        work: impl Fn(&FileReader) -> Result<U> + Sync,
        take: impl FnMut(U) -> Result<()>,
    ) -> Result<()> {
        scan(self.history()?.store(), files, work, take)
    }

    /// The rows of a table whose time is in the period, in no order.
    pub fn each<T: HistoryTable>(&self, period: Period, mut take: impl FnMut(T)) -> Result<()> {
        let read = |reader: &FileReader| {
            let holds = |time: &i64| period.holds(Time::from_micros(*time));
            let picks = reader.pick(&[T::TIME], |batch| batch.times(T::TIME).values().iter().map(holds).collect())?;
            // Rows take several times the room of their columns, so they are made one at a time.
            reader.all_blocks::<T>(&picks)
        };
        self.scan::<T, _>(period, read, |blocks| blocks.iter().flat_map(|block| block.to_rows()).for_each(&mut take))
    }

    /// The rows of `rows` in a scope, in no order.
    pub fn each_row(&self, scope: &Scope, mut take: impl FnMut(HistoryRow)) -> Result<()> {
        let read = |reader: &FileReader| reader.brief_rows(&scope.pick(reader, &[], |_, _| {})?);
        self.scan::<HistoryRow, _>(scope.period(), read, |rows| rows.into_iter().for_each(&mut take))
    }

    /// The rows of a period that have one of these ids.
    pub fn rows_with_ids(&self, ids: &HashSet<Text>, periods: &[Period]) -> Result<Vec<HistoryRow>> {
        let read = |reader: &FileReader| {
            if !ids.iter().any(|id| reader.may_have("id", id)) {
                return Ok(Vec::new());
            }
            let lone = ids.iter().next().filter(|_| ids.len() == 1);
            let is_wanted = |id: &str| lone.map_or_else(|| ids.contains(id), |lone| lone == id);
            reader
                .brief_rows(&reader.pick(&["id"], |batch| batch.texts("id").iter().flatten().map(is_wanted).collect())?)
        };
        let (files, mut rows) = (self.files::<HistoryRow>(Period::ALWAYS)?, Vec::new());
        self.scan_files(files.iter().filter(|file| periods.iter().any(|&it| file.may_hold(it))), read, |some| {
            rows.extend(some);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The rows at some places of files, in the order of the places.
    pub fn rows_at(&self, places: &[RowPlace]) -> Result<Vec<HistoryRow>> {
        let mut wanted = BTreeMap::<&DataFile, BTreeSet<usize>>::new();
        places.iter().for_each(|place| _ = wanted.entry(&place.file).or_default().insert(place.at));
        let read = |reader: &FileReader| {
            let (own, file) = (&wanted[reader.file], reader.file.clone());
            let rows = reader.brief_rows(&own.iter().copied().collect::<Picks>())?;
            Ok(own.iter().map(|&at| (file.path.clone(), at)).zip(rows).collect::<Vec<_>>())
        };
        let mut rows = HashMap::default();
        self.scan_files(wanted.keys().copied(), read, |some| {
            rows.extend(some);
            Ok(())
        })?;
        Ok(places.iter().filter_map(|place| rows.get(&(place.file.path.clone(), place.at)).cloned()).collect())
    }

    /// Those of these clusters that had a window from `since` on.
    pub fn topics(&self, ids: &HashSet<ClusterId>, since: Option<Time>) -> Result<HashMap<ClusterId, TopicRow>> {
        let topics = self.lives::<TopicRow>(&ids.iter().map(|id| id.0).collect(), since)?;
        Ok(topics.into_iter().map(|topic| (topic.cluster_id, topic)).collect())
    }

    pub fn topic(&self, id: ClusterId) -> Result<TopicRow> {
        let topic = self.lives(&[id.0].into_iter().collect(), None)?.pop();
        topic.ok_or_else(|| Error::Usage(format!("--cluster: this output has no cluster {id}")))
    }

    fn lives<T: Lifetime>(&self, ids: &HashSet<i64>, since: Option<Time>) -> Result<Vec<T>> {
        let Some((&least, &most)) = ids.iter().minmax().into_option() else { return Ok(Vec::new()) };
        let read = |reader: &FileReader| {
            if !reader.may_have_one_of(T::ID, &(least..=most)) {
                return Ok(Vec::new());
            }
            let are_wanted = |batch: &Batch| batch.numbers(T::ID).values().iter().map(|id| ids.contains(id)).collect();
            reader.rows_at::<T>(Some(&reader.pick(&[T::ID], are_wanted)?))
        };
        let (period, mut lives) = (Period { first: since.unwrap_or(Time::UNKNOWN), ..Period::ALWAYS }, Vec::new());
        self.scan::<T, _>(period, read, |some| lives.extend(some)).map(|()| lives)
    }

    /// The error of a question about a period that has no rows.
    pub fn nothing_in(&self, scope: &Scope, local: impl Fn(Time) -> String) -> Error {
        let group = scope.group.as_ref().map(|key| format!(" of the group {key:?}")).unwrap_or_default();
        let stored = self
            .files::<HistoryRow>(Period::ALWAYS)
            .map(|files| Period::around(files.iter().filter_map(|it| it.period)));
        Error::Usage(match stored {
            Err(error) => return error,
            Ok(Some(all)) => format!(
                "no row{group} is in that period; history runs from {} to {}",
                local(all.first),
                local(all.last)
            ),
            Ok(None) => format!("no row{group} is in that period; history has none with a time"),
        })
    }
}

/// Where a row is stored, to read more of it later.
#[derive(Clone)]
pub struct RowPlace {
    file: Arc<DataFile>,
    at: usize,
}
