//! `fitstream show`: one window, one cluster, one story, one meter or a period, in the terminal.

mod alerts;
mod cluster;
mod energy;
mod meter;
mod period;
mod stories;
mod story;
mod watch;

use std::collections::BTreeMap;
use std::time::Duration;

use fitstream_core::fits::Axis;
use fitstream_core::model::wording::{Nouns, counted, figure, grouped, percent, share};
use fitstream_core::model::{ClusterId, KindName, Period, Reason, Span, StoryId, Text, Time, Trend, Unit};
use fitstream_core::tables::{AlertRow, ChangeRow, ClusterRow, WindowRow};
use fitstream_core::track::Status;
use fitstream_io::error::{Error, Result};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::when::{ScopeArgs, WindowArg, period_of};
use crate::archive::stories::{Story, of_window};
use crate::archive::{Archive, Fleet, Meter, Scope};
use crate::cli::settings::OutputArgs;
use crate::cli::terminal::{TEXT_WIDTH, clipped, inert, json, print, sparkline, table, with_tables};

const CLUSTERS_SHOWN: usize = 20;
/// Half as many stories are listed as clusters.
const CLUSTERS_FOR_A_STORY: usize = 2;
/// A window is shown with the alerts of so long before its end.
const ALERTS_OF_THE_LAST: Span = Span::from_micros(24 * Span::HOUR.micros());
const FLAWED_SHOWN: usize = 5;
const ALERTS_WITH_A_WINDOW: usize = 5;
/// A watcher outlasts a restart of the store.
const LONGEST_OUTAGE: Duration = Duration::from_secs(3600);

/// Print the clusters of the latest window, of a chosen one, or of a period
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fitstream show out
  fitstream show out --window \"2024-06-01 18:30\" --top 50
  fitstream show out --from 2024-06-01 --to 2024-06-08
  fitstream show out --cluster 3
  fitstream show out --story 2
  fitstream show out --meter library
  fitstream show out --watch")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    window: WindowArg,
    #[command(flatten)]
    scope: ScopeArgs,
    /// One cluster in full, as of the latest window that has it
    #[arg(long, value_name = "ID", conflicts_with_all = ["from", "to"])]
    cluster: Option<i64>,
    /// One story over its life, with its topics and alerts
    #[arg(long, value_name = "ID", conflicts_with_all = ["from", "to", "window", "cluster", "group"])]
    story: Option<i64>,
    /// One meter: its load curve, peak, base load, schedules and changes
    #[arg(long, value_name = "ID", conflicts_with_all = ["window", "cluster", "story"])]
    meter: Option<String>,
    /// Print again whenever a run publishes a window, until Ctrl-C
    #[arg(long, conflicts_with_all = ["to", "window"])]
    watch: bool,
    /// How many of the largest clusters to list; as many of the new and growing ones follow them
    #[arg(long, value_name = "N", default_value_t = CLUSTERS_SHOWN)]
    top: usize,
    /// Print JSON, with every cluster
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self) -> Result<()> {
        if self.scope.has_a_period() && self.window.is_given() {
            return Err(Error::Usage("give either --window, or --from and --to".to_owned()));
        }
        if self.watch {
            return watch::watch(&self.output.store(LONGEST_OUTAGE)?, !self.json, |archive| self.text(archive));
        }
        print(&self.output.read(|archive| self.text(archive))?)
    }

    fn text(&self, archive: &Archive) -> Result<String> {
        if let Some(id) = self.cluster {
            let detail = cluster::Detail::find(archive, &self.window, ClusterId(id))?;
            return Ok(if self.json { json(&detail) } else { detail.render() });
        }
        if let Some(id) = self.story {
            let detail = story::Detail::find(archive, StoryId(id))?;
            return Ok(if self.json { json(&detail) } else { detail.render(archive, self.top) });
        }
        let scope = self.scope.resolve(archive)?.for_kind(archive.kind(), &archive.zone);
        if let Some(name) = &self.meter {
            let (meter, zone) = (Meter::read(archive, name, &scope)?, &archive.zone);
            return Ok(if self.json { json(&meter.facts(zone)) } else { meter::render(&meter, zone, self.top) });
        }
        let end = match (self.scope.has_a_period(), archive.kind()) {
            (false, _) => self.window.choose(archive)?,
            // A ticker has no rows to add up, so a period is shown as it stood at its end.
            (true, KindName::Prices) => {
                let ends = archive.ends()?;
                let last = scope.windows_among(&ends).next_back().map(|at| ends[at]);
                last.ok_or_else(|| Error::Usage("no window ends after --from and by --to".to_owned()))?
            }
            (true, _) => {
                let summary = period::Summary::read(archive, &scope, (!self.json).then_some(self.top))?;
                return Ok(if self.json { json(&summary) } else { summary.render() });
            }
        };
        let mut groups = read_groups(archive, end)?;
        groups.retain(|group| scope.has_group(&group.window.group_key));
        match (&scope.group, groups.is_empty()) {
            (Some(key), true) => Err(Error::Usage(format!("--group: that window has no group {key:?}"))),
            _ => Ok(if self.json { json(&groups) } else { render(&groups, self.top) }),
        }
    }
}

