//! `fitstream show --cluster`: one cluster in full.

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, KindName, Period, Text, Time};
use fitstream_core::tables::{TimelineRow, TopicRow, WindowRow};
use fitstream_core::track::Status;
use fitstream_io::error::{Error, Result};
use serde::Serialize;

use super::{ClusterView, read_groups};
use crate::archive::Archive;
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
    life: Option<Life>,
}

/// From `topics`.
#[derive(Serialize)]
struct Life {
    started_at: Option<Time>,
    last_window: Time,
    row_count: i64,
    peak_size: i64,
}

#[derive(Serialize)]
struct Moment {
    window_end: Time,
    size: i64,
    status: Status,
    label: Text,
}

impl Detail {
    pub fn find(archive: &Archive, window: &WindowArg, id: ClusterId) -> Result<Self> {
        let place = if window.is_given() { "that window" } else { "this output" };
        let missing = || Error::Usage(format!("--cluster: {place} has no cluster {id}"));
        let topic = archive.topics(&[id].into_iter().collect(), None)?.remove(&id);
        let end =
            if window.is_given() { window.choose(archive)? } else { topic.as_ref().ok_or_else(missing)?.last_window };

        let (ends, mut history) = (archive.ends()?, Vec::new());
        let first =
            ends.iter().rev().filter(|&&other| other <= end).take(WINDOWS_OF_HISTORY).last().map_or(end, |&it| it);
        archive.each(
            Period { first, last: end },
            |TimelineRow { cluster_id, window_end, size, status, label, .. }| {
                history.extend((cluster_id == id).then_some(Moment { window_end, size, status, label }));
            },
        )?;
        history.sort_by_key(|moment| moment.window_end);
        let (mut members, _) = archive.members(end)?;
        members.retain(|member| member.cluster_id == Some(id));
        members.sort_by(|a, b| b.score.unwrap_or(0.0).total_cmp(&a.score.unwrap_or(0.0)));
        let (window, view) = read_groups(archive, end)?
            .into_iter()
            .find_map(|group| Some((group.window, group.clusters.into_iter().find(|it| it.cluster.cluster_id == id)?)))
            .ok_or_else(missing)?;
        let life = topic.map(|TopicRow { started_at, last_window, row_count, peak_size, .. }| Life {
            started_at,
            last_window,
            row_count,
            peak_size,
        });
        Ok(Self { window, view, history, life, members: members.into_iter().map(|member| member.id).collect() })
    }

    pub fn render(&self) -> String {
        let Self { window, view, history, members, life } = self;
        let cluster = &view.cluster;
        let size = format!(
            "{}, {} of the window; {} distinct, {} not in the window before",
            counted(cluster.size, Nouns::of(window.kind).row),
            percent(view.share),
            grouped(cluster.distinct_rows),
            grouped(cluster.new_rows),
        );
        let energy = view.energy.as_ref().map(|energy| {
            let base = energy.base_share().map(|share| format!(", {} of it base load", percent(share)));
            let unusual = counted(energy.unusual_days, "unusual day");
            format!("{}{}; {unusual}", energy.amounts(true), base.unwrap_or_default())
        });
        let profile = cluster.profile.as_ref().map(|profile| {
            let bars = sparkline(profile, cluster.on_share.is_some());
            match window.profile_steps.as_deref() {
                Some([first, .., last]) => format!("{first} {bars} {last}"),
                _ => bars,
            }
        });
        let life = life.as_ref().filter(|_| window.kind != KindName::Prices).map(|life| {
            let since =
                life.started_at.map(|time| format!(" since {}", local(time, &window.zone()))).unwrap_or_default();
            format!(
                "{}{since}; {} at its peak",
                counted(life.row_count, Nouns::of(window.kind).row),
                grouped(life.peak_size)
            )
        });
        let more = if members.len() > MEMBERS_NAMED { ", … (--json lists all)" } else { "" };
        let text = facts([
            ("Cluster", format!("{}: {}", cluster.cluster_id, cluster.label)),
            ("Story", cluster.story_id.map(|id| id.to_string()).unwrap_or_default()),
            ("Window", period_of(window)),
            ("Group", window.group_key.to_string()),
            ("Size", size),
            ("In all", life.unwrap_or_default()),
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
