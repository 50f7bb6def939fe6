//! The `fitstream` command, as users run it, on synthetic data. One binary keeps the build short.

mod broker;
mod explorer;
mod feed;
mod harness;
mod history;
mod inputs;
mod kafka;
mod live;
mod posts;
mod registry;
mod repair;
mod reports;
mod runs;
mod s3;
mod series;
mod stand_in;
mod stored;
