//! Erasing rows from all that an output stores, also while a run is at work on it.
//!
//! First the ids go on the [list](crate::forgotten), which keeps them out of all that is written from then on. Then an [`Erasure`]
//! finds what is stored of any id on the list, and takes it out. What tells of a row goes last, so an erasure that
//! is cut short is simply begun again.

mod checkpoints;
mod choosing;
mod history;
mod rejects;
mod snapshots;
mod traces;

use std::collections::BTreeSet;

pub use choosing::{Condition, ids_where};
use fitstream_core::model::{Forgotten, KindName, Period, Span, Text};
use fitstream_core::tables::{HistoryRow, WindowRow};
use fitstream_core::window::Shape;
use foldhash::HashSet;
use itertools::Itertools;
pub use rejects::{ERASED_DETAIL, mentions};

use self::checkpoints::Checkpoint;
use self::snapshots::{Texts, Touched};
use self::traces::{Finder, Found, Traces};
use crate::checkpoint::{self, Chain};
use crate::error::Result;
use crate::forgotten::{self, List};
use crate::history::{FileReader, History};
use crate::runtime::{Stop, concurrently};
use crate::store::{DRAFTS, Entry};
use crate::tables::Catalogue;

/// Windows are rewritten so many at a time, and a signal is heeded in between.
const WINDOWS_AT_ONCE: usize = 8;

/// Where forgotten rows were found, and taken out.
#[derive(Default)]
pub struct Removed {
    /// Of all rows that were found anywhere.
    pub ids: BTreeSet<Text>,
    /// The meters of those rows.
    pub entities: BTreeSet<Text>,
    pub history_rows: usize,
    pub windows: usize,
    /// The rows that were in a checkpoint.
    pub open_rows: usize,
    pub rejects: usize,
}

impl Removed {
    /// What an erasure will find of rows that are not on the list yet.
    pub fn ahead(history: &History, rows: &Forgotten) -> Result<Self> {
        let checkpoints = Checkpoint::all(history)?;
        let (found, mut removed) = stored_rows(history, &checkpoints, rows)?;
        removed.name(&found, kind_and_size(history, &checkpoints)?.0);
        Ok(removed)
    }

    fn name(&mut self, found: &[Found], kind: KindName) {
        self.ids = found.iter().map(|row| row.id.clone()).collect();
        let meters = self.ids.iter().filter(|_| kind == KindName::Meters).filter_map(|id| id.rsplit_once('/'));
        self.entities = meters.map(|(meter, _)| meter.into()).collect();
    }
}

fn stored_rows(history: &History, checkpoints: &[Checkpoint], rows: &Forgotten) -> Result<(Vec<Found>, Removed)> {
    // Checkpoints come first, because a run soon replaces them.
    let mut found: Vec<_> = checkpoints.iter().map(|it| it.find(history.store(), rows)).flatten_ok().try_collect()?;
    let open_rows = found.len();
    found.extend(history::find(history, rows)?);
    let history_rows = found.len() - open_rows;
    Ok((found, Removed { open_rows, history_rows, ..Removed::default() }))
}

pub struct Erasure<'a> {
    history: &'a History,
    pub forgotten: Forgotten,
    /// The additions to the list that it covers.
    pub pending: Vec<Entry>,
    checkpoints: Vec<Checkpoint>,
    kind: KindName,
    found: Vec<Found>,
    touched: Vec<Touched>,
    removed: Removed,
    /// The times of the windows that have held a forgotten row, and of the other rows of those windows.
    pub periods: Vec<Period>,
    /// The words of labels and features that only forgotten rows have.
    pub lone_words: HashSet<Text>,
}

impl<'a> Erasure<'a> {
    pub fn find(history: &'a History) -> Result<Self> {
        let (store, checkpoints) = (history.store(), Checkpoint::all(history)?);
        let (pending, forgotten) = (forgotten::pending(store)?, List::of(store)?.forgotten);
        let (mut found, mut removed) = stored_rows(history, &checkpoints, &forgotten)?;
        let mut touched = snapshots::with_members(store, &forgotten)?;
        let members = touched.iter().flat_map(|window| &window.erased);
        found.extend(members.map(|member| Found::from(HistoryRow::of_member(member.clone()))));
        removed.windows = touched.len();

        let (kind, size) = kind_and_size(history, &checkpoints)?;
        removed.name(&found, kind);
        let around = |row: &Found| match row.time.zip(size).filter(|_| kind != KindName::Prices) {
            Some((time, size)) => Period { first: time - size, last: time + size },
            None => Period::ALWAYS,
        };
        let periods = Period::joined(found.iter().map(around).collect());
        touched.extend(snapshots::without_members(store, |end| periods.iter().any(|period| period.holds(end)))?);
        let lone_words = HashSet::default();
        let all = Self { history, forgotten, pending, checkpoints, kind, found, touched, removed, periods, lone_words };
        Ok(Self { lone_words: all.find_lone_words(&texts_of(&all.found))?, ..all })
    }

