//! The largest stories or topics of a period with their courses, and what has changed between two periods.

use std::cmp::Reverse;

use fitstream_core::model::wording::share;
use fitstream_core::model::{ClusterId, KindName, StoryId, Text, Time, Trend};
use fitstream_core::tables::StoryRow;
use fitstream_io::error::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use super::bars::Bars;
use super::counts::{Counts, Part};
use super::{Archive, ClusterTally, Scope, Subject};

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Stories,
    Topics,
}

impl Level {
    fn of(self, part: &Part) -> Option<Subject> {
        match self {
            Self::Stories => part.story.map(Subject::Story),
            Self::Topics => part.cluster.map(Subject::Cluster),
        }
    }
}

/// What is ranked.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub level: Level,
    pub within: Subject,
    pub without: &'a HashSet<StoryId>,
}

impl Field<'_> {
    fn of(self, part: &Part) -> Option<Subject> {
        self.level
            .of(part)
            .filter(|_| part.is_of(self.within) && part.story.is_none_or(|it| !self.without.contains(&it)))
    }

    fn rows(self, counts: &Counts) -> HashMap<Subject, i64> {
        let mut rows = HashMap::default();
        for (subject, part) in counts.parts(Subject::All).filter_map(|part| Some((self.of(part)?, part))) {
            *rows.entry(subject).or_default() += part.rows;
        }
        rows
    }
}

/// How a story or topic stands at the end of a period.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Course {
    New,
    Growing,
    Steady,
    Fading,
    Quiet,
}

impl Course {
    /// Holds its share of the last quarter of the bars against that of the quarter before.
    fn of(own: &[i64], all: &[i64], is_young: bool) -> Option<Self> {
        let quarter = Some(own.len() / 4).filter(|&bars| bars > 0)?;
        let last_two = |counts: &[i64]| counts.rchunks(quarter).map(|it| it.iter().sum::<i64>()).next_tuple();
        let ((rows, rows_before), (all, all_before)) = last_two(own).zip(last_two(all))?;
        Some(match Trend::of(rows, all, share(rows_before, all_before)) {
            // Where nothing at all has come, nothing can be said of one story.
            _ if all == 0 || all_before == 0 => return None,
            _ if rows == 0 => Self::Quiet,
            Trend::Fading => Self::Fading,
            _ if is_young => Self::New,
            Trend::Growing => Self::Growing,
            Trend::Steady => Self::Steady,
        })
    }
}

/// A story or a topic, as its rows in a period show it.
#[derive(Serialize)]
pub struct Entry {
    story_id: Option<StoryId>,
    /// Absent for a story.
    cluster_id: Option<ClusterId>,
    group_key: Text,
    label: Text,
    row_count: i64,
    topic_count: usize,
    first_row: Option<Time>,
    last_row: Option<Time>,
    /// The most typical post of its largest topic.
    example: Option<Text>,
    trend: Option<Course>,
    /// Its rows in each bar.
    counts: Vec<i64>,
    #[serde(skip)]
    started_at: Option<Time>,
}

#[derive(Serialize)]
pub struct Ranking {
    row_count: i64,
    assigned_count: i64,
    /// All stories or topics, listed or not.
    count: usize,
    edges: Vec<Time>,
    /// The one with the most rows first.
    ranked: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Comparison {
    row_count: i64,
    row_count_before: i64,
    /// By how much their share of all rows has risen or fallen, the most first.
    risen: Vec<Shift>,
    fallen: Vec<Shift>,
}

#[derive(Serialize)]
struct Shift {
    story_id: Option<StoryId>,
    cluster_id: Option<ClusterId>,
    group_key: Text,
    label: Text,
    example: Option<Text>,
    row_count: i64,
    row_count_before: i64,
}

impl Counts {
    pub fn in_bars(&self, subject: Subject, bars: &Bars) -> Vec<i64> {
        in_bars(self.parts(subject), bars)
    }

    fn rows(&self, subject: Subject) -> i64 {
        self.parts(subject).map(|part| part.rows).sum()
    }
}

fn in_bars<'a>(parts: impl Iterator<Item = &'a Part>, bars: &Bars) -> Vec<i64> {
    bars.sums(parts.map(|part| (part.period.first, part.rows)))
}

impl Archive {
    /// The counts of a scope, and its bars unless the rows have no times.
    pub fn counts_in_bars(&self, scope: &Scope) -> Result<(Counts, Option<Bars>)> {
        let period = self.extent()?.map(|all| scope.from.unwrap_or(all.start)..scope.to.unwrap_or(all.end));
        let bars = period.filter(|period| !period.is_empty()).map(|period| Bars::over(period, &self.zone));
        Ok((self.counts(scope, bars.as_ref().map(|bars| bars.step))?, bars))
    }

    pub fn ranking(&self, scope: &Scope, field: Field, top: usize) -> Result<Ranking> {
        let (counts, bars) = self.counts_in_bars(scope)?;
        let rows = field.rows(&counts);
        let largest = rows.iter().k_smallest_by_key(top.min(rows.len()), |&(&subject, &rows)| (Reverse(rows), subject));
        let largest = largest.map(|(&subject, _)| subject).collect_vec();
        let mut ranked = self.entries(&counts, field, &largest)?;
        if let Some(bars) = &bars {
            let (all, middle) = (counts.in_bars(Subject::All, bars), bars.edges[bars.edges.len() / 2]);
            let mut parts: HashMap<_, Vec<&Part>> = largest.iter().map(|&subject| (subject, Vec::new())).collect();
            for part in counts.parts(Subject::All) {
                field.of(part).and_then(|subject| parts.get_mut(&subject)).into_iter().for_each(|own| own.push(part));
            }
            for (entry, subject) in ranked.iter_mut().zip(&largest) {
                entry.counts = in_bars(parts[subject].iter().copied(), bars);
                entry.trend = Course::of(&entry.counts, &all, entry.started_at >= Some(middle));
            }
        }
        Ok(Ranking {
            row_count: counts.rows(field.within),
            assigned_count: counts.parts(field.within).filter(|it| it.cluster.is_some()).map(|it| it.rows).sum(),
            count: rows.len(),
            edges: bars.map(|bars| bars.edges).unwrap_or_default(),
            ranked,
        })
    }

