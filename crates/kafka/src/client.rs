//! Making librdkafka clients.

use std::sync::Arc;

use derive_more::Deref;
use fitstream_io::error::{Error, Result};
use fitstream_io::source::kafka::Properties;
use rdkafka::ClientConfig;
use rdkafka::client::{Client, ClientContext};
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;

use super::login::{Subscription, TokenEndpoint, Tokens};
use super::settings::ClientSettings;

pub const CLIENT_ID: &str = "fitstream";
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
#[derive(Clone, Deref)]
pub struct Cluster {
    pub brokers: String,
    #[deref]
    settings: ClientSettings,
    pub(super) tokens: Option<Arc<Tokens>>,
}

impl Cluster {
    pub fn new(brokers: &str, section: &'static str, properties: &Properties) -> Result<Self> {
        if brokers.trim().is_empty() || brokers.contains('@') {
            let problem = "must be host:port, or several with commas between";
            return Err(Error::setting(format_args!("{section}.brokers"), problem));
        }
        Self { brokers: brokers.to_owned(), settings: ClientSettings::new(section, properties), tokens: None }.checked()
    }

    /// The same brokers, with the output's settings on top.
    pub fn with_output(mut self, properties: &Properties) -> Result<Self> {
        self.settings.add_output(properties);
        self.checked()
    }

    fn checked(mut self) -> Result<Self> {
        self.for_librdkafka().try_for_each(|(name, value)| self.check(name, value))?;
        self.tokens = TokenEndpoint::of(&self)?.map(Tokens::new);
        Ok(self)
    }

    fn check(&self, name: &str, value: &str) -> Result<()> {
        let problem = match name {
            "group.id" => "use source.group".to_owned(),
            name if RESERVED.contains(&name) => "is set by fitstream, so that no record is lost".to_owned(),
            name => match ClientConfig::new().set(name, value).create_native_config() {
                Ok(_) => return Ok(()),
                // The error as a whole would print the value.
                Err(KafkaError::ClientConfig(_, why, ..)) => self.redact(&why),
                Err(_) => "is not a setting of librdkafka".to_owned(),
            },
        };
        Err(Error::setting(self.key(name), problem))
    }

    fn for_librdkafka(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all().filter(|(name, _)| !TokenEndpoint::SETTINGS.contains(name))
    }

    /// The user's settings override `defaults`, and `forced` overrides them.
    pub fn config(&self, defaults: &[(&str, &str)], forced: &[(&str, &str)]) -> ClientConfig {
        let shared = [
            ("bootstrap.servers", &*self.brokers),
            ("client.id", CLIENT_ID),
            ("reconnect.backoff.max.ms", "2000"),
            // A broker may otherwise ask for the client's metrics.
            ("enable.metrics.push", "false"),
        ];
        let defaults = shared.into_iter().chain(self.system_authorities()).chain(defaults.iter().copied());
        let mut config = ClientConfig::new();
        for (name, value) in defaults.chain(self.for_librdkafka()).chain(forced.iter().copied()) {
            config.set(name, value);
        }
        // A broker that hangs up is reported at this level only.
        config.set_log_level(RDKafkaLogLevel::Info);
        config
    }

    /// A client that is kept in OAuth tokens, whether it is polled or not. `handle` gives the one that it owns.
    pub(super) fn connect<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        config: &ClientConfig,
        context: C,
        handle: fn(&T) -> &Client<C>,
    ) -> Result<Connected<T>> {
        let client: T = config.create_with_context(context).map_err(|error| self.refusal(&error))?;
        #[expect(unsafe_code, reason = "rdkafka sets tokens only while it is polled, and without extensions")]
        // SAFETY: `Connected` drops the subscription before the client.
        let subscription = self.tokens.as_ref().map(|it| unsafe { it.subscribe(handle(&client).native_ptr()) });
        Ok(Connected { _subscription: subscription.transpose()?, client })
    }

    /// Why a client could not be made.
    fn refusal(&self, error: &KafkaError) -> Error {
        let problem = self.redact(&error.to_string());
        // It is librdkafka's default, so leaving the mechanism out ends here too.
        if problem.contains("GSSAPI") {
            let problem = "must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER; Kerberos is not built in";
            return Error::setting(self.key("sasl.mechanism"), problem);
        }
        self.unusable_certificate(&error.to_string()).unwrap_or_else(|| Error::setting(self.section(), problem))
    }
}

/// A consumer, producer or admin client from [`Cluster::connect`].
#[derive(Deref)]
pub struct Connected<T> {
    /// Fields are dropped in order, so this must stay first.
    _subscription: Option<Subscription>,
    #[deref]
    client: T,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn properties(toml: &str) -> Properties {
        toml::from_str(toml).unwrap()
    }

    #[test]
    fn the_outputs_settings_win_under_either_name_and_its_certificate_replaces_the_sources_whole() {
        let source = "sasl.mechanisms = 'PLAIN'\nsasl.username = 'reader'\nssl.keystore.location = 'reader.p12'";
        let output = "sasl.mechanism = 'SCRAM-SHA-256'\nssl.certificate.location = 'writer.pem'";
        let source = Cluster::new("localhost:9092", "source", &properties(source)).unwrap();
        let cluster = source.with_output(&properties(output)).unwrap();
        let expected = [
            ("sasl.mechanism", "SCRAM-SHA-256"),
            ("sasl.username", "reader"),
            ("ssl.certificate.location", "writer.pem"),
        ];
        assert_eq!(cluster.for_librdkafka().collect::<Vec<_>>(), expected);
        assert_eq!(cluster.key("sasl.username"), "source.kafka.sasl.username");
        assert_eq!(cluster.key("sasl.mechanism"), "output.kafka.sasl.mechanism");
    }
}
