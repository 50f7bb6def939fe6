//! Finding out why a broker turns a client away.
//!
//! A report may be old, and a broker that hangs up may only be shutting down. So nothing is concluded from a
//! report alone: a new client tries the same broker, and the verdict is on what happens to that.

use std::time::{Duration, Instant};

use fitstream_core::pool::lock;
use fitstream_io::runtime::Fault;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::{Cluster, Connected};

const TRY_FOR: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// A broker that wants a login hangs up at the first request without one.
const AT_ONCE_MILLIS: u64 = 2000;

/// A connection that failed in a way which a wrong setting would explain.
pub struct ConnectionFailure {
    pub address: String,
    stage: Stage,
    /// librdkafka's words.
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    HungUpInTls,
    HungUpAtGreeting,
    HungUpAtFirstRequest,
    BrokerCertificate,
    ClientCertificate,
    Tls,
    Mechanism,
    Credentials,
}

impl ConnectionFailure {
    /// Reads a line such as `ssl://host:9093/1: Disconnected (after 3ms in state UP)`.
    pub fn from_log(line: &str) -> Option<Self> {
        let (report, circumstances) = line.rsplit_once(" (after ")?;
        let (millis, state) = circumstances.split_once("ms in state ")?;
        let (broker, text) = match report.split_once(": ")? {
            (broker, text) if broker.contains(':') => (broker, text),
            // A connection with a role, such as GroupCoordinator, names its broker second.
            (_, rest) => rest.split_once(": ")?,
        };
        let address = broker.rsplit("://").next()?.split('/').next()?.to_owned();
        let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let dropped = has(&["Disconnected", "onnection reset", "Broken pipe", "unexpected eof", "transport failure"]);
        let stage = match state.split([',', ')']).next()? {
            _ if has(&["certificate verify failed"]) => Stage::BrokerCertificate,
            _ if has(&["alert"]) && has(&["certificate", "unknown ca"]) => Stage::ClientCertificate,
            _ if has(&["imed out", "Broker handle"]) => return None,
            "SSL_HANDSHAKE" if dropped || has(&["SSL transport error"]) => Stage::HungUpInTls,
            "SSL_HANDSHAKE" if has(&["SSL routines"]) => Stage::Tls,
            "APIVERSION_QUERY" => Stage::HungUpAtGreeting,
            "UP" if dropped && millis.parse::<u64>().ok()? < AT_ONCE_MILLIS => Stage::HungUpAtFirstRequest,
            _ if dropped => return None,
            _ if has(&["mechanism handshake failed"]) => Stage::Mechanism,
            _ if has(&["SASL"]) => Stage::Credentials,
            _ => return None,
        };
        Some(Self { address, stage, text: text.to_owned() })
    }

    pub fn is_of_certificates(&self) -> bool {
        matches!(self.stage, Stage::BrokerCertificate | Stage::ClientCertificate)
    }
}

impl Cluster {
    fn protocol(&self) -> String {
        self.get("security.protocol").unwrap_or("PLAINTEXT").to_uppercase()
    }

    pub(super) fn uses_sasl(&self) -> bool {
        self.protocol().starts_with("SASL")
    }

    /// Connects to one broker with a new client. `Err(None)` is an outage.
    pub(crate) fn try_login(&self, address: &str, changes: &[(&str, &str)]) -> Result<(), Option<ConnectionFailure>> {
        let forced = [&[("bootstrap.servers", address), ("log.connection.close", "true")], changes].concat();
        let client: Connected<BaseConsumer<_>> =
            self.connect(&self.config(&[], &forced), self.watch()).map_err(|_| None)?;
        let started = Instant::now();
        while started.elapsed() < TRY_FOR {
            drop(client.poll(LOOK_EVERY));
            if client.client().fetch_cluster_id(Duration::from_millis(1)).is_some() {
                return Ok(());
            }
            if client.context().latest().is_some() {
                return Err(lock(&client.context().failure).take());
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
    pub(crate) fn explain(&self, before: &ConnectionFailure, again: &ConnectionFailure) -> Fault {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_no_rebuff_and_a_rebuff_names_its_broker() {
        let read = |line| ConnectionFailure::from_log(line).map(|it| (it.address, it.stage));
        let outages = [
            "k:1/bootstrap: Connect to ipv4#127.0.0.1:1 failed: Connection refused (after 0ms in state CONNECT)",
            "k:1/2: Disconnected: connection reset by peer (after 81000ms in state UP)",
            "k:1/2: ApiVersionRequest failed: Local: Timed out (after 10003ms in state APIVERSION_QUERY)",
            "sasl_ssl://k:1/2: SASL authentication error: Local: Broker transport failure (after 2ms in state DOWN)",
        ];
        assert_eq!(outages.map(read), [None, None, None, None]);
        let refused = "GroupCoordinator: k:1: SASL authentication error: Invalid password \
                       (after 301ms in state AUTH_REQ, 9 identical error(s) suppressed)";
        assert_eq!(read(refused), Some(("k:1".to_owned(), Stage::Credentials)));
        let hung_up = "ssl://[::1]:1/bootstrap: Disconnected: SSL connection closed by peer (after 3ms in state UP)";
        assert_eq!(read(hung_up), Some(("[::1]:1".to_owned(), Stage::HungUpAtFirstRequest)));
    }
}
