//! What the unit tests share.

use proptest::test_runner::{Config, RngSeed};

/// Property tests try the same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), cases: 128, failure_persistence: None, ..Config::default() }
}

pub fn at(rfc3339: &str) -> crate::model::Time {
    rfc3339.parse::<jiff::Timestamp>().unwrap().into()
}
