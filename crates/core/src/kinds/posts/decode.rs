//! From a record to its posts.

use super::Posts;
use super::meaning::Meaning;
use super::text::{Included, USUAL_TEXTS};
use super::words::Scratch;
use crate::Settings;
use crate::error::{Error, Result};
use crate::kinds::fields::id_text;
use crate::kinds::items::Item;
use crate::kinds::{Event, Events, Notice, each_record};
use crate::model::wording::assignment;
use crate::model::{Names, Reject, RejectReason, Text, Value};
use crate::record::layout::{Layouts, Pick};
use crate::record::{MAX_RECORD_BYTES, Opened, Record};

pub const USUAL_IDS: &[&str] = &["id_str", "id", "tweet_id", "comment_id", "post_id", "status_id", "uri"];
pub static LANGUAGE_FIELDS: Names = Names::new(&["lang", "language", "langs"]);
const MOST_BYTES_IN_A_PAGE: usize = 2 * MAX_RECORD_BYTES;
/// They hold a post's text or another's, and no layout reads it there.
const ALSO_HOLDING_TEXT: &[&str] = &["quoted_status", "includes", "text_entities", "before"];

impl Posts {
    pub fn read(&self, message: &Record, scratch: &mut Scratch, events: &mut Events<Item>) -> Result<(), Reject> {
        // All posts of a page may pass on one long text.
        let (included, mut drawn) = (Included::new(message.fields), 0);
        each_record(&self.opener, message, events, |post, events| {
            self.refuse_a_copied_envelope(post)?;
            let (event, text_bytes) = self.event(post, &included, scratch)?;
            if post.envelope.is_some() {
                let kept = event.body.kept.pairs().iter().map(|(_, value)| value);
                drawn += text_bytes + kept.chain(&event.body.id).chain(&event.group).map(Text::len).sum::<usize>();
            }
            if drawn > MOST_BYTES_IN_A_PAGE {
                let detail = format!("the page's posts come to over {} MiB", MOST_BYTES_IN_A_PAGE >> 20);
                return Err(Reject::new(RejectReason::TooLarge, detail));
            }
            self.refuse_a_second_numbering(post)?;
            events.push(Ok(event));
            Ok(())
        })
    }

    /// Posts of two chats would pass for each other's duplicates. Files are read in order, so the first is always the same.
    #[inline]
    fn refuse_a_second_numbering(&self, post: &Record) -> Result<(), Reject> {
        let path = post.hint(|layout| layout.posts.ids_within.as_ref()).filter(|_| post.origin.is_some());
        let path = path.filter(|_| self.id.named.is_none() && self.fields.group_by.is_none());
        let Some((path, own)) = path.and_then(|path| Some((path, post.at(path)?.to_text()))) else { return Ok(()) };
        if *self.first_numbering.get_or_init(|| own.to_string()) == own {
            return Ok(());
        }
        let id = assignment("fields.id", &format!("{{ template = \"{{{path}}}/{{id}}\" }}"));
        let detail = format!("each chat numbers its own posts, and this is a second one; set {id}");
        Err(post.doubt(RejectReason::BadValue, detail))
    }

    pub fn named_by(&self, notice: Notice) -> Vec<Text> {
        let mut ids = Vec::new();
        let mut note = |id: &Value| ids.extend(id_text(id).ok().flatten());
        match notice {
            Notice::Tombstone { key } => note(&key_as_id(key)),
            // A message that cannot be opened deletes nothing.
            Notice::Record(message) => drop(self.opener.open(message, &mut |part| {
                if let Ok(Opened::Notice(record, Some(deleted))) = part {
                    let Some(found) = deleted.find(record) else { return Ok(()) };
                    if found.entries().is_empty() {
                        note(&found);
                        // Where the settings name the id, it may be a part of the address that the notice has.
                        self.id.named.iter().filter_map(|named| named.find(record)).for_each(|id| note(&id));
                    } else if let Some(row) = self.opener.deleted_row(record, &found).filter(|row| self.is_a_post(row))
                        && let Ok(Some(id)) = self.id.optional(&row)
                    {
                        note(&id);
                    }
                }
                Ok(())
            })),
        }
        ids
    }

    /// A like has a `post_id` too. Some databases send a deleted row with its text null, or with nothing but its key.
    fn is_a_post(&self, row: &Record) -> bool {
        let is_among = |name: &str, named: &Option<Pick>, usual: &[&str]| match named {
            Some(pick) => pick.paths().iter().flat_map(|path| path.split('.')).any(|step| Value::same_name(step, name)),
            None => usual.iter().any(|usual| Value::same_name(usual, name)),
        };
        match row.fields.entries() {
            [(key, _)] => is_among(key, &self.id.named, &["id"]),
            fields => fields.iter().any(|(name, _)| is_among(name, &self.text.finder.named, USUAL_TEXTS)),
        }
    }

