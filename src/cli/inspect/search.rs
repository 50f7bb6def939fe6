//! `fitstream search`: the clusters and rows that have some words, or their meaning.

use fitstream_core::model::wording::{Nouns, counted, grouped};
use fitstream_core::model::{KindName, Time};
use fitstream_io::error::{Error, Result};
use fitstream_meaning::Model;
use itertools::Itertools;
use jiff::tz::TimeZone;

use super::when::{ScopeArgs, local};
use crate::archive::{Archive, Findings, Query};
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

impl Args {
    pub fn execute(self) -> Result<()> {
        let (words, top) = (self.words.join(" "), self.top.unwrap_or(if self.json { usize::MAX } else { LISTED }));
        let query = (!self.meaning && self.model.is_none()).then(|| Query::new(&words)).transpose()?;
        print(&self.output.read(|archive| {
            let scope = self.scope.of_rows(archive)?;
            let found = match &query {
                Some(query) => Findings::by_words(archive, query, &scope, top)?,
                None => Findings::by_meaning(archive, (&words, &self.open_model(archive)?), &scope, top)?,
            };
            Ok(if self.json { json(&found) } else { render(&found, archive.kind(), &archive.zone) })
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

fn render(found: &Findings, kind: KindName, zone: &TimeZone) -> String {
    let (nouns, when) = (Nouns::of(kind), |time: Option<Time>| time.map(|it| local(it, zone)).unwrap_or_default());
    let mut text =
        format!("Found {} and {}\n", counted(found.row_count, nouns.row), counted(found.cluster_count, nouns.cluster));
    if found.rows.len() < found.row_count || found.clusters.len() < found.cluster_count {
        let order = if found.rows.iter().any(|row| row.similarity.is_some()) { "nearest" } else { "latest" };
        text +=
            &format!("The best {}s and the {order} {}s are listed; --top N lists more.\n", nouns.cluster, nouns.row);
    }
    let clusters = found.clusters.iter().map(|it| {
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
    let rows = found.rows.iter().map(|it| {
        let text = it.text.as_ref().map(|text| clipped(text, TEXT_WIDTH)).unwrap_or_default();
        let near = it.similarity.map(|cosine| format!("{cosine:.2}")).unwrap_or_default();
        vec![near, when(it.event_time), it.cluster_id.iter().join(""), clipped(&it.id, TEXT_WIDTH), text]
    });
    let of_clusters = format!(">{}", nouns.cluster);
    let tables = [
        table(&[&of_clusters, ">story", ">found", &format!(">of {}s", nouns.row), "since", "group", "label"], clusters),
        table(&[">near", "time", &of_clusters, "id", "text"], rows),
    ];
    with_tables(text, &tables)
}
