//! Matrices: the sliding one that follows the stream, and the fixed ones that a window is clustered on.

mod binary;
mod fingerprint;
mod firsts;
mod index;
mod patterns;
mod sliding;
mod terms;
mod vectors;
mod vocabulary;

pub use binary::{BinaryMatrix, Lines, starts_to_fill};
pub use fingerprint::{CHUNK, Fingerprint};
pub use index::{ColumnIx, Ix, RowIx};
pub use patterns::*;
pub use sliding::SlidingMatrix;
pub use terms::Terms;
pub use vectors::Vectors;
