//! Sources frame every format into batches of records, for all kinds alike.

mod batch;
mod files;
pub mod kafka;
mod params;
mod parquet_row;
mod table;

pub use batch::{Batch, Codec, Content, Frame};
pub use files::{FileMark, InputFile, KnownFiles, LeftOut, decoded};
pub use params::SourceSettings;
