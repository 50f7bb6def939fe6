//! The published tables: their schemas, paths, writing and reading.

mod cell;
mod codec;
mod paths;
mod published;
mod rows;

pub use codec::{empty_parquet, from_parquet, groups_to_parquet, to_arrow_stream, to_parquet};
pub use paths::FileName;
pub use published::{Published, WindowFiles};
pub use rows::{
    ClusterRow, DefiningCell, FeatureRow, IntakeRow, MemberRow, RejectRow, Role, RoundCell, Snapshot, Table, TableName,
    WindowRow,
};
