//! The tables of history, which have each thing once. `docs/reference/history.md` says what each column means.

use jiff::civil::Date;

use super::cell::{Blob, Cell, List};
use super::column::columns;
use super::{
    AlertRow, ChangeKind, ChangeRow, ClusterRow, DefiningCell, MemberRow, MeterRow, Role, StoryRow, WindowRow,
};
use crate::model::{ClusterId, Kept, Reason, StoryId, Text, Time, Trend, Unit, named_enum};
use crate::track::Status;

named_enum! {
    pub enum HistoryName { Rows = "rows", Timeline = "timeline", Topics = "topics", Stories = "stories", Alerts = "alerts", Meters = "meters", Changes = "changes", Windows = "windows" }
}

pub trait HistoryTable: Cell + Send + Sync {
    const IN_HISTORY: HistoryName;
    /// The column by which files are passed over, and rows expire.
    const TIME: &str;
}

impl HistoryTable for HistoryRow {
    const IN_HISTORY: HistoryName = HistoryName::Rows;
    const TIME: &str = "event_time";
}

impl HistoryTable for TimelineRow {
    const IN_HISTORY: HistoryName = HistoryName::Timeline;
    const TIME: &str = "window_end";
}

impl HistoryTable for TopicRow {
    const IN_HISTORY: HistoryName = HistoryName::Topics;
    const TIME: &str = "last_window";
}

impl HistoryTable for StoryRow {
    const IN_HISTORY: HistoryName = HistoryName::Stories;
    const TIME: &str = "last_window";
}

impl HistoryTable for AlertRow {
    const IN_HISTORY: HistoryName = HistoryName::Alerts;
    const TIME: &str = "window_end";
}

impl HistoryTable for WindowRow {
    const IN_HISTORY: HistoryName = HistoryName::Windows;
    const TIME: &str = "window_end";
}

/// A row that a later window replaces whole.
pub trait Keyed: HistoryTable + Clone {
    type Key: Ord + Send;

    fn key(&self) -> Self::Key;
}

impl HistoryTable for MeterRow {
    const IN_HISTORY: HistoryName = HistoryName::Meters;
    const TIME: &str = "last_window";
}

impl HistoryTable for ChangeRow {
    const IN_HISTORY: HistoryName = HistoryName::Changes;
    const TIME: &str = "last_window";
}

impl Keyed for MeterRow {
    type Key = (Text, Text);

    fn key(&self) -> Self::Key {
        (self.group_key.clone(), self.entity.clone())
    }
}

impl Keyed for ChangeRow {
    type Key = (Text, Option<Text>, Date, ChangeKind, Unit);

    fn key(&self) -> Self::Key {
        (self.group_key.clone(), self.entity.clone(), self.since, self.kind, self.unit)
    }
}

/// A row that sums up a cluster or a story, and that later windows add to.
pub trait Lifetime: HistoryTable + Clone + PartialEq {
    /// The column that has its id, here and in `rows`.
    const ID: &str;

    fn id(&self) -> i64;

    /// Absent while it only has what some later windows tell.
    fn first_window(&self) -> Option<Time>;

    fn last_window(&self) -> Time;

    fn row_count(&mut self) -> &mut i64;

    /// Adds what later windows tell of the same.
    fn extend(&mut self, later: Self);
}

macro_rules! lifetime {
    ($row:ty, $id:ident) => {
        impl Lifetime for $row {
            const ID: &str = stringify!($id);

            fn id(&self) -> i64 {
                self.$id.0
            }

            fn first_window(&self) -> Option<Time> {
                self.first_window
            }

            fn last_window(&self) -> Time {
                self.last_window
            }

            fn row_count(&mut self) -> &mut i64 {
                &mut self.row_count
            }

            fn extend(&mut self, later: Self) {
                self.add(later);
            }
        }
    };
}

lifetime!(TopicRow, cluster_id);
lifetime!(StoryRow, story_id);

