//! Parsing one JSON record.

use super::MAX_NESTING;
use crate::model::{Packed, Reject, RejectReason, Value};

pub fn object(bytes: &[u8]) -> Result<Value<'_>, Reject> {
    let text = utf8(bytes)?;
    let parsed = parse(text).or_else(|error| match mended(text) {
        Some(mended) if Packed::is_needed_for(&mended) => Packed::record(mended.into()).map_err(|_| error),
        Some(mended) => serde_json::from_str(&mended).map(|value: Value| Some(value.into_owned())).map_err(|_| error),
        None => Err(error),
    });
    match parsed.map_err(|error| error.to_string()) {
        Ok(Some(object @ Value::Object(_))) => Ok(object),
        Ok(Some(_)) => Err(Reject::new(RejectReason::Malformed, "JSON, but not an object with fields")),
        Ok(None) => Err(Packed::too_many_values()),
        Err(why) if why.starts_with("recursion limit") => {
            Err(Reject::new(RejectReason::TooLarge, format!("JSON nested over the limit of {MAX_NESTING} levels")))
        }
        Err(why) => {
            Err(Reject::new(RejectReason::Malformed, format!("not JSON: {}", why.replace("line 1 column", "column"))))
        }
    }
}

#[inline]
fn parse(text: &str) -> serde_json::Result<Option<Value<'_>>> {
    if Packed::is_needed_for(text) { Packed::record(text.into()) } else { serde_json::from_str(text).map(Some) }
}

pub fn utf8(bytes: &[u8]) -> Result<&str, Reject> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| {
        let at = error.valid_up_to() + 1;
        let detail = format!("byte {at} is not UTF-8; for a file, set source.encoding, such as windows-1252");
        Reject::new(RejectReason::Malformed, detail)
    })
}

/// Mends what common writers emit and JSON parsers refuse: half a surrogate pair, where a post was
/// cut in the middle of an emoji, and Python's `NaN` for a missing value. `None` if there is neither.
fn mended(text: &str) -> Option<String> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest, mut in_string) = (String::with_capacity(text.len()), text, false);
    while let Some(next) = rest.chars().next() {
        let (length, replacement) = match (next, unit(rest)) {
            (_, Some(0xd800..0xdc00)) if matches!(unit(&rest[6..]), Some(0xdc00..0xe000)) => (12, None),
            (_, Some(0xd800..0xe000)) => (6, Some("\u{fffd}")),
            ('\\', _) if rest[1..].starts_with(['\\', '"']) => (2, None),
            ('N', _) if !in_string && rest.starts_with("NaN") => (3, Some("null")),
            _ => (next.len_utf8(), None),
        };
        in_string ^= next == '"';
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    (mended != text).then_some(mended)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_and_a_nan_do_not_cost_the_record() {
        let record = object(br#"{"text":"NaN \ud83d\ude00 \\ud83d \"cut \ud83d","score":NaN}"#).unwrap();
        assert_eq!(record.get("text").unwrap().to_text(), "NaN 😀 \\ud83d \"cut \u{fffd}");
        assert_eq!(record.get("score"), None);
    }

    /// A record with a list that is too long to be parsed, and then `rest`.
    fn large(rest: &str) -> String {
        format!(r#"{{"long":[{}0],{rest}}}"#, "0,".repeat(260_000))
    }

    #[test]
    fn a_large_record_gives_the_fields_that_are_asked_for() {
        let json = large(r#""a":{"b":[1,{"c":"\ud83d"}]},"d":NaN"#);
        let record = object(json.as_bytes()).unwrap();
        assert_eq!(record.at("a.b.1.c").unwrap().to_text(), "\u{fffd}");
        assert_eq!(record.to_text(), json.replace(r"\ud83d", "\u{fffd}").replace("NaN", "null"));
        assert_eq!(record.check_size(), Ok(()));
        assert_eq!(record.at("long.0"), None);
        assert_eq!(record.check_size(), Err(Packed::too_many_values()));
    }

    #[test]
    fn a_large_record_is_checked_as_a_small_one_is() {
        let reason = |rest: &str| object(large(rest).as_bytes()).unwrap_err().reason;
        assert_eq!(reason(r#""a":[1e999]"#), RejectReason::Malformed);
        assert_eq!(reason(&format!(r#""a":{}{}"#, "[".repeat(200), "]".repeat(200))), RejectReason::TooLarge);
    }

    #[test]
    fn nesting_is_read_up_to_the_stated_limit() {
        let nested = |levels: usize| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
        assert!(object(nested(MAX_NESTING).as_bytes()).is_ok());
        assert_eq!(object(nested(MAX_NESTING + 1).as_bytes()).unwrap_err().reason, RejectReason::TooLarge);
    }
}
