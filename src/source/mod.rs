//! Sources frame every format into batches of records, for all kinds alike.

mod batch;
mod column;
mod files;
mod json;
pub mod kafka;
mod params;
mod portable;
mod record;
mod spelling;
mod stamp;
mod survey;
mod table;

pub use batch::{Batch, Content, Frame, MAX_RECORD_BYTES};
pub use files::{FileMark, InputFile, KnownFiles, LeftOut};
pub use json::object as json_object;
pub use params::SourceSettings;
pub use record::{Conventions, Record};
pub use spelling::is_clock;
pub use stamp::Stamp;
