//! `fitstream search`: the clusters and rows that have some words.

use std::cmp::Reverse;

use fitstream_core::model::wording::{Nouns, counted, grouped};
use fitstream_core::model::{ClusterId, KindName, StoryId, Text, Time};
use fitstream_core::tables::{HistoryRow, TopicRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::when::{ScopeArgs, local};
use crate::archive::{Archive, Matches, Query};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{TEXT_WIDTH, clipped, json, print, table, with_tables};

const LISTED: usize = 20;

/// Find the topics and posts that have all of some words
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream search out ferry storm
  fitstream search out \"flood*\" --from 2024-06-01 --to 2024-06-08")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// Whole words, in any order and letter case; WORD* is any word that starts so
    #[arg(required = true)]
    words: Vec<String>,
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
    /// The one with the most such rows first.
    clusters: Vec<Cluster>,
    /// The latest first.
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
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let (query, top) =
            (Query::new(&self.words.join(" "))?, self.top.unwrap_or(if self.json { usize::MAX } else { LISTED }));
        print(&self.output.read(|archive| {
            let found = self.find(archive, &query, top)?;
            Ok(if self.json { json(&found) } else { found.render(archive.kind(), &archive.zone) })
        })?)
    }

    fn find(&self, archive: &Archive, query: &Query, top: usize) -> Result<Found> {
        let scope = self.scope.of_rows(archive)?;
        let Matches { rows: row_count, mut clusters, latest } = archive.search(query, &scope, top)?;
        archive.topics_named(query, &scope)?.into_iter().for_each(|id| _ = clusters.entry(id).or_default());
        let best = clusters
            .iter()
            .k_smallest_by_key(top.min(clusters.len()), |&(&id, &matches)| (Reverse(matches), id))
            .collect_vec();
        let mut topics = archive.topics(&best.iter().map(|&(&id, _)| id).collect(), scope.from)?;
        let cluster = |(id, &matches): (&ClusterId, &i64)| {
            let TopicRow { cluster_id, story_id, group_key, label, row_count, started_at, last_window, .. } =
                topics.remove(id)?;
            Some(Cluster { cluster_id, story_id, group_key, label, matches, row_count, started_at, last_window })
        };
        let row = |HistoryRow { id, group_key, event_time, cluster_id, text, .. }| Row {
            id,
            group_key,
            event_time,
            cluster_id,
            text,
        };
        let rows =
            archive.rows_at(&latest.into_iter().map(|(_, place)| place).collect_vec())?.into_iter().map(row).collect();
        Ok(Found {
            row_count,
            cluster_count: clusters.len(),
            clusters: best.into_iter().filter_map(cluster).collect(),
            rows,
        })
    }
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
            text +=
                &format!("The best {}s and the latest {}s are listed; --top N lists more.\n", nouns.cluster, nouns.row);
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
            vec![when(it.event_time), it.cluster_id.iter().join(""), clipped(&it.id, TEXT_WIDTH), text]
        });
        let of_clusters = format!(">{}", nouns.cluster);
        let tables = [
            table(
                &[&of_clusters, ">story", ">found", &format!(">of {}s", nouns.row), "since", "group", "label"],
                clusters,
            ),
            table(&["time", &of_clusters, "id", "text"], rows),
        ];
        with_tables(text, &tables)
    }
}