/// The latest window, as `fitstream show` prints it.
pub fn latest(archive: &Archive) -> Result<String> {
    Ok(render(&read_groups(archive, archive.newest.window_end)?, CLUSTERS_SHOWN))
}

fn render(groups: &[GroupView], top: usize) -> String {
    let of_group = |group: &GroupView| {
        let shown = &group.stories[..top.div_ceil(CLUSTERS_FOR_A_STORY).min(group.stories.len())];
        // The heading has named the group.
        let shown = shown.iter().map(|story| Story { group_key: Text::default(), ..story.clone() }).collect_vec();
        let stories = stories::render(&shown, group.stories.len(), (group.window.kind, group.window.row_count), |_| {
            String::new()
        });
        let alerts = &group.alerts[group.alerts.len().saturating_sub(ALERTS_WITH_A_WINDOW)..];
        let news = match group.window.kind {
            KindName::Meters => energy::changes(&group.changes, top),
            _ => alerts::render(alerts, usize::MAX, &group.window.zone()),
        };
        with_tables(heading(group), &[news, stories, clusters(group, top)])
    };
    groups.iter().map(of_group).join("\n")
}

fn rest(all: usize, shown: usize, noun: &str) -> String {
    if all > shown { format!("  And {}; --top {all} lists all.\n", counted(all - shown, noun)) } else { String::new() }
}

fn heading(group: &GroupView) -> String {
    let window = &group.window;
    let partial = if window.partial { " (partial)" } else { "" };
    let key = if window.group_key.is_empty() { String::new() } else { format!(", group {}", window.group_key) };
    let mut text = inert(&format!("Window {}{partial}{key}", period_of(window)));
    text += &format!(
        "\n{}, {} of them in {}\n",
        counted(window.row_count, Nouns::of(window.kind).row),
        percent(share(window.assigned_count, window.row_count)),
        counted(window.cluster_count, "cluster"),
    );
    if let Some(excess) = window.excess_count.filter(|&events| events > 0) {
        text += &format!(
            "Incomplete: {} over a limit and rejected; see the rejects table\n",
            counted(excess, "more event")
        );
    }
    if let Some(last) = window.rounds.last() {
        let [columns, all_columns, rows, all_rows] =
            [last.columns, window.matrix_columns, last.rows, window.matrix_rows].map(grouped);
        let picks_rows = window.rounds.iter().any(|round| round.axis == Axis::Rows);
        let core = if picks_rows { format!(" and a core of {rows} of {all_rows} rows") } else { String::new() };
        text += &format!("FITS kept {columns} of {all_columns} feature values{core}\n");
    }
    if !group.unassigned.is_empty() {
        let mut reasons = group.unassigned.iter().map(|(reason, &rows)| format!("{} {reason}", grouped(rows)));
        text += &format!("Unassigned: {}\n", reasons.join(", "));
    }
    if !group.flaws.is_empty() {
        let named =
            group.flaws.iter().take(FLAWED_SHOWN).map(|(ticker, flaws)| format!("{ticker} ({})", clipped(flaws, 80)));
        let more =
            group.flaws.len().checked_sub(FLAWED_SHOWN).filter(|&more| more > 0).map(|more| format!("{more} more"));
        text += &(inert(&format!("Counted as no gain or loss: {}", named.chain(more).join(", "))) + "\n");
    }
    text
}

