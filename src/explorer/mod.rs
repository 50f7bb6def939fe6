//! The explorer: pages for a browser, and the JSON API behind them. It only reads.
//!
//! `access` decides who may ask, `api` answers from the archive, and `assets` are the files of `web`.

mod access;
mod api;
mod assets;
mod settings;
mod workers;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use fitstream_core::model::ByteSize;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{RUNTIME, RetryPolicy};
use fitstream_io::store::Store;
pub use settings::{ExplorerSettings, PublicUrl, Token};

use self::access::Guard;
use self::api::Explorer;
use crate::metrics::{self, Observed};

/// A viewer would rather hear of an outage than wait it out.
const LONGEST_OUTAGE: Duration = Duration::from_secs(3);
/// For what is remembered between questions. A run needs its memory for its windows.
const ROOM_IN_A_RUN: ByteSize = ByteSize(96 << 20);
const ROOM_ALONE: ByteSize = ByteSize(512 << 20);

/// Serves an output in the background until the process ends. A run's metrics and health come with it.
pub fn serve(listener: TcpListener, store: &Store, token: Option<Token>, run: Option<Observed>) -> Result<SocketAddr> {
    let _inside = RUNTIME.enter();
    let opened = listener
        .set_nonblocking(true)
        .and_then(|()| Ok((listener.local_addr()?, tokio::net::TcpListener::from_std(listener)?)));
    let (address, listener) = opened.map_err(|error| Error::io("serve HTTP", error))?;
    let (store, run) = (store.with_retry_policy(RetryPolicy::up_to(LONGEST_OUTAGE)), run.map(Arc::new));
    let room = if run.is_some() { ROOM_IN_A_RUN } else { ROOM_ALONE };
    let guard = Arc::new(Guard::new(address.ip(), token));
    let guarded = Router::new()
        .route("/", get(async || Html(assets::PAGE)))
        .route("/report", get(report).with_state(store.clone()))
        .route("/api/login", get(access::log_in).with_state(guard.clone()))
        .nest("/api", api::routes(Explorer::new(store, room, run.clone())))
        .layer(middleware::from_fn_with_state(guard.clone(), access::admit));
    let assets = Router::new()
        .route("/assets/{*name}", get(assets::file))
        .layer(middleware::from_fn_with_state(guard, access::admit_without_a_token));
    let routes = guarded.merge(assets).layer(middleware::map_response(access::confine));
    let routes = routes.merge(run.map(metrics::routes).unwrap_or_default());
    RUNTIME.spawn(axum::serve(listener, routes).into_future());
    Ok(address)
}

async fn report(State(store): State<Store>) -> Response {
    match tokio::task::spawn_blocking(move || crate::report::latest(&store)).await {
        Ok(Ok(Some(page))) => (access::POLICY_OF_A_REPORT, Html(page)).into_response(),
        Ok(Ok(None)) => {
            (StatusCode::NOT_FOUND, "there is no report yet; a [[report]] entry schedules them\n").into_response()
        }
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the output cannot be read\n").into_response(),
    }
}
