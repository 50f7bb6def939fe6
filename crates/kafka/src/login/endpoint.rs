//! Asking an OAuth endpoint for a token, by the client credentials grant of RFC 6749.
//!
//! librdkafka does this only when it is built with curl. The settings keep its names.

use std::ffi::CString;
use std::io::Read;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fitstream_core::model::{Span, Time};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, wall_clock};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::Client;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::certificates::failed_verification;
use crate::settings::ClientSettings;

const METHOD: &str = "sasl.oauthbearer.method";
const URL: &str = "sasl.oauthbearer.token.endpoint.url";
const ID: &str = "sasl.oauthbearer.client.id";
const SECRET: &str = "sasl.oauthbearer.client.secret";
const SCOPE: &str = "sasl.oauthbearer.scope";
const EXTENSIONS: &str = "sasl.oauthbearer.extensions";
const GRANT: &str = "sasl.oauthbearer.grant.type";
const AUTHORITIES: &str = "https.ca.location";

const ANSWER_WITHIN: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: u64 = 1 << 20;
const SECONDS_IF_NOT_SAID: f64 = 300.0;
const MOST_SECONDS: f64 = 86_400.0;

pub struct Token {
    pub value: CString,
    pub lifetime: Span,
}

pub struct TokenEndpoint {
    settings: ClientSettings,
    http: Client,
    url: Url,
    /// Names and values in turn, as librdkafka takes them.
    pub(super) extensions: Vec<CString>,
}

impl TokenEndpoint {
    pub const SETTINGS: &[&str] = &[METHOD, URL, ID, SECRET, SCOPE, EXTENSIONS, GRANT, AUTHORITIES, "https.ca.pem"];

    /// The endpoint that the settings name, if they log in with one.
    pub fn of(settings: &ClientSettings) -> Result<Option<Self>> {
        let is = |name, value| settings.get(name).map(|given| given.eq_ignore_ascii_case(value));
        let wrong = |name, problem: &str| Error::setting(settings.key(name), problem);
        let is_oidc = is(METHOD, "oidc") == Some(true);
        if !is_oidc && is(METHOD, "default") == Some(false) {
            return Err(wrong(METHOD, "must be oidc or default"));
        }
        // An output may log in another way than the source, whose settings it has too.
        if is("sasl.mechanism", "OAUTHBEARER") == Some(false) || !(is_oidc || settings.get(URL).is_some()) {
            return Ok(None);
        }
        let needs =
            [(METHOD, "oidc", is_oidc), ("sasl.mechanism", "OAUTHBEARER", settings.get("sasl.mechanism").is_some())];
        let needs =
            needs.into_iter().chain([("security.protocol", "SASL_SSL or SASL_PLAINTEXT", settings.uses_sasl())]);
        let needs = needs.chain([(GRANT, "client_credentials", is(GRANT, "client_credentials") != Some(false))]);
        if let Some((name, value, _)) = needs.into_iter().find(|(.., is_met)| !is_met) {
            return Err(wrong(name, &format!("must be {value} to log in with a token endpoint")));
        }
        let url = settings.get(URL).and_then(|url| Url::parse(url).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let extensions = extensions(settings.get(EXTENSIONS).unwrap_or_default());
        let example = "must be like logicalCluster=lkc-1,identityPoolId=pool-1, with letters alone in names";
        let http = settings.https("https")?.timeout(ANSWER_WITHIN).build();
        Ok(Some(Self {
            settings: settings.clone(),
            http: http.map_err(|error| Error::service("start an HTTP client", error))?,
            url: url.ok_or_else(|| wrong(URL, "is needed, and must start with https:// or http://"))?,
            extensions: extensions.ok_or_else(|| wrong(EXTENSIONS, example))?,
        }))
    }

    /// The id and the secret. `check` does without them, as they may yet come from the run's environment.
    pub fn credentials(&self) -> Result<(&str, &str)> {
        let needed = |name| self.settings.get(name).ok_or_else(|| Error::setting(self.settings.key(name), "is needed"));
        Ok((needed(ID)?, needed(SECRET)?))
    }

    /// The rest of the URL may hold a secret.
    pub(super) fn name(&self) -> String {
        format!("the token endpoint at {}", self.url.origin().ascii_serialization())
    }

    pub(super) fn fetch(&self) -> Result<Token, Fault> {
        let (id, secret) = self.credentials().map_err(|error| Fault::Lasting(error.to_string()))?;
        let scope = self.settings.get(SCOPE).filter(|scope| !scope.is_empty());
        let scope = scope.map(|scope| format!("&scope={}", utf8_percent_encode(scope, NON_ALPHANUMERIC)));
        let request = (self.http.post(self.url.clone()).basic_auth(id, Some(secret)))
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json")
            .body(format!("grant_type=client_credentials{}", scope.unwrap_or_default()));
        let response = request.send().map_err(|error| match failed_verification(&error) {
            Some(why) => Fault::Lasting(format!(
                "the certificate of {} is not accepted ({why}); see {}",
                self.name(),
                self.settings.key(AUTHORITIES)
            )),
            None => self.away(&error.without_url()),
        })?;
        let (status, mut body) = (response.status(), Vec::new());
        response.take(LONGEST_ANSWER).read_to_end(&mut body).map_err(|error| self.away(&error))?;
        let answer = serde_json::from_slice(&body).unwrap_or_default();
        token(&answer, wall_clock()).filter(|_| status.is_success()).ok_or_else(|| self.refusal(status, &answer))
    }

    fn away(&self, error: &dyn std::error::Error) -> Fault {
        let cause = self.settings.redact(&Fault::passing(error).into_cause());
        Fault::Passing(format!("{} does not answer: {cause}", self.name()))
    }

    fn refusal(&self, status: StatusCode, answer: &Value) -> Fault {
        let said = ["error", "error_description"].map(|field| answer[field].as_str());
        let said = self.settings.redact(&said.iter().flatten().map(|it| format!(", {it}")).collect::<String>());
        let cause = format!("{} gave no token ({status}{said:.300})", self.name());
        let see = match (status, answer["error"].as_str()) {
            (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS, _) => return Fault::Passing(cause),
            _ if status.is_server_error() => return Fault::Passing(cause),
            (_, Some("invalid_scope")) => self.settings.key(SCOPE),
            (StatusCode::UNAUTHORIZED, _) | (_, Some(_)) => [ID, SECRET].map(|it| self.settings.key(it)).join(" and "),
            _ => self.settings.key(URL),
        };
        Fault::Lasting(format!("{cause}; see {see}"))
    }
}

fn is_visible(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
}

/// Reads `name=value,name=value`, by the rules of RFC 7628.
fn extensions(text: &str) -> Option<Vec<CString>> {
    let mut parts = Vec::new();
    for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
        let is_name = |name: &str| !matches!(name, "" | "auth") && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        let (name, value) = pair.split_once('=').filter(|(name, value)| is_name(name) && is_visible(value))?;
        parts.extend([CString::new(name).ok()?, CString::new(value).ok()?]);
    }
    Some(parts)
}