    pub fn compare(&self, scope: &Scope, before: &Scope, field: Field, top: usize) -> Result<Comparison> {
        let counts = [self.counts_in_bars(scope)?.0, self.counts_in_bars(before)?.0];
        let [(now, all_now), (then, all_then)] = counts.each_ref().map(|it| (field.rows(it), it.rows(Subject::All)));
        let rows = |subject: &Subject| [&now, &then].map(|rows| rows.get(subject).copied().unwrap_or(0));
        let rise = |subject: &Subject| share(rows(subject)[0], all_now) - share(rows(subject)[1], all_then);
        let shifts = |counts: &Counts, among: &HashMap<Subject, i64>, sign: f64| {
            let moved = among.keys().map(|subject| (sign * rise(subject), *subject)).filter(|&(by, _)| by > 0.0);
            let most = moved.k_smallest_by(top.min(among.len()), |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            let most = most.map(|(_, subject)| subject).collect_vec();
            let shift = |(Entry { story_id, cluster_id, group_key, label, example, .. }, subject)| {
                let [row_count, row_count_before] = rows(subject);
                Shift { story_id, cluster_id, group_key, label, example, row_count, row_count_before }
            };
            self.entries(counts, field, &most).map(|entries| entries.into_iter().zip(&most).map(shift).collect())
        };
        let (risen, fallen) = (shifts(&counts[0], &now, 1.0)?, shifts(&counts[1], &then, -1.0)?);
        Ok(Comparison { row_count: all_now, row_count_before: all_then, risen, fallen })
    }

    /// One for each subject, which must have rows. They have no course yet.
    fn entries(&self, counts: &Counts, field: Field, subjects: &[Subject]) -> Result<Vec<Entry>> {
        let (wanted, since) = (HashSet::from_iter(subjects.iter().copied()), counts.scope.from);
        let tally = counts.tally_where(|part| field.of(part).is_some_and(|subject| wanted.contains(&subject)));
        let of_topic = |id: ClusterId, topic: &ClusterTally| Entry {
            story_id: topic.story(),
            cluster_id: Some(id),
            group_key: topic.group.clone(),
            label: Text::default(),
            row_count: topic.rows,
            topic_count: 1,
            first_row: topic.period.first.known(),
            last_row: topic.period.last.known(),
            example: None,
            trend: None,
            counts: Vec::new(),
            started_at: None,
        };
        let mut entries = HashMap::default();
        if field.level == Level::Topics {
            let mut lives = self.topics(&tally.clusters.keys().copied().collect(), since)?;
            for (&id, topic) in &tally.clusters {
                let (label, started_at) =
                    lives.remove(&id).map(|life| (life.label, life.started_at)).unwrap_or_default();
                entries.insert(Subject::Cluster(id), (Entry { label, started_at, ..of_topic(id, topic) }, topic));
            }
        } else {
            let mut stories = tally.stories();
            self.name_stories(&mut stories, since)?;
            let lives = self.lives::<StoryRow>(&stories.iter().map(|it| it.story_id.0).collect(), since)?;
            let starts: HashMap<_, _> = lives.iter().filter_map(|it| Some((it.story_id, it.started_at?))).collect();
            for story in stories {
                let (id, largest) = (story.story_id, story.topics[0].cluster_id);
                let entry = Entry {
                    story_id: Some(id),
                    cluster_id: None,
                    label: story.label,
                    row_count: story.row_count,
                    topic_count: story.topics.len(),
                    first_row: story.first_row,
                    last_row: story.last_row,
                    started_at: starts.get(&id).copied(),
                    ..of_topic(largest, &tally.clusters[&largest])
                };
                entries.insert(Subject::Story(id), (entry, &tally.clusters[&largest]));
            }
        }
        let (mut entries, topics): (Vec<_>, Vec<_>) = subjects.iter().filter_map(|it| entries.remove(it)).unzip();
        if self.kind() == KindName::Posts {
            let examples = self.rows_at(&topics.iter().map(|topic| topic.typical.1.clone()).collect_vec())?;
            entries.iter_mut().zip(examples).for_each(|(entry, example)| entry.example = example.text);
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::Course::{self, Fading, Growing, New, Quiet, Steady};

    #[test]
    fn a_course_goes_by_shares_so_that_a_rush_is_no_growth() {
        let all = [100, 100, 100, 300];
        let course = |own: [i64; 4], is_young| Course::of(&own, &all, is_young);
        let courses = [[9, 9, 30, 90], [9, 9, 30, 200], [9, 9, 30, 30], [9, 9, 30, 0]].map(|own| course(own, false));
        assert_eq!(courses, [Steady, Growing, Fading, Quiet].map(Some));
        assert_eq!([[0, 0, 0, 40], [0, 0, 40, 5]].map(|own| course(own, true)), [Some(New), Some(Fading)]);
        assert_eq!([Course::of(&[5, 5, 5, 0], &[9, 9, 9, 0], false), Course::of(&[5], &[9], false)], [None, None]);
    }
}
