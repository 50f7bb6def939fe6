//! Telling an outage from an HTTPS connection that will never be made.

use super::Fault;

impl Fault {
    /// For a request that got no answer. Waiting does not make a certificate trusted.
    pub fn of_connection(error: &dyn std::error::Error) -> Self {
        match Self::passing(error).into_cause() {
            cause if cause.contains("certificate verify failed") => Self::Lasting(
                "its certificate is untrusted, expired or for another host; SSL_CERT_FILE can name your own CA"
                    .to_owned(),
            ),
            cause => Self::Passing(cause),
        }
    }
}
