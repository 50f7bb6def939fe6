//! The published tables: their paths, writing and reading.

mod codec;
mod paths;
mod published;

pub use codec::{blocks_to_parquet, empty_parquet, from_parquet, to_arrow_stream, to_parquet};
pub use paths::FileName;
pub use published::{Published, WindowFiles};