columns! {
    /// A row of `rows`: a post, record, ticker or meter-day, as the last window that held it saw it.
    pub struct HistoryRow, or HistoryColumns {
        group_key: Text,
        id: Text,
        event_time: Option<Time>,
        cluster_id: Option<ClusterId>,
        story_id: Option<StoryId>,
        score: Option<f64>,
        reason: Option<Reason>,
        role: Role,
        last_window: Option<Time>,
        text: Option<Text>,
        /// Only where neither a text nor slots say more.
        features: Option<List<Text>>,
        kept: Kept,
        entity: Option<Text>,
        local_date: Option<Date>,
        unit: Option<Unit>,
        total: Option<f64>,
        imported: Option<f64>,
        exported: Option<f64>,
        slot_amounts: Option<List<Option<f64>>>,
        base: Option<f64>,
        out_of_hours: Option<f64>,
        avoidable: Option<f64>,
        expected: Option<f64>,
        unusual: Option<bool>,
        complete: Option<bool>,
        readings: Option<i64>,
        slots: Option<Text>,
        unknown: Option<f64>,
        ignored_readings: Option<i64>,
        /// The readings of a day that has left the windows, so that a correction can still be applied.
        reading_log: Option<Blob>,
    }
}

columns! {
    /// A row of `timeline`: one cluster in one window.
    pub struct TimelineRow {
        window_end: Time,
        group_key: Text,
        cluster_id: ClusterId,
        story_id: Option<StoryId>,
        label: Text,
        size: i64,
        distinct_rows: i64,
        new_rows: i64,
        status: Status,
        parents: List<ClusterId>,
        trend: Option<Trend>,
        burst: Option<f64>,
        profile: Option<List<f64>>,
        on_share: Option<f64>,
    }
}

columns! {
    /// A row of `topics`: one cluster over its life, with the label and features that it had at its peak.
    pub struct TopicRow {
        group_key: Text,
        cluster_id: ClusterId,
        story_id: Option<StoryId>,
        label: Text,
        started_at: Option<Time>,
        first_window: Option<Time>,
        last_window: Time,
        row_count: i64,
        peak_size: i64,
        peak_window: Time,
        features: List<DefiningCell>,
    }
}

impl HistoryRow {
    /// A row that no window has held.
    pub fn late(group_key: Text, id: Text, event_time: Time, kept: Kept) -> Self {
        Self {
            group_key,
            id,
            event_time: Some(event_time),
            cluster_id: None,
            story_id: None,
            score: None,
            reason: Some(Reason::Late),
            role: Role::Unassigned,
            last_window: None,
            text: None,
            features: None,
            kept,
            entity: None,
            local_date: None,
            unit: None,
            total: None,
            imported: None,
            exported: None,
            slot_amounts: None,
            base: None,
            out_of_hours: None,
            avoidable: None,
            expected: None,
            unusual: None,
            complete: None,
            readings: None,
            slots: None,
            unknown: None,
            ignored_readings: None,
            reading_log: None,
        }
    }

    /// As much as a snapshot alone can tell.
    pub fn of_member(member: MemberRow) -> Self {
        let (is_day, total) = (member.local_date.is_some(), member.amount().map(|(_, total)| total));
        Self {
            text: member.kept.pairs().iter().find(|(name, _)| name == "text").map(|(_, text)| text.clone()),
            group_key: member.group_key,
            id: member.id,
            event_time: member.event_time,
            cluster_id: member.cluster_id,
            story_id: member.story_id,
            score: member.score,
            reason: member.reason,
            role: member.role,
            last_window: Some(member.window_end),
            features: Some(member.features).filter(|_| !is_day),
            kept: member.kept,
            entity: member.entity,
            local_date: member.local_date,
            unit: is_day.then(|| member.unit.unwrap_or_default()),
            total,
            imported: None,
            exported: None,
            slot_amounts: None,
            base: member.base_kwh,
            out_of_hours: None,
            avoidable: None,
            expected: member.expected_kwh,
            unusual: member.unusual,
            complete: is_day.then(|| member.slots.as_ref().is_some_and(|slots| !slots.contains('?'))),
            readings: member.readings,
            slots: member.slots,
            unknown: member.unknown_kwh,
            ignored_readings: member.ignored_readings,
            reading_log: None,
        }
    }

