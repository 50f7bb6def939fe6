//! Reading what format 1 stored.

pub mod settings;
