//! The `fitstream` command, as users run it, on synthetic data. One binary keeps the build short.

mod harness;
mod inputs;
mod posts;
mod runs;
mod series;