    fn find_lone_words(&self, texts: &Texts) -> Result<HashSet<Text>> {
        if !matches!(self.kind, KindName::Posts | KindName::Records) {
            return Ok(HashSet::default());
        }
        let mut named = history::named_words(self.history, &self.periods, self.kind)?;
        let (mut suspects, mut shared) = (HashSet::default(), HashSet::default());
        for some in self.touched.chunks(WINDOWS_AT_ONCE) {
            for words in
                concurrently(some.iter().collect(), |it| it.words(self.history.store(), &self.forgotten, texts))
            {
                let words = words?;
                named.extend(words.named);
                suspects.extend(words.suspect);
                shared.extend(words.shared);
            }
        }
        let finder = Finder::new(&named);
        texts.values().for_each(|text| finder.in_text(text, &mut suspects));
        suspects.extend(self.found.iter().flat_map(|row| row.features.iter()).cloned());
        suspects.retain(|word| !shared.contains(word));
        history::acquit(self.history, &self.forgotten, &self.periods, &mut suspects)?;
        Ok(suspects)
    }

    /// `condition` also takes the rejected records that meet it. `is_alone` says that no run can be at work, so the
    /// files that one has left unfinished go too.
    pub fn carry_out(&mut self, condition: Option<&Condition>, is_alone: bool, stop: &Stop) -> Result<Removed> {
        let (store, forgotten, has_found) = (self.history.store(), &self.forgotten, !self.found.is_empty());
        let texts = texts_of(&self.found);
        let traces = Traces::new(forgotten, self.kind, &self.found, self.lone_words.clone());
        let rejects = rejects::erase(store, forgotten, &self.found, condition)?;
        history::clean_timeline(self.history, &traces, &self.periods)?;
        history::clean_topics(self.history, &traces, &self.periods, &self.found)?;
        history::clean_stories(self.history, &traces, &self.periods, &self.found)?;
        history::clean_alerts(self.history, &traces, &self.periods)?;
        let had_meters = self.kind == KindName::Meters && history::delete_meters(self.history, forgotten)?;
        for some in self.touched.chunks(WINDOWS_AT_ONCE) {
            stop.check()?;
            concurrently(some.iter().collect(), |it| it.erase(store, &traces, &self.found, &texts))
                .into_iter()
                .try_collect::<_, (), _>()?;
        }
        store.sync()?;
        for checkpoint in &mut self.checkpoints {
            checkpoint.erase(store, forgotten, has_found)?;
            if is_alone {
                checkpoint.fence()?;
            }
            checkpoint.clear_leftovers(store)?;
        }
        for stream in checkpoint::streams(store)? {
            if is_alone && checkpoint::latest(store, stream)?.is_none() {
                Chain::after(None, store.clone(), stream).remove_uncommitted_files()?;
            }
        }
        if has_found || is_alone {
            store.remove(&store.list(DRAFTS)?)?;
        }
        stop.check()?;
        history::delete_rows(self.history, forgotten, &self.periods)?;
        history::purge(self.history, forgotten, has_found || had_meters)?;
        store.sync()?;
        Ok(Removed { rejects, ..std::mem::take(&mut self.removed) })
    }
}

fn texts_of(found: &[Found]) -> Texts<'_> {
    found.iter().filter_map(|row| Some(((&row.group, &row.id), row.text.as_ref()?))).collect()
}

/// The output's kind, and the most by which two rows of one window can be apart, if it has sliding windows.
fn kind_and_size(history: &History, checkpoints: &[Checkpoint]) -> Result<(KindName, Option<Span>)> {
    // A window of whole days is an hour longer when the clocks go back.
    let longest = |size: Span| if size.whole_days().is_some() { size + Span::HOUR } else { size };
    if let Some(first) = checkpoints.first() {
        let size = |it: &Checkpoint| {
            if let Shape::Sliding { size, .. } = it.state().shape { Some(longest(size)) } else { None }
        };
        return Ok((first.kind, checkpoints.iter().filter_map(size).max()));
    }
    // The tables have been copied without `_state`.
    let catalogue = Catalogue::list(history.store())?;
    let windows: Vec<WindowRow> = match (catalogue.windows().last(), history.files::<WindowRow>()?.last()) {
        (Some(window), _) => catalogue.read(window)?,
        (None, Some(file)) => FileReader::open(history.store(), file)?.rows_at(None)?,
        (None, None) => Vec::new(),
    };
    Ok(windows
        .first()
        .map_or((KindName::Posts, None), |it| (it.kind, Some(it.window_end - it.window_start + Span::HOUR))))
}

/// Whether a run has files that are in no checkpoint yet, which an erasure cannot touch.
pub fn has_unfinished_files(history: &History) -> Result<bool> {
    let store = history.store();
    let has_some = |stream| {
        Chain::after(checkpoint::latest(store, stream)?.as_ref(), store.clone(), stream).has_uncommitted_files()
    };
    checkpoint::streams(store)?.into_iter().map(has_some).process_results(|mut all| all.contains(&true))
}
