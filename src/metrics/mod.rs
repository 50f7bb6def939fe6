//! What a live run shows over HTTP: its metrics and its health.

mod stats;
mod timings;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::str::FromStr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use fitstream_core::model::Value;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::RetryPolicy;
use serde::{Deserialize, Serialize};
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

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let on_loopback = |port| Self::At((Ipv4Addr::LOCALHOST, port).into());
        match text.trim().to_lowercase().trim_start_matches("localhost:") {
            "off" | "false" => Ok(Self::Off),
            text => (text.parse().map(on_loopback).or_else(|_| text.parse().map(Self::At)))
                .map_err(|_| "must be a port, an address such as \"0.0.0.0:9464\", or \"off\""),
        }
    }
}

impl<'de> Deserialize<'de> for Listen {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Value::deserialize(from)?.to_text().parse().map_err(serde::de::Error::custom)
    }
}

/// A second process on the same machine must not fail over a port that nobody chose, so it gets a free one.
pub fn bind_loopback(usual_port: u16) -> std::io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, usual_port)).or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
}

impl MetricsSettings {
    const DEFAULT_PORT: u16 = 9464;

    /// The socket to serve on. A bounded run has one only if it is asked for.
    pub fn bind(&self, is_live: bool) -> Result<Option<TcpListener>> {
        let bound = match self.listen {
            Some(Listen::At(address)) => TcpListener::bind(address),
            None if is_live => bind_loopback(Self::DEFAULT_PORT),
            Some(Listen::Off) | None => return Ok(None),
        };
        bound.map(Some).map_err(|error| Error::io("listen on the address in metrics.listen", error))
    }
}

/// What the endpoints look at.
pub struct Observed {
    pub stats: Arc<Stats>,
    pub retries: RetryPolicy,
}

impl Observed {
    pub fn trouble(&self) -> Option<&'static str> {
        let figures = self.stats.figures();
        match () {
            () if figures.broker_is_away => Some("the broker does not answer, or holds records back"),
            () if self.retries.is_waiting() => Some("waiting for a broker, schema registry or store"),
            () if !figures.ready => Some("starting"),
            () => None,
        }
    }
}

/// They tell nothing of the input, so they need no token.
pub fn routes(run: Arc<Observed>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .with_state(run)
}

async fn metrics(State(run): State<Arc<Observed>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, stats::CONTENT_TYPE)], stats::render(&run.stats, run.trouble().is_none()))
}

async fn readiness(State(run): State<Arc<Observed>>) -> impl IntoResponse {
    match run.trouble() {
        Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, format!("{trouble}\n")),
        None if run.stats.figures().streams.is_empty() => (StatusCode::OK, "standing by\n".to_owned()),
        None => (StatusCode::OK, "working\n".to_owned()),
    }
}
