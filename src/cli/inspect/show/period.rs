//! `fitstream show --from --to`: a period's clusters and totals, with each row counted once.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitstream_core::model::wording::{Nouns, counted, grouped, percent, share};
use fitstream_core::model::{ClusterId, KindName, Reason, Span, StoryId, Text, Time, Unit};
use fitstream_core::tables::{AlertRow, ChangeRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

use super::{CLUSTERS_FOR_A_STORY, alerts, energy, rest, stories};
use crate::archive::stories::Story;
use crate::archive::{Archive, ClusterTally, Fleet, Scope, Segment, Usage};
use crate::cli::inspect::when::{local, period};
use crate::cli::terminal::{TEXT_WIDTH, clipped, inert, table, with_tables};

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
    /// By unit.
    energy: Option<Arc<Usage>>,
    #[serde(flatten, serialize_with = "changes_and_segments")]
    fleet: Option<Fleet>,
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
    totals: BTreeMap<Unit, f64>,
}

fn changes_and_segments<S: Serializer>(fleet: &Option<Fleet>, to: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Lists<'a> {
        changes: &'a [ChangeRow],
        segments: Vec<Segment<'a>>,
    }
    fleet.as_ref().map(|fleet| Lists { changes: &fleet.changes, segments: fleet.segments() }).serialize(to)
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
        let energy = (kind == KindName::Meters).then(|| Usage::read(archive, scope)).transpose()?;
        let units = energy.as_deref().map(Usage::units).unwrap_or_default();
        let cluster = |(id, tally): (ClusterId, &ClusterTally)| Cluster {
            cluster_id: id,
            story_id: tally.story(),
            group_key: tally.group.clone(),
            label: topics.remove(&id).map(|topic| topic.label).unwrap_or_default(),
            row_count: tally.rows,
            first_row: tally.period.first.known(),
            last_row: tally.period.last.known(),
            example: examples.next().and_then(|row| row.text),
            totals: units.iter().filter_map(|(unit, it)| Some((*unit, it.clusters.get(&id)?.total))).collect(),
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
            fleet: energy.as_ref().map(|_| Fleet::read(archive, scope)).transpose()?,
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
        let meters = self.energy.as_ref().zip(self.fleet.as_ref());
        text.extend(meters.map(|(usage, fleet)| energy::heading(usage, fleet)));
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
                it.totals.iter().map(|(unit, &total)| format!("{} {unit}", energy::amount(total))).join(", "),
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
            ">total",
            "first",
            "last",
            "group",
            "label",
            "example",
        ];
        let clusters = table(&headings, rows) + &rest(self.cluster_count, self.clusters.len(), "smaller cluster");
        let stories = stories::render(&self.stories, self.story_count, (self.kind, self.row_count), when);
        // A meter's alerts say what its changes do.
        let news = meters.map_or_else(
            || vec![alerts::render(&self.alerts, self.top, &self.zone), stories],
            |(usage, fleet)| energy::tables(usage, fleet, self.top),
        );
        with_tables(text, &[news, vec![clusters]].concat())
    }
}
