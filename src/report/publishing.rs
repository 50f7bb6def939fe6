//! Making each scheduled report when it falls due.

use std::collections::BTreeSet;

use bytes::Bytes;
use fitstream_core::model::{Span, Time};
use fitstream_core::window::Grid;
use fitstream_io::error::{Error, Result};
use fitstream_io::history::History;
use fitstream_io::runtime::Stop;
use jiff::tz::TimeZone;

use super::digest::{Digest, Rejects};
use super::stored::{DUE_IN_NAME, FOLDER, due_in};
use super::{ReportSettings, draw};
use crate::archive::{Archive, Scope};

const MARKS: &str = "_state/reports";

/// Makes each scheduled report that is due at or before `until` and has not been made.
/// One that fails holds back no other, and its error comes at the end.
pub fn publish_due(
    history: &History,
    entries: &[ReportSettings],
    (zone, grid): (&TimeZone, &Grid),
    until: Time,
    stop: &Stop,
) -> Result<()> {
    let mut publisher = Publisher { history, zone, grid, until, stop, listed: None };
    let outcomes: Vec<_> = entries.iter().zip(names(entries)).map(|(it, name)| publisher.catch_up(it, &name)).collect();
    outcomes.into_iter().collect()
}

/// Entries that share a name are numbered, so that neither takes the other's file for its own.
fn names(entries: &[ReportSettings]) -> impl Iterator<Item = String> {
    let mut taken = BTreeSet::new();
    entries.iter().map(move |entry| {
        let numbered = (2..).map(|number: usize| format!("{}-{number}", entry.name.0));
        let mut names = std::iter::once(entry.name.0.clone()).chain(numbered);
        names.find(|name| taken.insert(name.to_lowercase())).expect("the numbers do not run out")
    })
}

struct Publisher<'a> {
    history: &'a History,
    zone: &'a TimeZone,
    grid: &'a Grid,
    until: Time,
    stop: &'a Stop,
    /// With the paths of the reports. Listed only when something is due.
    listed: Option<(Archive, Vec<String>)>,
}

impl Publisher<'_> {
    /// An empty file marks the time up to which an entry is done. So a look costs one short
    /// listing however old the output is, and a report that its reader has deleted stays deleted.
    fn catch_up(&mut self, entry: &ReportSettings, name: &str) -> Result<()> {
        let Self { history, zone, grid, until, stop, .. } = *self;
        let store = history.store();
        let marks = store.list(&format!("{MARKS}/{name}"))?;
        let done = marks.iter().filter_map(|mark| due_in(mark)).max();
        let next = |after: Time| entry.schedule.first_from(after + Span::MICROSECOND, zone).filter(|&it| it <= until);
        if done.is_some_and(|done| next(done).is_none()) {
            return Ok(());
        }
        let (archive, reports) = match &mut self.listed {
            Some(listed) => listed,
            unlisted => {
                let Some(archive) = Archive::of(history.clone())? else { return Ok(()) };
                unlisted.insert((archive, store.list(FOLDER)?))
            }
        };
        let (ends, stamp) = (archive.recorded_ends()?, |time: Time| time.zoned(zone).strftime(DUE_IN_NAME).to_string());
        let (mut after, mut failure) = (done.unwrap_or(ends[0] - Span::MICROSECOND), None);
        // Periods meet where windows end, so that each row is in one report, and that is made when it has them all.
        let last_end_by = |time: Time| grid.end(grid.first_holding(time).previous());
        let mut rejects = None;
        while let Some(due) = next(after) {
            stop.check()?;
            let scope =
                Scope { from: entry.start(due, zone).map(last_end_by), to: Some(last_end_by(due)), group: None };
            if scope.windows_among(ends).is_empty() {
                after = ends.get(ends.partition_point(|&end| end <= due)).map_or(until, |&end| end - Span::MICROSECOND);
                continue;
            }
            let path = format!("{FOLDER}/{name}_{}.html", stamp(due));
            if reports.binary_search(&path).is_err()
                && let Err(error) = make(&path, archive, &scope, &mut rejects)
            {
                failure.get_or_insert((after, error));
            }
            after = due;
        }
        let reached = failure.as_ref().map_or(until, |(before, _)| *before);
        let mark = format!("{MARKS}/{name}/done_{}", stamp(reached));
        if !marks.contains(&mark) && Some(reached) >= done {
            store.sync()?;
            store.create(&mark, Bytes::new())?;
            store.remove(&marks)?;
        }
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// `rejects` are read for an entry's first report, and serve its later ones.
fn make(path: &str, archive: &Archive, scope: &Scope, rejects: &mut Option<Rejects>) -> Result<()> {
    let store = &archive.store;
    let rejects = match rejects {
        Some(rejects) => rejects,
        unread => unread.insert(Rejects::read(archive, scope.from.unwrap_or(Time::EPOCH))?),
    };
    let page = || Digest::read(archive, scope, rejects)?.map(|digest| draw(archive, &digest)).transpose();
    let page = std::panic::catch_unwind(std::panic::AssertUnwindSafe(page))
        .unwrap_or_else(|_| Err(Error::output(store.place(path), "an internal error")))?;
    if page.map_or(Ok(false), |page| store.create(path, page.into()))? {
        tracing::info!("wrote {}", store.place(path));
    }
    Ok(())
}
