//! Which rows a question is about.

use std::ops::Range;

use fitstream_core::model::{ClusterId, KindName, Period, Span, StoryId, Time};
use fitstream_core::tables::TopicRow;
use fitstream_io::error::Result;
use fitstream_io::history::{Batch, DataFile, FileReader, Picks};
use jiff::tz::TimeZone;

/// Which of a scope's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    All,
    Story(StoryId),
    Cluster(ClusterId),
}

impl Subject {
    pub fn of(story: Option<StoryId>, cluster: Option<ClusterId>) -> Self {
        cluster.map(Self::Cluster).or(story.map(Self::Story)).unwrap_or(Self::All)
    }

    fn column_and_id(self) -> Option<(&'static str, i64)> {
        match self {
            Self::All => None,
            Self::Story(id) => Some(("story_id", id.0)),
            Self::Cluster(id) => Some(("cluster_id", id.0)),
        }
    }

    /// What [`Subject::narrow`] needs of a file.
    pub fn column(self) -> Option<&'static str> {
        self.column_and_id().map(|(column, _)| column)
    }

    pub fn narrow(self, batch: &Batch, marks: &mut [bool]) {
        let Some((column, wanted)) = self.column_and_id() else { return };
        marks.iter_mut().zip(batch.numbers(column)).for_each(|(mark, id)| *mark &= id == Some(wanted));
    }
}

/// The rows from `from` up to but without `to`. Its windows are those that end after `from` and by `to`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub group: Option<String>,
}

impl Scope {
    pub fn between(from: Time, to: Time) -> Self {
        Self { from: Some(from), to: Some(to), group: None }
    }

    /// A meter's day counts whole or not at all, so a time stands for the midnight before it.
    pub fn for_kind(self, kind: KindName, zone: &TimeZone) -> Self {
        let edge = |time: Time| if kind == KindName::Meters { Time::start_of(time.date(zone), zone) } else { time };
        Self { from: self.from.map(edge), to: self.to.map(edge), ..self }
    }

    pub fn is_backwards(&self) -> bool {
        self.from.zip(self.to).is_some_and(|(from, to)| to <= from)
    }

    pub fn period(&self) -> Period {
        let last = self.to.map_or(Time::MAX, |to| to - Span::MICROSECOND);
        Period { first: self.from.unwrap_or(Time::UNKNOWN), last }
    }

    /// The ends that its windows may have.
    pub fn ends(&self) -> Period {
        let first = self.from.map_or(Time::UNKNOWN, |from| from + Span::MICROSECOND);
        Period { first, last: self.to.unwrap_or(Time::MAX) }
    }

    /// The places of its windows among `ends`, which are in order.
    pub fn windows_among(&self, ends: &[Time]) -> Range<usize> {
        let ended_by = |time: Time| ends.partition_point(|&end| end <= time);
        self.from.map_or(0, ended_by)..self.to.map_or(ends.len(), ended_by)
    }

    pub fn has_group(&self, key: &str) -> bool {
        self.group.as_deref().is_none_or(|group| group == key)
    }

    /// Whether it had rows, and lived in the period.
    pub fn has_topic(&self, topic: &TopicRow) -> bool {
        let life = Period { first: topic.started_at.unwrap_or(Time::UNKNOWN), last: topic.last_window };
        life.meets(self.period()) && self.has_group(&topic.group_key) && topic.row_count > 0
    }

    /// Whether all of a file lies in its period.
    pub fn spans(&self, file: &DataFile) -> bool {
        let own = file.period.unwrap_or(Period::at(Time::UNKNOWN));
        self.period().holds(own.first) && self.period().holds(own.last)
    }

    /// The columns that [`Scope::marks`] needs of a file.
    pub fn columns(&self, reader: &FileReader) -> Vec<&'static str> {
        let needs = [("event_time", !self.spans(reader.file)), ("group_key", self.group.is_some())];
        needs.into_iter().filter_map(|(column, is_needed)| is_needed.then_some(column)).collect()
    }

    /// Whether each row is in the scope, going by those of its columns that the batch has.
    pub fn marks(&self, batch: &Batch) -> Vec<bool> {
        let (period, has) = (self.period(), |column| batch.arrow().column_by_name(column).is_some());
        let holds = |time: Option<i64>| period.holds(time.map_or(Time::UNKNOWN, Time::from_micros));
        let mut marks = if has("event_time") {
            batch.times("event_time").iter().map(holds).collect()
        } else {
            vec![true; batch.rows()]
        };
        if let Some(group) = &self.group {
            marks.iter_mut().zip(batch.texts("group_key")).for_each(|(mark, key)| *mark &= key == Some(group));
        }
        marks
    }

    /// The rows of the scope that `are_wanted` marks too. It gets `columns`.
    pub fn pick(
        &self,
        reader: &FileReader,
        columns: &[&str],
        mut are_wanted: impl FnMut(&Batch, &mut [bool]),
    ) -> Result<Picks> {
        let columns = [&self.columns(reader), columns].concat();
        if columns.is_empty() {
            return Ok(Picks::default().others(reader.rows()));
        }
        reader.pick(&columns, |batch| {
            let mut marks = self.marks(batch);
            are_wanted(batch, &mut marks);
            marks
        })
    }
}
