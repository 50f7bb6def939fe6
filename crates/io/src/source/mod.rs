//! Sources frame every format into batches of records, for all kinds alike.

mod batch;
mod files;
pub mod kafka;
mod params;
mod table;

pub use batch::{Batch, Content, Frame};
pub use files::{FileMark, InputFile, KnownFiles, LeftOut};
pub use params::SourceSettings;
