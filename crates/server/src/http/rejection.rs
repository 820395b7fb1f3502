//! The reasons for refusing a request, and the HTTP response for each.

use axum::Json;
use axum::http::header::{ALLOW, CONNECTION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderName, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::json;

use crate::queue::QueueRefusal;

const RETRY_SECONDS: &str = "5";

#[derive(Debug, thiserror::Error)]
pub(super) enum HttpRejection {
    #[error("a webhook must be sent with POST")]
    Method,
    #[error("the body is larger than `max_body_mb`, which is {limit_mb}")]
    TooLarge { limit_mb: usize },
    #[error("the body did not arrive within `body_timeout`, which is {limit_ms} ms")]
    TooSlow { limit_ms: u128 },
    #[error("the body broke off")]
    Broken,
    #[error("the `Authorization: {scheme}` header is missing or wrong")]
    Unauthorized { scheme: &'static str },
    #[error("the request needs `X-Webhook-Signature` or `X-Hub-Signature-256`, as `sha256=<hex>`")]
    Unsigned,
    #[error("the signature does not match the body")]
    WrongSignature,
    #[error("there is no such endpoint")]
    UnknownPath,
    #[error("there is no such run; it may have been pruned")]
    UnknownRun,
    #[error("too many large bodies are arriving at once")]
    Busy,
    #[error(transparent)]
    Queue(#[from] QueueRefusal),
}

impl HttpRejection {
    fn status(&self) -> StatusCode {
        match self {
            Self::Method => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooSlow { .. } => StatusCode::REQUEST_TIMEOUT,
            Self::Broken => StatusCode::BAD_REQUEST,
            Self::Unauthorized { .. } | Self::Unsigned | Self::WrongSignature => StatusCode::UNAUTHORIZED,
            Self::UnknownPath | Self::UnknownRun => StatusCode::NOT_FOUND,
            Self::Queue(QueueRefusal::Full) => StatusCode::TOO_MANY_REQUESTS,
            Self::Queue(QueueRefusal::Unavailable) | Self::Busy => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn header(&self) -> Option<(HeaderName, String)> {
        Some(match self {
            Self::Method => (ALLOW, "POST".to_owned()),
            Self::TooSlow { .. } => (CONNECTION, "close".to_owned()),
            Self::Unauthorized { scheme } => (WWW_AUTHENTICATE, format!("{scheme} realm=\"Visor\"")),
            Self::Queue(_) | Self::Busy => (RETRY_AFTER, RETRY_SECONDS.to_owned()),
            _ => return None,
        })
    }
}

impl IntoResponse for HttpRejection {
    fn into_response(self) -> Response {
        let body = Json(json!({"status": "error", "error": self.to_string()}));
        (self.status(), AppendHeaders(self.header()), body).into_response()
    }
}
