//! `fitstream explain`: why one row is where it is.

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, Reason, Text};
use fitstream_core::tables::{ClusterRow, DefiningCell, MemberRow, Role, WindowRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::tables::{Catalogue, WindowFiles};
use itertools::Itertools;
use serde::Serialize;

use super::when::{WindowArg, local, period_of};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{TEXT_WIDTH, clipped, facts, json, print, table, with_tables};

const OTHERS_SHOWN: usize = 3;

/// Say why a row is in its cluster, or in none
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream explain out 1796964000000004321
  fitstream explain out library/2020-03-02 --window 2020-03-09")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    /// The id of a post or record, METER/YYYY-MM-DD, or a ticker; its latest window is explained
    id: String,
    #[command(flatten)]
    window: WindowArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Explanation {
    #[serde(skip)]
    window: WindowRow,
    #[serde(flatten)]
    member: MemberRow,
    why: String,
    cluster: Option<Likeness>,
    /// The other clusters that it shares most with.
    others: Vec<Likeness>,
}

/// What a row has in common with a cluster.
#[derive(Serialize)]
struct Likeness {
    cluster_id: ClusterId,
    label: Text,
    size: i64,
    /// The cluster's defining values that the row has.
    shared: Vec<DefiningCell>,
}

impl Likeness {
    fn new(member: &MemberRow, cluster: ClusterRow) -> Self {
        let shared = cluster.features.iter().filter(|it| member.features.contains(&it.name)).cloned().collect();
        Self { cluster_id: cluster.cluster_id, label: cluster.label, size: cluster.size, shared }
    }

    fn strength(&self) -> f64 {
        self.shared.iter().map(|it| share(it.support, self.size) * it.lift.ln()).sum()
    }
}

impl Args {
    pub fn execute(self) -> Result<()> {
        let catalogue = self.output.open()?;
        let candidates = self.window.candidates(&catalogue)?;
        for files in candidates.iter().rev() {
            let found = explain(&catalogue, files, self.id.trim())?;
            if !found.is_empty() {
                return print(&if self.json { json(&found) } else { found.iter().map(Explanation::render).join("\n") });
            }
        }
        let place = if candidates.len() < catalogue.windows().len() { "that window" } else { "any window" };
        let problem = format!("no row has the id {:?} in {place}; if it was rejected, `rejects` says why", self.id);
        Err(Error::output(&self.output.output, problem))
    }
}

/// One explanation for each group that has the id.
fn explain(catalogue: &Catalogue, files: &WindowFiles, id: &str) -> Result<Vec<Explanation>> {
    let mut found = Vec::new();
    for member in catalogue.read::<MemberRow>(files)?.into_iter().filter(|member| &*member.id == id) {
        let windows: Vec<WindowRow> = catalogue.read(files)?;
        let Some(window) = windows.into_iter().find(|window| window.group_key == member.group_key) else { continue };
        let clusters = catalogue.read::<ClusterRow>(files)?.into_iter().filter(|it| it.group_key == member.group_key);
        let mut others: Vec<_> = clusters.map(|cluster| Likeness::new(&member, cluster)).collect();
        let cluster = others.extract_if(.., |it| Some(it.cluster_id) == member.cluster_id).last();
        let near = others.into_iter().filter(|it| !it.shared.is_empty());
        let others = near.sorted_by(|a, b| b.strength().total_cmp(&a.strength())).take(OTHERS_SHOWN).collect();
        found.push(Explanation { window, why: why(&member), member, cluster, others });
    }
    Ok(found)
}

fn why(member: &MemberRow) -> String {
    let fit = member.score.map(|score| format!(" Its fit scores {score:.2}; higher is better.")).unwrap_or_default();
    let cause = match member.reason {
        None if member.role == Role::Core => return format!("It is in the core that the clusters were found in.{fit}"),
        None => return format!("FITS left it out of the core, and it joined the nearest cluster.{fit}"),
        Some(Reason::NoFeatures) => "It has no feature values; a post may be all stop words, links and handles.",
        Some(Reason::NoSelectedFeatures) => "FITS selected none of its feature values; they are too rare here.",
        Some(Reason::TooFewAlike) => "Too few rows are like it to make a cluster.",
        Some(Reason::WeakFit) => "It has too little in common with even its nearest cluster.",
        Some(Reason::Chatter) => "The rows most like it share little more than chance would give them.",
        Some(Reason::OutsideCore) => "FITS left it out of the core, and this method clusters the core alone.",
        Some(Reason::Noise) => "It lies in no dense region of the map.",
        Some(Reason::TooLittleData) => "Too many of its readings or prices are missing.",
        Some(Reason::ConflictingReadings) => "Many of its times have two values; source.filter can keep one kind.",
        Some(Reason::LooksCumulative) => "Its readings only climb, as a register's do; see meters.cumulative.",
    };
    cause.to_owned()
}

impl Explanation {
    fn render(&self) -> String {
        let Self { window, member, why, cluster, others } = self;
        let place = match (cluster, member.reason) {
            (Some(it), _) => {
                format!("{}: {} ({})", it.cluster_id, it.label, counted(it.size, Nouns::of(window.kind).row))
            }
            (None, reason) => format!("none ({})", reason.map_or("unassigned", Reason::as_str)),
        };
        let energy = [("used", member.total_kwh), ("base load", member.base_kwh), ("expected", member.expected_kwh)];
        let energy = energy.into_iter().filter_map(|(name, kwh)| Some(format!("{:.1} kWh {name}", kwh?)));
        let unusual = (member.unusual == Some(true)).then(|| "an unusual day".to_owned());
        let mut kept = member.kept.pairs().iter().map(|(name, value)| format!("{name}={value}"));
        let text = facts([
            ("Row", member.id.to_string()),
            ("Time", member.event_time.map(|time| local(time, &window.zone())).unwrap_or_default()),
            ("Window", period_of(window)),
            ("Group", member.group_key.to_string()),
            ("Kept", kept.join(", ")),
            ("Selected", member.features.iter().join(", ")),
            ("Slots", member.slots.as_ref().map(|it| format!("{it} (1 on, 0 off, ? unknown)")).unwrap_or_default()),
            ("Energy", energy.chain(unusual).join(", ")),
            ("Cluster", place),
            ("Why", why.clone()),
        ]);
        let shared = cluster.iter().flat_map(|cluster| {
            let held_by = |it: &DefiningCell| percent(share(it.support, cluster.size));
            cluster.shared.iter().map(move |it| vec![it.name.to_string(), held_by(it), format!("{:.1}", it.lift)])
        });
        let others = others.iter().map(|it| {
            let shared = clipped(&it.shared.iter().map(|it| &it.name).join(", "), TEXT_WIDTH / 2);
            vec![it.cluster_id.to_string(), grouped(it.size), clipped(&it.label, TEXT_WIDTH / 2), shared]
        });
        let tables = [
            table(&["it shares", ">of the cluster", ">lift"], shared),
            table(&[">also near", ">size", "label", "it shares"], others),
        ];
        with_tables(text, &tables)
    }
}
