//! `fitstream score`: a window's clusters against known labels.

use std::path::PathBuf;

use fitstream_core::model::wording::grouped;
use fitstream_core::model::{ClusterId, Text, Time};
use fitstream_core::tables::{ClusterRow, MemberRow, WindowRow};
use fitstream_io::error::{Error, Result};
use serde::Serialize;

use super::when::{WindowArg, period_of};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{TEXT_WIDTH, clipped, facts, json, print, table};
use crate::score::{Agreement, Contingency, Labels, Pair};

const PAIRS_SHOWN: usize = 20;

/// Compare a window's clusters with known labels
#[derive(clap::Args)]
#[command(mut_arg("labels", |labels| labels.required(true)), after_help = "Examples:
  fitstream score out --labels posts.jsonl
  fitstream score out --labels sectors.csv --label-field sector --json")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    labels: LabelArgs,
    #[command(flatten)]
    window: WindowArg,
    /// Print JSON, with every pair of mutual nearest clusters
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct LabelArgs {
    /// A file of ids and their labels, in any format that `run` reads
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// The field that holds the label
    #[arg(long, value_name = "FIELD", default_value = "label", requires = "labels")]
    label_field: String,
    /// The field that holds the id [default: one of a usual name, or else the first]
    #[arg(long, value_name = "FIELD", requires = "labels")]
    id_field: Option<String>,
    /// Leave out the rows without a label, which otherwise count as one class
    #[arg(long, requires = "labels")]
    labelled_only: bool,
}

impl LabelArgs {
    pub fn read(&self) -> Result<Option<Labels>> {
        let read = |path| Labels::read(path, self.id_field.as_deref(), &self.label_field, self.labelled_only);
        self.labels.as_deref().map(read).transpose()
    }
}

#[derive(Serialize)]
struct Score {
    window_start: Time,
    window_end: Time,
    rows: usize,
    labelled_rows: usize,
    unassigned_rows: usize,
    #[serde(flatten)]
    agreement: Agreement,
    mutual_nearest: Vec<Pair<Text, ClusterId>>,
    /// The same measures of the stories, if the window has any.
    stories: Option<Agreement>,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let (windows, members, clusters) = self.output.read(|archive| {
            let end = self.window.choose(archive)?;
            let gone =
                || Error::output(&self.output.output, "that window's snapshot has expired, or has lost its `members`");
            let members: Vec<MemberRow> = archive.snapshots()?.read_if_kept(end)?.ok_or_else(gone)?;
            Ok((archive.windows(end)?, members, archive.clusters(end)?))
        })?;
        let labels = self.labels.read()?.ok_or_else(|| Error::Usage("--labels is needed".to_owned()))?;
        let window = windows.first().ok_or_else(|| Error::output(&self.output.output, "the window is empty"))?;
        let rows = labels.join(members.iter().map(|it| (&*it.id, it.entity.as_deref(), it.cluster_id)))?;
        let contingency = Contingency::new(&rows);
        let in_stories = labels.join(members.iter().map(|it| (&*it.id, it.entity.as_deref(), it.story_id)))?;
        let has_stories = members.iter().any(|member| member.story_id.is_some());
        let score = Score {
            window_start: window.window_start,
            window_end: window.window_end,
            rows: rows.len(),
            labelled_rows: rows.iter().filter(|(label, _)| label.is_some()).count(),
            unassigned_rows: rows.iter().filter(|(_, cluster)| cluster.is_none()).count(),
            agreement: contingency.agreement(),
            mutual_nearest: contingency.mutual_nearest(),
            stories: has_stories.then(|| Contingency::new(&in_stories).agreement()),
        };
        print(&if self.json { json(&score) } else { render(&score, window, &clusters) })
    }
}

fn render(score: &Score, window: &WindowRow, clusters: &[ClusterRow]) -> String {
    let Agreement { classes, clusters: found, nmi, ari, sim_labels_clusters, sim_clusters_labels } = score.agreement;
    let [rows, unlabelled, unassigned] =
        [score.rows, score.rows - score.labelled_rows, score.unassigned_rows].map(grouped);
    let pairs = score.mutual_nearest.iter().take(PAIRS_SHOWN).map(|pair| {
        let name = clusters.iter().find(|it| it.cluster_id == pair.cluster_id).map_or("", |it| &it.label);
        vec![
            clipped(&pair.label, TEXT_WIDTH / 3),
            grouped(pair.shared_rows),
            format!("{:.3}", pair.sim),
            format!("{}: {}", pair.cluster_id, clipped(name, TEXT_WIDTH / 2)),
        ]
    });
    let more =
        if score.mutual_nearest.len() > PAIRS_SHOWN { "; the largest are below, and --json has all" } else { "" };
    let stories =
        score.stories.as_ref().map(|it| format!("{}, with NMI {:.4} and ARI {:.4}", it.clusters, it.nmi, it.ari));
    facts([
        ("Window", period_of(window)),
        (
            "Rows",
            format!("{rows}; {unlabelled} without a label count as one class, {unassigned} unassigned as one cluster"),
        ),
        ("Compared", format!("{classes} classes with {found} clusters")),
        ("NMI", format!("{nmi:.4}")),
        ("ARI", format!("{ari:.4}")),
        ("Sim", format!("{sim_labels_clusters:.4} (labels, clusters), {sim_clusters_labels:.4} (clusters, labels)")),
        ("Stories", stories.unwrap_or_default()),
        ("Mutual", format!("{} pairs are each other's nearest{more}", score.mutual_nearest.len())),
    ]) + "\n"
        + &table(&["label", ">shared rows", ">sim", "cluster"], pairs)
}
