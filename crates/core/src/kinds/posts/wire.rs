//! The messages of Twitter v1.1 and v2, Mastodon and Bluesky Jetstream: where each keeps its posts.

use std::borrow::Cow;
use std::cell::OnceCell;

use foldhash::HashMap;

use crate::model::{Names, Value};

const BLUESKY_POST: &str = "app.bsky.feed.post";
pub static LANGUAGE_FIELDS: Names = Names::new(&["lang", "language", "langs"]);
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
/// What Mastodon's stream sends besides `update`. Over a WebSocket, each event also names its `stream`.
const MASTODON_NOTICES: &[&str] = &[
    "delete",
    "status.update",
    "notification",
    "notifications_merged",
    "filters_changed",
    "conversation",
    "announcement",
    "announcement.reaction",
    "announcement.delete",
    "encrypted_message",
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
    Bluesky {
        post: &'v Value<'a>,
        /// The post's `at://` address.
        id: String,
        /// When the relay saw it. The post's own `createdAt` is whatever its author's app says.
        time_us: Option<i64>,
    },
    /// Mastodon's stream sends a status as JSON in a string.
    Encoded(&'v str),
    /// A like, a follow, a deletion or other news that is no post.
    Notice,
    /// A page with more values than are parsed.
    TooLarge,
}

/// Which message a record is. `own_text` tells whether it has a value at `text_path`, or else in a usual field.
///
/// Other programs have fields called `data`, `event` and `kind` too. So a record with a text of its own is a post,
/// unless it is a platform's beyond doubt and the settings do not point past the post in it.
pub fn message<'v, 'a>(record: &'v Value<'a>, text_path: Option<&str>, own_text: impl Fn() -> bool) -> Message<'v, 'a> {
    let is_envelope = || text_path.is_none_or(leads_to_one_post) && is_beyond_doubt(record);
    if record.get("text").is_some() || (own_text() && !is_envelope()) {
        return Message::Bare;
    }
    if let Some(did) = bluesky_author(record) {
        return bluesky(record, did).unwrap_or(Message::Notice);
    }
    match (word(record, "event"), word(record, "payload")) {
        (Some("update"), Some(status)) => return Message::Encoded(status),
        (Some(event), Some(_)) if MASTODON_NOTICES.contains(&event) || record.get("stream").is_some() => {
            return Message::Notice;
        }
        _ => {}
    }
    let is_tweet = |it: &Value| it.get("text").is_some();
    let is_notice = |it: &Value| {
        let is_named = |(name, body): &(Cow<str>, Value)| TWITTER_NOTICES.contains(&&**name) && body.as_str().is_none();
        !it.entries().is_empty() && it.entries().iter().all(is_named)
    };
    match record.get("data").unwrap_or(record).try_open() {
        None => Message::TooLarge,
        Some(Value::List(tweets)) if tweets.iter().any(is_tweet) => Message::Tweets(tweets),
        Some(tweet) if is_tweet(tweet) => Message::Tweets(std::slice::from_ref(tweet)),
        // What has an id was meant as a post, and must not be passed over in silence.
        _ if record.get("id").is_some() => Message::Bare,
        Some(Value::List(tweets)) if tweets.is_empty() => Message::Notice,
        Some(data) if is_notice(data) => Message::Notice,
        _ => Message::Bare,
    }
}

fn word<'v>(fields: &'v Value, name: &str) -> Option<&'v str> {
    fields.get(name)?.as_str()
}

fn is_beyond_doubt(record: &Value) -> bool {
    let first_tweet = || match record.get("data")?.try_open()? {
        Value::List(tweets) => tweets.first()?.try_open(),
        tweet => Some(tweet),
    };
    let is_twitters = || first_tweet().is_some_and(|tweet| tweet.get("text").and(tweet.get("id")).is_some());
    let is_mastodons =
        || word(record, "event") == Some("update") && word(record, "payload").is_some_and(|it| it.starts_with('{'));
    record.get("id").is_none() && (bluesky_author(record).is_some() || is_mastodons() || is_twitters())
}

/// As `data.text` and `commit.record.text` do. `data.0.text` picks one item of a list, and leaves the others out.
fn leads_to_one_post(path: &str) -> bool {
    let Some((first, rest)) = path.split_once('.') else { return false };
    ["data", "includes", "commit"].iter().any(|name| Value::same_name(first, name))
        && !rest.starts_with(|it: char| it.is_ascii_digit())
}

fn bluesky_author<'v>(event: &'v Value) -> Option<&'v str> {
    word(event, "did").filter(|did| did.starts_with("did:") && word(event, "kind").is_some())
}

