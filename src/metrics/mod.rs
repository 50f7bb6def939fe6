//! What a live run shows over HTTP: metrics, health and the latest report.

mod stats;
mod timings;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use fitstream_core::model::Value;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RUNTIME, RetryPolicy};
use fitstream_io::store::Store;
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
    pub fn bind(&self, is_live: bool) -> Result<Option<TcpListener>> {
        let on_loopback = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let bound = match self.listen {
            Some(Listen::At(address)) => TcpListener::bind(address),
            // A standby on the same machine must not fail over a port that nobody chose.
            None if is_live => on_loopback(Self::DEFAULT_PORT).or_else(|_| on_loopback(0)),
            Some(Listen::Off) | None => return Ok(None),
        };
        bound.map(Some).map_err(|error| Error::io("listen on the address in metrics.listen", error))
    }
}

/// What the endpoints look at.
pub struct Observed {
    pub stats: Arc<Stats>,
    pub retries: RetryPolicy,
    pub store: Store,
}

impl Observed {
    fn trouble(&self) -> Option<&'static str> {
        let figures = self.stats.figures();
        match () {
            () if figures.broker_is_away => Some("the broker does not answer, or holds records back\n"),
            () if self.retries.is_waiting() => Some("waiting for a broker, schema registry or store\n"),
            () if !figures.ready => Some("starting\n"),
            () => None,
        }
    }
}

/// Serves in the background until the process ends.
pub fn serve(listener: TcpListener, run: Observed) -> Result<()> {
    let _inside = RUNTIME.enter();
    let opened = listener
        .set_nonblocking(true)
        .and_then(|()| Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?)));
    let (address, listener) = opened.map_err(|error| Error::io("serve metrics", error))?;
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/report", get(move |run, headers| report(run, headers, address.ip().is_loopback())))
        .route("/", get(async || "fitstream serves /metrics, /healthz, /readyz and /report\n"))
        .with_state(Arc::new(run));
    RUNTIME.spawn(axum::serve(listener, routes).into_future());
    tracing::info!("metrics, health and the latest report are at http://{address}/");
    Ok(())
}

async fn metrics(State(run): State<Arc<Observed>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, stats::CONTENT_TYPE)], stats::render(&run.stats, run.trouble().is_none()))
}

async fn readiness(State(run): State<Arc<Observed>>) -> impl IntoResponse {
    match run.trouble() {
        Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, trouble),
        None if run.stats.figures().streams.is_empty() => (StatusCode::OK, "standing by\n"),
        None => (StatusCode::OK, "working\n"),
    }
}

async fn report(State(run): State<Arc<Observed>>, headers: HeaderMap, on_loopback: bool) -> Response {
    // A web page can point a name of its own at 127.0.0.1, and would then read users' posts.
    if on_loopback && !names_this_machine(&headers) {
        return (StatusCode::FORBIDDEN, "ask for localhost or an IP address\n").into_response();
    }
    let store = run.store.with_retry_policy(RetryPolicy::up_to(std::time::Duration::ZERO));
    match tokio::task::spawn_blocking(move || crate::report::latest(&store)).await {
        Ok(Ok(Some(page))) => Html(page).into_response(),
        Ok(Ok(None)) => {
            (StatusCode::NOT_FOUND, "there is no report yet; a [[report]] entry schedules them\n").into_response()
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the output cannot be read\n").into_response(),
    }
}

fn names_this_machine(headers: &HeaderMap) -> bool {
    let authority =
        headers.get(header::HOST).and_then(|host| axum::http::uri::Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|it| it.host() == "localhost" || it.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok())
}
