//! The registry's REST API: a schema, with all that it refers to.

use std::io::Read;
use std::time::{Duration, Instant};

use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, RetryPolicy};
use reqwest::{StatusCode, Url};
use serde::Deserialize;

use super::RegistrySettings;
use super::framing::SchemaId;
use super::misses::Lookup;

/// Of a schema and its references together. Confluent's registry takes no larger one by default.
const MOST_SCHEMA_BYTES: usize = 1 << 20;
/// The answer has the schema as a JSON string, with its quotes escaped.
const MOST_ANSWER_BYTES: u64 = 3 * MOST_SCHEMA_BYTES as u64;
const MOST_REFERENCES: usize = 100;
const ASK_EVERY: Duration = Duration::from_millis(250);

pub struct Client {
    http: reqwest::blocking::Client,
    url: Url,
    login: Option<(String, Option<String>)>,
    retries: RetryPolicy,
}

/// A schema's text, and that of its references by name. Each comes after those that it needs.
#[derive(Default)]
pub struct Sources {
    /// `None` stands for Avro.
    pub language: Option<String>,
    pub root: String,
    pub references: Vec<(String, String)>,
}

impl Sources {
    pub fn bytes(&self) -> usize {
        self.root.len() + self.references.iter().map(|(_, text)| text.len()).sum::<usize>()
    }
}

/// Why there is no schema, in words that follow its id.
#[derive(derive_more::Display)]
pub enum Lack {
    /// It may yet turn up.
    Missing(String),
    #[display("is over the limit of {} MiB and {MOST_REFERENCES} references", MOST_SCHEMA_BYTES >> 20)]
    TooLarge,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

enum Answer {
    /// A schema is lacking by the registry's own word, or by the size of its answer.
    Given(Result<Registered, Lack>),
    Refused(StatusCode),
}

impl Client {
    pub fn new(url: Url, settings: &RegistrySettings, retries: RetryPolicy) -> Result<Self> {
        let http = reqwest::blocking::Client::builder().timeout(Duration::from_secs(10)).build();
        let http = http.map_err(|error| Error::service("start an HTTP client", error))?;
        let password = settings.password.as_ref().map(|it| it.0.clone());
        Ok(Self { http, url, login: settings.username.as_ref().map(|name| (name.0.clone(), password)), retries })
    }

    /// Asks until the schema and its references are all there, or the lookup's time is up.
    pub fn await_sources(&self, id: SchemaId, lookup: &Lookup) -> Result<Result<Sources, Lack>> {
        let deadline = Instant::now() + lookup.wait.min(self.retries.limit.unwrap_or(Duration::MAX));
        loop {
            match self.sources(id, lookup.is_likely)? {
                Err(Lack::Missing(_)) if Instant::now() + ASK_EVERY < deadline => self.retries.stop.sleep(ASK_EVERY)?,
                settled => return Ok(settled),
            }
        }
    }

    fn sources(&self, id: SchemaId, is_likely: bool) -> Result<Result<Sources, Lack>> {
        let by = if matches!(id, SchemaId::Guid(_)) { "guids" } else { "ids" };
        let root = match self.schema(&["schemas", by, &id.to_string()], is_likely)? {
            Ok(root) => root,
            Err(lack) => return Ok(Err(lack)),
        };
        let mut sources = Sources { language: root.schema_type, root: root.schema, references: Vec::new() };
        let (mut seen, mut bytes) = (Vec::new(), sources.root.len());
        // JSON is read without its schema.
        let wanted = root.references.filter(|_| sources.language.as_deref() != Some("JSON"));
        // Depth first. Each entry is a reference's name and text, and what it still needs.
        let mut path = vec![(None, wanted.unwrap_or_default().into_iter())];
        while let Some((_, needs)) = path.last_mut() {
            if bytes > MOST_SCHEMA_BYTES || seen.len() > MOST_REFERENCES {
                return Ok(Err(Lack::TooLarge));
            }
            // As in Confluent's clients, a name means the first schema that it was given to.
            let Some(Reference { name, subject, version }) = needs.find(|need| !seen.contains(&need.name)) else {
                sources.references.extend(path.pop().and_then(|(source, _)| source));
                continue;
            };
            let other = match self.schema(&["subjects", &subject, "versions", &version.to_string()], true)? {
                Ok(other) => other,
                Err(Lack::TooLarge) => return Ok(Err(Lack::TooLarge)),
                Err(why) => {
                    return Ok(Err(Lack::Missing(format!("needs version {version} of {subject:.200}, which {why}"))));
                }
            };
            bytes += name.len() + other.schema.len();
            seen.push(name.clone());
            path.push((Some((name, other.schema)), other.references.unwrap_or_default().into_iter()));
        }
        Ok(Ok(sources))
    }

