//! Making librdkafka clients.

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;

use super::{Properties, Watch};
use crate::error::{Error, Result};

/// Other values for these would skip or repeat records.
const RESERVED: &[&str] = &[
    "auto.offset.reset",
    "auto.commit.enable",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "acks",
    "request.required.acks",
];

/// The brokers and the user's settings for reaching them.
#[derive(Clone)]
pub struct Cluster {
    pub brokers: String,
    /// The section that `properties` came from.
    section: &'static str,
    properties: Properties,
}

impl Cluster {
    pub fn new(brokers: &str, section: &'static str, properties: &Properties) -> Result<Self> {
        if brokers.trim().is_empty() || brokers.contains('@') {
            return Err(Error::setting(
                format_args!("{section}.brokers"),
                "must be host:port, or several with commas between",
            ));
        }
        let cluster = Self { brokers: brokers.to_owned(), section, properties: properties.clone() };
        for (name, value) in &properties.0 {
            let key = format!("{section}.kafka.{name}");
            match name.as_str() {
                "group.id" => return Err(Error::setting(key, "use source.group")),
                name if RESERVED.contains(&name) => {
                    return Err(Error::setting(key, "is set by fitstream, so that no record is lost"));
                }
                name => match ClientConfig::new().set(name, &value.0).create_native_config() {
                    Ok(_) => {}
                    // The error as a whole would print the value.
                    Err(KafkaError::ClientConfig(_, why, ..)) => {
                        return Err(Error::setting(key, cluster.watch().redact(&why)));
                    }
                    Err(_) => return Err(Error::setting(key, "is not a setting of librdkafka")),
                },
            }
        }
        Ok(cluster)
    }

    pub fn watch(&self) -> Watch {
        Watch::new(&self.properties)
    }

    /// The user's settings override `defaults`, and `forced` overrides them.
    pub fn config(&self, defaults: &[(&str, &str)], forced: &[(&str, &str)]) -> ClientConfig {
        let shared = [
            ("bootstrap.servers", &*self.brokers),
            ("client.id", "fitstream"),
            ("reconnect.backoff.max.ms", "2000"),
            // A broker may otherwise ask for the client's metrics.
            ("enable.metrics.push", "false"),
        ];
        let users = self.properties.0.iter().map(|(name, value)| (&**name, &*value.0));
        let mut config = ClientConfig::new();
        for (name, value) in
            shared.into_iter().chain(defaults.iter().copied()).chain(users).chain(forced.iter().copied())
        {
            config.set(name, value);
        }
        config.set_log_level(RDKafkaLogLevel::Warning);
        config
    }

    pub fn refusal(&self, error: &KafkaError) -> Error {
        let problem = match self.watch().redact(&error.to_string()) {
            // It is librdkafka's default, so leaving the mechanism out ends here too.
            problem if problem.contains("GSSAPI") => {
                "set sasl.mechanism to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512; Kerberos is not built in".to_owned()
            }
            problem => problem,
        };
        Error::setting(format_args!("{}.kafka", self.section), problem)
    }
}
