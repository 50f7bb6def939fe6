//! The settings that shape results. One output holds the results of one set of them.

use std::collections::BTreeMap;

use fitstream_io::error::{Error, Result};
use serde_json::Value;

use super::Config;

/// With another value, the stored events would mean something else. The window is checked by itself.
const FIXED: &[&str] = &["kind", "timezone", "group_by", "source.shard", "meters", "output.text"];
/// These shape only the windows to come, so they may change on request.
const CHANGEABLE: &[&str] = &["fits", "cluster", "series", "words", "records", "output.keep"];
/// Their keys are the user's own, so one that is missing is unset, and not from another release.
const MAPS: &[&str] = &["records.edges"];

fn is_under(key: &str, sections: &[&str]) -> bool {
    sections
        .iter()
        .any(|section| key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

fn flatten(key: String, value: Value, flat: &mut BTreeMap<String, Value>) {
    match value {
        Value::Object(section) => {
            let dot = if key.is_empty() { "" } else { "." };
            section.into_iter().for_each(|(name, value)| flatten(format!("{key}{dot}{name}"), value, flat));
        }
        value if is_under(&key, FIXED) || is_under(&key, CHANGEABLE) => drop(flat.insert(key, value)),
        _ => {}
    }
}

impl Config {
    /// The settings in which one mistake makes every record a reject.
    pub fn decoding(&self) -> Value {
        serde_json::json!([self.fields, self.source.registry.url.is_some()])
    }

    /// The settings that shape results, by dotted name.
    pub fn shaping(&self) -> BTreeMap<String, Value> {
        let mut flat = BTreeMap::new();
        flatten(String::new(), serde_json::to_value(self).unwrap_or_default(), &mut flat);
        flat
    }
}

/// Fails on the first difference. A setting that only one side knows comes from another release.
pub fn refuse_changes(
    stored: &BTreeMap<String, Value>,
    present: &BTreeMap<String, Value>,
    allowed: bool,
) -> Result<()> {
    let shown = |value: &Value| if value.is_null() { "unset".to_owned() } else { value.to_string() };
    for key in stored.keys().chain(present.keys()).filter(|key| !allowed || is_under(key, FIXED)) {
        let unset = is_under(key, MAPS).then_some(&Value::Null);
        if let Some((before, now)) = stored.get(key).or(unset).zip(present.get(key).or(unset)).filter(|(a, b)| a != b) {
            let or_change =
                if is_under(key, FIXED) { "" } else { ", or pass --change-settings to apply it from here on" };
            let back = if before.is_null() { "leave it unset" } else { "set it back" };
            let (now, before) = (shown(now), shown(before));
            return Err(Error::setting(
                key,
                format!("is {now}, but the output was made with {before}; {back}, or use another output{or_change}"),
            ));
        }
    }
    Ok(())
}
