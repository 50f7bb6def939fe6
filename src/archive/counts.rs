//! Counting the rows of a period, each once. Every total, ranking and chart of rows comes from these counts.

use std::sync::Arc;

use arrow_array::Array;
use fitstream_core::model::{ClusterId, Period, Reason, StoryId, Text, Time};
use fitstream_core::tables::HistoryRow;
use fitstream_io::error::Result;
use fitstream_io::history::{DataFile, FileReader};
use foldhash::HashMap;
use itertools::Itertools;
use jiff::tz::TimeZone;

use super::bars::Step;
use super::memo::Digest;
use super::{Archive, RowPlace, Scope, Subject};

/// The rows of one file that have the same cluster and story, or the same reason for none, and lie in the same bar.
pub(super) struct Part {
    /// Its place among the groups of its file.
    group: u32,
    pub cluster: Option<ClusterId>,
    pub story: Option<StoryId>,
    pub reason: Option<Reason>,
    pub rows: i64,
    pub period: Period,
    /// The highest score, and the place of the first row that has it.
    pub score: f64,
    typical: u32,
}

impl Part {
    pub fn is_of(&self, subject: Subject) -> bool {
        match subject {
            Subject::All => true,
            Subject::Story(id) => self.story == Some(id),
            Subject::Cluster(id) => self.cluster == Some(id),
        }
    }
}

pub(super) struct FileCounts {
    pub file: Arc<DataFile>,
    groups: Vec<Text>,
    /// In the order of their typical rows, so that of equal scores the earliest is taken, however the bars lie.
    parts: Vec<Part>,
}

impl Digest for FileCounts {
    fn bytes(&self) -> usize {
        size_of_val(&*self.parts) + size_of_val(&*self.groups)
    }
}

impl FileCounts {
    pub fn group_of(&self, part: &Part) -> &Text {
        &self.groups[part.group as usize]
    }

    pub fn typical_of(&self, part: &Part) -> RowPlace {
        RowPlace { file: self.file.clone(), at: part.typical as usize }
    }

    fn read(reader: &FileReader, scope: &Scope, step: Option<Step>, zone: &TimeZone) -> Result<Self> {
        const COLUMNS: &[&str] = &["group_key", "event_time", "cluster_id", "story_id", "score", "reason"];
        let (mut groups, mut parts) = (HashMap::<Text, u32>::default(), HashMap::<_, Part>::default());
        let mut bar = Time::UNKNOWN..Time::UNKNOWN;
        reader.read(Some(COLUMNS), None, |batch| {
            let (keys, reasons, times) = (batch.texts("group_key"), batch.texts("reason"), batch.times("event_time"));
            let (ids, stories, scores) =
                (batch.numbers("cluster_id"), batch.numbers("story_id"), batch.floats("score"));
            let in_scope = scope.marks(&batch).into_iter().positions(|is_in| is_in);
            for (key, rows) in &in_scope.chunk_by(|&at| keys.value(at)) {
                let next = groups.len() as u32;
                let group = *groups.entry(key.into()).or_insert(next);
                for at in rows {
                    let time = if times.is_valid(at) { Time::from_micros(times.value(at)) } else { Time::UNKNOWN };
                    if let Some(step) = step.filter(|_| !bar.contains(&time)) {
                        bar = time.known().map_or(time..time, |time| step.around(time, zone));
                    }
                    let cluster = ids.is_valid(at).then(|| ClusterId(ids.value(at)));
                    let story = stories.is_valid(at).then(|| StoryId(stories.value(at)));
                    let reason = cluster.is_none().then(|| reasons.value(at).parse().unwrap_or(Reason::Late));
                    let (period, score, typical) = (Period::at(time), scores.value(at), (batch.first + at) as u32);
                    let first = || Part { group, cluster, story, reason, rows: 0, period, score, typical };
                    let part = parts.entry((group, cluster, story, reason, bar.start)).or_insert_with(first);
                    (part.rows, part.period) = (part.rows + 1, part.period.and(period));
                    if score > part.score {
                        (part.score, part.typical) = (score, typical);
                    }
                }
            }
            Ok(())
        })?;
        Ok(Self {
            file: Arc::new(reader.file.clone()),
            groups: groups.into_iter().sorted_by_key(|&(_, place)| place).map(|(key, _)| key).collect(),
            parts: parts.into_values().sorted_unstable_by_key(|part| part.typical).collect(),
        })
    }
}

pub struct Counts {
    pub(super) scope: Scope,
    /// In the order of their times. They count all groups, so that they serve a question about any.
    pub(super) files: Vec<Arc<FileCounts>>,
}

impl Counts {
    pub(super) fn parts_in<'a>(&'a self, file: &'a FileCounts) -> impl Iterator<Item = &'a Part> {
        file.parts.iter().filter(|part| self.scope.group.is_none() || self.scope.has_group(file.group_of(part)))
    }

    pub(super) fn parts(&self, subject: Subject) -> impl Iterator<Item = &Part> {
        self.files.iter().flat_map(|file| self.parts_in(file)).filter(move |part| part.is_of(subject))
    }
}

impl Archive {
    /// With a step, no part reaches across the edge of a bar.
    pub fn counts(&self, scope: &Scope, step: Option<Step>) -> Result<Counts> {
        let all_groups = &Scope { group: None, ..scope.clone() };
        let read = |reader: &FileReader| FileCounts::read(reader, all_groups, step, &self.zone);
        Ok(Counts { scope: scope.clone(), files: self.digests::<HistoryRow, _>((scope, step), read)? })
    }
}
