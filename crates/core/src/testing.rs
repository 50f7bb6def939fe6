//! What the unit tests of all packages share.
#![allow(dead_code, reason = "no package uses all of it")]

use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), cases: 128, failure_persistence: None, ..Config::default() }
}

pub fn at<Time: From<jiff::Timestamp>>(rfc3339: &str) -> Time {
    rfc3339.parse::<jiff::Timestamp>().unwrap().into()
}
