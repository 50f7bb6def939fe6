//! Reports, on demand or once for each scheduled time.
//!
//! They are built from the published tables alone: `digest` reads a period, and `page` draws it.

mod digest;
mod page;
mod schedule;

use std::collections::BTreeSet;

use bytes::Bytes;
pub use digest::Scope;
use fitstream_core::model::{Span, Time};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::Stop;
use fitstream_io::store::Store;
use fitstream_io::tables::Catalogue;
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use schedule::ReportSettings;

use self::digest::{Digest, Intake, Rejects};

const FOLDER: &str = "reports";
const MARKS: &str = "_state/reports";
/// The offset tells apart the two passes of an hour that comes twice.
const DUE_IN_NAME: &str = "%Y-%m-%dT%H%M%S%z";

/// One self-contained HTML page.
pub fn on_demand(catalogue: &Catalogue, scope: &Scope) -> Result<String> {
    let digest = Digest::read(catalogue, scope, &Rejects::read(catalogue, Time::EPOCH)?)?;
    // A row of `intake` spans many windows and all groups, so it cannot be shared out among them.
    let intake = (*scope == Scope::default()).then(|| Intake::read(catalogue)).transpose()?;
    Ok(page::render(&digest, intake.as_ref()))
}

/// Makes each scheduled report that is due at or before `until` and has not been made.
/// One that fails holds back no other, and its error comes at the end.
pub fn publish_due(store: &Store, entries: &[ReportSettings], zone: &TimeZone, until: Time, stop: &Stop) -> Result<()> {
    let mut publisher = Publisher { store, zone, until, stop, listed: None };
    let outcomes: Vec<_> = entries.iter().zip(names(entries)).map(|(it, name)| publisher.catch_up(it, &name)).collect();
    outcomes.into_iter().collect()
}

/// The newest scheduled report.
pub fn latest(store: &Store) -> Result<Option<Bytes>> {
    let dated = store.list(FOLDER)?.into_iter().filter_map(|path| Some((due_in(path.strip_suffix(".html")?)?, path)));
    dated.max().map_or(Ok(None), |(_, path)| store.read(&path))
}

fn due_in(path: &str) -> Option<Time> {
    Timestamp::strptime(DUE_IN_NAME, path.rsplit_once('_')?.1).ok().map(Time::from)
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
    store: &'a Store,
    zone: &'a TimeZone,
    until: Time,
    stop: &'a Stop,
    /// With the paths of the reports. Listed only when something is due.
    listed: Option<(Catalogue, Vec<String>)>,
}

impl Publisher<'_> {
    /// An empty file marks the time up to which an entry is done. So a look costs one short
    /// listing however old the output is, and a report that its reader has deleted stays deleted.
    fn catch_up(&mut self, entry: &ReportSettings, name: &str) -> Result<()> {
        let Self { store, zone, until, stop, .. } = *self;
        let marks = store.list(&format!("{MARKS}/{name}"))?;
        let done = marks.iter().filter_map(|mark| due_in(mark)).max();
        let next = |after: Time| entry.schedule.first_from(after + Span::MICROSECOND, zone).filter(|&it| it <= until);
        if done.is_some_and(|done| next(done).is_none()) {
            return Ok(());
        }
        let (catalogue, reports) = match &mut self.listed {
            Some(listed) => listed,
            unlisted => unlisted.insert((Catalogue::open(store.clone())?, store.list(FOLDER)?)),
        };
        let stamp = |time: Time| time.zoned(zone).strftime(DUE_IN_NAME).to_string();
        let (mut after, mut failure) = (done.unwrap_or(catalogue.windows()[0].end - Span::MICROSECOND), None);
        let mut rejects = None;
        while let Some(due) = next(after) {
            stop.check()?;
            let scope = Scope { from: entry.start(due, zone), to: Some(due), group: None };
            if scope.select(catalogue).is_empty() {
                after = catalogue.windows().get(catalogue.ended_by(due)).map_or(until, |it| it.end - Span::MICROSECOND);
                continue;
            }
            let path = format!("{FOLDER}/{name}_{}.html", stamp(due));
            if reports.binary_search(&path).is_err()
                && let Err(error) = make(store, &path, catalogue, &scope, &mut rejects)
            {
                failure.get_or_insert((after, error));
            }
            after = due;
        }
        let reached = failure.as_ref().map_or(until, |(before, _)| *before);
        let mark = format!("{MARKS}/{name}/done_{}", stamp(reached));
        if !marks.contains(&mark) {
            store.sync()?;
            store.create(&mark, Bytes::new())?;
            store.remove(&marks)?;
        }
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// `rejects` are read for an entry's first report, and serve its later ones.
fn make(store: &Store, path: &str, catalogue: &Catalogue, scope: &Scope, rejects: &mut Option<Rejects>) -> Result<()> {
    let before = catalogue.windows()[..scope.select(catalogue).start].last();
    let rejects = match rejects {
        Some(rejects) => rejects,
        unread => unread.insert(Rejects::read(catalogue, before.map_or(Time::EPOCH, |window| window.end))?),
    };
    let draw = || Digest::read(catalogue, scope, rejects).map(|digest| page::render(&digest, None));
    let page = std::panic::catch_unwind(std::panic::AssertUnwindSafe(draw))
        .unwrap_or_else(|_| Err(Error::output(store.place(path), "an internal error")))?;
    if store.create(path, page.into())? {
        tracing::info!("wrote {}", store.place(path));
    }
    Ok(())
}
