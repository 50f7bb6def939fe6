//! The whole text of a post, as plain text.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::HashMap;
use itertools::Itertools;

use crate::Settings;
use crate::kinds::fields::Finder;
use crate::model::{Reject, RejectReason, Value};
use crate::record::layout::{Layouts, PostFacts};
use crate::record::{Presence, Record, Sort};

pub const USUAL_TEXTS: &[&str] = &["text", "full_text", "content", "body", "message", "tweet", "title", "headline"];
/// So many of them come before the titles.
const BODIES: usize = 6;

/// For an [`crate::record::Opener`].
pub fn presence(fields: &Value) -> Presence {
    match USUAL_TEXTS.iter().position(|name| fields.get(name).is_some_and(is_text)) {
        Some(..BODIES) => Presence::Plain,
        Some(_) => Presence::Slight,
        None => Presence::Absent,
    }
}

/// A list is a text in pieces, unless its items are posts themselves.
fn is_text(value: &Value) -> bool {
    let is_piece = |item: &Value| item.as_str().is_some() || (piece(item).is_some() && item.get("id").is_none());
    match value {
        Value::List(items) => items.iter().all(is_piece),
        Value::Text(text) => !text.starts_with("{\"") || !text.ends_with('}') || !text.contains("\"text\""),
        other => !matches!(other, Value::Object(_) | Value::Packed(_)),
    }
}

fn piece<'v>(item: &'v Value) -> Option<&'v str> {
    item.as_str().or_else(|| item.get("text")?.as_str())
}

/// The posts that a message includes for its own to refer to. They are indexed when the first is asked for.
pub struct Included<'v> {
    message: &'v Value<'v>,
    by_id: OnceCell<HashMap<Cow<'v, str>, &'v Value<'v>>>,
}

impl<'v> Included<'v> {
    pub fn new(message: &'v Value<'v>) -> Self {
        Self { message, by_id: OnceCell::new() }
    }

    /// The post that `post` passes on, if it is a retweet or a boost and the original is at hand.
    #[inline]
    pub fn original<'p>(&'p self, post: &Record<'p>) -> Option<&'p Value<'p>> {
        let original = post.fields.get(post.layout?.posts.original.as_ref()?)?;
        let Value::List(references) = original.open() else { return Some(original) };
        let reference = references.iter().find(|it| it.get("type").and_then(Value::as_str) == Some("retweeted"))?;
        let index = |path: &String| match self.message.at(path).map(Value::open) {
            Some(Value::List(posts)) => {
                posts.iter().rev().filter_map(|it| Some((it.get("id")?.to_text(), it))).collect()
            }
            _ => HashMap::default(),
        };
        let included =
            post.hint(|layout| layout.posts.included.as_ref()).map(|path| self.by_id.get_or_init(|| index(path)));
        // In a flattened tweet, the reference is the tweet itself.
        included.and_then(|by_id| by_id.get(&*reference.get("id")?.to_text()).copied()).or(Some(reference))
    }
}

pub struct TextReader {
    pub finder: Finder,
    placeholders: Vec<String>,
    longest_placeholder: usize,
}

impl TextReader {
    pub fn new(common: &Settings, layouts: &Layouts) -> Self {
        let placeholders = layouts.all().flat_map(|layout| &layout.posts.placeholders).cloned().collect_vec();
        Self {
            finder: Finder::new("fields.text", common, |fields| &fields.text, USUAL_TEXTS),
            longest_placeholder: placeholders.iter().map(String::len).max().unwrap_or(0),
            placeholders,
        }
    }

    /// A post that passes another on has that one's text, unless the settings name a field.
    #[inline]
    pub fn read<'a>(&'a self, post: &Record<'a>, original: Option<&'a Value<'a>>) -> Result<Cow<'a, str>, Reject> {
        let passed_on = original.filter(|_| self.finder.named.is_none());
        let passed_on = passed_on.and_then(|fields| self.own(&Record { fields, envelope: None, ..*post }));
        passed_on.or_else(|| self.own(post)).unwrap_or_else(|| Err(self.missing(post)))
    }

