//! Connects to an MCP server over HTTP. The older `sse` transport is implemented here.

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{Stream, StreamExt, TryStreamExt, sink};
use indexmap::IndexMap;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use reqwest::{Client, Response, redirect};
use rmcp::model::ClientJsonRpcMessage;
use sse_stream::{Sse, SseStream};
use url::Url;
use visor_engine::{Failure, Job};
use visor_host::OUTPUT_LIMIT;

use super::connection::{McpSession, initialize};
use super::fault::ServerFault;
use super::monitor::ServerMonitor;
use super::streamable::StreamableClient;
use super::{failure, messages};
use crate::web::{
    EVENT_STREAM, MAX_REDIRECTS, USER_AGENT, WebError, WebRequest, is_same_host, warn_if_left_empty,
};

/// A header with one of these in its name holds a credential.
const CREDENTIAL_WORDS: [&str; 5] = ["auth", "token", "key", "secret", "cookie"];

/// The URL and the headers of a remote server, with variables expanded.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct RemoteServer {
    pub(super) url: Url,
    is_sse: bool,
    headers: Vec<(HeaderName, HeaderValue)>,
    session_id: Option<Arc<str>>,
    secrets: Vec<String>,
}

impl RemoteServer {
    pub(super) fn new(
        url: &str,
        is_sse: bool,
        headers: &IndexMap<String, String>,
        session_id: Option<&str>,
        job: &Job,
    ) -> Result<Self, Failure> {
        let unusable = |error: WebError| failure(format!("the MCP server cannot be reached: {error}"));
        let mut request = WebRequest::new("POST", &job.env().expand(url)).map_err(unusable)?;
        for (name, value) in headers {
            warn_if_left_empty(job, name, value);
            let value = job.env().expand(value);
            if CREDENTIAL_WORDS.iter().any(|word| name.to_lowercase().contains(word)) {
                job.redactor().add(value.split_whitespace().last().unwrap_or_default());
            }
            request = request.header(name, &value).map_err(unusable)?;
        }
        Ok(Self {
            secrets: request.secrets(),
            headers: request.headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect(),
            url: request.url,
            is_sse,
            session_id: session_id.map(|id| job.env().expand(id).into()),
        })
    }

    pub(super) async fn connect(&self, monitor: &ServerMonitor) -> Result<McpSession, ServerFault> {
        self.secrets.iter().for_each(|secret| monitor.secrets.add(secret));
        let http = Client::builder()
            .user_agent(USER_AGENT)
            .default_headers(self.headers.iter().cloned().collect())
            .redirect(redirect::Policy::custom(within_host));
        let http = http.build().map_err(|error| ServerFault::of_transport(&error))?;
        if self.is_sse {
            return self.listen(http, monitor).await;
        }
        let streamable = StreamableClient { http, problems: monitor.problems.clone() };
        let url = self.url.as_str().into();
        match &self.session_id {
            Some(id) => Ok(streamable.join(url, id.clone())),
            None => streamable.begin(url).await,
        }
    }

    /// Connects over the `sse` transport: all replies arrive on one stream, whose first event gives the URL
    /// for requests.
    async fn listen(&self, http: Client, monitor: &ServerMonitor) -> Result<McpSession, ServerFault> {
        let response = http.get(self.url.clone()).header(ACCEPT, EVENT_STREAM).send().await;
        let response = response.and_then(Response::error_for_status);
        let response = response.map_err(|error| ServerFault::of_transport(&error))?;
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| visor_host::text(kind.as_bytes()));
        if let Some(kind) = kind.filter(|kind| !kind.starts_with(EVENT_STREAM)) {
            return Err(ServerFault::WrongContentType(kind));
        }
        let base = response.url().clone();
        let mut events = events(response).boxed();
        let path = loop {
            let event = events.try_next().await?.ok_or(ServerFault::NoEndpoint)?;
            if event.event.as_deref() == Some("endpoint") {
                break event.data.unwrap_or_default();
            }
        };
        let endpoint = base.join(path.trim()).ok().filter(|endpoint| is_same_host(&base, endpoint));
        let endpoint = endpoint.ok_or(ServerFault::ForeignEndpoint)?;
        let requests = sink::unfold((), move |(), message: ClientJsonRpcMessage| {
            let sent = http.post(endpoint.clone()).json(&message).send();
            async { sent.await?.error_for_status().map(drop) }
        });
        let replies = messages::read(events.try_filter_map(message_text), monitor.problems.clone());
        initialize((Box::pin(requests), replies)).await
    }
}

/// Follows a redirect only within the same host, because every request carries the credentials.
fn within_host(attempt: redirect::Attempt) -> redirect::Action {
    if attempt.previous().len() > MAX_REDIRECTS {
        attempt.error("too many redirects")
    } else if attempt.previous().last().is_some_and(|from| is_same_host(from, attempt.url())) {
        attempt.follow()
    } else {
        let origin = attempt.url().origin().ascii_serialization();
        attempt.error(format!("a redirect to another host, {origin}; if you trust it, use its URL instead"))
    }
}

/// Returns the server-sent events of `response`. An event over the size limit is a fault.
fn events(response: Response) -> impl Stream<Item = Result<Sse, ServerFault>> {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counted = unparsed.clone();
    let bytes = response.bytes_stream().map_err(io::Error::other).and_then(move |chunk| {
        let is_too_large = counted.fetch_add(chunk.len(), Ordering::Relaxed) > OUTPUT_LIMIT;
        ready(if is_too_large { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(chunk) })
    });
    SseStream::from_bytes_stream(bytes).map(move |event| match unparsed.swap(0, Ordering::Relaxed) {
        size if size > OUTPUT_LIMIT => Err(ServerFault::TooMuchOutput),
        _ => event.map_err(ServerFault::BadEventStream),
    })
}

/// Returns the data of `event` if it carries a JSON-RPC message.
pub(super) async fn message_text(event: Sse) -> Result<Option<String>, ServerFault> {
    Ok(if event.event.is_none_or(|name| name == "message") { event.data } else { None })
}
