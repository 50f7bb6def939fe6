//! Matrices: the sliding one that follows the stream, and the fixed ones that a window is clustered on.

mod binary;
mod index;
mod patterns;
mod sliding;
mod vectors;
mod vocabulary;

pub use binary::{BinaryMatrix, Lines};
pub use index::{ColumnIx, Ix, RowIx};
pub use patterns::*;
pub use sliding::SlidingMatrix;
pub use vectors::Vectors;
pub use vocabulary::{Fingerprint, Terms};
