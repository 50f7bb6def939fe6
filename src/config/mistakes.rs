//! serde's complaints about settings, in words that say how to mend them and quote no secret.

use fitstream_io::error::Error;

use super::Config;

pub fn explain(key: &str, message: &str) -> Error {
    if message == "missing field `kind`" {
        return Error::setting("kind", "is needed: posts, meters, prices or records (--kind on the command line)");
    }
    let Some(names) = message.strip_prefix("unknown field ") else { return Error::setting(key, unquoted(message)) };
    // serde quotes the unknown name first, and then the known ones.
    let mut names = names.split('`').skip(1).step_by(2);
    let unknown = names.next().unwrap_or_default().to_lowercase();
    let section = key.rsplit_once('.').map(|(section, _)| format!("{section}.")).unwrap_or_default();
    let known: Vec<_> = names.collect();
    let likeness = |name: &&&str| (strsim::jaro_winkler(&unknown, name) * 1000.0) as u32;
    let nearest = known.iter().max_by_key(likeness).map(|name| format!("{section}{name}"));
    let hint =
        homes_of(&unknown).or(nearest).map(|name| format!("; did you mean `{name}`? Known here: {}", known.join(", ")));
    Error::setting(key, format!("is not known{}", hint.unwrap_or_default()))
}

/// The settings of just this name, for a key that stands in the wrong section.
fn homes_of(name: &str) -> Option<String> {
    let defaults: Config = toml::from_str("kind = 'posts'").ok()?;
    let serde_json::Value::Object(top) = serde_json::to_value(defaults).ok()? else { return None };
    let in_sections = top.iter().filter(|(_, keys)| keys.get(name).is_some()).map(|(it, _)| format!("{it}.{name}"));
    let homes: Vec<_> = top.contains_key(name).then(|| name.to_owned()).into_iter().chain(in_sections).collect();
    (!homes.is_empty()).then(|| homes.join("` or `"))
}

/// serde quotes a value of the wrong type. Where a section was expected, that may be a password.
fn unquoted(message: &str) -> String {
    match message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) if expected.starts_with("struct ") || expected == "a map" => {
            "is a section, and takes no value of its own".to_owned()
        }
        Some((found, expected)) => {
            let expected = match expected {
                "u8" | "u16" | "u32" | "u64" | "usize" | "a nonzero u32" => "a whole number",
                "f32" | "f64" => "a number",
                "a boolean" => "true or false",
                "a sequence" => "a list",
                other => other,
            };
            format!("must be {expected}, not this {}", found.split(['`', '"']).next().unwrap_or_default().trim())
        }
        None => message.to_owned(),
    }
}
