//! Format 1 stored every setting that shapes results, whether it was given or not.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Leaves the settings that a user must have given, and those that this run gives.
/// Null stood for a setting that was unset.
pub fn drop_defaults(stored: &mut BTreeMap<String, Value>, given: &BTreeMap<String, Value>) {
    // They are those of the release that wrote format 1, and must never change.
    let defaults = json!({
        "cluster.distance": "manhattan", "cluster.eps": 2.0, "cluster.min_points": 10, "cluster.perplexity": 30.0,
        "cluster.remainder": false, "fits.repeat": false, "fits.seed": 0,
        "meters.baseline": "own", "meters.hours": "00:00-24:00", "meters.slot": "1h", "meters.stamp": "start",
        "meters.zeros": "auto", "output.keep": [], "output.text": true,
        "records.bins": 5, "records.categorical": [], "records.fields": [], "records.ignore": [],
        "source.shard": "none", "timezone": "UTC", "words.keep": [], "words.stop": [],
    });
    stored.retain(|key, value| !value.is_null() && (given.contains_key(key) || defaults[key] != *value));
}
