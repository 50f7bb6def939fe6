//! The six tables. `docs/reference/output.md` says what each column means.

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::Block;
use super::cell::{Cell, List, text_cells};
use super::column::columns;
use super::meters::{ChangeRow, MeterRow};
use super::news::{AlertRow, StoryRow};
use crate::fits::{Axis, Order};
use crate::model::{
    ClusterId, Kept, KindName, Reason, RejectReason, StoryId, Text, Time, Trend, Unit, named_enum, zone_named,
};
use crate::track::Status;
use crate::track::stories::Merger;
use crate::window::ClosedBy;

named_enum! {
    pub enum TableName {
        Windows = "windows",
        Clusters = "clusters",
        Members = "members",
        Features = "features",
        Intake = "intake",
        Rejects = "rejects",
    }
}

named_enum! {
    pub enum Role {
        /// In a cluster, and selected by FITS.
        Core = "core",
        Assigned = "assigned",
        Unassigned = "unassigned",
    }
}

text_cells!(Axis, ClosedBy, KindName, Order, Reason, RejectReason, Role, Status, Trend, Unit);

pub trait Table: Cell + Send + Sync {
    const NAME: TableName;
}

macro_rules! tables {
    ($($row:ty => $name:ident),+) => {
        $(impl Table for $row { const NAME: TableName = TableName::$name; })+

        impl TableName {
            pub fn row_type(self) -> arrow_schema::DataType {
                match self { $(Self::$name => <$row>::data_type()),+ }
            }
        }
    };
}

tables!(
    WindowRow => Windows, ClusterRow => Clusters, MemberRow => Members,
    FeatureRow => Features, IntakeRow => Intake, RejectRow => Rejects
);

/// One closed window: its rows in each table, for all groups.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// One for each group.
    pub windows: Vec<WindowRow>,
    /// Each group's largest first.
    pub clusters: Vec<ClusterRow>,
    /// One row for each post, record, meter-day or ticker, as Arrow columns.
    pub members: Vec<Block<MemberRow>>,
    /// The feature values that FITS selected.
    pub features: Vec<FeatureRow>,
    /// What the window tells of each of its stories. Their rows are not counted.
    pub stories: Vec<StoryRow>,
    /// The stories that have proved to be part of others.
    pub mergers: Vec<Merger>,
    pub alerts: Vec<AlertRow>,
    /// The window's meters, as they stand at its end.
    pub meters: Vec<MeterRow>,
    /// Their changes that last, or have just ended.
    pub changes: Vec<ChangeRow>,
}

impl Snapshot {
    /// `members`, a row at a time.
    pub fn member_rows(&self) -> impl Iterator<Item = MemberRow> {
        self.members.iter().flat_map(Block::to_rows)
    }
}

columns! {
    /// A row of `windows`: what one group had in one window.
    pub struct WindowRow {
        window_start: Time,
        window_end: Time,
        group_key: Text,
        row_count: i64,
        assigned_count: i64,
        cluster_count: i64,
        rounds: List<RoundCell>,
        partial: bool,
        closed_by: ClosedBy,
        kind: KindName,
        timezone: Text,
        /// The matrix that FITS started from.
        matrix_rows: i64,
        matrix_columns: i64,
        /// Events that missed earlier windows and first count in this one.
        delayed_count: i64,
        profile_steps: Option<List<Text>>,
        /// Events of the window's time, in any group of its stream, that were rejected as over a limit.
        excess_count: Option<i64>,
    }
}

columns! {
    pub struct RoundCell {
        axis: Axis,
        coverage: f64,
        threshold: i64,
        depth: i64,
        order: Order,
        rows: i64,
        columns: i64,
        coverage_reached: f64,
    }
}

columns! {
    /// A row of `clusters`: one cluster in one window, with what sets it apart.
    pub struct ClusterRow {
        window_start: Time,
        window_end: Time,
        group_key: Text,
        cluster_id: ClusterId,
        label: Text,
        size: i64,
        distinct_rows: i64,
        new_rows: i64,
        status: Status,
        parents: List<ClusterId>,
        features: List<DefiningCell>,
        examples: List<Text>,
        profile: Option<List<f64>>,
        on_share: Option<f64>,
        story_id: Option<StoryId>,
        started_at: Option<Time>,
        trend: Option<Trend>,
        /// Its story's recent rows, over those that were to be expected.
        burst: Option<f64>,
    }
}

columns! {
    pub struct DefiningCell {
        name: Text,
        support: i64,
        lift: f64,
    }
}

columns! {
    /// A row of `members`: one row of the input in one window, with its cluster or the reason that it has none.
    pub struct MemberRow, or MemberColumns {
        window_start: Time,
        window_end: Time,
        group_key: Text,
        id: Text,
        event_time: Option<Time>,
        first_seen: bool,
        cluster_id: Option<ClusterId>,
        role: Role,
        reason: Option<Reason>,
        score: Option<f64>,
        features: List<Text>,
        x: Option<f64>,
        y: Option<f64>,
        kept: Kept,
        entity: Option<Text>,
        local_date: Option<Date>,
        readings: Option<i64>,
        total_kwh: Option<f64>,
        base_kwh: Option<f64>,
        expected_kwh: Option<f64>,
        unusual: Option<bool>,
        slots: Option<Text>,
        /// What a register counted in a gap that began on an earlier day. It is in no day's total.
        unknown_kwh: Option<f64>,
        /// A register's glitches and resets, and slots whose zero was taken as missing.
        ignored_readings: Option<i64>,
        story_id: Option<StoryId>,
        unit: Option<Unit>,
        total: Option<f64>,
        /// A ticker's bad ticks and unadjusted splits in the window.
        flaws: Option<Text>,
    }
}

impl MemberRow {
    /// A meter-day's total. Snapshots of version 0.1.0 have it only as kWh.
    pub fn amount(&self) -> Option<(Unit, f64)> {
        Some((self.unit.unwrap_or_default(), self.total.or(self.total_kwh)?))
    }
}

columns! {
    /// A row of `features`: one selected feature value in one window.
    pub struct FeatureRow {
        window_start: Time,
        window_end: Time,
        group_key: Text,
        name: Text,
        support: i64,
    }
}

columns! {
    pub struct IntakeRow {
        source: Text,
        source_partition: i64,
        checkpoint: i64,
        committed_at: Time,
        first_offset: i64,
        last_offset: i64,
        first_event_time: Option<Time>,
        last_event_time: Option<Time>,
        accepted: i64,
        delayed: i64,
        duplicate: i64,
        skipped: i64,
        rejected: i64,
        /// Offsets that Kafka no longer had when `source.on_gap` let the run go on.
        lost: i64,
        /// What was wrong with the log, when `source.on_gap` let the run go on.
        gap: Option<Text>,
    }
}

columns! {
    pub struct RejectRow {
        source: Text,
        source_partition: i64,
        source_offset: i64,
        reason: RejectReason,
        detail: Text,
        raw: Option<Text>,
        /// The time of the good event before it in its partition, which places it in a report.
        near_time: Option<Time>,
    }
}

impl WindowRow {
    pub fn zone(&self) -> TimeZone {
        zone_named(&self.timezone).unwrap_or(TimeZone::UTC)
    }
}
