//! Counting the rows of a period, each once.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::Array;
use fitstream_core::model::{ClusterId, Period, Reason, StoryId, Text, Time};
use fitstream_core::tables::HistoryRow;
use fitstream_io::error::Result;
use fitstream_io::history::FileReader;
use foldhash::HashMap;
use itertools::Itertools;

use super::{Archive, RowPlace, Scope};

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

    fn add(&mut self, other: Self) {
        other.groups.into_iter().for_each(|(key, totals)| self.groups.entry(key).or_default().add(&totals));
        for (id, cluster) in other.clusters {
            let Some(own) = self.clusters.get_mut(&id) else {
                self.clusters.insert(id, cluster);
                continue;
            };
            own.rows += cluster.rows;
            cluster.stories.into_iter().for_each(|part| own.count(part));
            own.period = own.period.and(cluster.period);
            if cluster.typical.0 > own.typical.0 {
                own.typical = cluster.typical;
            }
        }
        self.period = Period::around(self.period.into_iter().chain(other.period));
    }

    fn of_file(reader: &FileReader, scope: &Scope) -> Result<Self> {
        let (mut tally, file) = (Self::default(), Arc::new(reader.file.clone()));
        let mut period = Period { first: Time::MAX, last: Time::UNKNOWN };
        reader.read(
            Some(&["group_key", "event_time", "cluster_id", "story_id", "score", "reason"]),
            None,
            |batch| {
                let (groups, reasons, times) =
                    (batch.texts("group_key"), batch.texts("reason"), batch.times("event_time"));
                let (ids, stories, scores) =
                    (batch.numbers("cluster_id"), batch.numbers("story_id"), batch.floats("score"));
                let in_scope = scope.marks(&batch).into_iter().positions(|is_in| is_in);
                for (group, rows) in &in_scope.chunk_by(|&at| groups.value(at)) {
                    let (mut assigned, mut unassigned) = (0, Vec::<(&str, i64)>::new());
                    for at in rows {
                        let time = Period::at(if times.is_valid(at) {
                            Time::from_micros(times.value(at))
                        } else {
                            Time::UNKNOWN
                        });
                        period = period.and(time);
                        if ids.is_null(at) {
                            let reason = reasons.value(at);
                            match unassigned.iter_mut().find(|(other, _)| *other == reason) {
                                Some((_, rows)) => *rows += 1,
                                None => unassigned.push((reason, 1)),
                            }
                            continue;
                        }
                        let typical = || (scores.value(at), RowPlace { file: file.clone(), at: batch.first + at });
                        let first = || ClusterTally {
                            group: group.into(),
                            rows: 0,
                            period: time,
                            typical: typical(),
                            stories: Vec::new(),
                        };
                        let cluster = tally.clusters.entry(ClusterId(ids.value(at))).or_insert_with(first);
                        (assigned, cluster.rows, cluster.period) =
                            (assigned + 1, cluster.rows + 1, cluster.period.and(time));
                        if stories.is_valid(at) {
                            cluster.count(StoryPart { story: StoryId(stories.value(at)), rows: 1, period: time });
                        }
                        if scores.value(at) > cluster.typical.0 {
                            cluster.typical = typical();
                        }
                    }
                    let totals = tally.groups.entry(group.into()).or_default();
                    totals.count(None, assigned);
                    unassigned
                        .into_iter()
                        .for_each(|(reason, rows)| totals.count(reason.parse().ok().or(Some(Reason::Late)), rows));
                }
                Ok(())
            },
        )?;
        Ok(Self { period: Some(period).filter(|period| period.last != Time::UNKNOWN), ..tally })
    }
}

impl Archive {
    pub fn tally(&self, scope: &Scope) -> Result<Tally> {
        let mut tally = Tally::default();
        self.scan::<HistoryRow, _>(scope.period(), |reader| Tally::of_file(reader, scope), |part| tally.add(part))?;
        Ok(tally)
    }
}
