//! The messages of Twitter v1.1 and v2, Mastodon and Bluesky Jetstream: where each keeps its posts.

use std::borrow::Cow;

use crate::model::{Names, Value};

const BLUESKY_POST: &str = "app.bsky.feed.post";
static LANGUAGE_FIELDS: Names = Names::new(&["lang", "language", "langs"]);
/// What Twitter's streams send between tweets.
const TWITTER_NOTICES: &[&str] = &[
    "delete",
    "limit",
    "scrub_geo",
    "status_withheld",
    "user_withheld",
    "disconnect",
    "warning",
    "friends",
    "errors",
    "meta",
];
/// The fields that hold a post's text, or an object with it.
pub const HOLDING_TEXT: &[&str] = &[
    "text",
    "full_text",
    "content",
    "spoiler_text",
    "extended_tweet",
    "note_tweet",
    "retweeted_status",
    "quoted_status",
    "referenced_tweets",
    "data",
    "includes",
    "tweets",
    "reblog",
    "payload",
    "commit",
    "record",
];

pub enum Message<'v, 'a> {
    /// The record is the post.
    Bare,
    /// Twitter v2: one tweet from a stream, or a page of them.
    Tweets(&'v [Value<'a>]),
    Bluesky(Bluesky<'v, 'a>),
    /// Mastodon's stream sends a status as JSON in a string.
    Encoded(&'v str),
    /// A like, a follow, a deletion or other news that is no post.
    Notice,
}

pub struct Bluesky<'v, 'a> {
    pub post: &'v Value<'a>,
    /// The post's `at://` address.
    pub id: String,
    /// When the relay saw it. The post's own `createdAt` is whatever its author's app says.
    pub time_us: Option<i64>,
}

pub fn message<'v, 'a>(record: &'v Value<'a>) -> Message<'v, 'a> {
    if record.get("text").is_some() {
        return Message::Bare;
    }
    let word = |name| record.get(name).and_then(Value::as_str);
    if let (Some(did), Some(_)) = (word("did"), word("kind")) {
        return bluesky(record, did).map_or(Message::Notice, Message::Bluesky);
    }
    if let (Some(event), Some(payload)) = (word("event"), word("payload")) {
        return if event == "update" { Message::Encoded(payload) } else { Message::Notice };
    }
    let is_tweet = |it: &Value| it.get("text").is_some();
    let is_notice = |it: &Value| {
        let is_named = |(name, body): &(Cow<str>, Value)| TWITTER_NOTICES.contains(&&**name) && body.as_str().is_none();
        !it.entries().is_empty() && it.entries().iter().all(is_named)
    };
    match record.get("data") {
        Some(Value::List(tweets)) if tweets.is_empty() || tweets.iter().any(is_tweet) => Message::Tweets(tweets),
        Some(tweet) if is_tweet(tweet) => Message::Tweets(std::slice::from_ref(tweet)),
        data if is_notice(data.unwrap_or(record)) => Message::Notice,
        _ => Message::Bare,
    }
}

fn bluesky<'v, 'a>(event: &'v Value<'a>, did: &str) -> Option<Bluesky<'v, 'a>> {
    let commit = event.get("commit")?;
    let word = |name| commit.get(name).and_then(Value::as_str);
    (word("operation")? == "create" && word("collection")? == BLUESKY_POST).then(|| Bluesky {
        post: commit.get("record").unwrap_or(commit),
        id: format!("at://{did}/{BLUESKY_POST}/{}", word("rkey").unwrap_or_default()),
        time_us: event.get("time_us").and_then(|time| time.to_text().parse().ok()),
    })
}

/// A field that only the platforms write. Most posts lack it, and [`Value::get`] would try other spellings.
#[inline]
fn exactly<'v, 'a>(post: &'v Value<'a>, name: &str) -> Option<&'v Value<'a>> {
    post.entries().iter().find(|(key, value)| key == name && !matches!(value, Value::Null)).map(|(_, value)| value)
}

/// The post that `post` passes on, if it is a retweet or a boost and the original is at hand.
fn original<'v, 'a>(post: &'v Value<'a>, record: &'v Value<'a>) -> Option<&'v Value<'a>> {
    if let Some(original) = exactly(post, "retweeted_status").or_else(|| exactly(post, "reblog")) {
        return Some(original);
    }
    let Value::List(references) = exactly(post, "referenced_tweets")? else { return None };
    let reference = references.iter().find(|it| it.get("type").and_then(Value::as_str) == Some("retweeted"))?;
    match record.at("includes.tweets") {
        Some(Value::List(included)) => included.iter().find(|tweet| tweet.get("id") == reference.get("id")),
        _ => Some(reference),
    }
}

/// The whole text of a post in a known format, as plain text.
pub fn full_text<'v>(post: &'v Value, record: &'v Value) -> Option<Cow<'v, str>> {
    original(post, record).and_then(own_text).or_else(|| own_text(post))
}

fn own_text<'v>(post: &'v Value) -> Option<Cow<'v, str>> {
    let nested = |outer, inner| exactly(post, outer)?.get(inner);
    let long = nested("extended_tweet", "full_text").or_else(|| nested("note_tweet", "text"));
    if let Some(text) = long.or_else(|| exactly(post, "full_text")).or_else(|| post.get("text")) {
        return text.as_str().map(plain);
    }
    let content = post.get("content")?.as_str()?;
    match post.get("spoiler_text").and_then(Value::as_str) {
        None | Some("") => Some(plain(content)),
        Some(warning) => Some(format!("{warning}\n{}", plain(content)).into()),
    }
}

/// Undoes HTML: its entities, which Twitter uses too, and the markup of a text that is in paragraphs.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.starts_with("<p>") {
        htmlize::unescape(without_tags(text)).trim().to_owned().into()
    } else if memchr::memchr(b'&', text.as_bytes()).is_some() {
        // The rules for attributes leave the `&copy=1` of a link alone.
        htmlize::unescape_attribute(text)
    } else {
        text.into()
    }
}

fn without_tags(mut html: &str) -> String {
    let mut text = String::with_capacity(html.len());
    while let Some((before, (tag, after))) =
        html.split_once('<').and_then(|(it, rest)| Some((it, rest.split_once('>')?)))
    {
        text.push_str(before);
        // Links and hashtags are made of several inline elements, which must join up again.
        let name = tag.trim_start_matches('/').split([' ', '/']).next();
        if !matches!(name, Some("a" | "span" | "b" | "i" | "u" | "em" | "strong" | "code")) && !text.ends_with('\n') {
            text.push('\n');
        }
        html = after;
    }
    text + html
}

/// The language that a post declares, or else the one that it passes on.
pub fn language<'v>(post: &'v Value, record: &'v Value) -> Option<&'v str> {
    let declared = |post: &'v Value| match LANGUAGE_FIELDS.find(post)? {
        Value::List(codes) => codes.first()?.as_str(),
        code => code.as_str(),
    };
    declared(post).or_else(|| declared(original(post, record)?))
}

pub fn names_the_language(field: &str) -> bool {
    LANGUAGE_FIELDS.all().contains(&field)
}