fn bluesky<'v, 'a>(event: &'v Value<'a>, did: &str) -> Option<Message<'v, 'a>> {
    let commit = event.get("commit")?;
    Some(Message::Bluesky {
        post: commit.get("record").unwrap_or(commit),
        id: bluesky_post(commit, did, "create")?,
        time_us: event.get("time_us").and_then(|time| time.to_text().parse().ok()),
    })
}

/// The address of the post that a commit does this to.
fn bluesky_post(commit: &Value, did: &str, operation: &str) -> Option<String> {
    let word = |name| word(commit, name);
    (word("operation")? == operation && word("collection")? == BLUESKY_POST)
        .then(|| bluesky_address(did, word("rkey").unwrap_or_default()))
}

pub fn bluesky_address(did: &str, rkey: &str) -> String {
    format!("at://{did}/{BLUESKY_POST}/{rkey}")
}

/// The id of the post that a platform's notice says is deleted.
pub fn deleted<'a>(notice: &'a Value<'a>) -> Option<Value<'a>> {
    if let Some(did) = bluesky_author(notice) {
        return bluesky_post(notice.get("commit")?, did, "delete").map(|address| Value::Text(address.into()));
    }
    if word(notice, "event") == Some("delete") {
        return notice.get("payload").cloned();
    }
    ["delete.status.id_str", "delete.status.id", "data.delete.tweet.id"]
        .iter()
        .find_map(|path| notice.at(path))
        .cloned()
}

/// Producers write a key as text, as a JSON string, or as the eight bytes of Kafka's `LongSerializer`.
pub fn key_as_id(key: &[u8]) -> Value<'_> {
    match (str::from_utf8(key).ok().filter(|text| !text.contains(char::is_control)), <[u8; 8]>::try_from(key)) {
        (Some(text), _) => Value::Text(serde_json::from_str::<String>(text).map_or(text.into(), Cow::Owned)),
        (None, Ok(bytes)) => Value::Integer(i64::from_be_bytes(bytes).into()),
        (None, Err(_)) => Value::Null,
    }
}

/// A field that only the platforms write. Most posts lack it, and [`Value::get`] would try other spellings.
#[inline]
fn exactly<'v, 'a>(post: &'v Value<'a>, name: &str) -> Option<&'v Value<'a>> {
    post.entries().iter().find(|(key, value)| key == name && !matches!(value, Value::Null)).map(|(_, value)| value)
}

/// The tweets that a message includes for its own to refer to. They are indexed when the first is asked for.
pub struct Included<'v> {
    message: &'v Value<'v>,
    by_id: OnceCell<Option<HashMap<Cow<'v, str>, &'v Value<'v>>>>,
}

impl<'v> Included<'v> {
    pub fn new(message: &'v Value<'v>) -> Self {
        Self { message, by_id: OnceCell::new() }
    }

    /// In a flattened tweet, the reference is the tweet itself.
    fn tweet<'p>(&'p self, reference: &'p Value<'p>) -> Option<&'p Value<'p>> {
        let index = || {
            let Value::List(tweets) = self.message.at("includes.tweets")?.open() else { return None };
            Some(tweets.iter().rev().filter_map(|tweet| Some((tweet.get("id")?.to_text(), tweet))).collect())
        };
        let Some(by_id) = self.by_id.get_or_init(index) else { return Some(reference) };
        by_id.get(&*reference.get("id")?.to_text()).copied()
    }
}

/// The post that `post` passes on, if it is a retweet or a boost and the original is at hand.
fn original<'v>(post: &'v Value, included: &'v Included) -> Option<&'v Value<'v>> {
    if let Some(original) = exactly(post, "retweeted_status").or_else(|| exactly(post, "reblog")) {
        return Some(original);
    }
    let Value::List(references) = exactly(post, "referenced_tweets")?.open() else { return None };
    included.tweet(references.iter().find(|it| word(it, "type") == Some("retweeted"))?)
}

/// The whole text of a post in a known format, as plain text.
pub fn full_text<'v>(post: &'v Value, included: &'v Included) -> Option<Cow<'v, str>> {
    original(post, included).and_then(own_text).or_else(|| own_text(post))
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
pub fn language<'v>(post: &'v Value, included: &'v Included) -> Option<&'v str> {
    let declared = |post: &'v Value| first_code(LANGUAGE_FIELDS.find(post)?);
    declared(post).or_else(|| declared(original(post, included)?))
}

pub fn first_code<'v>(languages: &'v Value) -> Option<&'v str> {
    match languages.try_open()? {
        Value::List(codes) => codes.first()?.as_str(),
        code => code.as_str(),
    }
}
