//! The parameters of a request.

use fitstream_core::model::{ClusterId, KindName, SegmentId, StoryId, Time};
use fitstream_io::error::{Error, Result};
use foldhash::HashSet;
use serde::Deserialize;

use crate::archive::{Archive, MeterOrder, RowOrder, Scope, Subject};

const LISTED: usize = 20;
const MOST_LISTED: usize = 1000;

/// `docs/reference/api.md` says which request takes which.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    from: Option<String>,
    to: Option<String>,
    before_from: Option<String>,
    before_to: Option<String>,
    since: Option<String>,
    pub group: Option<String>,
    pub story: Option<StoryId>,
    pub cluster: Option<ClusterId>,
    pub segment: Option<SegmentId>,
    pub meter: Option<String>,
    pub words: Option<String>,
    without: String,
    top: Option<usize>,
    pub skip: usize,
    pub order: RowOrder,
    pub sort: MeterOrder,
    pub reverse: bool,
    pub lasting: bool,
    pub quick: bool,
    pub format: Option<String>,
    pub table: Option<String>,
}

pub fn refused(name: &str, problem: impl std::fmt::Display) -> Error {
    Error::Usage(format!("{name}: {problem}"))
}

pub fn needed<T>(name: &str, given: Option<T>) -> Result<T> {
    given.ok_or_else(|| refused(name, "it is needed"))
}

impl Question {
    pub fn scope(&self, archive: &Archive) -> Result<Scope> {
        self.scope_between(("from", &self.from), ("to", &self.to), archive)
    }

    /// Without times of its own, it is as long as the scope, and ends where that begins.
    pub fn scope_before(&self, archive: &Archive) -> Result<Scope> {
        if self.before_from.is_some() || self.before_to.is_some() {
            return self.scope_between(("before_from", &self.before_from), ("before_to", &self.before_to), archive);
        }
        let scope = self.scope(archive)?;
        let (from, to) = (needed("from", scope.from)?, scope.to.unwrap_or(archive.newest.window_end));
        Ok(Scope { from: Some(from - (to - from)), to: Some(from), ..scope })
    }

    fn scope_between(
        &self,
        from: (&str, &Option<String>),
        to: (&str, &Option<String>),
        archive: &Archive,
    ) -> Result<Scope> {
        let time = |(name, text): (&str, &Option<String>)| archive.time(name, text.as_deref());
        let scope = Scope { from: time(from)?, to: time(to)?, group: self.group.clone() };
        match scope.is_backwards() {
            true => Err(refused(to.0, "the period must end after it begins")),
            false => Ok(scope.for_kind(archive.kind(), &archive.zone)),
        }
    }

    /// The scope of rows. History has each ticker only as it stands now.
    pub fn scope_of_rows(&self, archive: &Archive) -> Result<Scope> {
        match self.from.is_some() || self.to.is_some() {
            true if archive.kind() == KindName::Prices => {
                Err(refused("from and to", "a ticker has only its latest row"))
            }
            _ => self.scope(archive),
        }
    }

    pub fn since(&self, archive: &Archive) -> Result<Option<Time>> {
        archive.time("since", self.since.as_deref())
    }

    pub fn subject(&self, archive: &Archive) -> Result<Subject> {
        archive.as_it_stands(Subject::of(self.story, self.cluster))
    }

    pub fn without(&self) -> Result<HashSet<StoryId>> {
        let id =
            |id: &str| id.trim().parse().map(StoryId).map_err(|_| refused("without", "it is story ids, with commas"));
        self.without.split_terminator(',').map(id).collect()
    }

    pub fn top(&self) -> Result<usize> {
        match self.top {
            Some(top) if top > MOST_LISTED => Err(refused("top", format_args!("it is at most {MOST_LISTED}"))),
            top => Ok(top.unwrap_or(LISTED)),
        }
    }

    /// One page of a list that is at hand anyway. As a table, that is all of it unless `top` is given.
    pub fn page<T>(&self, all: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        let top = if self.table.is_some() && self.top.is_none() { usize::MAX } else { self.top()? };
        Ok(all.into_iter().skip(self.skip).take(top).collect())
    }
}
