//! Telling what a message holds, and reading Avro and Protobuf by their schema in a registry.

mod avro;
mod client;
mod framing;
mod misses;
mod protobuf;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fitstream_core::model::{Reject, RejectReason, Value};
use fitstream_core::record::{MAX_RECORD_BYTES, json, typed};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::source::kafka::RegistrySettings;
use fitstream_io::source::{Codec, Content};
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use reqwest::Url;

use self::avro::AvroSchema;
use self::client::{Client, Lack, Sources};
use self::framing::{Body, Framing, SchemaId, schema_header};
use self::misses::Misses;
use self::protobuf::ProtobufSchema;
use self::values::Unreadable;

const MOST_SCHEMAS_KEPT: usize = 1000;
/// Of their text. Parsed, they take some tens of times as much.
const MOST_BYTES_KEPT: usize = 4 << 20;
/// Each part of a type repeats its full name.
const MOST_NAME_BYTES: usize = 500;

fn too_long_a_name() -> String {
    format!("a name is over the limit of {MOST_NAME_BYTES} bytes")
}

pub fn checked_url(settings: &RegistrySettings) -> Result<Option<Url>> {
    let parse = |url: &str| Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let bad = || Error::setting("source.registry.url", "must start with http:// or https://");
    settings.url.as_ref().map(|url| parse(&url.0).ok_or_else(bad)).transpose()
}

enum Format {
    Avro(AvroSchema),
    Protobuf(ProtobufSchema),
    Json,
    /// With words that follow the schema's id.
    Unusable(String),
}

impl Format {
    fn parse(sources: &Sources) -> Self {
        let invalid = |language, why: String| Self::Unusable(format!("cannot be read as {language}: {why:.300}"));
        match sources.language.as_deref() {
            None | Some("AVRO") => AvroSchema::parse(sources).map_or_else(|why| invalid("Avro", why), Self::Avro),
            Some("PROTOBUF") => {
                ProtobufSchema::parse(sources).map_or_else(|why| invalid("Protobuf", why), Self::Protobuf)
            }
            Some("JSON") => Self::Json,
            Some(_) => Self::Unusable("is not Avro, Protobuf or JSON".to_owned()),
        }
    }

    fn content(self: &Arc<Self>, id: SchemaId, body: Body, size: usize) -> Content {
        let (length, rest_of_header) = (body.value.len(), body.rest_of_header.map(Box::from));
        Content::Encoded(Box::new(Framed { format: self.clone(), id, length, rest_of_header, size }))
    }
}

/// What is needed to read a message later, on another thread.
struct Framed {
    format: Arc<Format>,
    id: SchemaId,
    /// Of the body, which ends the message.
    length: usize,
    rest_of_header: Option<Box<[u8]>>,
    /// A batch keeps its schemas alive, so the message that had one fetched counts its bytes.
    size: usize,
}

impl Codec for Framed {
    fn fields<'a>(&self, message: &'a [u8]) -> Result<Value<'a>, Reject> {
        let (id, value) = (self.id, &message[message.len() - self.length..]);
        let (language, fields) = match &*self.format {
            Format::Avro(schema) => ("Avro", schema.read(value)),
            Format::Protobuf(schema) => {
                ("Protobuf", schema.read(Body { value, rest_of_header: self.rest_of_header.as_deref() }))
            }
            Format::Json => return json::object(value),
            Format::Unusable(why) => return Err(Reject::new(RejectReason::Malformed, format!("schema {id} {why}"))),
        };
        typed::object(fields.map_err(|why| match why {
            Unreadable::Malformed => {
                Reject::new(RejectReason::Malformed, format!("it is not {language} of schema {id}"))
            }
            Unreadable::TooLarge => {
                let detail = format!("as {language} of schema {id}, it has too many values or nests too deeply");
                Reject::new(RejectReason::TooLarge, detail)
            }
        })?)
    }

    fn size(&self) -> usize {
        self.size + self.rest_of_header.as_ref().map_or(0, |rest| rest.len())
    }
}

pub struct Registry {
    client: Option<Client>,
    formats: BTreeMap<SchemaId, Arc<Format>>,
    bytes_kept: usize,
    misses: Misses,
}

impl Registry {
    pub fn new(settings: &RegistrySettings, retries: RetryPolicy) -> Result<Self> {
        let client = checked_url(settings)?.map(|url| Client::new(url, settings, retries)).transpose()?;
        Ok(Self { client, formats: BTreeMap::new(), bytes_kept: 0, misses: Misses::default() })
    }

    /// A bad message comes back refused. An error means that the registry failed, and says nothing of the message.
    pub fn content(&mut self, message: &BorrowedMessage) -> Result<Content> {
        let Some(value) = message.payload() else { return Ok(Content::Tombstone) };
        if value.len() > MAX_RECORD_BYTES {
            return Ok(Content::too_large());
        }
        match Framing::of(value, schema_header(message)) {
            Framing::Plain => Ok(Content::Json),
            Framing::Broken(why) => Ok(Content::malformed(why)),
            Framing::Named(id, body) => match self.formats.get(&id) {
                Some(format) => Ok(format.content(id, body, 0)),
                None => self.look_up(id, body),
            },
        }
    }

    fn look_up(&mut self, id: SchemaId, body: Body) -> Result<Content> {
        let Some(client) = &self.client else {
            return Ok(Content::malformed("it looks like Avro or Protobuf; set source.registry.url"));
        };
        let Some(lookup) = self.misses.admit(id, Instant::now()) else {
            let why = "is not known, and after recent misses the registry was not asked again";
            return Ok(Content::malformed(&format!("schema {id} {why}")));
        };
        let (format, bytes) = match client.await_sources(id, &lookup)? {
            Ok(sources) => (Format::parse(&sources), sources.bytes()),
            Err(lack @ Lack::TooLarge) => (Format::Unusable(lack.to_string()), 0),
            Err(Lack::Missing(why)) => {
                self.misses.missed(lookup, Instant::now());
                return Ok(Content::malformed(&format!("schema {id} {why}")));
            }
        };
        self.misses.found(lookup);
        if self.formats.len() >= MOST_SCHEMAS_KEPT || self.bytes_kept + bytes > MOST_BYTES_KEPT {
            (self.formats, self.bytes_kept) = Default::default();
        }
        self.bytes_kept += bytes;
        Ok(self.formats.entry(id).or_insert(format.into()).content(id, body, bytes))
    }
}
