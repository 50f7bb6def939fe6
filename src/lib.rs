//! Explained clusters of posts, meter readings and prices over sliding windows.

mod checkpoint;
mod cli;
mod cluster;
mod config;
mod engine;
mod error;
mod fits;
mod kinds;
mod matrix;
mod metrics;
mod model;
mod pipeline;
mod report;
mod runtime;
mod score;
mod sink;
mod source;
mod store;
mod synthetic;
mod tables;
#[cfg(test)]
mod testing;
mod track;
mod window;

#[doc(hidden)]
pub use cli::main;
