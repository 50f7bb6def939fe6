//! Matrices: the sliding one that follows the stream, and the fixed ones that a window is clustered on.

mod binary;
mod embedding;
mod features;
mod fingerprint;
mod firsts;
mod index;
mod lists;
mod patterns;
mod sliding;
mod tally;
mod terms;
mod vectors;
mod vocabulary;

pub use binary::{BinaryMatrix, Lines};
pub use embedding::Embedding;
pub use features::Features;
pub use fingerprint::{CHUNK, Fingerprint};
pub use index::{ColumnIx, Ix, RowIx};
pub(crate) use lists::Lists;
pub use patterns::Patterns;
pub use sliding::{Place, SlidingMatrix};
pub(crate) use tally::Tally;
pub use terms::Terms;
pub use vectors::Vectors;
