//! Reading settings: the file, then `FITSTREAM_*` variables, then `--set`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use figment::Figment;
use figment::error::Kind;
use figment::providers::Serialized;
use figment::value::{Dict, Value};
use fitstream_io::error::{Error, Result};
use fitstream_io::source::decoded;

use super::{Config, layouts, mistakes};

const VARIABLE_PREFIX: &str = "FITSTREAM_";
/// Other variables with the prefix and no `__` are not ours to judge.
const TOP_LEVEL_VARIABLES: &[&str] = &["kind", "timezone", "group_by"];
/// Sections that go to another program as they were typed: their keys may hold dots, and their values secrets.
const PASSED_ON: &[&str] = &["source.kafka.", "output.kafka.", "source.registry."];
/// Their keys are the input's fields, which may have spaces or be dotted paths.
const BY_FIELD: &[&str] = &["source.filter.", "records.edges."];
const KIND_IS_NEEDED: &str = "is needed: posts, meters, prices or records (--kind on the command line)";

#[derive(Clone, Default)]
pub struct Layers {
    merged: Figment,
    /// The keys whose text was typed without quotes. Where a list is needed, commas part its items.
    unquoted: BTreeSet<String>,
}

impl Layers {
    pub fn from_file(path: &Path) -> Result<Self> {
        let text = File::open(path).and_then(|file| std::io::read_to_string(decoded(file, None)));
        let layers = text.map_err(|error| error.to_string()).and_then(|text| Self::from_toml(&text));
        let is_toml = path.extension().is_some_and(|ending| ending == "toml");
        let hint = if is_toml { "" } else { "; it was taken for a file of settings, and data goes after --input" };
        layers.map_err(|why| Error::Usage(format!("cannot read {}: {why}{hint}", path.display())))
    }

    pub fn from_toml(text: &str) -> Result<Self, String> {
        // toml's own message quotes the line, which may hold a password.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        Ok(Self { merged: Figment::from(Serialized::defaults(plain(table.into()))), ..Self::default() })
    }

    pub fn apply_environment(&mut self) -> Result<()> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        for (name, value) in variables.collect::<BTreeMap<_, _>>() {
            let Some(key) = name.strip_prefix(VARIABLE_PREFIX).map(str::to_lowercase) else { continue };
            let key = key.replace("__", ".");
            match split(&key, PASSED_ON) {
                Some((section, property)) => self.set(&format!("{section}{}", property.replace('_', ".")), &value)?,
                None if key.contains('.') || TOP_LEVEL_VARIABLES.contains(&key.as_str()) => self.set(&key, &value)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Applies `KEY=VALUE`.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        // With another mark in place of `=`, a password that ends in one would pass for part of the key.
        let is_key = |key: &str| split(key, BY_FIELD).is_some() || !key.trim().contains([' ', ':']);
        let Some((key, value)) = assignment.split_once('=').filter(|(key, _)| is_key(key)) else {
            return Err(Error::Usage("--set takes KEY=VALUE, such as window.size=1h".to_owned()));
        };
        self.set(key.trim(), value)
    }

    /// Sets a value that is written as in TOML, though text needs no quotes and a list no brackets.
    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        if text.trim_start().starts_with(['"', '\'', '[', '{'])
            && let (None, Ok(value)) = (split(key, PASSED_ON), text.trim().parse())
        {
            return self.insert(key, value);
        }
        self.insert(key, text.into())?;
        self.unquoted.insert(key.replace('"', ""));
        Ok(())
    }

    pub fn insert(&mut self, key: &str, value: toml::Value) -> Result<()> {
        self.unquoted.remove(&key.replace('"', ""));
        let whole_name = split(key, PASSED_ON).or_else(|| split(key, BY_FIELD));
        let (section, name) = whole_name.or_else(|| key.rsplit_once('.')).unwrap_or(("", key));
        if self.merged.find_value(section).is_ok_and(|found| found.as_dict().is_none()) {
            let problem = format!("`{}` is not a section; set it as a whole", section.trim_end_matches('.'));
            return Err(Error::setting(key, problem));
        }
        let layer = |value| Serialized::default(section, Dict::from([(name.trim_matches('"').to_owned(), value)]));
        // A table takes the place of the one below it, with which it would otherwise be merged.
        self.merged = std::mem::take(&mut self.merged).merge(layer(false.into())).merge(layer(plain(value)));
        Ok(())
    }

