//! Listening to a librdkafka client, and telling an outage from an error that cannot pass.

use std::sync::Mutex;

use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::Properties;
use super::consumer::News;
use crate::runtime::{Fault, lock};

const SECRET_HINTS: &[&str] = &["password", "secret", "key", "jaas", "oauthbearer.config", "token", "passphrase"];

/// Collects what librdkafka reports on the side. A failed call says only "timed out"; the cause comes here.
#[derive(Default)]
pub struct Watch {
    secrets: Vec<String>,
    latest: Mutex<Option<Fault>>,
    pub(super) news: News,
}

impl Watch {
    pub(super) fn new(properties: &Properties) -> Self {
        let secret = properties.0.iter().filter(|(name, _)| SECRET_HINTS.iter().any(|hint| name.contains(hint)));
        let secrets = secret.map(|(_, value)| value.0.clone()).filter(|value| !value.is_empty()).collect();
        Self { secrets, ..Self::default() }
    }

    pub(super) fn redact(&self, text: &str) -> String {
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

    fn stats_raw(&self, json: &[u8]) {
        self.news.hear_statistics(json);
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
