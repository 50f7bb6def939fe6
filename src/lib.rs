//! Explained clusters of posts, meter readings and prices over sliding windows.
//!
//! fitstream is used through its command. The library offers the selection at its heart: FITS shrinks a
//! binary matrix to a few columns that still cover its rows, and then to a core of rows that cover those.
//!
//! ```
//! use fitstream::{BinaryMatrix, ColumnIx, Fits, Order, Round, RowIx, Selector, Share, Threshold};
//!
//! // Each row lists the columns in which it has a one.
//! let rows = [vec![0, 3], vec![1, 3], vec![1, 2], vec![1, 2]];
//! let matrix: BinaryMatrix = rows.iter().map(|row| row.iter().map(|&column| ColumnIx(column))).collect();
//!
//! let coverage = Share::try_from(1.0)?;
//! let round = Round { coverage, threshold: Threshold::Count(2), order: Order::Rarest, ..Round::default() };
//! let selection = Fits { rounds: vec![round, round], ..Fits::default() }.select(&matrix);
//!
//! assert_eq!(selection.columns, [ColumnIx(1), ColumnIx(3)]);
//! assert_eq!(selection.core, [RowIx(1)]);
//! # Ok::<(), String>(())
//! ```

mod alerts;
mod allocator;
mod archive;
mod cli;
mod commit;
mod config;
mod context;
#[doc(hidden)]
pub mod embedded;
mod explorer;
mod export;
mod forgetting;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
#[path = "../fuzz/targets.rs"]
pub mod fuzz;
mod intake;
mod metrics;
mod report;
mod run;
mod score;
mod sorter;
mod stream;
mod synthetic;
#[cfg(test)]
#[path = "../crates/core/src/testing.rs"]
mod testing;
mod upkeep;

// Without the command, the fuzzer's build compiles little but the parsers.
#[cfg(not(fuzzing))]
#[doc(hidden)]
pub use cli::main;
pub use fitstream_core::fits::{Axis, Fits, Order, Round, RoundReport, Selection, Selector, Share, Threshold};
pub use fitstream_core::matrix::{BinaryMatrix, ColumnIx, Ix, Lines, RowIx};
