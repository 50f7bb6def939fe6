//! The published tables: which files exist, what they are named, and their encoding.

mod catalogue;
mod codec;
mod names;

pub use catalogue::{Catalogue, WindowFiles};
pub use codec::{blocks_to_parquet, empty_parquet, from_parquet, to_arrow_stream, to_parquet};
pub use names::FileName;
