//! Finding out why a broker turns a client away.
//!
//! A report may be old, and a broker that hangs up may only be shutting down. So nothing is concluded from a
//! report alone: a new client tries the same broker, and the verdict is on what happens to that.

use std::time::{Duration, Instant};

use fitstream_core::pool::lock;
use fitstream_io::runtime::Fault;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::client::Cluster;
use crate::login::{ConnectionFailure, Stage};
use crate::watch::{Watch, judge};

const TRY_FOR: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(20);

impl Watch {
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

    /// What keeps the client from logging in, if anything does. This may take a few seconds.
    pub fn login_fault(&self) -> Option<Fault> {
        let failure = &self.news.failure;
        let tokens = self.cluster.tokens.as_ref().filter(|it| it.have_lapsed() || lock(failure).is_some());
        if let Some(fault) = tokens.and_then(|tokens| tokens.overdue()) {
            return Some(fault);
        }
        let before = lock(failure).take()?;
        let Some(again) = self.cluster.try_login(&before.address, &[]).err().flatten() else {
            if !(before.is_of_certificates() && self.has_old_certificates()) {
                return None;
            }
            *lock(failure) = Some(before);
            return Some(Fault::Lasting("the certificate files have changed since they were read".to_owned()));
        };
        let fault = self.cluster.explain(&before, &again);
        *lock(failure) = Some(again);
        Some(fault)
    }
}

impl Cluster {
    /// Connects to one broker with a new client. `Err(None)` is an outage.
    fn try_login(&self, address: &str, changes: &[(&str, &str)]) -> Result<(), Option<ConnectionFailure>> {
        let forced = [&[("bootstrap.servers", address), ("log.connection.close", "true")], changes].concat();
        let client =
            self.connect(&self.config(&[], &forced), Watch::new(self), BaseConsumer::client).map_err(|_| None)?;
        let started = Instant::now();
        while started.elapsed() < TRY_FOR {
            drop(client.poll(LOOK_EVERY));
            if client.client().fetch_cluster_id(Duration::from_millis(1)).is_some() {
                return Ok(());
            }
            if client.context().latest().is_some() {
                return Err(lock(&client.context().news.failure).take());
            }
        }
        Err(None)
    }

    /// Whether the broker understands `protocol`, which must be one that sends no password.
    fn speaks(&self, address: &str, protocol: &str) -> bool {
        match self.try_login(address, &[("security.protocol", protocol)]) {
            Ok(()) => true,
            Err(failure) => {
                failure.is_some_and(|it| it.is_of_certificates() || it.stage == Stage::HungUpAtFirstRequest)
            }
        }
    }

    /// The cause of a failure that a new client has met `again`.
    fn explain(&self, before: &ConnectionFailure, again: &ConnectionFailure) -> Fault {
        let ConnectionFailure { address, stage, text } = again;
        let (text, uses_tls) = (self.redact(text), self.protocol().ends_with("SSL"));
        let wrong_protocol = |problem: &str, [without_sasl, with_sasl]: [&str; 2]| {
            let (key, protocol) = (self.key("security.protocol"), self.protocol());
            let right = if self.uses_sasl() { with_sasl } else { without_sasl };
            format!("the broker {address} {problem}, but {key} is {protocol}; use another port, or set it to {right}")
        };
        let with_or_without_tls = |protocols: [&'static str; 2]| [protocols[usize::from(uses_tls)]; 2];
        Fault::Lasting(match stage {
            Stage::HungUpAtGreeting if !uses_tls && self.speaks(address, "SSL") => {
                wrong_protocol("expects TLS", ["SSL, or to SASL_SSL with a login", "SASL_SSL"])
            }
            Stage::HungUpInTls | Stage::Tls if self.speaks(address, "PLAINTEXT") => {
                wrong_protocol("does not use TLS", ["PLAINTEXT", "SASL_PLAINTEXT"])
            }
            Stage::HungUpAtFirstRequest if !self.uses_sasl() && before.stage == *stage => {
                let problem =
                    wrong_protocol("expects a SASL login", with_or_without_tls(["SASL_PLAINTEXT", "SASL_SSL"]));
                format!("{problem}, and give {} and its credentials", self.key("sasl.mechanism"))
            }
            Stage::HungUpInTls | Stage::HungUpAtGreeting | Stage::HungUpAtFirstRequest => {
                return Fault::Passing(format!("{address}: {text}"));
            }
            Stage::BrokerCertificate => self.fault_of_broker_certificate(address),
            Stage::ClientCertificate => format!("the broker {address} {}", self.fault_of_client_certificate(&text)),
            Stage::Tls => format!("the TLS handshake with {address} failed; see {}: {text}", self.key("ssl.*")),
            Stage::Mechanism => match text.rsplit_once("supported mechanisms:").map(|(_, taken)| taken.trim()) {
                Some("") => wrong_protocol("takes no SASL login", with_or_without_tls(["PLAINTEXT", "SSL"])),
                taken => format!(
                    "the broker {address} does not take the mechanism in {}; it takes {}",
                    self.key("sasl.mechanism"),
                    taken.unwrap_or("another")
                ),
            },
            Stage::Credentials => {
                let settings = match self.get("sasl.mechanism").is_some_and(|it| it.eq_ignore_ascii_case("OAUTHBEARER"))
                {
                    true if self.tokens.is_some() => ["sasl.oauthbearer.scope", "sasl.oauthbearer.extensions"],
                    true => ["sasl.oauthbearer.method", "sasl.oauthbearer.config"],
                    false => ["sasl.username", "sasl.password"],
                };
                let settings = settings.map(|name| self.key(name)).join(" and ");
                format!("authentication failed at the broker {address}; see {settings}: {text}")
            }
        })
    }

    fn fault_of_client_certificate(&self, alert: &str) -> String {
        let mut given = ["ssl.keystore.location", "ssl.certificate.pem", "ssl.certificate.location"].into_iter();
        let Some(key) = given.find(|name| self.get(name).is_some()).map(|name| self.key(name)) else {
            let (certificate, key) = (self.key("ssl.certificate.location"), self.key("ssl.key.location"));
            return format!("requires a client certificate; set {certificate} and {key}");
        };
        // librdkafka holds back a certificate whose issuer the broker does not list. For any other fault, Java
        // says "certificate unknown".
        if ["bad certificate", "certificate required", "unknown ca"].iter().any(|sign| alert.contains(sign)) {
            format!("does not trust the issuer of the client certificate in {key}")
        } else {
            format!("refuses the client certificate in {key}: it has expired, or is otherwise not valid for a client")
        }
    }
}
