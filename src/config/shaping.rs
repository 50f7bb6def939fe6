//! The settings that shape results. One output holds the results of one set of them.
//!
//! A checkpoint stores only those that the user gave, so that a release can improve a default and carry on.

use std::collections::{BTreeMap, BTreeSet};

use fitstream_io::error::{Error, Result};
use serde_json::Value;

use super::Config;

/// With another value, the stored events would mean something else. The window is checked by itself.
/// A release that changes one of their defaults needs a migration.
const FIXED: &[&str] = &["kind", "timezone", "group_by", "source.shard", "meters", "output.text"];
/// These shape only the windows to come, so they may change on request.
/// So may the model, which is known by its weights and not by its name.
#[rustfmt::skip]
const CHANGEABLE: &[&str] = &[
    "fits", "cluster", "series", "words", "records", "output.keep", "meters.open", "meters.segments", "meaning.budget",
    "meaning.choice", "fields.vector",
];
/// These only put a value on what is found, so they may change at any time.
const FREE: &[&str] = &["meters.price", "meters.currency"];
/// Their keys are the user's own, so one that is missing is unset, and not from another release.
const MAPS: &[&str] = &["records.edges"];

/// Values by dotted name.
type Flat = BTreeMap<String, Value>;

/// The settings of a run that shape results.
pub struct Shaping {
    values: Flat,
    defaults: Flat,
    given: BTreeSet<String>,
}