fn clusters(group: &GroupView, top: usize) -> String {
    let (largest, smaller) = group.clusters.split_at(top.min(group.clusters.len()));
    let is_news = |it: &&ClusterView| it.cluster.status == Status::New || it.cluster.trend == Some(Trend::Growing);
    let news = smaller.iter().filter(|it| group.has_previous && is_news(it)).take(top);
    let shown: Vec<_> = largest.iter().chain(news).collect();
    let noun = format!(">{}s", Nouns::of(group.window.kind).row);
    let units = shown.iter().flat_map(|it| &it.energy).flat_map(|it| it.totals.keys()).sorted().dedup().collect_vec();
    let amounts = format!(">{}", units.iter().join(", "));
    let headings = [
        ">id", ">story", &noun, ">share", "change", ">on", &amounts, ">base", ">unusual", "profile", "label", "example",
    ];
    let rows = shown.iter().map(|&view| {
        let (cluster, energy) = (&view.cluster, view.energy.as_ref());
        let has_text = group.window.kind == KindName::Posts;
        let example = cluster.examples.first().filter(|example| has_text && example.parse::<u64>().is_err());
        vec![
            cluster.cluster_id.to_string(),
            cluster.story_id.iter().join(""),
            grouped(cluster.size),
            percent(view.share),
            if group.has_previous { view.change() } else { String::new() },
            cluster.on_share.map(percent).unwrap_or_default(),
            energy.map(|it| it.amounts(units.len() > 1)).unwrap_or_default(),
            energy.and_then(|it| it.base_share()).map(percent).unwrap_or_default(),
            energy.map(|it| grouped(it.unusual_days)).unwrap_or_default(),
            cluster.profile.as_ref().map(|it| sparkline(it, cluster.on_share.is_some())).unwrap_or_default(),
            clipped(&cluster.label, if has_text { TEXT_WIDTH * 2 / 5 } else { TEXT_WIDTH * 2 / 3 }),
            example.map(|example| clipped(example, TEXT_WIDTH * 2 / 5)).unwrap_or_default(),
        ]
    });
    let mut text = table(&headings, rows);
    if let Some([first, .., last]) = group.window.profile_steps.as_deref().filter(|_| !shown.is_empty()) {
        text += &format!("  Profiles run from {} to {}.\n", inert(first), inert(last));
    }
    text + &rest(group.clusters.len(), shown.len(), "smaller cluster")
}

#[derive(Serialize)]
struct GroupView {
    #[serde(flatten)]
    window: WindowRow,
    /// Whether the group was in the window before.
    #[serde(skip)]
    has_previous: bool,
    unassigned: BTreeMap<Reason, i64>,
    /// The bad ticks and splits of each ticker that has any.
    flaws: BTreeMap<Text, Text>,
    /// Those of the day up to the window, oldest first.
    alerts: Vec<AlertRow>,
    /// The meters' changes that lasted at its end.
    changes: Vec<ChangeRow>,
    /// Largest first.
    stories: Vec<Story>,
    clusters: Vec<ClusterView>,
}

#[derive(Serialize)]
struct ClusterView {
    #[serde(flatten)]
    cluster: ClusterRow,
    /// Of the window's rows.
    share: f64,
    /// That of its parents, in the window before.
    previous_share: Option<f64>,
    energy: Option<Energy>,
}

#[derive(Clone, Default, Serialize)]
struct Energy {
    totals: BTreeMap<Unit, f64>,
    /// Of the meters that count in kWh.
    total_kwh: f64,
    base_kwh: f64,
    unusual_days: i64,
}

impl Energy {
    fn base_share(&self) -> Option<f64> {
        let has_one_unit = self.totals.len() == 1;
        Some(self.base_kwh / self.total_kwh).filter(|share| has_one_unit && (0.0..=1.0).contains(share))
    }

    fn amounts(&self, with_units: bool) -> String {
        let unit = |unit: &Unit| if with_units { format!(" {unit}") } else { String::new() };
        self.totals.iter().map(|(own, &total)| figure(total) + &unit(own)).join(", ")
    }
}

