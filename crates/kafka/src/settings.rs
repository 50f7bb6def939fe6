//! What the user has set for librdkafka, and under which names.

use std::collections::{BTreeMap, BTreeSet};

use fitstream_io::source::kafka::Properties;

/// Second names of settings. If a client were given both names, either value might win.
const ALIASES: &[(&str, &str)] = &[
    ("compression.codec", "compression.type"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];
const SECRET_HINTS: &[&str] = &["password", "secret", "key", "jaas", "oauthbearer.config", "token", "passphrase"];

#[derive(Clone)]
pub struct ClientSettings {
    /// The section that `properties` came from.
    section: &'static str,
    properties: BTreeMap<String, String>,
    /// Those of `properties` that the output has added to the source's.
    of_output: BTreeSet<String>,
}

impl ClientSettings {
    pub(crate) fn new(section: &'static str, properties: &Properties) -> Self {
        Self { section, properties: under_first_names(properties), of_output: BTreeSet::new() }
    }

    pub(crate) fn add_output(&mut self, properties: &Properties) {
        let properties = under_first_names(properties);
        self.of_output = properties.keys().cloned().collect();
        // Half of one certificate and half of another would be neither.
        if self.output_has_a_certificate() {
            self.properties.retain(|name, _| !is_of_client_certificate(name));
        }
        self.properties.extend(properties);
    }

    fn output_has_a_certificate(&self) -> bool {
        self.of_output.iter().any(|name| is_of_client_certificate(name))
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The section to blame for a fault that is no one setting's.
    pub(crate) fn section(&self) -> String {
        format!("{}.kafka", if self.of_output.is_empty() { self.section } else { "output" })
    }

    /// What the user gave for one of librdkafka's settings.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(String::as_str)
    }

    /// The full name under which the user gave, or would give, one of librdkafka's settings.
    pub(crate) fn key(&self, name: &str) -> String {
        let is_of_output =
            self.of_output.contains(name) || (is_of_client_certificate(name) && self.output_has_a_certificate());
        format!("{}.kafka.{name}", if is_of_output { "output" } else { self.section })
    }

    pub(crate) fn redact(&self, text: &str) -> String {
        let secrets = self.properties.iter().filter(|(name, _)| SECRET_HINTS.iter().any(|hint| name.contains(hint)));
        let secrets = secrets.map(|(_, value)| value).filter(|value| !value.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "(hidden)"))
    }

    pub(crate) fn protocol(&self) -> String {
        self.get("security.protocol").unwrap_or("PLAINTEXT").to_uppercase()
    }

    pub(crate) fn uses_sasl(&self) -> bool {
        self.protocol().starts_with("SASL")
    }
}

fn is_of_client_certificate(setting: &str) -> bool {
    ["ssl.certificate.", "ssl.key.", "ssl.keystore."].iter().any(|start| setting.starts_with(start))
}

fn under_first_names(properties: &Properties) -> BTreeMap<String, String> {
    let first = |name| ALIASES.iter().find(|&&(alias, _)| alias == name).map_or(name, |&(_, first)| first);
    properties.0.iter().map(|(name, value)| (first(name.as_str()).to_owned(), value.0.clone())).collect()
}
