//! Decoding records, and accounting for what becomes of each.

mod counts;
mod decode;
pub mod left_out;
pub mod misdated;

pub use counts::IntakeCounts;
pub use decode::{Decoded, DecodedBatch, Decoder, ValidEvents};