    /// Fails only where the settings are at fault: what a producer has put in `path` must not end the run.
    fn schema(&self, path: &[&str], is_likely: bool) -> Result<Result<Registered, Lack>> {
        let missing = |why: &str| Ok(Err(Lack::Missing(why.to_owned())));
        let fail = |status, fix: &str| Err(Error::service(self.getting(path), format_args!("{status}; {fix}")));
        match self.get(path)? {
            Answer::Given(schema) => Ok(schema),
            Answer::Refused(status @ StatusCode::UNAUTHORIZED) => {
                fail(status, "check source.registry.username and source.registry.password")
            }
            Answer::Refused(status @ StatusCode::FORBIDDEN) if is_likely => {
                fail(status, "let source.registry.username read this schema's subject")
            }
            Answer::Refused(StatusCode::FORBIDDEN) => missing("is not one that the registry lets this user read"),
            // A registry before version 8 has no path for GUIDs. At a wrong address, no path is known.
            Answer::Refused(status) => match self.get(&["schemas", "ids", "0"])? {
                Answer::Refused(again) if again == status => fail(status, "check source.registry.url"),
                _ => missing(&format!("cannot be looked up in this registry: {status}")),
            },
        }
    }

    /// The address may hold a password, so messages name the host alone.
    fn getting(&self, path: &[&str]) -> String {
        format!("get {} from the schema registry at {}", path.join("/"), self.url.host_str().unwrap_or_default())
    }

    fn get(&self, path: &[&str]) -> Result<Answer> {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("HTTP addresses have paths").pop_if_empty().extend(path);
        if path[0] == "subjects" {
            // Messages outlive the soft deletion of what their schema refers to.
            url.query_pairs_mut().append_pair("deleted", "true");
        }
        self.retries.retry(|| self.getting(path), || self.attempt(url.clone()))
    }

    fn attempt(&self, url: Url) -> Result<Answer, Fault> {
        let mut request = self.http.get(url);
        if let Some((name, password)) = &self.login {
            request = request.basic_auth(name, password.as_ref());
        }
        let response = request.send().map_err(|error| Fault::of_connection(&error.without_url()))?;
        let (status, mut body) = (response.status(), Vec::new());
        let length = response.take(MOST_ANSWER_BYTES).read_to_end(&mut body).map_err(|error| Fault::passing(&error))?;
        // The registry's own codes for what it lacks start at 40401. For an unknown path it gives 404.
        let says_absent = |answer: serde_json::Value| answer["error_code"].as_u64() > Some(40400);
        match status {
            StatusCode::OK if length as u64 == MOST_ANSWER_BYTES => Ok(Answer::Given(Err(Lack::TooLarge))),
            StatusCode::OK => serde_json::from_slice(&body)
                .map(|schema| Answer::Given(Ok(schema)))
                .map_err(|_| Fault::Lasting("its answer is no schema; check source.registry.url".to_owned())),
            StatusCode::NOT_FOUND if serde_json::from_slice(&body).is_ok_and(says_absent) => {
                Ok(Answer::Given(Err(Lack::Missing("is not in the registry".to_owned()))))
            }
            _ if status.is_server_error() || [408, 429].contains(&status.as_u16()) => {
                Err(Fault::Passing(status.to_string()))
            }
            _ => Ok(Answer::Refused(status)),
        }
    }
}
