//! What a live run shows over HTTP: metrics, health and the latest report.

mod exposition;
mod server;
mod stats;
mod timings;

use std::net::{Ipv4Addr, SocketAddr};

use fitstream_core::model::Value;
use fitstream_io::error::{Error, Result};
use serde::{Deserialize, Serialize};
pub use server::{Observed, serve};
pub use stats::{Figures, Stats};

/// The `[metrics]` section.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    pub listen: Option<Listen>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Listen {
    Off,
    At(SocketAddr),
}

impl<'de> Deserialize<'de> for Listen {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = Value::deserialize(from)?.to_text().trim().to_lowercase();
        let on_loopback = |port| Self::At((Ipv4Addr::LOCALHOST, port).into());
        match text.trim_start_matches("localhost:") {
            "off" | "false" => Ok(Self::Off),
            text => (text.parse().map(on_loopback).or_else(|_| text.parse().map(Self::At))).map_err(|_| {
                serde::de::Error::custom("must be a port, an address such as \"0.0.0.0:9464\", or \"off\"")
            }),
        }
    }
}

impl MetricsSettings {
    const DEFAULT_PORT: u16 = 9464;

    /// The socket to serve on. A bounded run has one only if it is asked for.
    pub fn bind(&self, is_live: bool) -> Result<Option<std::net::TcpListener>> {
        let on_loopback = |port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let bound = match self.listen {
            Some(Listen::At(address)) => std::net::TcpListener::bind(address),
            // A standby on the same machine must not fail over a port that nobody chose.
            None if is_live => on_loopback(Self::DEFAULT_PORT).or_else(|_| on_loopback(0)),
            Some(Listen::Off) | None => return Ok(None),
        };
        bound.map(Some).map_err(|error| Error::io("listen on the address in metrics.listen", error))
    }
}