impl ClusterView {
    fn change(&self) -> String {
        let ClusterRow { status, parents, cluster_id, .. } = &self.cluster;
        let others = parents.iter().filter(|&parent| parent != cluster_id).join(", ");
        match (status, self.cluster.trend.zip(self.previous_share)) {
            (Status::New, _) => "new".to_owned(),
            (Status::Merged, _) => format!("merged with {others}"),
            (Status::Split, _) => format!("split from {others}"),
            (Status::Continued, None | Some((Trend::Steady, _))) => String::new(),
            (Status::Continued, Some((trend, before))) => format!("{trend} from {}", percent(before)),
        }
    }
}

/// A window's tables, joined into what is printed.
fn read_groups(archive: &Archive, end: Time) -> Result<Vec<GroupView>> {
    let (mut previous_rows, mut previous_shares) = (HashMap::default(), HashMap::default());
    if let Some(previous) = archive.ends()?.into_iter().rfind(|&other| other < end) {
        previous_rows.extend(archive.windows(previous)?.into_iter().map(|it| (it.group_key, it.row_count)));
        for cluster in archive.clusters(previous)? {
            let rows = previous_rows.get(&cluster.group_key).copied().unwrap_or(0);
            previous_shares.insert(cluster.cluster_id, share(cluster.size, rows));
        }
    }
    let mut groups = BTreeMap::new();
    for window in archive.windows(end)? {
        let (key, has_previous) = (window.group_key.clone(), previous_rows.contains_key(&window.group_key));
        groups.insert(
            key,
            GroupView {
                window,
                has_previous,
                unassigned: BTreeMap::new(),
                flaws: BTreeMap::new(),
                alerts: Vec::new(),
                changes: Vec::new(),
                stories: Vec::new(),
                clusters: Vec::new(),
            },
        );
    }

    let mut energies: HashMap<ClusterId, Energy> = HashMap::default();
    for member in archive.members(end)?.0 {
        if let Some((reason, group)) = member.reason.zip(groups.get_mut(&member.group_key)) {
            *group.unassigned.entry(reason).or_default() += 1;
        }
        if let Some((flaws, group)) = member.flaws.clone().zip(groups.get_mut(&member.group_key)) {
            group.flaws.insert(member.id.clone(), flaws);
        }
        if let Some((id, (unit, total))) = member.cluster_id.zip(member.amount()) {
            let energy = energies.entry(id).or_default();
            *energy.totals.entry(unit).or_default() += total;
            energy.total_kwh += member.total_kwh.unwrap_or(0.0);
            energy.base_kwh += member.base_kwh.unwrap_or(0.0);
            energy.unusual_days += i64::from(member.unusual == Some(true));
        }
    }
    for mut cluster in archive.clusters(end)? {
        let Some(group) = groups.get_mut(&cluster.group_key) else { continue };
        let parents = cluster.parents.iter().filter_map(|parent| previous_shares.get(parent).copied());
        let previous_share = parents.reduce(|a, b| a + b).filter(|_| cluster.status != Status::Split);
        // Snapshots of version 0.1.0 have no such column.
        cluster.trend = cluster.trend.or(previous_share.map(|it| Trend::of(cluster.size, group.window.row_count, it)));
        let (share, energy) = (share(cluster.size, group.window.row_count), energies.remove(&cluster.cluster_id));
        group.clusters.push(ClusterView { cluster, share, previous_share, energy });
    }
    let day = Period { first: end - ALERTS_OF_THE_LAST, last: end };
    for alert in if archive.has_history { archive.alerts(day)? } else { Vec::new() } {
        groups.get_mut(&alert.group_key).into_iter().for_each(|group| group.alerts.push(alert.clone()));
    }
    if archive.kind() == KindName::Meters {
        let last_day =
            Scope::between(end - Span::MICROSECOND, end + Span::HOUR).for_kind(KindName::Meters, &archive.zone);
        for change in Fleet::read(archive, &last_day)?.changes {
            groups.get_mut(&change.group_key).into_iter().for_each(|group| group.changes.push(change.clone()));
        }
    }
    groups
        .values_mut()
        .for_each(|group| group.stories = of_window(group.window.kind, group.clusters.iter().map(|it| &it.cluster)));
    Ok(groups.into_values().sorted_by_key(|group| std::cmp::Reverse(group.window.row_count)).collect())
}
