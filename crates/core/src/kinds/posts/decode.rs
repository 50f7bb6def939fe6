//! From a record to its posts.

use std::borrow::Cow;
use std::cell::Cell;

use super::Posts;
use super::wire::{self, Included, Message};
use super::words::Scratch;
use crate::Settings;
use crate::error::{Error, Result};
use crate::kinds::fields::id_text;
use crate::kinds::items::Item;
use crate::kinds::{Event, Events, Notice};
use crate::model::{Kept, Packed, Reject, RejectReason, Text, Time, Value};
use crate::record::{MAX_RECORD_BYTES, Record, json_object};

pub const USUAL_IDS: &[&str] = &["id_str", "id", "tweet_id", "post_id", "status_id", "uri"];
pub const USUAL_TEXTS: &[&str] = &["text", "full_text", "content", "body", "message", "tweet", "title", "headline"];
const MOST_BYTES_IN_A_PAGE: usize = 2 * MAX_RECORD_BYTES;

/// The message that posts came in. A path in the settings may start there, or at the post.
struct Envelope<'a> {
    message: &'a Record<'a>,
    included: Included<'a>,
    /// The bytes that its posts have drawn from it. All of a page may pass on one long text.
    drawn: Cell<usize>,
}

impl Posts {
    pub fn read(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        let envelope = Envelope { message: record, included: Included::new(&record.fields), drawn: Cell::new(0) };
        let inside = |fields| Record { fields, origin: None, ..*record };
        match wire::message(&record.fields, self.text.named.as_deref(), || self.text.find(&record.fields).is_some()) {
            Message::Bare => events.push(Ok(self.event(None, &envelope, (None, None), scratch)?)),
            Message::Tweets(tweets) => {
                for tweet in tweets {
                    events.push(self.event(Some(&inside(tweet.clone())), &envelope, (None, None), scratch));
                    if envelope.drawn.get() + events.len() * record.fields.entries().len() > MOST_BYTES_IN_A_PAGE {
                        let detail = format!("the page's posts come to over {} MiB", MOST_BYTES_IN_A_PAGE >> 20);
                        return Err(Reject::new(RejectReason::TooLarge, detail));
                    }
                }
            }
            Message::Bluesky { post, id, time_us } => {
                let id = self.id.named.is_none().then(|| id.into());
                let time = time_us.map(Time::from_micros).filter(|_| self.fields.time.named.is_none());
                events.push(self.event(Some(&inside(post.clone())), &envelope, (id, time), scratch));
            }
            Message::Encoded(json) => {
                let placed = |it: Reject| Reject::new(it.reason, format_args!("the update's payload: {}", it.detail));
                let status = inside(json_object(json.as_bytes()).map_err(placed)?);
                events.push(self.event(Some(&status), &envelope, (None, None), scratch));
                status.fields.check_size()?;
            }
            Message::Notice => {}
            Message::TooLarge => return Err(Packed::too_many_values()),
        }
        Ok(())
    }

    pub fn named_by(&self, notice: Notice) -> Vec<Text> {
        let ids = match notice {
            Notice::Tombstone { key } => vec![wire::key_as_id(key)],
            Notice::Record(Record { fields, .. }) => {
                // Where the settings name the id, it may be a part of the address that a notice of Bluesky has.
                let named = self.id.named.as_ref().and_then(|_| self.id.find(fields)).cloned();
                wire::deleted(fields).map_or_else(Vec::new, |id| [id].into_iter().chain(named).collect())
            }
        };
        ids.iter().filter_map(|id| id_text(id).ok()?).collect()
    }

    /// The event of the post that is `inside` the envelope, or else of the message itself.
    /// The envelope may know its id and time.
    fn event(
        &self,
        inside: Option<&Record>,
        envelope: &Envelope,
        (known_id, known_time): (Option<Text>, Option<Time>),
        scratch: &mut Scratch,
    ) -> Result<Event<Item>, Reject> {
        let Envelope { message: outer, included, drawn } = envelope;
        let (post, envelope) = (inside.unwrap_or(outer), inside.and(Some(*outer)));
        let text = self.text(&post.fields, &outer.fields, included)?;
        drawn.update(|bytes| bytes + text.len());
        let id = self.id.optional(&post.fields).or_else(|_| self.id.optional(&outer.fields))?;
        let time = match known_time.map_or_else(|| self.fields.time(post), Ok) {
            Err(reject) if reject.reason == RejectReason::MissingField => self.fields.time(outer)?,
            time => time?,
        };
        let language = wire::language(&post.fields, included);
        let group = match &self.language_group {
            Some(field) => post.fields.get(field).and_then(wire::first_code).or(language).map(Text::from),
            None => self.fields.group(&post.fields).or_else(|| self.fields.group(&envelope?.fields)),
        };
        let terms = self.tokeniser.terms(&text, language, scratch);
        let body = Item {
            id: known_id.or(id.map(id_text).transpose()?.flatten()),
            // Checkpoints hold the terms, and in their order they would read much like the text.
            terms: if self.keeps_text { terms } else { terms.sorted() },
            text: self.keeps_text.then(|| text.into()),
            kept: self.kept(post, envelope),
        };
        if inside.is_some() {
            let kept = body.kept.pairs().iter().map(|(_, value)| value);
            drawn.update(|bytes| bytes + kept.chain(&body.id).chain(&group).map(|text| text.len()).sum::<usize>());
        }
        Ok(Event { time, group, body })
    }

    fn text<'v>(&self, post: &'v Value, outer: &'v Value, included: &'v Included) -> Result<Cow<'v, str>, Reject> {
        if let Some(text) = self.text.named.is_none().then(|| wire::full_text(post, included)).flatten() {
            return Ok(text);
        }
        match self.text.require(post).or_else(|reject| self.text.find(outer).ok_or(reject))? {
            Value::Text(text) => Ok(wire::plain(text)),
            Value::List(_) | Value::Object(_) | Value::Packed(_) => {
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
pub fn refuse_fields_with_text(common: &Settings) -> Result<()> {
    let text = common.fields.text.as_deref().map(str::to_lowercase);
    let holds_text = |path: &str| {
        let path = path.to_lowercase();
        let name = path.rsplit('.').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
        let leads_to = |text: &String| format!("{text}.").starts_with(&format!("{path}."));
        wire::HOLDING_TEXT.contains(&name) || text.as_ref().map_or(USUAL_TEXTS.contains(&&*path), leads_to)
    };
    let kept = common.keep.iter().map(|path| ("output.keep", path.as_str()));
    let others = [("group_by", common.group_by.as_deref()), ("fields.id", common.fields.id.as_deref())];
    let mut paths = kept.chain(others.into_iter().filter_map(|(key, path)| Some((key, path?))));
    match paths.find(|(_, path)| holds_text(path)) {
        Some((key, path)) => Err(Error::setting(key, format!("`{path}` holds the text, and output.text is false"))),
        None => Ok(()),
    }
}
