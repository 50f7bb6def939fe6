//! Taking forgotten rows out of the stored reports that cannot be made again.

use std::sync::LazyLock;

use bytes::Bytes;
use fitstream_core::model::{Forgotten, RowKey, Text};
use fitstream_io::erasure::Erasure;
use fitstream_io::error::Result;
use fitstream_io::history::History;
use foldhash::HashSet;
use itertools::Itertools;
use regex::{Captures, Regex};

use super::stored::{Coverage, pages};
use crate::archive::Archive;

const STAND_IN: &str = "(erased)";

static QUOTE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)<blockquote(?: data-row="([^"]*)")?>.*?</blockquote>"#));
/// The places in which a page has names and labels.
static NAMES: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(<bdi>|<title>|<li>| title="| aria-label=")([^<"]*)"#));
static BETWEEN_NAMES: LazyLock<Regex> = LazyLock::new(|| pattern(r", | and [\d,]+ more| \(no\. \d+\)|[“”…]"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Returns how many reports have changed. Call it before the rows are gone, since they tell which words are to go.
pub fn redact(history: &History, erasure: &Erasure) -> Result<usize> {
    let (store, mut changed) = (history.store(), 0);
    let paths = pages(store)?;
    let Some(archive) = paths.first().map(|_| Archive::of(history.clone())).transpose()?.flatten() else {
        return Ok(0);
    };
    for path in paths {
        store.update(&path, |old| {
            let page = String::from_utf8_lossy(old);
            let Some(coverage) = Coverage::of(&page, &path, &archive)? else { return Ok(None) };
            let (has_outlived, is_near) = (coverage.has_outlived(&archive)?, coverage.draws_on(&erasure.periods));
            // Version 0.1.0 did not say whose words a quote has.
            let mut page = without_quotes(&page, &erasure.forgotten, has_outlived && is_near);
            if has_outlived {
                let lone_words = Some(&erasure.lone_words).filter(|_| is_near);
                page = without_names(&page, &erasure.forgotten, lone_words);
            }
            let has_changed = page.as_bytes() != old;
            changed += usize::from(has_changed && has_outlived);
            Ok(has_changed.then(|| Bytes::from(page)))
        })?;
    }
    store.sync().map(|()| changed)
}

fn without_quotes(page: &str, forgotten: &Forgotten, and_nameless: bool) -> String {
    let is_forgotten = |key: regex::Match| key.as_str().parse::<RowKey>().is_ok_and(|key| forgotten.0.contains(&key));
    let cut = |quote: &Captures| match quote.get(1).map_or(and_nameless, is_forgotten) {
        true => String::new(),
        false => quote[0].to_owned(),
    };
    QUOTE.replace_all(page, cut).into_owned()
}

fn without_names(page: &str, forgotten: &Forgotten, lone_words: Option<&HashSet<Text>>) -> String {
    let goes = |escaped: &str| {
        let name = htmlize::unescape(escaped);
        let meter = name.rsplit_once('/').map(|(meter, _)| meter);
        forgotten.has_row(&name, meter) || lone_words.is_some_and(|words| words.contains(&*name))
    };
    let redacted = |found: &Captures| {
        let (markup, text) = (&found[1], &found[2]);
        if goes(text) {
            return [markup, STAND_IN].concat();
        }
        let is_lone = |word: &str| lone_words.is_some_and(|words| words.contains(word));
        let phrase = |name: &str| name.split(' ').map(|word| if is_lone(word) { STAND_IN } else { word }).join(" ");
        let names = BETWEEN_NAMES.split(text).map(|name| if goes(name) { STAND_IN.to_owned() } else { phrase(name) });
        let parts = names.interleave(BETWEEN_NAMES.find_iter(text).map(|between| between.as_str().to_owned()));
        [markup.to_owned()].into_iter().chain(parts).collect()
    };
    NAMES.replace_all(page, redacted).into_owned()
}
