//! Which of S3's failures are worth another try, and what to say of them.

use object_store::client::HttpError;
use object_store::{Error, RetryError};

use crate::runtime::Fault;

/// S3 can give these under any status, even 200.
const PASSING_CODES: &[&str] =
    &["InternalError", "OperationAborted", "RequestTimeout", "ServiceUnavailable", "SlowDown"];
const WRONG_REGION_CODES: &[&str] =
    &["AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion"];
const SET_THE_REGION: &str = "set AWS_REGION to the bucket's region";

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The code and message of S3's answer. The rest can echo the signed request, session token included.
fn complaint(error: &str) -> Option<(&str, &str)> {
    let in_xml = || Some((between(error, "<Code>", "<")?, between(error, "<Message>", "<").unwrap_or_default()));
    // A refusal to delete comes for each key, and the client passes it on in words alone.
    let of_a_key = || {
        let (message, code) =
            error.split_once("request failed for key ")?.1.split_once(": ")?.1.rsplit_once(" (code: ")?;
        Some((code.trim_end_matches(')'), message))
    };
    in_xml().or_else(of_a_key)
}

/// Only a lost connection and a busy server pass. Anything else would fail again, for ever.
pub fn fault(error: Error) -> Fault {
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    if chain.clone().any(|error| error.is::<HttpError>()) {
        return Fault::of_connection(&error);
    }
    let status = chain.clone().find_map(|error| error.downcast_ref::<RetryError>()?.status());
    let is_busy = status.is_some_and(|status| matches!(status.as_u16(), 408 | 409 | 429 | 500 | 502..));
    let whole = error.to_string();
    let (cause, passes) = match (complaint(&whole), status) {
        (Some((code, message)), _) if WRONG_REGION_CODES.contains(&code) => {
            (format!("{code}: {message}; {SET_THE_REGION}"), false)
        }
        (Some((code, message)), _) => (format!("{code}: {message}"), is_busy || PASSING_CODES.contains(&code)),
        (None, Some(status)) => (status.to_string(), is_busy),
        _ if whole.contains("redirect without LOCATION") => {
            (format!("the bucket is in another region; {SET_THE_REGION}"), false)
        }
        _ => (Fault::passing(&error).into_cause(), false),
    };
    if passes { Fault::Passing(cause) } else { Fault::Lasting(cause) }
}

/// S3 does not say which right it has denied.
pub fn needing(right: &str) -> impl Fn(Fault) -> Fault {
    move |fault| match fault {
        Fault::Lasting(cause) if cause.starts_with("AccessDenied") => {
            Fault::Lasting(format!("{cause} (it needs {right})"))
        }
        other => other,
    }
}
