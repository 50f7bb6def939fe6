//! From a record to its posts.

use std::borrow::Cow;

use super::wire::{self, Bluesky, Message};
use super::words::{Scratch, Tokeniser, WordSettings};
use crate::error::{Error, Result};
use crate::kinds::fields::{Finder, id_text};
use crate::kinds::items::Item;
use crate::kinds::{Common, Event, Events, Fields};
use crate::model::{Kept, Reject, RejectReason, Text, Time, Value};
use crate::source::Record;

pub const USUAL_IDS: &[&str] = &["id_str", "id", "tweet_id", "post_id", "status_id", "uri"];
pub const USUAL_TEXTS: &[&str] = &["text", "full_text", "content", "body", "message", "tweet", "title", "headline"];

pub struct Decoder {
    fields: Fields,
    id: Finder,
    text: Finder,
    /// Whether the settings name these fields, which then overrules what a format would use.
    named: Named,
    groups_by_language: bool,
    keeps_text: bool,
    tokeniser: Tokeniser,
}

struct Named {
    id: bool,
    text: bool,
    time: bool,
}

/// What an envelope says of the post in it.
#[derive(Default)]
struct Identity {
    id: Option<Text>,
    time: Option<Time>,
}

impl Decoder {
    pub fn new(common: &Common, words: &WordSettings) -> Result<Self> {
        let named = common.fields;
        if !common.text {
            refuse_fields_with_text(common)?;
        }
        Ok(Self {
            fields: Fields::new(common),
            id: Finder::new("fields.id", &named.id, USUAL_IDS),
            text: Finder::new("fields.text", &named.text, USUAL_TEXTS),
            named: Named { id: named.id.is_some(), text: named.text.is_some(), time: named.time.is_some() },
            groups_by_language: common.group_by.is_some_and(wire::names_the_language),
            keeps_text: common.text,
            tokeniser: Tokeniser::new(words)?,
        })
    }

    pub fn decode(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        let inside = |fields| Record { fields, origin: None, ..*record };
        let unknown = Identity::default;
        match wire::message(&record.fields) {
            Message::Bare => events.push(Ok(self.event(record, None, unknown(), scratch)?)),
            Message::Tweets(tweets) => events.extend(
                tweets.iter().map(|tweet| self.event(&inside(tweet.clone()), Some(record), unknown(), scratch)),
            ),
            Message::Bluesky(Bluesky { post, id, time_us }) => {
                let id = (!self.named.id).then(|| id.into());
                let time = time_us.map(Time::from_micros).filter(|_| !self.named.time);
                events.push(self.event(&inside(post.clone()), Some(record), Identity { id, time }, scratch));
            }
            Message::Encoded(json) => {
                let malformed = |_| Reject::new(RejectReason::Malformed, "the payload of an update is not JSON");
                let status = inside(serde_json::from_str(json).map_err(malformed)?);
                events.push(self.event(&status, Some(record), unknown(), scratch));
            }
            Message::Notice => {}
        }
        Ok(())
    }

    /// A path in the settings may start at the post, or at the `envelope` that it came in.
    fn event(
        &self,
        post: &Record,
        envelope: Option<&Record>,
        known: Identity,
        scratch: &mut Scratch,
    ) -> Result<Event<Item>, Reject> {
        let outer = envelope.unwrap_or(post);
        let text = self.text(&post.fields, &outer.fields)?;
        let id = self.id.optional(&post.fields).or_else(|_| self.id.optional(&outer.fields))?;
        let time = match known.time.map_or_else(|| self.fields.time(post), Ok) {
            Err(reject) if reject.reason == RejectReason::MissingField => self.fields.time(outer)?,
            time => time?,
        };
        let language = wire::language(&post.fields, &outer.fields);
        let group = match self.groups_by_language {
            true => language.map(Text::from),
            false => self.fields.group(&post.fields).or_else(|| self.fields.group(&envelope?.fields)),
        };
        let terms = self.tokeniser.terms(&text, language, scratch);
        let body = Item {
            id: known.id.or(id.map(id_text).transpose()?.flatten()),
            // Checkpoints hold the terms, and in their order they would read much like the text.
            terms: if self.keeps_text { terms } else { terms.sorted() },
            text: self.keeps_text.then(|| text.into()),
            kept: self.kept(post, envelope),
        };
        Ok(Event { time, group, body })
    }

    fn text<'v>(&self, post: &'v Value, outer: &'v Value) -> Result<Cow<'v, str>, Reject> {
        if let Some(text) = (!self.named.text).then(|| wire::full_text(post, outer)).flatten() {
            return Ok(text);
        }
        match self.text.require(post).or_else(|reject| self.text.find(outer).ok_or(reject))? {
            Value::Text(text) => Ok(wire::plain(text)),
            Value::List(_) | Value::Object(_) => {
                Err(Reject::new(RejectReason::BadValue, "the text is a list or an object; set fields.text to its path"))
            }
            other => Ok(other.to_text()),
        }
    }

    fn kept(&self, post: &Record, envelope: Option<&Record>) -> Kept {
        match (self.fields.kept(&post.fields), envelope.map(|envelope| self.fields.kept(&envelope.fields))) {
            (Kept(Some(inner)), Some(Kept(Some(outer)))) => {
                let more = outer.iter().filter(|(name, _)| inner.iter().all(|(taken, _)| taken != name));
                Kept(Some(inner.iter().chain(more).cloned().collect()))
            }
            (inner, _) => inner,
        }
    }
}

/// With `output.text = false`, no other setting may carry the text into the output.
fn refuse_fields_with_text(common: &Common) -> Result<()> {
    let text = common.fields.text.as_deref().map(str::to_lowercase);
    let holds_text = |path: &str| {
        let path = path.to_lowercase();
        let name = path.rsplit('.').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
        let leads_to = |text: &String| format!("{text}.").starts_with(&format!("{path}."));
        wire::HOLDING_TEXT.contains(&name) || text.as_ref().map_or(USUAL_TEXTS.contains(&&*path), leads_to)
    };
    let kept = common.keep.iter().map(|path| ("output.keep", path.as_str()));
    let others = [("group_by", common.group_by), ("fields.id", common.fields.id.as_deref())];
    let mut paths = kept.chain(others.into_iter().filter_map(|(key, path)| Some((key, path?))));
    match paths.find(|(_, path)| holds_text(path)) {
        Some((key, path)) => Err(Error::setting(key, format!("`{path}` holds the text, and output.text is false"))),
        None => Ok(()),
    }
}
