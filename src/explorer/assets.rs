//! The files of `web`, which are built into the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use xxhash_rust::xxh3::xxh3_64;

pub const PAGE: &str = include_str!("../../web/index.html");

/// By name, as `build.rs` has found them.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// It changes with any of the files.
static TAG: LazyLock<String> = LazyLock::new(|| {
    let hashes: Vec<u8> = FILES.iter().flat_map(|(_, bytes)| xxh3_64(bytes).to_le_bytes()).collect();
    format!("\"{:016x}\"", xxh3_64(&hashes))
});

pub async fn file(Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some(&(_, bytes)) = FILES.iter().find(|&&(own, _)| own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit_once('.') {
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let about = [(header::CONTENT_TYPE, media_type), (header::ETAG, &TAG), (header::CACHE_CONTROL, "no-cache")];
    match headers.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *TAG) {
        true => (StatusCode::NOT_MODIFIED, about).into_response(),
        false => (about, bytes).into_response(),
    }
}
