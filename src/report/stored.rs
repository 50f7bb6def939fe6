//! The reports that an output stores, and keeping them true when their rows are corrected or erased.

use bytes::Bytes;
use fitstream_core::model::{Period, Span, Time};
use fitstream_io::error::Result;
use fitstream_io::history::History;
use fitstream_io::packing::{pack, unpack};
use fitstream_io::runtime::Stop;
use fitstream_io::store::Store;
use itertools::Itertools;
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::digest::{Digest, Rejects};
use super::draw;
use crate::archive::{Archive, Scope};

pub(super) const FOLDER: &str = "reports";
/// The offset tells apart the two passes of an hour that comes twice.
pub(super) const DUE_IN_NAME: &str = "%Y-%m-%dT%H%M%S%z";
/// Each note has the times of rows that have changed since reports may have been made of them.
const NOTES: &str = "_state/outdated";
const OF_AN_ERASURE: &str = ".erased";
pub(super) const SCOPE_TAG: &str = "fitstream-scope";

pub(super) fn due_in(path: &str) -> Option<Time> {
    let path = path.strip_suffix(".html").unwrap_or(path);
    Timestamp::strptime(DUE_IN_NAME, path.rsplit_once('_')?.1).ok().map(Time::from)
}

pub(super) fn pages(store: &Store) -> Result<Vec<String>> {
    Ok(store.list(FOLDER)?.into_iter().filter(|path| path.ends_with(".html")).collect())
}

/// The newest scheduled report.
pub fn latest(store: &Store) -> Result<Option<Bytes>> {
    let dated = pages(store)?.into_iter().filter_map(|path| Some((due_in(&path)?, path)));
    dated.max().map_or(Ok(None), |(_, path)| store.read(&path))
}

/// Removes the scheduled reports that were due before `from`.
pub fn expire(store: &Store, from: Time) -> Result<()> {
    store.remove(&pages(store)?.into_iter().filter(|path| due_in(path).is_some_and(|due| due < from)).collect_vec())
}

/// How a page says what it covers, so that it can be made again without the settings that asked for it.
pub(super) fn scope_as_text(Scope { from, to, group }: &Scope) -> String {
    let [from, to] = [from, to].map(|time| time.map(|time| time.to_string()).unwrap_or_default());
    let group = group.as_ref().map(|key| format!("/{}", utf8_percent_encode(key, NON_ALPHANUMERIC)));
    format!("{from}/{to}{}", group.unwrap_or_default())
}

/// What a stored page was made of.
pub(super) struct Coverage {
    scope: Scope,
    windows: usize,
}

impl Coverage {
    /// `None` for a page that fitstream has not made.
    pub fn of(page: &str, path: &str, archive: &Archive) -> Result<Option<Self>> {
        let ends = archive.recorded_ends()?;
        let after = |start: &str, end: char| page.split_once(start)?.1.split(end).next();
        let footer = after("<footer>Made by fitstream ", '<');
        let windows = footer.and_then(|it| it.split(' ').nth(2)?.replace(',', "").parse::<usize>().ok());
        let Some(windows) = windows else { return Ok(None) };
        let scope = match (after(&format!("<meta name=\"{SCOPE_TAG}\" content=\""), '"'), due_in(path)) {
            (Some(text), _) => scope_in(text),
            // A page of version 0.1.0 says only how many windows it has.
            (None, None) => Scope::default(),
            (None, Some(due)) => {
                let ended = &ends[..ends.partition_point(|&end| end <= due)];
                let from = ended.len().checked_sub(windows + 1).map(|before| ended[before]);
                Scope { from, to: Some(*ended.last().unwrap_or(&due)), group: None }
            }
        };
        Ok(Some(Self { scope, windows }))
    }

    /// The window before the period lends the page its labels too.
    pub fn draws_on(&self, periods: &[Period]) -> bool {
        let reach = Period { first: self.scope.period().first - Span::MICROSECOND, ..self.scope.period() };
        periods.iter().any(|period| period.meets(reach))
    }

