//! Lets `visor test` answer requests in memory, so that nothing is sent to GitHub.

use async_trait::async_trait;
use serde_json::Value;

/// Answers a [`Client`](crate::Client)'s requests in GitHub's place.
#[async_trait]
pub trait Responder: Send + Sync {
    /// Returns the reply's status and body. `target` is a path below the API's root, with its query.
    async fn respond(&self, method: &str, target: &str, body: Option<&Value>) -> (u16, Value);
}
