//! Telling what a message holds. One that starts with a zero byte names its schema in a registry.

mod avro;

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::Message;
use rdkafka::message::BorrowedMessage;
use reqwest::blocking::Client;
use reqwest::{StatusCode, Url};
use serde::{Deserialize, Serialize};

use self::avro::AvroSchema;
use super::params::Secret;
use crate::error::{Error, Result};
use crate::runtime::{Fault, Patience};
use crate::source::{Content, MAX_RECORD_BYTES};

const MOST_SCHEMAS_KEPT: usize = 1000;
const MOST_REFERENCES: usize = 100;

/// A Confluent-style schema registry, for Avro messages.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RegistrySettings {
    pub url: Option<Secret>,
    pub username: Option<Secret>,
    pub password: Option<Secret>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    #[serde(default)]
    references: Vec<Reference>,
}

#[derive(Clone, Deserialize, PartialEq)]
struct Reference {
    subject: String,
    version: i64,
}

enum Format {
    Avro(Box<AvroSchema>),
    Json,
    Unusable(String),
}

pub struct Registry {
    server: Option<Server>,
    formats: BTreeMap<u32, Format>,
}

struct Server {
    client: Client,
    url: Url,
    login: Option<(String, Option<String>)>,
    patience: Patience,
}

impl RegistrySettings {
    pub fn checked_url(&self) -> Result<Option<Url>> {
        let parse = |url: &str| Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let bad = || Error::setting("source.registry.url", "must start with http:// or https://");
        self.url.as_ref().map(|url| parse(&url.0).ok_or_else(bad)).transpose()
    }
}

impl Registry {
    pub fn new(settings: &RegistrySettings, patience: Patience) -> Result<Self> {
        let server = settings.checked_url()?.map(|url| {
            let client = Client::builder().timeout(Duration::from_secs(10)).build();
            let client = client.map_err(|error| Error::service("start an HTTP client", error))?;
            let login = settings
                .username
                .as_ref()
                .map(|name| (name.0.clone(), settings.password.as_ref().map(|it| it.0.clone())));
            Ok::<_, Error>(Server { client, url, login, patience })
        });
        Ok(Self { server: server.transpose()?, formats: BTreeMap::new() })
    }

    /// A bad message comes back refused. An error means that the registry failed, and says nothing of the message.
    pub fn content(&mut self, message: &BorrowedMessage) -> Result<Content> {
        let converted = match (message.payload(), &self.server) {
            (None, _) => return Ok(Content::Tombstone),
            (Some(bytes), _) if bytes.len() > MAX_RECORD_BYTES => return Ok(Content::too_large()),
            (Some([0, _, _, _, _, ..]), None) => Err("it looks like Avro; set source.registry.url".to_owned()),
            (Some(&[0, a, b, c, d, ref body @ ..]), Some(server)) => {
                let id = u32::from_be_bytes([a, b, c, d]);
                if !self.formats.contains_key(&id) {
                    if self.formats.len() >= MOST_SCHEMAS_KEPT {
                        self.formats.clear();
                    }
                    self.formats.insert(id, server.format(id)?);
                }
                match &self.formats[&id] {
                    Format::Avro(schema) => {
                        schema.to_json(body).ok_or_else(|| format!("it is not Avro of schema {id}"))
                    }
                    Format::Json => Ok(body.to_vec()),
                    Format::Unusable(why) => Err(format!("schema {id} {why}")),
                }
            }
            (Some(_), _) => return Ok(Content::Json),
        };
        Ok(converted.map_or_else(|why| Content::malformed(&why), |json| Content::Converted(json.into())))
    }
}

impl Server {
    fn format(&self, id: u32) -> Result<Format> {
        let unusable = |why: &str| Ok(Format::Unusable(why.to_owned()));
        let Some(root) = self.get(&["schemas", "ids", &id.to_string()])? else {
            return unusable("is not in the registry");
        };
        match root.schema_type.as_deref() {
            None | Some("AVRO") => {}
            Some("JSON") => return Ok(Format::Json),
            Some(_) => return unusable("is neither Avro nor JSON"),
        }
        let (mut wanted, mut others) = (root.references, Vec::new());
        while let Some(Reference { subject, version }) =
            wanted.get(others.len()).filter(|_| others.len() < MOST_REFERENCES)
        {
            let Some(other) = self.get(&["subjects", subject, "versions", &version.to_string()])? else {
                return unusable("refers to a schema that is not in the registry");
            };
            others.push(other.schema);
            let unseen: Vec<_> = other.references.into_iter().filter(|reference| !wanted.contains(reference)).collect();
            wanted.extend(unseen);
        }
        match AvroSchema::parse(&root.schema, &others) {
            Ok(schema) => Ok(Format::Avro(Box::new(schema))),
            Err(error) => unusable(&format!("is not valid Avro: {error}")),
        }
    }

    fn get(&self, path: &[&str]) -> Result<Option<Registered>> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("HTTP addresses have paths").pop_if_empty().extend(path);
        // The address may hold a password, so messages name the host alone.
        let action = || {
            format!("get {} from the schema registry at {}", path.join("/"), self.url.host_str().unwrap_or_default())
        };
        let passing = |error: reqwest::Error| Fault::passing(&error.without_url());
        self.patience.retry(action, || {
            let mut request = self.client.get(url.clone());
            if let Some((name, password)) = &self.login {
                request = request.basic_auth(name, password.as_ref());
            }
            let response = request.send().map_err(passing)?;
            let status = response.status();
            let answer =
                serde_json::from_slice::<serde_json::Value>(&response.bytes().map_err(passing)?).unwrap_or_default();
            match status {
                StatusCode::OK => Registered::deserialize(answer)
                    .map(Some)
                    .map_err(|_| Fault::Lasting("its answer is no schema".to_owned())),
                // The registry's own codes for what it lacks start at 40401. A bare 404 is a wrong address.
                StatusCode::NOT_FOUND if answer["error_code"].as_u64() > Some(40400) => Ok(None),
                _ if status.is_server_error() || [408, 429].contains(&status.as_u16()) => {
                    Err(Fault::Passing(status.to_string()))
                }
                _ => Err(Fault::Lasting(format!("{status}; check the settings under source.registry"))),
            }
        })
    }
}
