//! Making a stream's work durable and then visible, exactly once.

mod committer;
mod compatibility;
mod stager;

pub use committer::Committer;
pub use compatibility::check_compatibility;