fn is_under(key: &str, sections: &[&str]) -> bool {
    sections
        .iter()
        .any(|section| key.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
}

fn is_fixed(key: &str) -> bool {
    is_under(key, FIXED) && !is_under(key, CHANGEABLE)
}

fn flatten(key: String, value: Value, flat: &mut Flat) {
    match value {
        _ if is_under(&key, FREE) => {}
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
        named_fields(serde_json::json!([self.fields, self.source.registry.url.is_some()]))
    }

    pub fn decodes_as(&self, stored: &Value) -> bool {
        named_fields(stored.clone()) == self.decoding()
    }

    pub fn shaping(&self) -> Shaping {
        let [values, defaults] = [self, &Self { kind: self.kind, ..Self::default() }].map(|config| {
            let mut flat = Flat::new();
            flatten(String::new(), serde_json::to_value(config).unwrap_or_default(), &mut flat);
            flat
        });
        Shaping { values, defaults, given: self.given.clone() }
    }
}

impl Shaping {
    /// What a checkpoint stores. A value that is not the default was given, under whatever spelling of its key.
    pub fn given(&self) -> Flat {
        let is_given = |(key, value): &(_, _)| self.given.contains(key) || self.defaults.get(key) != Some(value);
        self.values.clone().into_iter().filter(is_given).collect()
    }

    /// Fails on the first difference. What the stored run did not give counts as today's default.
    /// A stored key that this release lacks is passed over.
    pub fn refuse_changes(&self, stored: &Flat, allowed: bool) -> Result<()> {
        let shown = |value: &Value| if value.is_null() { "unset".to_owned() } else { value.to_string() };
        for key in stored.keys().chain(self.values.keys()).filter(|key| !allowed || is_fixed(key)) {
            let before = stored.get(key).or(self.defaults.get(key)).unwrap_or(&Value::Null);
            let now = self.values.get(key).or(is_under(key, MAPS).then_some(&Value::Null));
            // Each stored reading says whether its own input made it an end, so `start` changes none of them.
            let is_start = |value: &Value| key == "meters.stamp" && (value.is_null() || value == "start");
            if let Some(now) = now.filter(|&now| now != before && !(is_start(now) && is_start(before))) {
                let or_change = if is_fixed(key) { "" } else { ", or pass --change-settings to apply it from here on" };
                let back = if before.is_null() { "leave it unset" } else { "set it back" };
                let (now, before) = (shown(now), shown(before));
                return Err(Error::setting(
                    key,
                    format!(
                        "is {now}, but the output was made with {before}; {back}, or use another output{or_change}"
                    ),
                ));
            }
        }
        Ok(())
    }
}

/// A field that is not named is no difference, so a release may add to the section.
fn named_fields(mut decoding: Value) -> Value {
    if let Some(Value::Object(fields)) = decoding.get_mut(0) {
        fields.retain(|_, name| !name.is_null());
    }
    decoding
}

#[cfg(test)]
mod tests {
    use fitstream_io::checkpoint::format_1::drop_defaults;
    use serde_json::json;

    use super::*;
    use crate::config::Layers;

    fn config(toml: &str) -> Config {
        Layers::from_toml(&format!("kind = 'records'\n{toml}")).unwrap().build().unwrap()
    }

    /// The settings as a release would have them whose default of `records.bins` is 7 in place of 5.
    fn after_an_upgrade(toml: &str) -> Shaping {
        let mut shaping = config(toml).shaping();
        assert_eq!(shaping.defaults.insert("records.bins".into(), json!(7)), Some(json!(5)));
        if !shaping.given.contains("records.bins") {
            shaping.values.insert("records.bins".into(), json!(7));
        }
        shaping
    }

    fn refusal(shaping: &Shaping, stored: &Flat) -> String {
        shaping.refuse_changes(stored, false).err().map(|error| error.to_string()).unwrap_or_default()
    }

    #[test]
    fn what_was_given_is_stored_and_nothing_else() {
        let stored = config("records.bins = 5\ncluster.eps = 3\nwindow.size = '1h'").shaping().given();
        assert_eq!(json!(stored), json!({"kind": "records", "records.bins": 5, "cluster.eps": 3.0}));
    }

    #[test]
    fn a_setting_that_one_side_gives_is_compared_with_the_default() {
        let [unset, usual, other] = ["", "records.bins = 5", "records.bins = 9"].map(|toml| config(toml).shaping());
        assert_eq!([refusal(&unset, &usual.given()), refusal(&usual, &unset.given())], ["", ""]);
        assert!(refusal(&unset, &other.given()).contains("is 5, but the output was made with 9"));
        assert!(refusal(&other, &unset.given()).contains("is 9, but the output was made with 5"));
        assert!(other.refuse_changes(&unset.given(), true).is_ok());
        assert!(config("timezone = 'Asia/Tokyo'").shaping().refuse_changes(&unset.given(), true).is_err());
    }

    #[test]
    fn a_new_default_refuses_only_a_run_that_drops_a_value_which_was_chosen() {
        let [unset, chosen] = ["", "records.bins = 5"].map(|toml| config(toml).shaping().given());
        assert_eq!(refusal(&after_an_upgrade(""), &unset), "");
        assert_eq!(refusal(&after_an_upgrade("records.bins = 5"), &chosen), "");
        assert!(refusal(&after_an_upgrade(""), &chosen).contains("is 7, but the output was made with 5"));
    }

    #[test]
    fn the_defaults_that_format_1_stored_do_not_outlast_an_upgrade() {
        let manifest =
            include_str!("../../tests/stored/format-1/records/out/_state/stream-0/0000000001-checkpoint.json");
        let manifest: Value = serde_json::from_str(manifest).unwrap();
        let carry_on = |toml: &str| {
            let shaping = after_an_upgrade(toml);
            let mut stored: Flat = serde_json::from_value(manifest["state"]["settings"].clone()).unwrap();
            drop_defaults(&mut stored, &shaping.given());
            (refusal(&shaping, &stored), json!(stored))
        };
        let left = json!({"kind": "records", "output.keep": ["lang"]});
        assert_eq!(carry_on("output.keep = ['lang']"), (String::new(), left));
        assert_eq!(carry_on("output.keep = ['lang']\nrecords.bins = 5").0, "");
        assert!(carry_on("output.keep = ['lang']\nrecords.bins = 7").0.contains("was made with 5"));
        assert!(carry_on("").0.contains("output.keep"));
    }

    #[test]
    fn a_field_that_is_not_named_changes_no_decoding() {
        let stored = json!([{"id": "key", "time": null, "of_another_release": null}, false]);
        assert!(config("fields.id = 'key'").decodes_as(&stored));
        assert!(!config("fields.id = 'key'\nfields.time = 'at'").decodes_as(&stored));
    }
}
