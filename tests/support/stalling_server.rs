//! A loopback HTTP server that can leave a request unanswered, without sending even a status line.

use axum::Router;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use tokio::runtime::Runtime;

use super::loopback;

pub struct RequestHead {
    pub uri: Uri,
    pub headers: HeaderMap,
}

pub struct StallingServer {
    pub url: String,
    _runtime: Runtime,
}

impl StallingServer {
    /// Starts a server that replies with what `answer` returns, and never replies if that is `None`.
    pub fn start(answer: impl Fn(&RequestHead) -> Option<Response> + Clone + Send + Sync + 'static) -> Self {
        let handle = move |uri: Uri, headers: HeaderMap, _body: axum::body::Bytes| async move {
            match answer(&RequestHead { uri, headers }) {
                Some(response) => response,
                None => std::future::pending().await,
            }
        };
        let (url, runtime) = loopback::serve(Router::new().fallback(handle));
        Self { url, _runtime: runtime }
    }
}