    /// Gives a snapshot's row of the same meter-day the figures that it now has.
    pub fn bring_up_to_date(&self, member: &mut MemberRow) {
        (member.unit, member.total, member.unusual, member.readings) =
            (self.unit, self.total, self.unusual, self.readings);
        [member.total_kwh, member.base_kwh, member.expected_kwh, member.unknown_kwh] = self.in_kwh();
    }

    /// The total, the base, and the expected and the unknown amount.
    fn in_kwh(&self) -> [Option<f64>; 4] {
        [self.total, self.base, self.expected, self.unknown].map(|amount| self.unit?.if_kwh(amount?))
    }

    /// Stands in for the row of `members` in a window whose snapshot is gone.
    pub fn into_member(self, window: &WindowRow) -> MemberRow {
        let [total_kwh, base_kwh, expected_kwh, unknown_kwh] = self.in_kwh();
        MemberRow {
            window_start: window.window_start,
            window_end: window.window_end,
            group_key: self.group_key,
            id: self.id,
            event_time: self.event_time,
            first_seen: false,
            cluster_id: self.cluster_id,
            story_id: self.story_id,
            role: self.role,
            reason: self.reason,
            score: self.score,
            features: self.features.unwrap_or_default(),
            x: None,
            y: None,
            kept: self.kept,
            entity: self.entity,
            local_date: self.local_date,
            readings: self.readings,
            unit: self.unit,
            total: self.total,
            total_kwh,
            base_kwh,
            expected_kwh,
            unusual: self.unusual,
            slots: self.slots,
            unknown_kwh,
            ignored_readings: self.ignored_readings,
            flaws: None,
        }
    }
}

impl TimelineRow {
    pub fn of(cluster: &ClusterRow) -> Self {
        Self {
            window_end: cluster.window_end,
            group_key: cluster.group_key.clone(),
            cluster_id: cluster.cluster_id,
            story_id: cluster.story_id,
            label: cluster.label.clone(),
            size: cluster.size,
            distinct_rows: cluster.distinct_rows,
            new_rows: cluster.new_rows,
            status: cluster.status,
            parents: cluster.parents.clone(),
            profile: cluster.profile.clone(),
            on_share: cluster.on_share,
            trend: cluster.trend,
            burst: cluster.burst,
        }
    }

    /// Stands in for the row of `clusters` in a window whose snapshot is gone.
    pub fn into_cluster(self, window_start: Time, topic: Option<TopicRow>) -> ClusterRow {
        ClusterRow {
            window_start,
            window_end: self.window_end,
            group_key: self.group_key,
            cluster_id: self.cluster_id,
            story_id: self.story_id,
            label: self.label,
            size: self.size,
            distinct_rows: self.distinct_rows,
            new_rows: self.new_rows,
            status: self.status,
            parents: self.parents,
            features: topic.as_ref().map(|topic| topic.features.clone()).unwrap_or_default(),
            examples: List::default(),
            profile: self.profile,
            on_share: self.on_share,
            started_at: topic.as_ref().and_then(|topic| topic.started_at),
            trend: self.trend,
            burst: self.burst,
        }
    }
}

impl TopicRow {
    /// What one window tells of a cluster. Its rows are yet to be counted and dated.
    pub fn of(cluster: &ClusterRow) -> Self {
        Self {
            group_key: cluster.group_key.clone(),
            cluster_id: cluster.cluster_id,
            story_id: cluster.story_id,
            label: cluster.label.clone(),
            started_at: cluster.started_at,
            first_window: matches!(cluster.status, Status::New | Status::Split).then_some(cluster.window_end),
            last_window: cluster.window_end,
            row_count: 0,
            peak_size: cluster.size,
            peak_window: cluster.window_end,
            features: cluster.features.clone(),
        }
    }

    fn add(&mut self, later: Self) {
        (self.last_window, self.row_count) = (later.last_window, self.row_count + later.row_count);
        self.story_id = later.story_id;
        if later.peak_size >= self.peak_size {
            (self.peak_size, self.peak_window) = (later.peak_size, later.peak_window);
            (self.label, self.features) = (later.label, later.features);
        }
    }
}
