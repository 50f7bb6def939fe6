//! The tables of snapshots and of history, as rows and as Arrow columns.

mod cell;
mod column;
mod history;
mod meters;
mod news;
mod rows;

pub use cell::{Blob, Cell, List};
pub use column::{BLOCK_BYTES, BLOCK_ROWS, Block, Column, append, cut_into_blocks};
pub use history::{HistoryColumns, HistoryName, HistoryRow, HistoryTable, Keyed, Lifetime, TimelineRow, TopicRow};
pub use meters::{ChangeKind, ChangeRow, MeterRow};
pub use news::{AlertKind, AlertRow, Quoting, StoryRow};
pub use rows::{
    ClusterRow, DefiningCell, FeatureRow, IntakeRow, MemberColumns, MemberRow, RejectRow, Role, RoundCell, Snapshot,
    Table, TableName, WindowRow,
};
