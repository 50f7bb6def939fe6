//! What a search has found, ready to be shown.

use std::cmp::Reverse;

use fitstream_core::Encoder;
use fitstream_core::model::wording::grouped;
use fitstream_core::model::{ClusterId, StoryId, Text, Time};
use fitstream_core::tables::{HistoryRow, List, TopicRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use serde::Serialize;

use super::meaning::Near;
use super::search::Matches;
use super::{Archive, Query, Scope};

#[derive(Serialize)]
pub struct Findings {
    /// All that have the words, listed or not.
    pub row_count: usize,
    pub cluster_count: usize,
    /// The one with the most such rows first. By meaning, the one with the nearest.
    pub clusters: Vec<Cluster>,
    /// The latest first. By meaning, the nearest.
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Cluster {
    pub cluster_id: ClusterId,
    pub story_id: Option<StoryId>,
    pub group_key: Text,
    pub label: Text,
    /// Its rows that have the words.
    pub matches: i64,
    /// Over its life, as are the times.
    pub row_count: i64,
    pub started_at: Option<Time>,
    pub last_window: Time,
}

#[derive(Serialize)]
pub struct Row {
    pub id: Text,
    pub group_key: Text,
    pub event_time: Option<Time>,
    pub cluster_id: Option<ClusterId>,
    pub story_id: Option<StoryId>,
    pub text: Option<Text>,
    pub features: Option<List<Text>>,
    /// Its cosine to the question, in a search by meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub similarity: Option<f32>,
}

impl Row {
    fn new(
        HistoryRow { id, group_key, event_time, cluster_id, story_id, text, features, .. }: HistoryRow,
        similarity: Option<f32>,
    ) -> Self {
        Self { id, group_key, event_time, cluster_id, story_id, text, features, similarity }
    }
}

impl Findings {
    pub fn by_words(archive: &Archive, query: &Query, scope: &Scope, top: usize) -> Result<Self> {
        let Matches { rows: row_count, mut clusters, latest } = archive.search(query, scope, top)?;
        archive.topics_named(query, scope)?.into_iter().for_each(|id| _ = clusters.entry(id).or_default());
        let cluster_count = clusters.len();
        let best =
            clusters.into_iter().k_smallest_by_key(top.min(cluster_count), |&(id, matches)| (Reverse(matches), id));
        let rows = archive.rows_at(&latest.into_iter().map(|found| found.place).collect_vec())?;
        let rows = rows.into_iter().map(|row| Row::new(row, None)).collect();
        Ok(Self { row_count, cluster_count, clusters: described(archive, &best.collect_vec(), scope)?, rows })
    }

    pub fn by_meaning(
        archive: &Archive,
        (question, model): (&str, &dyn Encoder),
        scope: &Scope,
        top: usize,
    ) -> Result<Self> {
        let Near { posts, unread } = archive.posts_meaning(question, model, scope)?;
        if unread > 0 {
            tracing::info!("the model has read the likeliest posts, and not the other {}", grouped(unread));
        }
        let clusters = || posts.iter().filter_map(|(post, _)| post.cluster_id);
        let (counts, row_count) = (clusters().counts(), posts.len());
        let best = clusters().unique().take(top).map(|id| (id, counts[&id] as i64)).collect_vec();
        let rows = posts.into_iter().take(top).map(|(post, cosine)| Row::new(post, Some(cosine))).collect();
        Ok(Self { row_count, cluster_count: counts.len(), clusters: described(archive, &best, scope)?, rows })
    }
}

/// Each cluster comes with the number of its rows that were found.
fn described(archive: &Archive, clusters: &[(ClusterId, i64)], scope: &Scope) -> Result<Vec<Cluster>> {
    let mut topics = archive.topics(&clusters.iter().map(|&(id, _)| id).collect(), scope.from)?;
    let cluster = |&(id, matches): &(ClusterId, i64)| {
        let TopicRow { cluster_id, story_id, group_key, label, row_count, started_at, last_window, .. } =
            topics.remove(&id)?;
        Some(Cluster { cluster_id, story_id, group_key, label, matches, row_count, started_at, last_window })
    };
    Ok(clusters.iter().filter_map(cluster).collect())
}
