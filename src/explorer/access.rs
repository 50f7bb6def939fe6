//! Who may read the output, and what a browser may do with the answers.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

use super::api::Refusal;
use super::assets;
use super::settings::Token;

const COOKIE: &str = "fitstream-token";
const COOKIE_LASTS_SECONDS: u32 = 400 * 24 * 3600;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types default";
/// A report has its styles in itself, and no script. Its own policy applies as well.
pub const POLICY_OF_A_REPORT: [(HeaderName, &str); 1] = [(header::CONTENT_SECURITY_POLICY, "script-src 'none'")];

pub enum Guard {
    /// On loopback without a token: anyone on this machine.
    Local,
    Token(Token),
    /// On a network without a token: no one. Only a run comes to this, since its metrics must still be served.
    Closed,
}

impl Guard {
    pub fn new(address: IpAddr, token: Option<Token>) -> Self {
        token.map_or(if address.is_loopback() { Self::Local } else { Self::Closed }, Self::Token)
    }

    fn refusal_of_anything(&self, headers: &HeaderMap) -> Option<Response> {
        let why = match self {
            // A web page can point a name of its own at 127.0.0.1, and would then read users' posts.
            Self::Local if !names_this_machine(headers) => {
                "ask for localhost or 127.0.0.1; under another name, the explorer needs explorer.token\n"
            }
            Self::Closed => {
                "this address is open to a network, so the explorer and /report need explorer.token; \
                 /metrics, /healthz and /readyz do not\n"
            }
            Self::Local | Self::Token(_) => return None,
        };
        Some((StatusCode::FORBIDDEN, why).into_response())
    }
}

fn names_this_machine(headers: &HeaderMap) -> bool {
    let authority = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_loopback = |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback());
    authority.is_some_and(|it| it.host().eq_ignore_ascii_case("localhost") || is_loopback(it.host()))
}

fn tokens_given(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let texts = |name| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    let named =
        |wanted: &'static str| move |(name, it): (&'_ str, _)| name.trim().eq_ignore_ascii_case(wanted).then_some(it);
    let bearers = texts(header::AUTHORIZATION).filter_map(|it| it.split_once(' ')).filter_map(named("Bearer"));
    let cookies = texts(header::COOKIE).flat_map(|all| all.split(';')).filter_map(|it| it.split_once('='));
    bearers.chain(cookies.filter_map(named(COOKIE))).map(str::trim)
}

/// For the files of the pages, which hold nothing of the output.
pub async fn admit_without_a_token(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.refusal_of_anything(request.headers()) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let (headers, path) = (request.headers(), request.uri().path());
    if let Some(refusal) = guard.refusal_of_anything(headers) {
        return refusal;
    }
    if let Guard::Token(token) = &*guard
        && !tokens_given(headers).any(|given| token.is(given))
    {
        let (status, challenge) = (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")]);
        return match path {
            // The page then asks for the token.
            "/" => (status, challenge, Html(assets::PAGE)).into_response(),
            _ => (challenge, Refusal::new(status, "this needs the explorer's token")).into_response(),
        };
    }
    // Another site's page cannot read an answer, but it could time a search.
    let is_from_elsewhere = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    if is_from_elsewhere && path.starts_with("/api/") {
        return Refusal::new(StatusCode::FORBIDDEN, "the API does not answer the pages of other sites").into_response();
    }
    next.run(request).await
}

/// Gives a browser that has shown the token a cookie, which no script can read.
pub async fn log_in(State(guard): State<Arc<Guard>>, headers: HeaderMap) -> Response {
    let Guard::Token(token) = &*guard else { return StatusCode::NO_CONTENT.into_response() };
    let secure = if headers.get("x-forwarded-proto").is_some_and(|it| it == "https") { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={}; Path=/; Max-Age={COOKIE_LASTS_SECONDS}; HttpOnly; SameSite=Lax{secure}", token.reveal());
    (StatusCode::NO_CONTENT, [(header::SET_COOKIE, cookie)]).into_response()
}

pub async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
        // An erased post must not live on in a cache.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_a_token_only_loopback_under_its_own_name_is_answered() {
        let is_answered = |address: &str, host: &str| {
            let headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
            Guard::new(address.parse().unwrap(), None).refusal_of_anything(&headers).is_none()
        };
        for host in ["localhost:9464", "LOCALHOST", "127.0.0.1:80", "[::1]:9464"] {
            assert!(is_answered("127.0.0.1", host) && is_answered("::1", host), "{host}");
            assert!(["0.0.0.0", "::", "192.0.2.1"].iter().all(|address| !is_answered(address, host)), "{host}");
        }
        for host in ["example.org", "localhost.example.org", "127.0.0.1.example.org", "192.0.2.1", ""] {
            assert!(!is_answered("127.0.0.1", host), "{host}");
        }
    }
}
