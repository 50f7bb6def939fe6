//! `fitstream show --from --to`: a period's clusters and totals, with each row counted once.

use std::collections::BTreeMap;

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, KindName, Reason, Span, StoryId, Text, Time};
use fitstream_core::tables::{AlertRow, HistoryRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{CLUSTERS_FOR_A_STORY, alerts, stories};
use crate::archive::stories::Story;
use crate::archive::{Archive, ClusterTally, Scope};
use crate::cli::inspect::when::{local, period};
use crate::cli::terminal::{TEXT_WIDTH, clipped, inert, table, with_tables};

/// A longer period is listed by its meters alone.
const MOST_DAYS_LISTED: usize = 62;

#[derive(Serialize)]
pub struct Summary {
    kind: KindName,
    #[serde(skip)]
    zone: TimeZone,
    from: Option<Time>,
    to: Option<Time>,
    row_count: i64,
    assigned_count: i64,
    cluster_count: usize,
    story_count: usize,
    unassigned: BTreeMap<Reason, i64>,
    /// Oldest first.
    alerts: Vec<AlertRow>,
    /// The one with the most rows first.
    stories: Vec<Story>,
    clusters: Vec<Cluster>,
    energy: Option<Energy>,
    #[serde(skip)]
    top: usize,
}

#[derive(Serialize)]
struct Cluster {
    cluster_id: ClusterId,
    story_id: Option<StoryId>,
    group_key: Text,
    label: Text,
    /// In the period, as are the two times.
    row_count: i64,
    first_row: Option<Time>,
    last_row: Option<Time>,
    example: Option<Text>,
    total_kwh: Option<f64>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Used {
    total_kwh: f64,
    base_kwh: f64,
    meter_days: i64,
    unusual_days: i64,
    incomplete_days: i64,
}

impl Used {
    fn count(&mut self, day: &HistoryRow) {
        self.total_kwh += day.total.unwrap_or(0.0);
        self.base_kwh += day.base.unwrap_or(0.0);
        self.meter_days += 1;
        self.unusual_days += i64::from(day.unusual == Some(true));
        self.incomplete_days += i64::from(day.complete != Some(true));
    }

    fn cells(self) -> [String; 4] {
        let some = |days: i64| if days > 0 { grouped(days) } else { String::new() };
        let base = if self.total_kwh > 0.0 { percent(self.base_kwh / self.total_kwh) } else { String::new() };
        [kwh(self.total_kwh), base, some(self.unusual_days), some(self.incomplete_days)]
    }
}

/// With a tenth, which a home's day needs.
fn kwh(energy: f64) -> String {
    let tenths = (10.0 * energy.abs()).round() as i64;
    format!("{}{}.{}", if energy < 0.0 { "-" } else { "" }, grouped(tenths / 10), tenths % 10)
}

#[derive(Default, Serialize)]
struct Energy {
    #[serde(flatten)]
    all: Used,
    days: BTreeMap<Date, Used>,
    /// By group, and then by name.
    meters: BTreeMap<Text, BTreeMap<Text, Used>>,
    #[serde(skip)]
    clusters: BTreeMap<ClusterId, Used>,
}

impl Energy {
    fn read(archive: &Archive, scope: &Scope) -> Result<Self> {
        let mut energy = Self::default();
        archive.each_row(scope, |day| {
            let Some((meter, date)) = day.entity.clone().zip(day.local_date) else { return };
            energy.all.count(&day);
            energy.days.entry(date).or_default().count(&day);
            energy.meters.entry(day.group_key.clone()).or_default().entry(meter).or_default().count(&day);
            day.cluster_id.inspect(|&id| energy.clusters.entry(id).or_default().count(&day));
        })?;
        Ok(energy)
    }

    fn render(&self, top: usize) -> (String, [String; 2]) {
        let meters = self.meters.iter().flat_map(|(group, meters)| meters.iter().map(move |it| (group, it.0, it.1)));
        let meters = meters.sorted_by(|a, b| b.2.total_kwh.total_cmp(&a.2.total_kwh)).collect_vec();
        let [total, base, ..] = self.all.cells();
        let base = if base.is_empty() { base } else { format!(", {base} of it base load") };
        let mut heading = format!("{total} kWh used by {}{base}\n", counted(meters.len(), "meter"));
        if self.all.incomplete_days > 0 {
            heading +=
                &format!("Incomplete: readings are missing from {}\n", counted(self.all.incomplete_days, "meter-day"));
        }
        let days = self.days.iter().filter(|_| self.days.len() <= MOST_DAYS_LISTED);
        let days = days
            .map(|(date, used)| [date.strftime("%a %Y-%m-%d").to_string()].into_iter().chain(used.cells()).collect());
        let listed = meters.iter().take(top).map(|(group, meter, used)| {
            [clipped(group, TEXT_WIDTH / 4), clipped(meter, TEXT_WIDTH / 2)].into_iter().chain(used.cells()).collect()
        });
        let listed = table(&["group", "meter", ">kWh", ">base", ">unusual", ">incomplete"], listed)
            + &rest(meters.len(), top, "smaller meter");
        (heading, [table(&["day", ">kWh", ">base", ">unusual", ">incomplete"], days), listed])
    }
}

fn rest(all: usize, shown: usize, noun: &str) -> String {
    if all > shown { format!("  And {}; --top {all} lists all.\n", counted(all - shown, noun)) } else { String::new() }
}

impl Summary {
    /// Without `top`, it has every cluster.
    pub fn read(archive: &Archive, scope: &Scope, top: Option<usize>) -> Result<Self> {
        let (tally, kind, top) = (archive.tally(scope)?, archive.kind(), top.unwrap_or(usize::MAX));
        let totals = tally.totals();
        if totals.rows == 0 {
            return Err(archive.nothing_in(scope, |time| local(time, &archive.zone)));
        }
        let largest = tally.largest(top);
        let mut topics = archive.topics(&largest.iter().map(|&(id, _)| id).collect(), scope.from)?;
        let places = largest.iter().filter(|_| kind == KindName::Posts).map(|(_, it)| it.typical.1.clone());
        let mut examples = archive.rows_at(&places.collect_vec())?.into_iter();
        let energy = (kind == KindName::Meters).then(|| Energy::read(archive, scope)).transpose()?;
        let cluster = |(id, tally): (ClusterId, &ClusterTally)| Cluster {
            cluster_id: id,
            story_id: tally.story(),
            group_key: tally.group.clone(),
            label: topics.remove(&id).map(|topic| topic.label).unwrap_or_default(),
            row_count: tally.rows,
            first_row: tally.period.first.known(),
            last_row: tally.period.last.known(),
            example: examples.next().and_then(|row| row.text),
            total_kwh: energy.as_ref().and_then(|energy| energy.clusters.get(&id)).map(|used| used.total_kwh),
        };
        let clusters = largest.into_iter().map(cluster).collect();
        let mut stories = tally.stories();
        let story_count = stories.len();
        stories.truncate(top.div_ceil(CLUSTERS_FOR_A_STORY));
        archive.name_stories(&mut stories, scope.from)?;
        let end =
            archive.newest.window_end.max(tally.period.map_or(Time::UNKNOWN, |period| period.last + Span::MICROSECOND));
        Ok(Self {
            kind,
            zone: archive.zone.clone(),
            from: scope.from.or(tally.period.map(|period| period.first)),
            to: scope.to.or(tally.period.map(|_| end)),
            row_count: totals.rows,
            assigned_count: totals.assigned(),
            cluster_count: tally.clusters.len(),
            story_count,
            alerts: archive.alerts(scope.ends())?.into_iter().filter(|it| scope.has_group(&it.group_key)).collect(),
            stories,
            unassigned: totals.unassigned,
            clusters,
            energy,
            top,
        })
    }

    pub fn render(&self) -> String {
        let nouns = Nouns::of(self.kind);
        let times = self
            .from
            .zip(self.to)
            .map_or_else(|| "the whole input".to_owned(), |(from, to)| period(from, to, &self.zone));
        let mut text = format!(
            "Period {}\n{}, {} of them in {}\n",
            inert(&times),
            counted(self.row_count, nouns.row),
            percent(share(self.assigned_count, self.row_count)),
            counted(self.cluster_count, "cluster"),
        );
        let (heading, [days, meters]) = self.energy.as_ref().map(|energy| energy.render(self.top)).unwrap_or_default();
        text += &heading;
        if !self.unassigned.is_empty() {
            let mut reasons = self.unassigned.iter().map(|(reason, &rows)| format!("{} {reason}", grouped(rows)));
            text += &format!("Unassigned: {}\n", reasons.join(", "));
        }
        let format = if self.kind == KindName::Meters { "%m-%d" } else { "%m-%d %H:%M" };
        let when =
            |time: Option<Time>| time.map(|it| it.zoned(&self.zone).strftime(format).to_string()).unwrap_or_default();
        let rows = self.clusters.iter().map(|it| {
            vec![
                it.cluster_id.to_string(),
                it.story_id.iter().join(""),
                grouped(it.row_count),
                percent(share(it.row_count, self.row_count)),
                it.total_kwh.map(kwh).unwrap_or_default(),
                when(it.first_row),
                when(it.last_row),
                clipped(&it.group_key, TEXT_WIDTH / 5),
                clipped(&it.label, TEXT_WIDTH * 2 / 5),
                it.example.as_ref().map(|example| clipped(example, TEXT_WIDTH * 2 / 5)).unwrap_or_default(),
            ]
        });
        let headings = [
            ">id",
            ">story",
            &format!(">{}s", nouns.row),
            ">share",
            ">kWh",
            "first",
            "last",
            "group",
            "label",
            "example",
        ];
        let clusters = table(&headings, rows) + &rest(self.cluster_count, self.clusters.len(), "smaller cluster");
        let stories = stories::render(&self.stories, self.story_count, (self.kind, self.row_count), when);
        with_tables(text, &[days, meters, alerts::render(&self.alerts, self.top, &self.zone), stories, clusters])
    }
}
