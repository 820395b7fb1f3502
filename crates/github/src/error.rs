//! What can go wrong with a request, and whether trying again can help.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use serde_json::Value;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{request}: {detail}")]
pub struct Error {
    /// The request's method and path.
    pub request: String,
    pub kind: ErrorKind,
    /// The cause, in GitHub's words where it gave any.
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// There was no reply, a truncated one, or a server error. A write may still have taken effect.
    Unavailable,
    /// The primary or the secondary rate limit was hit. It has the wait that GitHub asked for, if any.
    RateLimited(Option<Duration>),
    /// The credentials are malformed, wrong or expired.
    Unauthorized,
    /// The token lacks a permission.
    Forbidden,
    /// The resource does not exist, or the token may not see it.
    NotFound,
    TooLarge,
    /// The request was refused as invalid, or the reply was not what the API documents.
    Invalid,
}

impl Error {
    pub(crate) fn new(request: impl ToString, kind: ErrorKind, detail: impl ToString) -> Self {
        Self { request: request.to_string(), kind, detail: detail.to_string() }
    }

    /// True if the token lacks a permission, which GitHub reports as 403 or as 404.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, ErrorKind::Forbidden | ErrorKind::NotFound)
    }

    /// Classifies a reply whose status is no success. `now` is in seconds since the epoch.
    pub(crate) fn from_reply(
        request: impl ToString,
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        now: u64,
    ) -> Self {
        let message = explanation(body).or(status.canonical_reason().map(String::from)).unwrap_or_default();
        let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
        let until_reset = || match number("x-ratelimit-remaining") {
            Some(0) => number("x-ratelimit-reset").map(|reset| reset.saturating_sub(now) + 1),
            _ => None,
        };
        let wait = number("retry-after").or_else(until_reset).map(Duration::from_secs);
        let kind = match status.as_u16() {
            429 => ErrorKind::RateLimited(wait),
            403 if wait.is_some() || message.to_lowercase().contains("rate limit") => {
                ErrorKind::RateLimited(wait)
            }
            401 => ErrorKind::Unauthorized,
            403 => ErrorKind::Forbidden,
            404 | 410 => ErrorKind::NotFound,
            408 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::Invalid,
        };
        Self::new(request, kind, format!("GitHub answered {}, {message}", status.as_u16()))
    }
}

/// Returns the message in an error reply, with its first validation error if it has one.
fn explanation(body: &[u8]) -> Option<String> {
    let reply: Value = serde_json::from_slice(body).ok()?;
    let message = reply["message"].as_str()?;
    let first = &reply["errors"][0];
    Some(match first["message"].as_str().or(first.as_str()) {
        Some(detail) => format!("{message} ({detail})"),
        None => message.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(status: u16, headers: &[(&'static str, &str)], message: &str) -> ErrorKind {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let body = serde_json::json!({ "message": message }).to_string();
        Error::from_reply("GET /", status.try_into().unwrap(), &headers.collect(), body.as_bytes(), 1000).kind
    }

    fn limited(seconds: u64) -> ErrorKind {
        ErrorKind::RateLimited(Some(Duration::from_secs(seconds)))
    }

    #[test]
    fn a_403_is_a_rate_limit_only_when_its_headers_or_message_say_so() {
        let quota_left = [("x-ratelimit-remaining", "12"), ("x-ratelimit-reset", "1030")];
        let quota_spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1030")];
        assert_eq!(kind(403, &quota_left, "Resource not accessible"), ErrorKind::Forbidden);
        assert_eq!(kind(403, &quota_spent, "Slow down"), limited(31));
        assert_eq!(kind(403, &[("retry-after", "3"), quota_spent[0], quota_spent[1]], ""), limited(3));
        assert_eq!(kind(403, &quota_left, "A secondary rate limit"), ErrorKind::RateLimited(None));
        assert_eq!(kind(429, &[], ""), ErrorKind::RateLimited(None));
    }

    #[test]
    fn server_errors_are_transient_and_validation_errors_are_not() {
        assert_eq!(kind(502, &[], ""), ErrorKind::Unavailable);
        assert_eq!(kind(408, &[], ""), ErrorKind::Unavailable);
        assert_eq!(kind(422, &[], ""), ErrorKind::Invalid);
    }

    #[test]
    fn the_message_names_the_request_and_the_validation_error() {
        let body = br#"{"message":"Validation Failed","errors":[{"message":"Body is too long"}]}"#;
        let error =
            Error::from_reply("POST /x", StatusCode::UNPROCESSABLE_ENTITY, &HeaderMap::new(), body, 0);
        assert_eq!(error.to_string(), "POST /x: GitHub answered 422, Validation Failed (Body is too long)");
    }
}
