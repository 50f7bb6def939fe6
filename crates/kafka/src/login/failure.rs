//! Reading what librdkafka logs of a connection that has failed.

/// A broker that wants a login hangs up at the first request without one.
const AT_ONCE_MILLIS: u64 = 2000;

/// A connection that failed in a way which a wrong setting would explain.
pub struct ConnectionFailure {
    pub address: String,
    pub stage: Stage,
    /// librdkafka's words.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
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
