//! serde's complaints about settings, in words that say how to mend them and quote no secret.

use figment::error::{Actual, Kind};
use fitstream_io::error::Error;

use super::Config;

pub fn explain(error: &figment::Error) -> Error {
    let is_index = |step: &str| step.parse::<usize>().is_ok();
    let steps = error.path.iter().map(|step| if is_index(step) { format!("[{step}]") } else { format!(".{step}") });
    let key = steps.collect::<String>();
    let key = key.trim_start_matches('.');
    match &error.kind {
        Kind::UnknownField(name, known) => Error::setting(key, unknown(key, &name.to_lowercase(), known)),
        Kind::InvalidType(found, expected) => Error::setting(key, wrong_type(found, expected)),
        Kind::InvalidValue(_, expected) => Error::setting(key, format!("is out of range for {expected}")),
        other => Error::setting(key, other.to_string()),
    }
}

fn unknown(key: &str, name: &str, known: &[&str]) -> String {
    let section = key.rsplit_once('.').map(|(section, _)| format!("{section}.")).unwrap_or_default();
    let likeness = |other: &&&str| (strsim::jaro_winkler(name, other) * 1000.0) as u32;
    let nearest = known.iter().max_by_key(likeness).map(|name| format!("{section}{name}"));
    let hint = |name| format!("; did you mean `{name}`? Known here: {}", known.join(", "));
    format!("is not known{}", homes_of(name).or(nearest).map(hint).unwrap_or_default())
}

/// The settings of just this name, for a key that stands in the wrong section.
fn homes_of(name: &str) -> Option<String> {
    let serde_json::Value::Object(top) = serde_json::to_value(Config::default()).ok()? else { return None };
    let in_sections = top.iter().filter(|(_, keys)| keys.get(name).is_some()).map(|(it, _)| format!("{it}.{name}"));
    let homes: Vec<_> = top.contains_key(name).then(|| name.to_owned()).into_iter().chain(in_sections).collect();
    (!homes.is_empty()).then(|| homes.join("` or `"))
}

/// Names the value's type and not the value. Where a section was expected, that may be a password.
fn wrong_type(found: &Actual, expected: &str) -> String {
    let expected = match expected {
        _ if expected.starts_with("struct ") || expected == "a map" => {
            return "is a section, and takes no value of its own".to_owned();
        }
        "u8" | "u16" | "u32" | "u64" | "usize" | "a nonzero u32" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list",
        other => other,
    };
    let found = match found {
        Actual::Bool(_) => "boolean",
        Actual::Signed(_) | Actual::Unsigned(_) => "integer",
        Actual::Float(_) => "floating point",
        Actual::Seq => "list",
        Actual::Map => "table",
        _ => "string",
    };
    format!("must be {expected}, not this {found}")
}
