//! Making librdkafka clients, and telling an outage from an error that cannot pass.

use std::sync::Mutex;

use rdkafka::ClientConfig;
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::Properties;
use crate::error::{Error, Result};
use crate::model::PartitionId;
use crate::runtime::{Fault, lock};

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
const SECRET_HINTS: &[&str] = &["password", "secret", "key", "jaas", "oauthbearer.config", "token", "passphrase"];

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
        let secret = self.properties.0.iter().filter(|(name, _)| SECRET_HINTS.iter().any(|hint| name.contains(hint)));
        let secrets = secret.map(|(_, value)| value.0.clone()).filter(|value| !value.is_empty()).collect();
        Watch { secrets, ..Watch::default() }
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

    /// A consumer that commits nothing and skips nothing by itself.
    pub(super) fn consumer(&self, group: Option<&str>, when_out_of_range: &str) -> Result<BaseConsumer<Watch>> {
        let defaults = [
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "1000"),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "20"),
            ("queued.max.messages.kbytes", "16384"),
        ];
        let mut forced = vec![
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", when_out_of_range),
        ];
        forced.extend(group.map(|group| ("group.id", group)));
        self.config(&defaults, &forced).create_with_context(self.watch()).map_err(|error| self.refusal(&error))
    }
}

/// Collects what librdkafka reports on the side. A failed call says only "timed out"; the cause comes here.
#[derive(Default)]
pub struct Watch {
    secrets: Vec<String>,
    latest: Mutex<Option<Fault>>,
    pub(super) assignment: Mutex<Assignment>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assignment {
    /// Counts the group's decisions.
    pub round: u64,
    /// Absent while the group is deciding.
    pub partitions: Option<Vec<PartitionId>>,
}

impl Watch {
    fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "(hidden)"))
    }

    /// The cause behind a failed call. The client must have been polled since.
    pub fn diagnose(&self, error: &KafkaError) -> Fault {
        let own = error.rdkafka_error_code().map_or_else(|| Fault::Passing(self.redact(&error.to_string())), judge);
        match (own, lock(&self.latest).take()) {
            (own @ Fault::Lasting(_), None | Some(Fault::Passing(_))) | (own, None) => own,
            (_, Some(reported)) => reported,
        }
    }
}

pub(super) fn judge(code: Code) -> Fault {
    let lasting = |cause: &str| Fault::Lasting(cause.to_owned());
    match code {
        Code::UnknownTopicOrPartition | Code::UnknownTopic => lasting(super::Topic::MISSING),
        Code::InvalidTopic => lasting("that is not a valid topic name"),
        Code::TopicAuthorizationFailed => lasting("there is no permission for the topic"),
        Code::GroupAuthorizationFailed => lasting("there is no permission for the consumer group; see source.group"),
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::UnsupportedSASLMechanism
        | Code::ClusterAuthorizationFailed
        | Code::SSL
        | Code::InvalidSessionTimeout
        | Code::InconsistentGroupProtocol
        | Code::InvalidGroupId
        | Code::InvalidRecord
        | Code::BadCompression
        | Code::NotImplemented
        | Code::Fatal => Fault::Lasting(code.to_string()),
        _ => Fault::Passing(code.to_string()),
    }
}

impl ClientContext for Watch {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // A failed connection is also reported as an error.
        if facility != "FAIL" {
            tracing::debug!("librdkafka: {facility} {}", self.redact(message));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let Some(code) = error.rdkafka_error_code() else { return };
        if matches!(code, Code::PartitionEOF | Code::AllBrokersDown) {
            return;
        }
        let reason = self.redact(reason);
        tracing::debug!("librdkafka: {reason}");
        // A connection that drops in mid-handshake is reported under the handshake's code.
        let dropped = ["Disconnected", "onnection reset", "transport failure", "Timed out"]
            .iter()
            .any(|sign| reason.contains(sign));
        let fault = match code {
            Code::Authentication | Code::SaslAuthenticationFailed if !dropped => {
                Fault::Lasting(format!("authentication failed: {reason}"))
            }
            Code::SSL if !dropped => Fault::Lasting(reason),
            _ => Fault::Passing(reason),
        };
        let mut latest = lock(&self.latest);
        if !matches!(*latest, Some(Fault::Lasting(_))) {
            *latest = Some(fault);
        }
    }
}

impl ConsumerContext for Watch {
    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let assigned = consumer.assignment().unwrap_or_default();
        // The member that joins the group reads nothing. If pausing fails, what it gets is dropped.
        drop(consumer.pause(&assigned));
        let mut assignment = lock(&self.assignment);
        assignment.round += 1;
        let partitions = assigned.elements().iter().map(|it| PartitionId(it.partition())).collect();
        assignment.partitions = matches!(rebalance, Rebalance::Assign(_)).then_some(partitions);
    }
}