    /// Which fields are envelopes shows only in a message, so [`refuse_fields_with_text`] cannot know them all.
    #[inline]
    fn refuse_a_copied_envelope(&self, post: &Record) -> Result<(), Reject> {
        let is_an_envelope = |path: &str| post.envelopes().any(|it| Value::same_name(it.key, last_name(path)));
        match self.copied_without_text.iter().find(|(_, path)| is_an_envelope(path)) {
            Some((key, path)) => Err(post.doubt(RejectReason::BadValue, format!("{key}: {}", holding_text(path)))),
            None => Ok(()),
        }
    }

    /// With the length of its text.
    #[inline]
    fn event(&self, post: &Record, included: &Included, scratch: &mut Scratch) -> Result<(Event<Item>, usize), Reject> {
        let original = included.original(post);
        let vector =
            if let Meaning::Given(given) = &self.meaning { Some(given.read(post, &self.opener)?) } else { None };
        let text = self.text.read(post, original)?;
        let (id, time, bytes) = (self.id.optional(post)?, self.fields.time(post)?, text.len());
        let declared = |fields| first_code(LANGUAGE_FIELDS.find(fields)?);
        let language = declared(post.fields).or_else(|| declared(original?));
        let group = match &self.language_group {
            Some(field) => post.fields.get(field).and_then(first_code).or(language).map(Text::from),
            None => self.fields.group(post),
        };
        let terms = self.tokeniser.terms(&text, language, scratch);
        let body = Item {
            id: id.as_deref().map(id_text).transpose()?.flatten(),
            // Checkpoints hold the terms, and in their order they would read much like the text.
            terms: if self.keeps_text { terms } else { terms.sorted() },
            text: self.keeps_text.then(|| text.into()),
            kept: self.fields.kept(post),
            vector,
        };
        Ok((Event { time, group, body }, bytes))
    }
}

fn first_code<'v>(languages: &'v Value) -> Option<&'v str> {
    match languages.try_open()? {
        Value::List(codes) => codes.first()?.as_str(),
        code => code.as_str(),
    }
}

/// Producers write a key as text, as a JSON string, or as the eight bytes of Kafka's `LongSerializer`.
fn key_as_id(key: &[u8]) -> Value<'_> {
    match (str::from_utf8(key).ok().filter(|text| !text.contains(char::is_control)), <[u8; 8]>::try_from(key)) {
        (Some(text), _) => Value::Text(serde_json::from_str::<String>(text).map_or(text.into(), Into::into)),
        (None, Ok(bytes)) => Value::Integer(i64::from_be_bytes(bytes).into()),
        (None, Err(_)) => Value::Null,
    }
}

/// With `output.text = false`, no other setting may carry the text into the output.
pub fn refuse_fields_with_text(common: &Settings, layouts: &Layouts) -> Result<()> {
    let of_layouts = layouts.all().flat_map(|layout| {
        let around = [&layout.records, &layout.posts.original, &layout.posts.included];
        around.into_iter().flatten().map(String::as_str).chain(layout.fields.text.iter().flat_map(Pick::paths))
    });
    let around = of_layouts.chain(common.records_at.as_deref()).chain(ALSO_HOLDING_TEXT.iter().copied());
    let around: Vec<_> = around.flat_map(|path| path.split('.')).collect();
    let own = common.fields.text.as_ref().map_or(USUAL_TEXTS.to_vec(), Pick::paths);
    let holds_text = |path: &str| {
        let name = last_name(path);
        // A path may start at any envelope, so its end tells what it holds.
        let mut steps =
            own.iter().flat_map(|text| text.split('.')).chain(around.iter().copied().filter(|&it| it != "title"));
        steps.any(|step| Value::same_name(step, name))
    };
    match copied_fields(common).into_iter().find(|(_, path)| holds_text(path)) {
        Some((key, path)) => Err(Error::setting(key, holding_text(&path))),
        None => Ok(()),
    }
}

/// The settings that copy a field into the output, each with its path.
pub fn copied_fields(common: &Settings) -> Vec<(&'static str, String)> {
    let kept = common.keep.iter().map(|path| ("output.keep", path.as_str()));
    let id = common.fields.id.iter().flat_map(Pick::paths).map(|path| ("fields.id", path));
    let group = common.group_by.as_deref().map(|path| ("group_by", path));
    kept.chain(group).chain(id).map(|(key, path)| (key, path.to_owned())).collect()
}

fn last_name(path: &str) -> &str {
    path.rsplit(['.', '/']).find(|step| step.parse::<usize>().is_err()).unwrap_or_default()
}

fn holding_text(path: &str) -> String {
    format!("`{path}` holds the text, and output.text is false")
}

pub fn bluesky_address(did: &str, rkey: &str) -> String {
    format!("at://{did}/app.bsky.feed.post/{rkey}")
}
