//! What caused a run, and who.

use std::sync::Arc;

use serde_json::Value;

/// What caused the run.
#[derive(Debug, Clone, Default)]
pub struct Trigger {
    /// What happened to the pull request or issue, such as `synchronize`.
    pub action: Option<String>,
    /// `owner/name` on GitHub.
    pub repository: Option<String>,
    /// The address under which files at the reviewed commit are shown: `SERVER/owner/name/blob/SHA`.
    pub blob_url: Option<String>,
    /// The comment that asked for the run.
    pub comment: Option<Comment>,
    /// The text of `--message`.
    pub message: Option<String>,
    /// What templates see as `event.payload`; null if the run did not start from a GitHub event.
    pub payload: Arc<Value>,
    /// What templates see as `event.issue`; null if there is none.
    pub issue: Value,
    /// What templates see as `event.pullRequest`; null if there is none.
    pub pull_request: Value,
    /// The webhook that `http_input` steps receive.
    pub delivery: Option<Delivery>,
    /// Whom the permission helpers describe.
    pub author: Author,
}

/// A webhook, as it was received.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// The path that it was sent to.
    pub endpoint: String,
    /// The body; see [`Delivery::parse_body`].
    pub webhook: Arc<Value>,
    /// The headers by their lower-case names, without credentials.
    pub headers: Arc<Value>,
    /// When it arrived, in RFC 3339.
    pub timestamp: String,
}

impl Delivery {
    /// The JSON in `body`, or else its text.
    pub fn parse_body(body: &[u8]) -> Value {
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
        serde_json::from_slice(body).unwrap_or_else(|_| String::from_utf8_lossy(body).into())
    }
}

/// The standing of the pull request's or issue's author; never a commenter's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Author {
    /// The person at the keyboard, who counts as the owner.
    #[default]
    Local,
    /// GitHub's `author_association`, such as `MEMBER`.
    Association(String),
    /// Nothing is known, so nothing is granted.
    Unknown,
}

/// A comment in the thread of a pull request or an issue.
#[derive(Debug, Clone, Default)]
pub struct Comment {
    /// Its writer's login.
    pub author: String,
    /// Its Markdown.
    pub body: String,
    /// When it was written, in RFC 3339.
    pub created_at: String,
}