    pub fn build(self) -> Result<Config> {
        let mut all = self.merged.find_value("").map_err(|error| mistakes::explain(&error))?;
        loop {
            match all.deserialize() {
                Ok(_) if all.find_ref("kind").is_none() => return Err(Error::setting("kind", KIND_IS_NEEDED)),
                Ok(config @ Config { .. }) => {
                    let (given, layouts) =
                        (leaves(&all, &[]).into_iter().collect(), layouts::load(&config.source.layouts)?);
                    return Ok(Config { given, layouts, ..config });
                }
                Err(error) => self.coerce(&mut all, &error).ok_or_else(|| mistakes::explain(&error))?,
            }
        }
    }

    /// Reads a value as it was plainly meant: `keep = "text"` as a list of one, and `count = "11"` as a number.
    /// figment's own lossy mode knows no lists, and reads "0.9" as an `f32`.
    fn coerce(&self, all: &mut Value, error: &figment::Error) -> Option<()> {
        let Kind::InvalidType(_, expected) = &error.kind else { return None };
        let (mut is_item, needs_list) = (false, expected == "a sequence");
        let value = error.path.iter().try_fold(all, |value, step| {
            is_item = matches!(value, Value::Array(..));
            match value {
                Value::Array(_, items) => items.get_mut(step.parse::<usize>().ok()?),
                Value::Dict(_, section) => section.get_mut(step),
                _ => None,
            }
        })?;
        // Each change leads away from text, so that none is undone by the next.
        *value = match &*value {
            Value::Array(..) => return None,
            Value::String(_, text) if needs_list && self.unquoted.contains(&error.path.join(".")) => {
                text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect::<Vec<_>>().into()
            }
            one if needs_list && !is_item => vec![one.clone()].into(),
            Value::String(_, text) => match plain(text.trim().to_lowercase().parse().ok()?) {
                scalar @ (Value::Num(..) | Value::Bool(..)) => scalar,
                _ => return None,
            },
            _ => return None,
        };
        Some(())
    }
}

/// TOML's dates become text.
fn plain(value: toml::Value) -> Value {
    value.try_into().expect("figment has all of TOML's types")
}

/// The dotted keys of all values that are not sections.
fn leaves(value: &Value, path: &[&str]) -> Vec<String> {
    match value.as_dict() {
        Some(section) => section.iter().flat_map(|(name, inner)| leaves(inner, &[path, &[name]].concat())).collect(),
        None => vec![path.join(".")],
    }
}

