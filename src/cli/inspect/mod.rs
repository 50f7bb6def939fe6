//! The commands that look at results.

pub mod explain;
pub mod export;
pub mod score;
pub mod search;
pub mod show;
pub mod sweep;
pub mod when;
