//! Files in; tables and checkpoints out, in a folder or on S3.
//!
//! An [`source::InputFile`] frames its records into [`source::Batch`]es. A [`checkpoint::Chain`] commits a stream's
//! state and its new tables to a [`store::Store`], where [`tables::Catalogue`] reads them. What each commit
//! adds goes into the Delta tables of [`history::History`] too. [`erasure`] takes rows out of all of these.

pub mod checkpoint;
pub mod erasure;
pub mod error;
pub mod forgotten;
pub mod history;
pub mod packing;
pub mod runtime;
pub mod source;
pub mod store;
pub mod tables;
#[cfg(test)]
#[path = "../../core/src/testing.rs"]
mod testing;
