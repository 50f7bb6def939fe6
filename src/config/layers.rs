//! Reading settings: the file, then `FITSTREAM_*` variables, then `--set`.

use std::collections::BTreeMap;
use std::path::Path;

use fitstream_io::error::{Error, Result};
use toml::{Table, Value};

use super::{Config, mistakes};

const VARIABLE_PREFIX: &str = "FITSTREAM_";
/// Other variables with the prefix and no `__` are not ours to judge.
const TOP_LEVEL_VARIABLES: &[&str] = &["kind", "timezone", "group_by"];
/// Sections that go to another program as they were typed: their keys may hold dots, and their values secrets.
const PASSED_ON: &[&str] = &["source.kafka.", "output.kafka.", "source.registry."];
/// Their keys are the input's fields, which may have spaces or be dotted paths.
const BY_FIELD: &[&str] = &["source.filter.", "records.edges."];

#[derive(Clone, Default)]
pub struct Layers {
    table: Table,
    /// Overrides as they were typed, until the setting's type shows how to read them.
    typed: BTreeMap<String, String>,
}

impl Layers {
    pub fn from_file(path: &Path) -> Result<Self> {
        let failed = |why: &dyn std::fmt::Display| Error::Usage(format!("cannot read {}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| failed(&error))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(failed(&"it is not UTF-8"));
        }
        Self::from_toml(&text).map_err(|why| failed(&why))
    }

    pub fn from_toml(text: &str) -> Result<Self, String> {
        // toml's own message quotes the line, which may hold a password.
        let table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            format!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        Ok(Self { table, typed: BTreeMap::new() })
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
        if split(key, PASSED_ON).is_some() {
            return self.insert(key, text.into());
        }
        self.insert(key, text.trim().parse().unwrap_or_else(|_| text.into()))?;
        self.typed.insert(key.to_owned(), text.to_owned());
        Ok(())
    }

    pub fn insert(&mut self, key: &str, value: Value) -> Result<()> {
        self.typed.remove(key);
        let whole_name = split(key, PASSED_ON).or_else(|| split(key, BY_FIELD));
        let (sections, name) = whole_name.or_else(|| key.rsplit_once('.')).unwrap_or(("", key));
        let mut table = &mut self.table;
        for section in sections.split_terminator('.') {
            let inner = table.entry(section).or_insert_with(|| Table::new().into()).as_table_mut();
            table =
                inner.ok_or_else(|| Error::setting(key, format!("`{section}` is not a section; set it as a whole")))?;
        }
        table.insert(name.trim_matches('"').to_owned(), value);
        Ok(())
    }

    pub fn build(mut self) -> Result<Config> {
        loop {
            let error = match serde_path_to_error::deserialize(self.table.clone()) {
                Ok(config) => return Ok(Config { given: leaves(&self.table).into_iter().collect(), ..config }),
                Err(error) => error,
            };
            let (key, message) = (error.path().to_string(), error.inner().message());
            match self.typed.get(&key).filter(|_| message.starts_with("invalid type")).cloned() {
                Some(text) if message.ends_with("a sequence") => {
                    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                    self.insert(&key, items.collect::<Vec<_>>().into())?;
                }
                Some(text) => self.insert(&key, text.into())?,
                None if self.coerce(&key, message) => {}
                None => return Err(mistakes::explain(&key, message)),
            }
        }
    }

    /// Reads a value as it was plainly meant: `keep = "text"` as a list of one, and `count = "11"` as a number.
    fn coerce(&mut self, key: &str, message: &str) -> bool {
        let mut steps = key.split(['.', '[']).map(|step| step.trim_end_matches(']'));
        let section = steps.next().and_then(|first| self.table.get_mut(first));
        let value = section.and_then(|section| {
            steps.try_fold(section, |value, step| match value {
                Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
                value => value.get_mut(step),
            })
        });
        let Some(value) = value.filter(|_| message.starts_with("invalid type")) else { return false };
        // Each change leads away from text, so that none is undone by the next.
        *value = match &*value {
            Value::Array(_) => return false,
            one if message.ends_with("a sequence") && !key.ends_with(']') => vec![one.clone()].into(),
            Value::String(text) => match text.trim().to_lowercase().parse() {
                Ok(plain @ (Value::Integer(_) | Value::Float(_) | Value::Boolean(_))) => plain,
                _ => return false,
            },
            _ => return false,
        };
        true
    }
}

/// The dotted keys of all values that are not sections.
fn leaves(section: &Table) -> Vec<String> {
    let keys = |(name, value): (&String, &Value)| match value {
        Value::Table(inner) => leaves(inner).iter().map(|key| format!("{name}.{key}")).collect(),
        _ => vec![name.clone()],
    };
    section.iter().flat_map(keys).collect()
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