fn token(answer: &Value, now: Time) -> Option<Token> {
    let value = answer["access_token"].as_str().filter(|value| is_visible(value))?;
    let seconds = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let claims = value.split('.').nth(1).and_then(|claims| URL_SAFE_NO_PAD.decode(claims).ok());
    let claims: Value = claims.and_then(|claims| serde_json::from_slice(&claims).ok()).unwrap_or_default();
    // An endpoint may hand out a token again with its first `expires_in`, and a wrong clock may put `exp` in the past.
    let said = [seconds(&answer["expires_in"]), seconds(&claims["exp"]).map(|at| at - now.micros() as f64 / 1e6)];
    let left = said.into_iter().flatten().filter(|&left| left > 0.0).reduce(f64::min).unwrap_or(SECONDS_IF_NOT_SAID);
    let lifetime = Span::from_micros((left.clamp(1.0, MOST_SECONDS) * 1e6) as i64);
    Some(Token { value: CString::new(value).ok()?, lifetime })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_token_lasts_as_long_as_the_shorter_of_what_the_endpoint_and_the_token_say() {
        let jwt = |exp: i64| format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(json!({"exp": exp}).to_string()));
        let lasts =
            |answer| token(&answer, Time::from_micros(1_000_000_000)).map(|it| it.lifetime.duration().as_secs());
        assert_eq!(lasts(json!({"access_token": jwt(1060), "expires_in": 3600})), Some(60));
        assert_eq!(lasts(json!({"access_token": jwt(1060)})), Some(60));
        assert_eq!(lasts(json!({"access_token": jwt(900), "expires_in": "40"})), Some(40));
        assert_eq!(lasts(json!({"access_token": "opaque"})), Some(300));
        assert_eq!(lasts(json!({"access_token": "opaque", "expires_in": 1e300})), Some(86_400));
        assert_eq!(lasts(json!({"access_token": "two\nlines"})), None);
        assert_eq!(lasts(json!(["access_token"])), None);
    }
}
