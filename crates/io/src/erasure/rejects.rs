//! Erasing the records in `rejects` that name a forgotten row. The rows stay, so that the counts do.

use std::sync::Arc;

use aho_corasick::AhoCorasick;
use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StringArray};
use bytes::Bytes;
use fitstream_core::kinds::posts::bluesky_address;
use fitstream_core::model::Forgotten;
use fitstream_core::tables::TableName;

use super::choosing::Condition;
use super::traces::Found;
use crate::error::{Error, Result};
use crate::store::Store;
use crate::tables::codec::Opened;
use crate::tables::file_names;

pub const ERASED_DETAIL: &str = "the record has been erased";
/// A shorter number is an id only where a name or its place says so.
const FEWEST_DIGITS_OF_A_SURE_ID: usize = 6;
/// A shorter text may be a part of any record.
const FEWEST_BYTES_OF_A_TELLING_TEXT: usize = 16;

/// A record's names and values, one after the other. It need not parse, or it might not have been rejected.
fn pieces(raw: &str) -> impl Iterator<Item = &str> {
    let pieces = raw.split(['"', '\\', ',', ';', '\t', '|', '{', '}', '[', ']', '\n', '\r']);
    pieces.map(|piece| piece.trim().trim_start_matches(':').trim_start()).filter(|piece| !piece.is_empty())
}

fn names_an_id(name: &str) -> bool {
    let name = name.to_lowercase();
    ["id", "key", "number", "meter"].iter().any(|word| name.ends_with(word)) || name.starts_with("id")
}

/// Whether a record has a forgotten id as one of its values.
pub fn mentions(raw: &str, forgotten: &Forgotten) -> bool {
    if forgotten.is_empty() {
        return false;
    }
    let (raw, mut before, mut author) = (raw.replace("\\/", "/"), None, None);
    let is_json = raw.trim_start().starts_with('{');
    pieces(&raw).any(|piece| {
        let name = before.replace(piece);
        let is_small = piece.len() < FEWEST_DIGITS_OF_A_SURE_ID && piece.bytes().all(|it| it.is_ascii_digit());
        let may_be_an_id = !is_small || name.map_or(!is_json, |name| is_json && names_an_id(name));
        author = author.or(Some(piece).filter(|_| name == Some("did")));
        let address = author.filter(|_| name == Some("rkey")).map(|did| bluesky_address(did, piece));
        (may_be_an_id && forgotten.has(piece)) || address.is_some_and(|address| forgotten.has(&address))
    })
}

fn meets(raw: &str, Condition { field, value }: &Condition) -> bool {
    let (name, mut before) = (field.rsplit('.').next().unwrap_or(field), "");
    let is_json = raw.trim_start().starts_with('{');
    pieces(raw)
        .any(|piece| (std::mem::replace(&mut before, piece).eq_ignore_ascii_case(name) || !is_json) && piece == value)
}

/// Returns how many records it has erased.
pub fn erase(store: &Store, forgotten: &Forgotten, found: &[Found], condition: Option<&Condition>) -> Result<usize> {
    let texts =
        found.iter().filter_map(|row| row.text.as_deref()).filter(|it| it.len() >= FEWEST_BYTES_OF_A_TELLING_TEXT);
    let as_json = |text: &str| serde_json::Value::from(text).to_string().trim_matches('"').to_owned();
    let texts = AhoCorasick::new(texts.flat_map(|text| [text.to_owned(), as_json(text)])).ok();
    let goes = |raw: Option<&str>| {
        raw.is_some_and(|raw| {
            mentions(raw, forgotten)
                || texts.iter().any(|it| it.is_match(raw))
                || condition.is_some_and(|it| meets(raw, it))
        })
    };
    let mut erased = 0;
    for name in file_names(store, TableName::Rejects)? {
        let (path, mut count) = (name.path(TableName::Rejects), 0);
        let mut change = |file: &Bytes| {
            count = 0;
            for batch in Opened::new(file.clone())?.batches(Some(&["raw"]))? {
                count += batch?["raw"].as_string::<i32>().iter().filter(|&raw| goes(raw)).count();
            }
            (count > 0).then(|| Opened::new(file.clone())?.rewritten(|batch| blanked(&batch, goes), None)).transpose()
        };
        store.update(&path, |file| change(file).map_err(|why| Error::output(store.place(&path), why)))?;
        erased += count;
    }
    Ok(erased)
}

fn blanked(batch: &RecordBatch, goes: impl Fn(Option<&str>) -> bool) -> Result<RecordBatch, String> {
    let going: Vec<_> = batch["raw"].as_string::<i32>().iter().map(goes).collect();
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, column)| {
        let instead = match field.name().as_str() {
            "raw" => None,
            "detail" => Some(ERASED_DETAIL),
            _ => return column.clone(),
        };
        let cells = column.as_string::<i32>().iter().zip(&going).map(|(cell, &goes)| if goes { instead } else { cell });
        Arc::new(cells.collect::<StringArray>())
    });
    RecordBatch::try_new(batch.schema(), columns.collect()).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use fitstream_core::model::RowKey;

    use super::*;

    #[test]
    fn a_record_is_known_by_its_id_even_if_it_does_not_parse() {
        let ids = ["7", "1796964000000004321", "https://example.org/a/1", "at://did:plc:x/app.bsky.feed.post/3k"];
        let forgotten = ids.into_iter().map(RowKey::of).collect();
        for raw in [
            r#"{"id": 7, "text": "cut of"#,
            r#"{"n":1796964000000004321}"#,
            r#"{"uri":"https:\/\/example.org\/a\/1"}"#,
            r#"{"event":"update","payload":"{\"id\":\"1796964000000004321\"}"}"#,
            r#"{"did":"did:plc:x","commit":{"rkey":"3k"}}"#,
            "7;yesterday;text",
        ] {
            assert!(mentions(raw, &forgotten), "{raw}");
        }
        for raw in [r#"{"id":8,"likes":7}"#, r#"{"id":17}"#, "8,2024-03-07,7", r#"{"did":"did:plc:y","rkey":"3k"}"#] {
            assert!(!mentions(raw, &forgotten), "{raw}");
        }
    }
}
