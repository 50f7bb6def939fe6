//! The files of TLS: which authorities are trusted, whether a file has been renewed, and what is wrong with one.

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use fitstream_io::error::{Error, Result};
use itertools::Itertools;
use reqwest::Certificate;
use reqwest::blocking::{Client, ClientBuilder};
use xxhash_rust::xxh3::xxh3_64;

use crate::settings::ClientSettings;

const FILES: [&str; 5] =
    ["ssl.ca.location", "ssl.crl.location", "ssl.certificate.location", "ssl.key.location", "ssl.keystore.location"];
/// librdkafka's word for the system's authorities, in place of a path.
const SYSTEM: &str = "probe";

/// A digest of the files that a client reads when it is made.
#[derive(PartialEq)]
pub struct Certificates([Option<u64>; FILES.len()]);

impl ClientSettings {
    pub fn certificates(&self) -> Certificates {
        Certificates(FILES.map(|name| Some(xxh3_64(&read(self.get(name)?.as_ref()).ok()?))))
    }

    /// The OpenSSL that is built in heeds `SSL_CERT_FILE` and `SSL_CERT_DIR`, but does not know where else to look.
    pub(crate) fn system_authorities(&self) -> Option<(&'static str, &'static str)> {
        let has_others = self.get("ssl.ca.pem").is_some() || openssl_probe::has_ssl_cert_env_vars();
        (!has_others).then_some(("ssl.ca.location", SYSTEM))
    }

    /// An HTTPS client that trusts what `{prefix}.ca.location` and `{prefix}.ca.pem` hold, or else the system's.
    pub(super) fn https(&self, prefix: &str) -> Result<ClientBuilder> {
        let builder = Client::builder().redirect(reqwest::redirect::Policy::none());
        let (location, inline) = (format!("{prefix}.ca.location"), format!("{prefix}.ca.pem"));
        let (name, pem) = match (self.get(&location).filter(|&path| path != SYSTEM), self.get(&inline)) {
            (Some(path), pem) => {
                let file = read(path.as_ref()).map_err(|error| self.unreadable(&location, &error))?;
                (&location, [&file, pem.unwrap_or_default().as_bytes()].join(&b'\n'))
            }
            (None, Some(pem)) => (&inline, pem.into()),
            (None, None) => return Ok(builder),
        };
        let trusted = Certificate::from_pem_bundle(&pem).ok().filter(|trusted| !trusted.is_empty());
        let trusted = trusted.ok_or_else(|| Error::setting(self.key(name), "holds no certificate in PEM format"))?;
        Ok(builder.tls_certs_only(trusted))
    }

    fn unreadable(&self, name: &str, error: &io::Error) -> Error {
        Error::setting(self.key(name), format_args!("the file cannot be read: {error}"))
    }

    /// librdkafka does not pass on why a certificate failed, so the handshake is made again by a client that does.
    pub(crate) fn fault_of_broker_certificate(&self, address: &str) -> String {
        let client = self.https("ssl").ok().and_then(|it| it.no_proxy().timeout(Duration::from_secs(3)).build().ok());
        let failure = client.and_then(|client| client.head(format!("https://{address}")).send().err());
        let verdict = failure.as_ref().and_then(failed_verification).unwrap_or_default();
        let (trusted, naming) = (self.key("ssl.ca.location"), self.key("ssl.endpoint.identification.algorithm"));
        let problem = match verdict {
            why if why.contains("expired") || why.contains("not yet valid") => format!(
                "has expired or is not valid yet ({why}); renew it, or its authority's in {trusted}, or check the clock"
            ),
            why if why.contains("mismatch") => format!(
                "is for another name ({why}); reach the broker by a name that it has, or set {naming}=none to accept any"
            ),
            why if why.is_empty() => format!("is not accepted; see {trusted} and {}", self.key("ssl.crl.location")),
            why => format!("is not trusted ({why}); give its authority's certificate in {trusted}"),
        };
        format!("the certificate of the broker {address} {problem}")
    }

    /// Says plainly what OpenSSL's `problem` with a file or a key is.
    pub(crate) fn unusable_certificate(&self, problem: &str) -> Option<Error> {
        let name = FILES.into_iter().chain(["ssl.key.pem"]).find(|name| problem.contains(name))?;
        let content = match self.get(name)? {
            pem if name == "ssl.key.pem" => pem.into(),
            path => match read(path.as_ref()) {
                Ok(content) => content,
                Err(error) => return Some(self.unreadable(name, &error)),
            },
        };
        let is_locked = name.starts_with("ssl.key.") && String::from_utf8_lossy(&content).contains("ENCRYPTED");
        let (name, problem) = match name {
            _ if problem.contains("key values mismatch") => (name, "is not the key of the client's certificate".into()),
            _ if is_locked => ("ssl.key.password", format!("is missing or wrong for the key in {}", self.key(name))),
            _ if problem.contains("mac verify failure") => {
                ("ssl.keystore.password", format!("is wrong for the file in {}", self.key(name)))
            }
            "ssl.keystore.location" => return None,
            "ssl.key.location" | "ssl.key.pem" => (name, "holds no private key in PEM format".into()),
            "ssl.crl.location" => (name, "holds no revocation list in PEM format".into()),
            _ => (name, "holds no certificate in PEM format".into()),
        };
        Some(Error::setting(self.key(name), problem))
    }
}

/// OpenSSL's reason, such as "certificate has expired", if a request failed on the server's certificate.
pub(super) fn failed_verification(error: &reqwest::Error) -> Option<String> {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let failure = causes.find_map(|it| Some(it.to_string()).filter(|it| it.contains("certificate verify failed")))?;
    Some(failure.rsplit_once('(').map_or(&*failure, |(_, reason)| reason.trim_end_matches(')')).to_owned())
}

/// A file, or the files of a folder one after the other.
fn read(path: &Path) -> io::Result<Vec<u8>> {
    if !path.is_dir() {
        // A pipe, as from a shell's `<(...)`, could be read only once.
        return if fs::metadata(path)?.is_file() {
            fs::read(path)
        } else {
            Err(io::Error::other("it is no plain file"))
        };
    }
    let files = fs::read_dir(path)?.flatten().map(|entry| entry.path()).sorted();
    Ok(files.filter(|file| file.is_file()).flat_map(fs::read).collect::<Vec<_>>().join(&b'\n'))
}
