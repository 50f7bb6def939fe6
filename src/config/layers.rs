//! Reading settings: the file, then `FITSTREAM_*` variables, then `--set`.

use std::collections::BTreeMap;
use std::path::Path;

use toml::{Table, Value};

use super::Config;
use crate::error::{Error, Result};

const VARIABLE_PREFIX: &str = "FITSTREAM_";
/// Other variables with the prefix and no `__` are not ours to judge.
const TOP_LEVEL_VARIABLES: &[&str] = &["kind", "timezone", "group_by"];
/// Sections whose keys are another program's, and hold dots themselves.
const PASSED_ON: &[&str] = &["source.kafka.", "output.kafka."];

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
            match split_passed_on(&key) {
                Some((section, property)) => self.set(&format!("{section}{}", property.replace('_', ".")), &value)?,
                None if key.contains('.') || TOP_LEVEL_VARIABLES.contains(&key.as_str()) => self.set(&key, &value)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Applies `KEY=VALUE`.
    pub fn assign(&mut self, assignment: &str) -> Result<()> {
        let Some((key, value)) = assignment.split_once('=') else {
            return Err(Error::Usage("--set takes KEY=VALUE, such as window.size=1h".to_owned()));
        };
        self.set(key.trim(), value)
    }

    /// Sets a value that is written as in TOML, though text needs no quotes and a list no brackets.
    pub fn set(&mut self, key: &str, text: &str) -> Result<()> {
        if split_passed_on(key).is_some() {
            return self.insert(key, text.into());
        }
        self.insert(key, text.trim().parse().unwrap_or_else(|_| text.into()))?;
        self.typed.insert(key.to_owned(), text.to_owned());
        Ok(())
    }

    pub fn insert(&mut self, key: &str, value: Value) -> Result<()> {
        self.typed.remove(key);
        let (sections, name) = split_passed_on(key).or_else(|| key.rsplit_once('.')).unwrap_or(("", key));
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
                Ok(config) => return Ok(config),
                Err(error) => error,
            };
            let (key, message) = (error.path().to_string(), error.inner().message());
            match self.typed.get(&key).filter(|_| message.starts_with("invalid type")).cloned() {
                Some(text) if message.ends_with("a sequence") => {
                    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                    self.insert(&key, items.collect::<Vec<_>>().into())?;
                }
                Some(text) => self.insert(&key, text.into())?,
                None => return Err(explain(&key, message)),
            }
        }
    }
}

fn split_passed_on(key: &str) -> Option<(&str, &str)> {
    PASSED_ON.iter().find_map(|&section| Some((section, key.strip_prefix(section)?)))
}

fn explain(key: &str, message: &str) -> Error {
    if message == "missing field `kind`" {
        return Error::setting("kind", "is needed: posts, meters, prices or records (--kind on the command line)");
    }
    let Some(names) = message.strip_prefix("unknown field ") else { return Error::setting(key, message) };
    // serde quotes the unknown name first, and then the known ones.
    let mut names = names.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default().to_lowercase();
    let known: Vec<_> = names.collect();
    let section = key.rsplit_once('.').map(|(section, _)| format!("{section}.")).unwrap_or_default();
    let nearest =
        known.iter().max_by(|a, b| strsim::jaro_winkler(&unknown, a).total_cmp(&strsim::jaro_winkler(&unknown, b)));
    let hint = nearest.map(|name| format!("; did you mean `{section}{name}`? Known here: {}", known.join(", ")));
    Error::setting(key, format!("is not known{}", hint.unwrap_or_default()))
}
