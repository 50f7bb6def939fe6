//! The tables that a window makes, as rows and as Arrow columns.

mod cell;
mod column;
mod rows;

pub use cell::List;
pub use column::{BLOCK_ROWS, Block, Column, append, cut_into_blocks};
pub use rows::{
    ClusterRow, DefiningCell, FeatureRow, IntakeRow, MemberColumns, MemberRow, RejectRow, Role, RoundCell, Snapshot,
    Table, TableName, WindowRow,
};
