//! Why a request failed. Messages show only a URL's origin, because a webhook's path is often its password.

use std::time::Duration;

use reqwest::StatusCode;
use visor_engine::{Failure, FailureKind, StepError};
use visor_host::root_cause;

use super::WebRequest;

/// A request that could not be made, or that failed. `target` is the request's method and origin.
#[derive(Debug, thiserror::Error)]
pub enum WebError {
    #[error("cannot set up HTTP: {0}")]
    Setup(String),
    #[error("`{0}` is not an HTTP method")]
    InvalidMethod(String),
    #[error("`method` must be GET, HEAD, POST, PUT, PATCH or DELETE")]
    MethodNotAllowed,
    #[error("`{0}` cannot be sent as a header")]
    InvalidHeader(String),
    #[error("the URL is empty; is a variable that it names unset?")]
    EmptyUrl,
    #[error("the URL does not start with http:// or https://; is a variable that it names unset?")]
    NotHttp,
    #[error("the URL is not valid: {0}")]
    InvalidUrl(url::ParseError),
    #[error("the path leads out of the base URL")]
    OutsideBaseUrl,
    #[error("`{{{0}}}` needs a value other than ``, `.` or `..`")]
    InvalidPlaceholder(String),
    #[error("multipart bodies are not supported")]
    Multipart,
    #[error("the credential is empty; is its variable unset?")]
    EmptyCredential,
    #[error("`client_id` or `client_secret` is empty; is its variable unset?")]
    EmptyOAuthClient,
    /// A document's file could not be read, for the reason given.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0} does not hold a JSON or YAML mapping")]
    NotAMapping(String),
    #[error("{target} failed: {cause}")]
    Connection { target: String, cause: String },
    #[error("{target} timed out after {} ms; set `timeout` to allow longer", limit.as_millis())]
    Timeout { target: String, limit: Duration },
    #[error("{target} answered {status}{detail}")]
    Status { target: String, status: StatusCode, detail: String },
    #[error("{target} answered with {problem}")]
    BadReply { target: String, problem: String },
    #[error("cannot get an OAuth2 token: {0}")]
    Token(Box<WebError>),
}

impl WebError {
    pub(super) fn connection(request: &WebRequest, error: reqwest::Error) -> Self {
        Self::Connection { target: request.target(), cause: root_cause(&error.without_url()) }
    }

    pub fn has_status(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Status { status, .. } if codes.contains(&status.as_u16()))
    }

    /// Converts the error into a step's failure with the rule id `rule`, such as `a2a/error`. A timeout gets
    /// the rule id `a2a/timeout` instead.
    pub fn into_step_error(self, rule: &str) -> StepError {
        let Self::Timeout { .. } = self else { return StepError::execution(rule, self.to_string()) };
        let family = rule.split_once('/').map_or(rule, |(family, _)| family);
        Failure::new(FailureKind::Timeout, format!("{family}/timeout"), self.to_string()).into()
    }
}
