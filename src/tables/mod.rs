//! The published tables: their schemas, paths, writing and reading.

mod cell;
mod codec;
mod column;
mod paths;
mod published;
mod rows;

pub use cell::List;
pub use codec::{blocks_to_parquet, empty_parquet, from_parquet, to_arrow_stream, to_parquet};
pub use column::{BLOCK_ROWS, Block, Column, append, cut_into_blocks};
pub use paths::FileName;
pub use published::{Published, WindowFiles};
pub use rows::{
    ClusterRow, DefiningCell, FeatureRow, IntakeRow, MemberColumns, MemberRow, RejectRow, Role, RoundCell, Snapshot,
    Table, TableName, WindowRow,
};
