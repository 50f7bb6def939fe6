//! The commands that look at results.

pub mod explain;
pub mod score;
pub mod show;
pub mod sweep;
pub mod when;
