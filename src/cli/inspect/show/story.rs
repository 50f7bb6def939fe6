//! `fitstream show --story`: one story over its life.

use fitstream_core::model::wording::{Nouns, counted, grouped};
use fitstream_core::model::{ClusterId, Period, StoryId, Text, Time};
use fitstream_core::tables::{AlertRow, StoryRow};
use fitstream_io::error::{Error, Result};
use itertools::Itertools;
use serde::Serialize;

use super::alerts;
use crate::archive::{Archive, Subject};
use crate::cli::inspect::when::local;
use crate::cli::terminal::{TEXT_WIDTH, clipped, facts, sparkline, table, with_tables};

/// The chart has a bar for each of so many equal parts of the story's life.
const BARS: usize = 48;

#[derive(Serialize)]
pub struct Detail {
    #[serde(flatten)]
    story: StoryRow,
    /// The one with the most rows first.
    topics: Vec<Topic>,
    /// Oldest first, as are the windows.
    alerts: Vec<AlertRow>,
    history: Vec<Moment>,
}

#[derive(Serialize)]
struct Topic {
    cluster_id: ClusterId,
    label: Text,
    /// In this story.
    row_count: i64,
    started_at: Option<Time>,
    last_window: Time,
}

#[derive(Serialize)]
struct Moment {
    window_end: Time,
    size: i64,
}

impl Detail {
    pub fn find(archive: &Archive, id: StoryId) -> Result<Self> {
        let story =
            archive.story(id)?.ok_or_else(|| Error::Usage(format!("--story: this output has no story {id}")))?;
        let (id, ends) =
            (story.story_id, Period { first: story.first_window.unwrap_or(Time::UNKNOWN), last: story.last_window });
        let (sizes, scope) = (archive.sizes_of(id, ends)?, archive.scope_of_windows(story.first_window, ends.last)?);
        let stories = archive.counts(&scope, None)?.tally(Subject::Story(id)).stories();
        let parts = stories.into_iter().flat_map(|it| it.topics).collect_vec();
        let mut lives = archive.topics(&parts.iter().map(|it| it.cluster_id).collect(), story.first_window)?;
        let topics = parts.into_iter().filter_map(|part| {
            let life = lives.remove(&part.cluster_id)?;
            let (cluster_id, row_count) = (part.cluster_id, part.row_count);
            Some(Topic {
                cluster_id,
                label: life.label,
                row_count,
                started_at: life.started_at,
                last_window: life.last_window,
            })
        });
        Ok(Self {
            topics: topics.collect(),
            alerts: archive.alerts(ends)?.into_iter().filter(|alert| alert.story_id == Some(id)).collect(),
            history: sizes.into_iter().map(|(window_end, size)| Moment { window_end, size }).collect(),
            story,
        })
    }

    pub fn render(&self, archive: &Archive, top: usize) -> String {
        let (story, nouns, zone) = (&self.story, Nouns::of(archive.kind()), &archive.zone);
        let when = |time: Time| local(time, zone);
        let (rows, peak) = (counted(story.row_count, nouns.row), grouped(story.peak_size));
        let text = facts([
            ("Story", format!("{}: {}", story.story_id, story.label)),
            ("Took in", story.former_ids.iter().join(", ")),
            ("Group", story.group_key.to_string()),
            ("Headline", story.headline.as_ref().map(|it| clipped(it, 3 * TEXT_WIDTH)).unwrap_or_default()),
            ("Began", story.started_at.map(when).unwrap_or_default()),
            ("In all", format!("{rows}; {peak} at its peak, in the window up to {}", when(story.peak_window))),
            ("Course", self.course(when).unwrap_or_default()),
        ]);
        let topics = self.topics.iter().take(top).map(|it| {
            let (began, label) = (it.started_at.map(when).unwrap_or_default(), clipped(&it.label, TEXT_WIDTH / 2));
            vec![it.cluster_id.to_string(), grouped(it.row_count), began, when(it.last_window), label]
        });
        let mut topics =
            table(&[&format!(">{}", nouns.cluster), &format!(">{}s", nouns.row), "began", "last", "label"], topics);
        if self.topics.len() > top {
            let left = counted(self.topics.len() - top, &format!("smaller {}", nouns.cluster));
            topics += &format!("  And {left}; --top {} lists all.\n", self.topics.len());
        }
        with_tables(text, &[alerts::render(&self.alerts, top, zone), topics])
    }

    /// Its largest size in each part of its life. A gap is a time without it.
    fn course(&self, when: impl Fn(Time) -> String) -> Option<String> {
        let [first, .., last] = &self.history[..] else { return None };
        let mut sizes = vec![f64::NAN; BARS.min(self.history.len())];
        let step = (last.window_end - first.window_end).micros() as f64 / (sizes.len() - 1) as f64;
        for moment in &self.history {
            let size = &mut sizes[((moment.window_end - first.window_end).micros() as f64 / step).round() as usize];
            *size = size.max(moment.size as f64 / self.story.peak_size as f64);
        }
        Some(format!("{} {} {}", when(first.window_end), sparkline(&sizes, true), when(last.window_end)))
    }
}
