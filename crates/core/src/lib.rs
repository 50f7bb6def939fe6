//! Explained clusters of posts, meter readings, prices or records, over sliding windows.
//!
//! This is the engine of the `fitstream` command. It touches no file, socket or clock.
//!
//! [`Settings`] say what the rows are and how to cluster them. [`cluster`] makes one [`Snapshot`] of some rows.
//! A [`Stream`] takes rows and watermarks, and gives a snapshot of each window that closes.
//!
//! ```
//! use serde_json::json;
//!
//! let texts = ["ferry storm harbour", "storm stops the ferry", "harbour ferry cancelled, storm",
//!              "apple harvest frost", "frost hits apple orchards", "orchards lose apple harvest"];
//! let rows = texts.map(|text| json!({"text": text}));
//! let (snapshot, rejected) = fitstream_core::cluster(&Default::default(), &rows)?;
//!
//! assert_eq!((snapshot.clusters.len(), rejected.len()), (2, 0));
//! assert!(snapshot.member_rows().all(|member| member.cluster_id.is_some()));
//! # Ok::<(), fitstream_core::Error>(())
//! ```
//!
//! A stream:
//!
//! ```
#![doc = include_str!("../examples/topics.rs")]
//! ```
//!
//! [`Fits`] is the selection at the heart of both, for any [`BinaryMatrix`].

// What the other packages of fitstream build on. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod cluster;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod fits;
#[doc(hidden)]
pub mod kinds;
#[doc(hidden)]
pub mod matrix;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod pool;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod tables;
#[doc(hidden)]
pub mod track;
#[doc(hidden)]
pub mod window;

mod stream;
#[cfg(test)]
mod testing;

pub use error::Error;
pub use fits::{Axis, Fits, Order, Round, RoundReport, Selection, Selector, Share, Threshold};
pub use matrix::{BinaryMatrix, ColumnIx, Ix, Lines, RowIx};
pub use model::{ClusterId, KindName, Reason, Reject, RejectReason, StoryId, Time, Unit};
pub use settings::{Dictionary, Encoder, Layout, Pin, Settings};
pub use stream::{Rejected, Stream, cluster};
pub use tables::{
    AlertRow, Block, ChangeRow, ClusterRow, FeatureRow, MemberRow, MeterRow, Snapshot, StoryRow, WindowRow,
};