    #[inline]
    fn own<'a>(&'a self, post: &Record<'a>) -> Option<Result<Cow<'a, str>, Reject>> {
        let facts = post.layout.map(|layout| &layout.posts);
        let usual = || Some(self.plain(self.finder.usual.find(post.fields)?, facts));
        let Some(pick) = self.finder.pick(post) else { return usual() };
        if let Some(one) = pick.one(post) {
            return Some(self.plain(one, facts));
        }
        let parts: Result<Vec<_>, _> = pick.parts(post).map(|part| self.plain(part, facts)).collect();
        match parts {
            Ok(parts) if parts.is_empty() => self.finder.named.is_none().then(usual).flatten(),
            parts => Some(parts.map(|parts| parts.iter().filter(|part| !part.is_empty()).join("\n").into())),
        }
    }

    #[inline]
    fn plain<'a>(&self, value: &'a Value, facts: Option<&PostFacts>) -> Result<Cow<'a, str>, Reject> {
        let mut text = match value {
            Value::Text(text) => Cow::Borrowed(&**text),
            // Pieces that mark a style have their own spaces, and a list of words or lines has none.
            Value::List(items) if is_text(value) => {
                let gap = if items.iter().all(|item| item.as_str().is_some()) { " " } else { "" };
                items.iter().filter_map(piece).join(gap).into()
            }
            Value::List(_) | Value::Object(_) | Value::Packed(_) => {
                let detail = "the text is a list or an object; name the field inside it in fields.text";
                return Err(Reject::new(RejectReason::BadValue, detail));
            }
            other => other.to_text(),
        };
        if text.len() <= self.longest_placeholder && self.placeholders.iter().any(|it| it.eq_ignore_ascii_case(&text)) {
            return Ok("".into());
        }
        for (written, meant) in facts.into_iter().flat_map(|facts| &facts.replace) {
            if !written.is_empty() && text.contains(written) {
                text = text.replace(written, meant).into();
            }
        }
        Ok(match memchr::memchr2(b'&', b'<', text.as_bytes()) {
            None => text,
            Some(_) if facts.is_some_and(|facts| facts.html) || is_markup(&text) => {
                htmlize::unescape(without_tags(&text)).trim().to_owned().into()
            }
            // Twitter writes entities too. The rules for attributes leave the `&copy=1` of a link alone.
            Some(_) => htmlize::unescape_attribute(text),
        })
    }

    /// The likeliest field has the most words.
    fn missing(&self, post: &Record) -> Reject {
        let (leaves, words) = (post.leaves(), |text: &str| text.split_whitespace().take(50).count());
        let texts = leaves.iter().filter_map(|(path, value)| Some((path, value.as_str()?)));
        let texts = texts.filter(|(_, text)| Sort::of_text(text) == Sort::Text);
        self.finder.missing(post, texts.max_by_key(|(_, text)| (words(text), text.len())).map(|(path, _)| &**path))
    }
}

/// A text that only speaks of a tag, as a question on HTML does, is none.
fn is_markup(text: &str) -> bool {
    text.starts_with("<p>") || text.starts_with("<p ") || (text.contains("<a href=\"http") && text.contains("</a>"))
}

fn without_tags(mut html: &str) -> String {
    let mut text = String::with_capacity(html.len());
    while let Some((before, rest)) = html.split_once('<') {
        text.push_str(before);
        if !rest.starts_with(|it: char| it.is_ascii_alphabetic() || matches!(it, '/' | '!')) {
            text.push('<');
            html = rest;
            continue;
        }
        let Some((tag, after)) = rest.split_once('>') else { return text + "<" + rest };
        // Links and hashtags are made of several inline elements, which must join up again.
        let name = tag.trim_start_matches('/').split([' ', '/']).next();
        if !matches!(name, Some("a" | "span" | "b" | "i" | "u" | "em" | "strong" | "code")) && !text.ends_with('\n') {
            text.push('\n');
        }
        html = after;
    }
    text + html
}
