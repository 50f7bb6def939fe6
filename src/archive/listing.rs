//! The first few rows or alerts of many, without reading the others.

use std::cmp::Reverse;

use fitstream_core::model::{StoryId, Time};
use fitstream_core::tables::{AlertRow, HistoryRow, HistoryTable};
use fitstream_io::error::Result;
use fitstream_io::history::{Batch, FileReader};
use foldhash::HashSet;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::counts::Part;
use super::{Archive, RowPlace, Scope, Subject};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RowOrder {
    #[default]
    Latest,
    Earliest,
    /// By `score`.
    Typical,
}

impl RowOrder {
    /// The least comes first.
    fn rank(self, time: Time, score: f64) -> i64 {
        match self {
            Self::Latest => !time.micros(),
            Self::Earliest => time.micros(),
            Self::Typical => (-score * 1e12) as i64,
        }
    }

    fn best_of(self, part: &Part) -> i64 {
        self.rank(part.period.first, part.score).min(self.rank(part.period.last, part.score))
    }
}

#[derive(Serialize)]
pub struct Listing {
    /// All of them, listed or not.
    row_count: i64,
    rows: Vec<HistoryRow>,
}

/// Which of a scope's alerts.
#[derive(Clone, Copy)]
pub struct AlertsAbout<'a> {
    pub subject: Subject,
    pub meter: Option<&'a str>,
    pub without: &'a HashSet<StoryId>,
}

#[derive(Default)]
pub struct Alerts {
    /// The end of the window of each.
    pub times: Vec<Time>,
    /// The latest first.
    pub latest: Vec<AlertRow>,
}

impl Archive {
    pub fn listing(&self, scope: &Scope, subject: Subject, order: RowOrder, top: usize) -> Result<Listing> {
        let (counts, _) = self.counts_in_bars(scope)?;
        let files = counts.files.iter().filter_map(|file| {
            let best =
                counts.parts_in(file).filter(|part| part.is_of(subject)).map(|part| order.best_of(part)).min()?;
            Some((best, &file.file))
        });
        let mut first = Vec::<(i64, RowPlace)>::new();
        for (best, file) in files.sorted_by_key(|&(best, _)| best) {
            if first.len() == top && first.last().is_none_or(|&(last, _)| last <= best) {
                break;
            }
            let columns = ["event_time", "score"].into_iter().chain(subject.column()).collect_vec();
            let reader = FileReader::open(self.history()?.store(), file)?;
            reader.read(Some(&[columns, scope.columns(&reader)].concat()), None, |batch| {
                let mut marks = scope.marks(&batch);
                subject.narrow(&batch, &mut marks);
                let rows = batch.times("event_time").iter().zip(batch.floats("score")).zip(batch.first..).zip(marks);
                first.extend(rows.filter(|&(_, is_wanted)| is_wanted).map(|(((time, score), at), _)| {
                    let rank = order.rank(time.map_or(Time::UNKNOWN, Time::from_micros), score.unwrap_or(0.0));
                    (rank, RowPlace { file: file.clone(), at })
                }));
                Ok(())
            })?;
            first.sort_by_key(|&(rank, _)| rank);
            first.truncate(top);
        }
        let rows = self.rows_at(&first.into_iter().map(|(_, place)| place).collect_vec())?;
        Ok(Listing { row_count: counts.parts(subject).map(|part| part.rows).sum(), rows })
    }

    /// Those of the scope's windows. Only `top` are read whole.
    pub fn latest_alerts(&self, scope: &Scope, about: AlertsAbout, top: usize) -> Result<Alerts> {
        const COLUMNS: &[&str] = &[AlertRow::TIME, "group_key", "story_id", "cluster_id", "entity"];
        let marks = |batch: &Batch| {
            let (ends, groups) = (batch.times(AlertRow::TIME).values(), batch.texts("group_key"));
            let rows = izip!(ends, groups, batch.numbers("story_id"), batch.texts("entity"));
            let marks = rows.map(|(&end, group, story, meter)| {
                scope.ends().holds(Time::from_micros(end))
                    && scope.has_group(group.unwrap_or_default())
                    && story.is_none_or(|id| !about.without.contains(&StoryId(id)))
                    && (about.meter.is_none() || about.meter == meter)
            });
            let mut marks = marks.collect_vec();
            about.subject.narrow(batch, &mut marks);
            marks
        };
        let read = |reader: &FileReader| {
            let mut found = Vec::new();
            reader.read(Some(COLUMNS), None, |batch| {
                let ends = batch.times(AlertRow::TIME).values();
                let wanted = marks(&batch).into_iter().positions(|is_wanted| is_wanted);
                found.extend(wanted.map(|at| (Time::from_micros(ends[at]), batch.first + at)));
                Ok(())
            })?;
            let latest = found.iter().k_largest(top.min(found.len())).map(|&(_, at)| at).sorted().collect();
            Ok(Alerts { latest: reader.rows_at(Some(&latest))?, times: found.into_iter().map(|it| it.0).collect() })
        };
        let mut all = Alerts::default();
        self.scan::<AlertRow, _>(scope.ends(), read, |Alerts { times, latest }| {
            all.times.extend(times);
            all.latest.extend(latest);
        })?;
        all.latest.sort_by_key(|alert| (Reverse((alert.window_end, alert.row_count)), alert.alert_id.clone()));
        all.latest.truncate(top);
        Ok(all)
    }
}
