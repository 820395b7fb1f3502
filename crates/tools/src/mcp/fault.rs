//! The ways in which an MCP server can fail.

use std::error::Error;
use std::time::Duration;

use rmcp::transport::streamable_http_client::StreamableHttpError;
use visor_engine::{Failure, FailureKind};
use visor_host::{ProcessError, root_cause};

/// What a server did wrong. Each message completes a sentence that starts with "the MCP server".
#[derive(Debug, thiserror::Error)]
pub(super) enum ServerFault {
    #[error("was not found; {hint}")]
    NotFound { hint: &'static str },
    #[error("did not start: {0}")]
    NotStarted(ProcessError),
    #[error("cannot be read: {0}")]
    Unreadable(std::io::Error),
    #[error("exited with code {0}")]
    Exited(i32),
    #[error("closed the connection")]
    Closed,
    #[error("refused to begin: {0}")]
    RefusedSession(String),
    #[error("refused the credentials; check `headers`")]
    Unauthorized,
    #[error("answered {0}")]
    Status(reqwest::StatusCode),
    #[error("failed: {0}")]
    Transport(String),
    #[error("gave an answer that cannot be used: {0}")]
    BadAnswer(String),
    #[error("sent more than the limit of 64 MB")]
    TooMuchOutput,
    #[error("sent more than {0} lines without a message")]
    TooManyStrayLines(usize),
    #[error("answered with {0} rather than an event stream")]
    WrongContentType(String),
    #[error("gave no usable event stream: {}", root_cause(.0))]
    BadEventStream(sse_stream::Error),
    #[error("named no endpoint; if it speaks streamable HTTP, use `transport: http`")]
    NoEndpoint,
    #[error("named an endpoint on another host, where no request is sent")]
    ForeignEndpoint,
}

impl ServerFault {
    /// Classifies an error in a stream of server-sent events, as read by the MCP library, rmcp.
    pub(super) fn of_stream(error: &sse_stream::Error) -> Self {
        // The text is the only way to recognise the size error, because rmcp does not export its type.
        let is_too_large = error.to_string().contains("exceeded the maximum size");
        if is_too_large { Self::TooMuchOutput } else { Self::of_transport(error) }
    }

    /// Classifies an HTTP error from the MCP library (rmcp) or the HTTP client (reqwest).
    pub(super) fn of_transport(error: &(dyn Error + 'static)) -> Self {
        match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::Client(inner)) => Self::of_transport(inner),
            Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
                Self::Unauthorized
            }
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => Self::TooMuchOutput,
            _ => match error.downcast_ref().and_then(reqwest::Error::status) {
                Some(status) => Self::Status(status),
                None => Self::Transport(root_cause(error)),
            },
        }
    }
}

/// Makes the failure for a server or tool, called `subject` in the message, that did not answer in time.
pub fn timed_out(subject: &str, limit: Duration) -> Failure {
    let message = format!("{subject} did not answer within {} s", limit.as_secs_f64());
    Failure::new(FailureKind::Timeout, "mcp/timeout", message)
}
