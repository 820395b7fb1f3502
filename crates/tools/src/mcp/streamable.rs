//! The streamable HTTP transport, on which each request has a response of its own.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, sink, stream};
use reqwest::Client;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse as Reply, StreamableHttpResponseLimits,
};
use sse_stream::Sse;
use tokio::sync::mpsc;
use visor_host::OUTPUT_LIMIT;

use super::connection::{McpSession, client, initialize};
use super::fault::ServerFault;
use super::messages::{self, StreamProblems};
use super::remote::message_text;

/// How many times a broken event stream is resumed.
const RESUMPTIONS: usize = 2;

type Headers = HashMap<HeaderName, HeaderValue>;
type Error = StreamableHttpError<reqwest::Error>;

/// An HTTP client for rmcp that records the failures which rmcp itself would only log.
#[derive(Clone)]
pub(super) struct StreamableClient {
    pub(super) http: Client,
    pub(super) problems: Arc<StreamProblems>,
}

impl StreamableClient {
    /// Begins a new session with the server at `url`.
    pub(super) async fn begin(self, url: Arc<str>) -> Result<McpSession, ServerFault> {
        let mut resumption = ExponentialBackoff::default();
        resumption.max_times = Some(RESUMPTIONS);
        let mut config = StreamableHttpClientTransportConfig::with_uri(url);
        config.retry_config = Arc::new(resumption);
        initialize(StreamableHttpClientTransport::with_client(self, config)).await
    }

    /// Uses a session that another client began. Visor neither initializes that session nor ends it.
    pub(super) fn join(self, url: Arc<str>, session: Arc<str>) -> McpSession {
        let problems = self.problems.clone();
        let (replies, mut received) = mpsc::unbounded_channel();
        let requests = sink::unfold(self, move |this, message: ClientJsonRpcMessage| {
            let (url, session, replies) = (url.clone(), session.clone(), replies.clone());
            async move {
                let reply = this.post_message(url, message, Some(session), None, Headers::new()).await?;
                let texts = match reply {
                    Reply::Json(reply, _) => stream::iter([Ok(serde_json::to_string(&reply)?)]).boxed(),
                    Reply::Sse(events, _) => events
                        .map_err(|it| ServerFault::of_transport(&it))
                        .try_filter_map(message_text)
                        .boxed(),
                    _ => stream::empty().boxed(),
                };
                // Sending fails only after the session has closed, when the reply is no longer wanted.
                let _ = replies.send(texts);
                Ok::<_, Error>(this)
            }
        });
        let texts = stream::poll_fn(move |context| received.poll_recv(context)).flatten_unordered(None);
        rmcp::service::serve_directly(client(), (Box::pin(requests), messages::read(texts, problems)), None)
    }
}

impl StreamableHttpClient for StreamableClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Error> {
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_sse_event_size = OUTPUT_LIMIT;
        limits.max_json_response_size = OUTPUT_LIMIT;
        let reply =
            self.http.post_message_with_response_limits(url, message, session, token, headers, limits);
        match reply.await? {
            // rmcp cannot match an error without an id to its request, which would then wait forever.
            Reply::Json(JsonRpcMessage::Error(refusal), _) if refusal.id.is_none() => {
                Err(Error::UnexpectedServerResponse(refusal.error.message))
            }
            Reply::Sse(events, session) => {
                let problems = self.problems.clone();
                let note = move |error: &_| _ = problems.fault.set(ServerFault::of_stream(error));
                Ok(Reply::Sse(events.inspect_err(note).boxed(), session))
            }
            reply => Ok(reply),
        }
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.http.delete_session(url, session, token, headers).await
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, sse_stream::Error>>, Error> {
        self.http
            .get_stream_with_max_sse_event_size(url, session, last_event, token, headers, OUTPUT_LIMIT)
            .await
    }
}
