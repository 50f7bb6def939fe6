//! The stories of a window or a period, each with its topics.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fitstream_core::engine::story_name;
use fitstream_core::model::{ClusterId, KindName, Period, StoryId, Text, Time};
use fitstream_core::tables::{AlertRow, ClusterRow, StoryRow, TimelineRow, WindowRow};
use fitstream_io::error::Result;
use fitstream_io::history::FileReader;
use itertools::Itertools;
use serde::Serialize;

use super::{Archive, Scope, Subject, Tally};

/// A story is named after so many of its largest topics.
const TOPICS_IN_A_NAME: usize = 20;

#[derive(Clone, Serialize)]
pub struct Story {
    pub story_id: StoryId,
    pub group_key: Text,
    pub label: Text,
    pub row_count: i64,
    /// Of a period's rows.
    pub first_row: Option<Time>,
    pub last_row: Option<Time>,
    /// The one with the most rows first.
    pub topics: Vec<Topic>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Topic {
    pub cluster_id: ClusterId,
    /// In this story.
    pub row_count: i64,
}

impl Story {
    fn name<'a>(&mut self, kind: KindName, label_of: impl Fn(ClusterId) -> Option<&'a Text>) {
        let largest = self.topics.iter().take(TOPICS_IN_A_NAME);
        let labels = largest.filter_map(|it| Some((label_of(it.cluster_id)?.as_str(), it.row_count)));
        self.label = story_name(kind, labels);
    }
}

/// What one topic gives to a story.
struct Part<'a> {
    story: StoryId,
    group: &'a Text,
    topic: Topic,
    period: Option<Period>,
}

/// Without labels, and the one with the most rows first.
fn gather<'a>(parts: impl Iterator<Item = Part<'a>>) -> Vec<Story> {
    let story = |(story_id, parts): (StoryId, Vec<Part>)| {
        let period = Period::around(parts.iter().filter_map(|part| part.period));
        let topics = parts.iter().map(|part| part.topic);
        Story {
            story_id,
            group_key: parts[0].group.clone(),
            label: Text::default(),
            row_count: topics.clone().map(|topic| topic.row_count).sum(),
            first_row: period.and_then(|it| it.first.known()),
            last_row: period.and_then(|it| it.last.known()),
            topics: topics.sorted_by_key(|it| (Reverse(it.row_count), it.cluster_id)).collect(),
        }
    };
    let stories = parts.into_group_map_by(|part| part.story).into_iter().map(story);
    stories.sorted_by_key(|it| (Reverse(it.row_count), it.story_id)).collect()
}

pub fn of_window<'a>(kind: KindName, clusters: impl Iterator<Item = &'a ClusterRow>) -> Vec<Story> {
    let clusters: BTreeMap<_, _> = clusters.map(|it| (it.cluster_id, it)).collect();
    let topic = |it: &ClusterRow| Topic { cluster_id: it.cluster_id, row_count: it.size };
    let mut stories = gather(
        clusters
            .values()
            .filter_map(|it| Some(Part { story: it.story_id?, group: &it.group_key, topic: topic(it), period: None })),
    );
    stories.iter_mut().for_each(|story| story.name(kind, |id| Some(&clusters[&id].label)));
    stories
}

impl Tally {
    pub fn stories(&self) -> Vec<Story> {
        gather(self.clusters.iter().flat_map(|(&cluster_id, cluster)| {
            let topic = move |row_count| Topic { cluster_id, row_count };
            cluster.stories.iter().map(move |it| Part {
                story: it.story,
                group: &cluster.group,
                topic: topic(it.rows),
                period: Some(it.period),
            })
        }))
    }
}

impl Archive {
    /// The story that has this id, or had it before it proved to be part of another.
    pub fn story(&self, id: StoryId) -> Result<Option<StoryRow>> {
        let mut found = self.lives(&[id.0].into_iter().collect(), None)?.pop();
        if found.is_some() {
            return Ok(found);
        }
        self.each(Period::ALWAYS, |story: StoryRow| {
            if story.former_ids.contains(&id) {
                found = Some(story);
            }
        })?;
        Ok(found)
    }

    /// Follows a story into the one that it proved to be part of. Its rows may be kept for longer than it is.
    pub fn as_it_stands(&self, subject: Subject) -> Result<Subject> {
        let Subject::Story(id) = subject else { return Ok(subject) };
        Ok(Subject::Story(self.story(id)?.map_or(id, |story| story.story_id)))
    }

    /// The rows that the windows from `first` to `last` have held.
    pub fn scope_of_windows(&self, first: Option<Time>, last: Time) -> Result<Scope> {
        let opening = first.map(|end| self.recorded::<WindowRow>(end)).transpose()?.and_then(|mut it| it.pop());
        let from = opening.map(|window| window.window_start).filter(|&start| start != Time::EPOCH);
        Ok(Scope { from, to: from.map(|_| last), group: None })
    }

    /// A story's size in each of its windows.
    pub fn sizes_of(&self, story: StoryId, ends: Period) -> Result<BTreeMap<Time, i64>> {
        let read = |reader: &FileReader| {
            let mut sizes = Vec::new();
            reader.read(Some(&["window_end", "story_id", "size"]), None, |batch| {
                let own = batch.numbers("story_id").iter().positions(|id| id == Some(story.0));
                sizes.extend(own.map(|at| (batch.times("window_end").value(at), batch.numbers("size").value(at))));
                Ok(())
            })?;
            Ok(sizes)
        };
        let mut sizes = BTreeMap::new();
        self.scan::<TimelineRow, _>(ends, read, |some| {
            some.into_iter().for_each(|(end, size)| *sizes.entry(Time::from_micros(end)).or_default() += size);
        })?;
        Ok(sizes)
    }

    /// Those of the windows that end in the period, oldest first.
    pub fn alerts(&self, ends: Period) -> Result<Vec<AlertRow>> {
        let mut alerts = Vec::new();
        self.each(ends, |alert: AlertRow| alerts.push(alert))?;
        alerts.sort_by(|a, b| (a.window_end, &a.alert_id).cmp(&(b.window_end, &b.alert_id)));
        Ok(alerts)
    }

    /// Gives stories of a period their labels.
    pub fn name_stories(&self, stories: &mut [Story], since: Option<Time>) -> Result<()> {
        let named = stories.iter().flat_map(|story| story.topics.iter().take(TOPICS_IN_A_NAME));
        let topics = self.topics(&named.map(|it| it.cluster_id).collect(), since)?;
        stories.iter_mut().for_each(|story| story.name(self.kind(), |id| topics.get(&id).map(|topic| &topic.label)));
        Ok(())
    }
}