    /// Whether history has dropped some of it. The page is then the only record of its totals, and is not made again.
    pub fn has_outlived(&self, archive: &Archive) -> Result<bool> {
        Ok(archive.rows_expired_before(&self.scope)?.is_some()
            || self.scope.windows_among(archive.recorded_ends()?).len() < self.windows)
    }
}

fn scope_in(text: &str) -> Scope {
    let mut parts = text.split('/');
    let [from, to] = [parts.next(), parts.next()].map(|time| time?.parse::<Timestamp>().ok().map(Time::from));
    Scope { from, to, group: parts.next().map(|key| percent_decode_str(key).decode_utf8_lossy().into()) }
}

fn note(periods: &[Period], extension: &str) -> (String, Vec<u8>) {
    (format!("{NOTES}/{:016x}{extension}", fastrand::u64(..)), pack(&periods))
}

/// The path and the bytes of a note that rows of this period have come late, or been corrected.
pub fn note_of_revision(period: Period) -> (String, Vec<u8>) {
    note(&[period], ".revised")
}

pub fn note_erasure(store: &Store, periods: &[Period]) -> Result<()> {
    if periods.is_empty() || store.list(FOLDER)?.is_empty() {
        return Ok(());
    }
    let (path, bytes) = note(periods, OF_AN_ERASURE);
    store.create(&path, bytes.into()).and_then(|_| store.sync())
}

/// Makes the reports again that the notes bear on, and returns how many have changed.
pub fn remake_outdated(history: &History, stop: &Stop) -> Result<usize> {
    let (store, mut changed) = (history.store(), 0);
    let notes = store.list(NOTES)?;
    let (mut revised, mut erased) = (Vec::<Period>::new(), Vec::<Period>::new());
    for path in &notes {
        let periods = store.read(path)?.map(|note| unpack(&note).unwrap_or(vec![Period::ALWAYS]));
        if path.ends_with(OF_AN_ERASURE) { &mut erased } else { &mut revised }.extend(periods.into_iter().flatten());
    }
    let Some(first) = revised.iter().chain(&erased).map(|period| period.first).min() else { return Ok(0) };
    let affected = pages(store)?.into_iter().filter(|path| due_in(path).is_none_or(|due| due > first)).collect_vec();
    if let Some(archive) = affected.first().map(|_| Archive::of(history.clone())).transpose()?.flatten() {
        let rejects = Rejects::read(&archive, Time::EPOCH)?;
        for path in &affected {
            stop.check()?;
            changed += usize::from(remake(&archive, path, &rejects, (&revised, &erased))?);
        }
    }
    // Version 0.1.0 wrote its drafts beside the reports.
    let drafts = store.list(FOLDER)?.into_iter().filter(|path| path.ends_with(".draft"));
    store.sync()?;
    store.remove(&drafts.chain(notes).collect_vec()).map(|()| changed)
}

/// Returns whether the page has changed.
fn remake(archive: &Archive, path: &str, rejects: &Rejects, (revised, erased): (&[Period], &[Period])) -> Result<bool> {
    let store = &archive.store;
    let Some(old) = store.read(path)? else { return Ok(false) };
    let Some(coverage) = Coverage::of(&String::from_utf8_lossy(&old), path, archive)? else { return Ok(false) };
    let is_revised = due_in(path).is_some() && revised.iter().any(|period| period.meets(coverage.scope.period()));
    if !(is_revised || coverage.draws_on(erased)) || coverage.has_outlived(archive)? {
        return Ok(false);
    }
    let Some(digest) = Digest::read(archive, &coverage.scope, rejects)? else { return Ok(false) };
    let page = Bytes::from(draw(archive, &digest)?);
    store.update(path, |_| Ok(Some(page.clone()))).map(|_| page != old)
}
