//! `fitstream search`: the clusters and rows that have some words, or their meaning.

use std::cmp::Reverse;

use fitstream_core::model::wording::{Nouns, counted, grouped};
use fitstream_core::model::{ClusterId, KindName, StoryId, Text, Time};
use fitstream_core::tables::{HistoryRow, TopicRow};
use fitstream_io::error::{Error, Result};
use fitstream_meaning::Model;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::when::{ScopeArgs, local};
use crate::archive::{Archive, Matches, Near, Query, Scope};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{TEXT_WIDTH, clipped, json, print, table, with_tables};

const LISTED: usize = 20;

/// Find the topics and posts that have all of some words, or that mean the same
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream search out ferry storm
  fitstream search out --meaning the boats are not running
  fitstream search out \"flood*\" --from 2024-06-01 --to 2024-06-08")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// Whole words, in any order and letter case; WORD* is any word that starts so
    #[arg(required = true)]
    words: Vec<String>,
    /// Go by meaning, with the model that made the output
    #[arg(long)]
    meaning: bool,
    /// Go by meaning, with this model on the Hugging Face hub or in a folder
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    #[command(flatten)]
    scope: ScopeArgs,
    /// How many clusters and how many rows to list [default: 20, or all with --json]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Found {
    /// All that have the words, listed or not.
    row_count: usize,
    cluster_count: usize,
    /// The one with the most such rows first. By meaning, the one with the nearest.
    clusters: Vec<Cluster>,
    /// The latest first. By meaning, the nearest.
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Cluster {
    cluster_id: ClusterId,
    story_id: Option<StoryId>,
    group_key: Text,
    label: Text,
    /// Its rows that have the words.
    matches: i64,
    /// Over its life, as are the times.
    row_count: i64,
    started_at: Option<Time>,
    last_window: Time,
}

#[derive(Serialize)]
struct Row {
    id: Text,
    group_key: Text,
    event_time: Option<Time>,
    cluster_id: Option<ClusterId>,
    text: Option<Text>,
    /// Its cosine to the question, in a search by meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    similarity: Option<f32>,
}

impl Row {
    fn new(
        HistoryRow { id, group_key, event_time, cluster_id, text, .. }: HistoryRow,
        similarity: Option<f32>,
    ) -> Self {
        Self { id, group_key, event_time, cluster_id, text, similarity }
    }
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let (words, top) = (self.words.join(" "), self.top.unwrap_or(if self.json { usize::MAX } else { LISTED }));
        let query = (!self.meaning && self.model.is_none()).then(|| Query::new(&words)).transpose()?;
        print(&self.output.read(|archive| {
            let scope = self.scope.of_rows(archive)?;
            let found = match &query {
                Some(query) => by_words(archive, query, &scope, top)?,
                None => by_meaning(archive, (&words, &self.open_model(archive)?), &scope, top)?,
            };
            Ok(if self.json { json(&found) } else { found.render(archive.kind(), &archive.zone) })
        })?)
    }

    fn open_model(&self, archive: &Archive) -> Result<Model> {
        if archive.kind() != KindName::Posts {
            return Err(Error::Usage(format!("a search by meaning is for posts, and not for {}", archive.kind())));
        }
        let pinned = archive.model()?;
        let name = self.model.as_ref().or(pinned.as_ref().map(|pin| &pin.name)).ok_or_else(|| {
            Error::Usage(
                "the output's last run had no model; name one, as in --model Xenova/all-MiniLM-L6-v2".to_owned(),
            )
        })?;
        Ok(Model::open(name, pinned.as_ref())?)
    }
}

fn by_words(archive: &Archive, query: &Query, scope: &Scope, top: usize) -> Result<Found> {
    let Matches { rows: row_count, mut clusters, latest } = archive.search(query, scope, top)?;
    archive.topics_named(query, scope)?.into_iter().for_each(|id| _ = clusters.entry(id).or_default());
    let cluster_count = clusters.len();
    let best = clusters.into_iter().k_smallest_by_key(top.min(cluster_count), |&(id, matches)| (Reverse(matches), id));
    let rows = archive.rows_at(&latest.into_iter().map(|found| found.place).collect_vec())?;
    let rows = rows.into_iter().map(|row| Row::new(row, None)).collect();
    Ok(Found { row_count, cluster_count, clusters: described(archive, &best.collect_vec(), scope)?, rows })
}

fn by_meaning(archive: &Archive, (question, model): (&str, &Model), scope: &Scope, top: usize) -> Result<Found> {
    let Near { posts, unread } = archive.posts_meaning(question, model, scope)?;
    if unread > 0 {
        tracing::info!("the model has read the likeliest posts, and not the other {}", grouped(unread));
    }
    let clusters = || posts.iter().filter_map(|(post, _)| post.cluster_id);
    let (counts, row_count) = (clusters().counts(), posts.len());
    let best = clusters().unique().take(top).map(|id| (id, counts[&id] as i64)).collect_vec();
    let rows = posts.into_iter().take(top).map(|(post, cosine)| Row::new(post, Some(cosine))).collect();
    Ok(Found { row_count, cluster_count: counts.len(), clusters: described(archive, &best, scope)?, rows })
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

impl Found {
    fn render(&self, kind: KindName, zone: &TimeZone) -> String {
        let (nouns, when) = (Nouns::of(kind), |time: Option<Time>| time.map(|it| local(it, zone)).unwrap_or_default());
        let mut text = format!(
            "Found {} and {}\n",
            counted(self.row_count, nouns.row),
            counted(self.cluster_count, nouns.cluster)
        );
        if self.rows.len() < self.row_count || self.clusters.len() < self.cluster_count {
            let order = if self.rows.iter().any(|row| row.similarity.is_some()) { "nearest" } else { "latest" };
            text += &format!(
                "The best {}s and the {order} {}s are listed; --top N lists more.\n",
                nouns.cluster, nouns.row
            );
        }
        let clusters = self.clusters.iter().map(|it| {
            let (group, label) = (clipped(&it.group_key, TEXT_WIDTH / 5), clipped(&it.label, TEXT_WIDTH / 2));
            vec![
                it.cluster_id.to_string(),
                it.story_id.iter().join(""),
                grouped(it.matches),
                grouped(it.row_count),
                when(it.started_at),
                group,
                label,
            ]
        });
        let rows = self.rows.iter().map(|it| {
            let text = it.text.as_ref().map(|text| clipped(text, TEXT_WIDTH)).unwrap_or_default();
            let near = it.similarity.map(|cosine| format!("{cosine:.2}")).unwrap_or_default();
            vec![near, when(it.event_time), it.cluster_id.iter().join(""), clipped(&it.id, TEXT_WIDTH), text]
        });
        let of_clusters = format!(">{}", nouns.cluster);
        let tables = [
            table(
                &[&of_clusters, ">story", ">found", &format!(">of {}s", nouns.row), "since", "group", "label"],
                clusters,
            ),
            table(&[">near", "time", &of_clusters, "id", "text"], rows),
        ];
        with_tables(text, &tables)
    }
}
