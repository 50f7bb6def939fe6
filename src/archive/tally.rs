//! The counts of a period, added up by group and by cluster.

use std::collections::BTreeMap;

use fitstream_core::model::{ClusterId, Period, Reason, StoryId, Text, Time};
use fitstream_io::error::Result;
use foldhash::HashMap;
use itertools::Itertools;

use super::counts::{Counts, Part};
use super::{Archive, RowPlace, Scope, Subject};

#[derive(Clone, Default)]
pub struct Totals {
    pub rows: i64,
    pub unassigned: BTreeMap<Reason, i64>,
}

impl Totals {
    pub fn count(&mut self, reason: Option<Reason>, rows: i64) {
        self.rows += rows;
        reason.inspect(|&reason| *self.unassigned.entry(reason).or_default() += rows);
    }

    pub fn add(&mut self, other: &Self) {
        self.count(None, other.assigned());
        other.unassigned.iter().for_each(|(&reason, &rows)| self.count(Some(reason), rows));
    }

    pub fn assigned(&self) -> i64 {
        self.rows - self.unassigned.values().sum::<i64>()
    }
}

#[derive(Clone)]
pub struct ClusterTally {
    pub group: Text,
    pub rows: i64,
    /// Of those rows, unless they have no times.
    pub period: Period,
    /// The one that fits best, with its score.
    pub typical: (f64, RowPlace),
    /// Its rows by their story, which is mostly one.
    pub stories: Vec<StoryPart>,
}

#[derive(Clone, Copy)]
pub struct StoryPart {
    pub story: StoryId,
    pub rows: i64,
    pub period: Period,
}

impl ClusterTally {
    fn count(&mut self, more: StoryPart) {
        match self.stories.iter_mut().rfind(|part| part.story == more.story) {
            Some(part) => (part.rows, part.period) = (part.rows + more.rows, part.period.and(more.period)),
            None => self.stories.push(more),
        }
    }

    /// The one that has most of its rows.
    pub fn story(&self) -> Option<StoryId> {
        self.stories.iter().max_by_key(|part| (part.rows, part.story)).map(|part| part.story)
    }
}

#[derive(Default)]
pub struct Tally {
    pub groups: BTreeMap<Text, Totals>,
    pub clusters: HashMap<ClusterId, ClusterTally>,
    /// Of the rows that were counted, unless they have no times.
    pub period: Option<Period>,
}

impl Tally {
    pub fn totals(&self) -> Totals {
        let mut sum = Totals::default();
        self.groups.values().for_each(|totals| sum.add(totals));
        sum
    }

    /// At most so many, the one with the most rows first.
    pub fn largest(&self, most: usize) -> Vec<(ClusterId, &ClusterTally)> {
        let clusters = self.clusters.iter().map(|(&id, cluster)| (id, cluster));
        clusters.k_smallest_by_key(most.min(self.clusters.len()), |&(id, cluster)| (-cluster.rows, id)).collect()
    }
}

impl Counts {
    pub fn tally(&self, subject: Subject) -> Tally {
        self.tally_where(|part| part.is_of(subject))
    }

    pub(super) fn tally_where(&self, is_wanted: impl Fn(&Part) -> bool) -> Tally {
        let mut tally = Tally::default();
        for file in &self.files {
            for part in self.parts_in(file).filter(|part| is_wanted(part)) {
                let (group, &Part { rows, period, score, .. }) = (file.group_of(part), part);
                tally.groups.entry(group.clone()).or_default().count(part.reason, rows);
                tally.period = Some(tally.period.map_or(period, |own| own.and(period)));
                let Some(id) = part.cluster else { continue };
                let typical = || (score, file.typical_of(part));
                let first =
                    || ClusterTally { group: group.clone(), rows: 0, period, typical: typical(), stories: Vec::new() };
                let cluster = tally.clusters.entry(id).or_insert_with(first);
                (cluster.rows, cluster.period) = (cluster.rows + rows, cluster.period.and(period));
                part.story.inspect(|&story| cluster.count(StoryPart { story, rows, period }));
                if score > cluster.typical.0 {
                    cluster.typical = typical();
                }
            }
        }
        Tally { period: tally.period.filter(|period| period.last != Time::UNKNOWN), ..tally }
    }
}

impl Archive {
    pub fn tally(&self, scope: &Scope) -> Result<Tally> {
        Ok(self.counts(scope, None)?.tally(Subject::All))
    }
}
