//! Listening to a librdkafka client, and telling an outage from an error that cannot pass.

use std::sync::Mutex;
use std::time::Duration;

use fitstream_core::pool::lock;
use fitstream_io::runtime::Fault;
use rdkafka::client::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::Cluster;
use super::consumer::News;
use super::login::{Certificates, ConnectionFailure};

/// Collects what librdkafka reports on the side. A failed call says only "timed out"; the cause comes here.
pub struct Watch {
    cluster: Cluster,
    /// As the client read them. It never reads them again.
    certificates: Certificates,
    latest: Mutex<Option<String>>,
    /// Kept until a new connection clears the doubt, since librdkafka reports a repeat only every 30 seconds.
    pub(super) failure: Mutex<Option<ConnectionFailure>>,
    pub(super) news: News,
}

impl Watch {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self {
            cluster: cluster.clone(),
            certificates: cluster.certificates(),
            latest: Mutex::default(),
            failure: Mutex::default(),
            news: News::default(),
        }
    }

    /// The cause behind a failed call. The client must have been polled since. This may take a few seconds.
    pub fn diagnose(&self, error: &KafkaError) -> Fault {
        let code = error.rdkafka_error_code();
        let own = match code.map(judge) {
            // A connection that drops in mid-handshake is reported under the handshake's code.
            Some(own @ Fault::Lasting(_)) if !matches!(code, Some(Code::Authentication | Code::SSL)) => return own,
            own => own.map_or_else(|| self.cluster.redact(&error.to_string()), Fault::into_cause),
        };
        self.login_fault().unwrap_or_else(|| Fault::Passing(self.latest().unwrap_or(own)))
    }

    /// What librdkafka has reported since this was last asked.
    pub fn latest(&self) -> Option<String> {
        lock(&self.latest).take()
    }

    /// What keeps the client from logging in, if anything does. This may take a few seconds.
    pub fn login_fault(&self) -> Option<Fault> {
        let tokens = self.cluster.tokens.as_ref().filter(|it| it.have_lapsed() || lock(&self.failure).is_some());
        if let Some(fault) = tokens.and_then(|tokens| tokens.overdue()) {
            return Some(fault);
        }
        let before = lock(&self.failure).take()?;
        let Some(again) = self.cluster.try_login(&before.address, &[]).err().flatten() else {
            if !(before.is_of_certificates() && self.has_old_certificates()) {
                return None;
            }
            *lock(&self.failure) = Some(before);
            return Some(Fault::Lasting("the certificate files have changed since they were read".to_owned()));
        };
        let fault = self.cluster.explain(&before, &again);
        *lock(&self.failure) = Some(again);
        Some(fault)
    }

    /// The longest that a broker has held the client back for its quota, since this was last asked.
    pub fn take_throttling(&self) -> Option<Duration> {
        lock(&self.news.throttled).take()
    }

    pub fn has_old_certificates(&self) -> bool {
        self.certificates != self.cluster.certificates()
    }
}

/// Whether an error can pass, and its cause in words.
pub fn judge(code: Code) -> Fault {
    let lasting = |cause: &str| Fault::Lasting(cause.to_owned());
    match code {
        Code::UnknownTopicOrPartition | Code::UnknownTopic => lasting("the topic does not exist"),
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
        Code::BrokerTransportFailure | Code::AllBrokersDown | Code::OperationTimedOut => {
            Fault::Passing("the brokers do not answer".to_owned())
        }
        _ => Fault::Passing(code.to_string()),
    }
}

impl ClientContext for Watch {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        let message = without_thread(message);
        let redacted = self.cluster.redact(message);
        tracing::debug!("librdkafka: {facility} {redacted}");
        if facility == "FAIL" {
            *lock(&self.latest) = Some(redacted);
            let mut failure = lock(&self.failure);
            *failure = ConnectionFailure::from_log(message).or(failure.take());
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        self.news.hear_statistics(json);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let Some(code) = error.rdkafka_error_code() else { return };
        self.news.hear_error(reason);
        let reason = self.cluster.redact(reason);
        // A failed connection has been logged already.
        if !matches!(code, Code::PartitionEOF | Code::AllBrokersDown) && !reason.contains("ms in state ") {
            tracing::debug!("librdkafka: {reason}");
            *lock(&self.latest) = Some(reason);
        }
    }
}

/// A log line begins with "[thrd:NAME]: ".
fn without_thread(line: &str) -> &str {
    line.strip_prefix("[thrd:").and_then(|rest| rest.split_once("]: ")).map_or(line, |(_, message)| message)
}