fn split<'a>(key: &'a str, sections: &[&'a str]) -> Option<(&'a str, &'a str)> {
    sections.iter().find_map(|&section| Some((section, key.strip_prefix(section)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(toml: &str, assignments: &[&str]) -> Result<Config> {
        let mut layers = Layers::from_toml(&format!("kind = 'posts'\n{toml}")).map_err(Error::Usage)?;
        assignments.iter().try_for_each(|assignment| layers.assign(assignment))?;
        layers.build()
    }

    fn complaint(toml: &str, assignments: &[&str]) -> String {
        build(toml, assignments).unwrap_err().to_string()
    }

    #[test]
    fn an_override_is_read_as_its_setting_needs_it() {
        let assignments = ["source.topic=2024", "output.keep=text, user.id", "source.filter.user.lang=en,de"];
        let config = build("source.topic = 'old'", &assignments).unwrap();
        assert_eq!(config.source.topic.to_string(), "2024");
        assert_eq!(config.output.keep, ["text", "user.id"]);
        assert_eq!(config.source.filter["user.lang"], ["en", "de"]);
    }

    #[test]
    fn the_keys_that_were_set_are_known_even_if_set_to_their_defaults() {
        let config = build("timezone = 'UTC'\n[window]\nsize = '1h'\n[fits]", &["output.keep=a,b"]).unwrap();
        assert_eq!(Vec::from_iter(config.given), ["kind", "output.keep", "timezone", "window.size"]);
    }

    #[test]
    fn a_field_with_edges_may_have_spaces_and_dots_in_its_name() {
        let shaping =
            build("", &["records.edges.Body Mass=[10]", "records.edges.size.cm=[1, 2]"]).unwrap().shaping().given();
        assert_eq!(shaping["records.edges.Body Mass"], serde_json::json!([10.0]));
        assert_eq!(shaping["records.edges.size.cm"], serde_json::json!([1.0, 2.0]));
    }

    #[test]
    fn one_value_is_a_list_of_one_and_a_quoted_number_a_number() {
        let config = build("output.keep = 'text'\nsource.header_line = '3'\nfits.repeat = 'True'", &[]).unwrap();
        assert_eq!(config.output.keep, ["text"]);
        assert_eq!((config.source.header_line.unwrap().get(), config.fits.repeat), (3, true));
        assert!(complaint("source.header_line = 'top'", &[]).contains("must be a whole number"));
    }

    #[test]
    fn text_keeps_its_spelling_and_its_commas_unless_it_is_a_list_without_quotes() {
        let file = "[source.filter]\n'user.city' = 'Paris, TX'\nday = [2024-03-01]";
        let config =
            build(file, &["fields.id=1.50", "source.filter.to='Bern, BE'", "source.filter.code=007,1.0"]).unwrap();
        assert_eq!(config.fields.id.unwrap(), "1.50".into());
        let filter = serde_json::json!({
            "user.city": ["Paris, TX"], "day": ["2024-03-01"], "to": ["Bern, BE"], "code": ["007", "1.0"]
        });
        assert_eq!(serde_json::json!(config.source.filter), filter);
    }

    #[test]
    fn a_table_is_replaced_as_a_whole_and_a_list_has_no_keys() {
        let config = build("source.filter = { a = [1] }", &["source.filter={ b = [2] }"]).unwrap();
        assert_eq!(Vec::from_iter(config.source.filter.keys()), ["b"]);
        assert!(complaint("[[report]]\nschedule = '@daily'", &["report.name=a"]).contains("`report` is not a section"));
    }

    #[test]
    fn a_number_is_not_rounded_to_fit() {
        assert!(complaint("source.header_line = 2.5", &[]).contains("must be a whole number, not this floating point"));
        assert!(complaint("", &["source.header_line=true"]).contains("must be a whole number, not this boolean"));
        assert!(complaint("", &["source.header_line=-1"]).contains("is out of range"));
    }

    #[test]
    fn an_unknown_key_suggests_the_nearest_or_its_own_section() {
        assert!(complaint("[window]\nsise = '1h'", &[]).contains("did you mean `window.size`"));
        assert!(complaint("", &["brokers=localhost"]).contains("did you mean `output.brokers` or `source.brokers`"));
        assert!(complaint("[source]\ntimezone = 'UTC'", &[]).contains("did you mean `timezone`"));
    }

    #[test]
    fn no_mistake_shows_a_secret() {
        let in_file = [
            "source.kafka.'sasl.password' = hunter2",
            "source.kafka.'sasl.password' = \"hunter2",
            "source.kafka = 'sasl.password=hunter2'",
            "source.registry = 'https://me:hunter2@localhost'",
            "source.registry.pasword = 'hunter2'",
            "source = 'hunter2'",
        ];
        let typed = [
            "source.kafka.sasl.password hunter2",
            "source.registry=me:hunter2@localhost",
            "source.kafka.sasl.password:hunter2==",
            "source.registry.password hunter2==",
        ];
        let complaints =
            in_file.map(|toml| complaint(toml, &[])).into_iter().chain(typed.map(|it| complaint("", &[it])));
        complaints.for_each(|complaint| assert!(!complaint.contains("hunter2"), "{complaint}"));
    }
}
