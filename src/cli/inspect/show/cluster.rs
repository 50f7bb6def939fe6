//! `fitstream show --cluster`: one cluster in full.

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, Text, Time};
use fitstream_core::tables::{ClusterRow, MemberRow, WindowRow};
use fitstream_core::track::Status;
use fitstream_io::error::{Error, Result};
use fitstream_io::tables::{Catalogue, WindowFiles};
use serde::Serialize;

use super::{ClusterView, read_groups};
use crate::cli::inspect::when::{WindowArg, local, period_of};
use crate::cli::terminal::{TEXT_WIDTH, clipped, facts, sparkline, table, with_tables};

const WINDOWS_OF_HISTORY: usize = 12;
const MEMBERS_NAMED: usize = 12;

#[derive(Serialize)]
pub struct Detail {
    #[serde(skip)]
    window: WindowRow,
    #[serde(flatten)]
    view: ClusterView,
    /// Its latest windows, oldest first.
    history: Vec<Moment>,
    /// The ids of its rows, best fit first.
    members: Vec<Text>,
}

#[derive(Serialize)]
struct Moment {
    window_end: Time,
    size: i64,
    status: Status,
    label: Text,
}

impl Detail {
    pub fn find(catalogue: &Catalogue, window: &WindowArg, id: ClusterId) -> Result<Self> {
        let row_in = |files: &WindowFiles| {
            catalogue.read::<ClusterRow>(files).map(|rows| rows.into_iter().find(|row| row.cluster_id == id))
        };
        let candidates = window.candidates(catalogue)?;
        let place = if candidates.len() < catalogue.windows().len() { "that window" } else { "this output" };
        let missing = || Error::Usage(format!("--cluster: {place} has no cluster {id}"));
        let latest =
            candidates.iter().rev().find_map(|files| row_in(files).map(|row| row.and(Some(files))).transpose());
        let files = latest.ok_or_else(missing)??;

        let mut history = Vec::new();
        for earlier in catalogue.windows().iter().rev().filter(|it| it.end <= files.end).take(WINDOWS_OF_HISTORY) {
            let Some(ClusterRow { window_end, size, status, label, .. }) = row_in(earlier)? else { continue };
            history.insert(0, Moment { window_end, size, status, label });
        }
        let mut members: Vec<MemberRow> = catalogue.read(files)?;
        members.retain(|member| member.cluster_id == Some(id));
        members.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
        let (window, view) = read_groups(catalogue, files)?
            .into_iter()
            .find_map(|group| Some((group.window, group.clusters.into_iter().find(|it| it.cluster.cluster_id == id)?)))
            .ok_or_else(missing)?;
        Ok(Self { window, view, history, members: members.into_iter().map(|member| member.id).collect() })
    }

    pub fn render(&self) -> String {
        let Self { window, view, history, members } = self;
        let cluster = &view.cluster;
        let size = format!(
            "{}, {} of the window; {} distinct, {} not in the window before",
            counted(cluster.size, Nouns::of(window.kind).row),
            percent(view.share),
            grouped(cluster.distinct_rows),
            grouped(cluster.new_rows),
        );
        let energy = view.energy.map(|energy| {
            let base = energy.base_share().map(|share| format!(", {} of it base load", percent(share)));
            let unusual = counted(energy.unusual_days, "unusual day");
            format!("{} kWh{}; {unusual}", grouped(energy.total_kwh.round() as i64), base.unwrap_or_default())
        });
        let profile = cluster.profile.as_ref().map(|profile| {
            let bars = sparkline(profile, cluster.on_share.is_some());
            match window.profile_steps.as_deref() {
                Some([first, .., last]) => format!("{first} {bars} {last}"),
                _ => bars,
            }
        });
        let more = if members.len() > MEMBERS_NAMED { ", … (--json lists all)" } else { "" };
        let text = facts([
            ("Cluster", format!("{}: {}", cluster.cluster_id, cluster.label)),
            ("Window", period_of(window)),
            ("Group", window.group_key.to_string()),
            ("Size", size),
            ("Change", view.change()),
            ("On", cluster.on_share.map(|share| format!("{} of the time", percent(share))).unwrap_or_default()),
            ("Energy", energy.unwrap_or_default()),
            ("Profile", profile.unwrap_or_default()),
            ("Members", members[..members.len().min(MEMBERS_NAMED)].join(", ") + more),
        ]);
        let features = cluster.features.iter().map(|it| {
            let held_by = percent(share(it.support, cluster.size));
            vec![clipped(&it.name, TEXT_WIDTH), grouped(it.support), held_by, format!("{:.1}", it.lift)]
        });
        let examples = cluster.examples.iter().map(|example| vec![clipped(example, 3 * TEXT_WIDTH)]);
        let history = history.iter().map(|it| {
            let end = local(it.window_end, &window.zone());
            vec![end, grouped(it.size), it.status.to_string(), clipped(&it.label, TEXT_WIDTH)]
        });
        let tables = [
            table(&["defined by", ">rows", ">share", ">lift"], features),
            table(&["examples"], examples),
            table(&["window end", ">size", "status", "label"], history),
        ];
        with_tables(text, &tables)
    }
}
