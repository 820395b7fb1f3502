//! A fake model server on loopback, with replies that a test chooses. It supports five providers' APIs, and
//! refuses the requests that they would refuse.

mod replies;
mod rules;
mod sigv4;
mod stream;

use std::collections::VecDeque;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::loopback::LoopbackServer;

/// The API of a model provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModelApi {
    Anthropic,
    Gemini,
    Responses,
    Chat,
    Bedrock,
}

impl ModelApi {
    /// Every API that the fake supports.
    pub const ALL: [Self; 5] = [Self::Anthropic, Self::Gemini, Self::Responses, Self::Chat, Self::Bedrock];

    fn of(path: &str) -> Option<Self> {
        match path {
            "/v1/messages" => Some(Self::Anthropic),
            "/v1/responses" => Some(Self::Responses),
            "/v1/chat/completions" => Some(Self::Chat),
            _ if path.starts_with("/v1beta/models/") && path.ends_with(":generateContent") => {
                Some(Self::Gemini)
            }
            _ if path.starts_with("/model/") && path.ends_with("/converse") => Some(Self::Bedrock),
            _ => None,
        }
    }
}

/// What the model does with one request. Strings convert to `Text`, and so does JSON.
#[derive(Clone, Debug)]
pub enum ModelReply {
    Text(String),
    /// Tool calls: a name and arguments for each.
    Calls(Vec<(String, Value)>),
    /// A reply with this text that was cut off by the output limit.
    CutOff(String),
    Refusal,
    /// An HTTP error.
    Error {
        status: u16,
        message: String,
        retry_after: Option<u64>,
    },
    /// A reply with exactly this status and body.
    Raw(u16, String),
    /// The connection breaks in the middle of the reply.
    HangUp,
    /// No reply ever comes.
    Stall,
    /// Waits until this many requests have arrived in total, and then gives the inner reply.
    After(usize, Box<ModelReply>),
}

impl ModelReply {
    /// Returns a reply that calls one tool.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::Calls(vec![(name.to_owned(), arguments)])
    }

    /// Returns an HTTP error with `Retry-After: 0`, so that a retry need not wait.
    pub fn error(status: u16, message: &str) -> Self {
        Self::Error { status, message: message.to_owned(), retry_after: Some(0) }
    }
}

impl From<&str> for ModelReply {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<Value> for ModelReply {
    fn from(value: Value) -> Self {
        Self::Text(value.to_string())
    }
}

/// A request that the server accepted.
#[derive(Clone, Debug)]
pub struct ModelRequest {
    pub api: ModelApi,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

impl ModelRequest {
    /// Returns every string in the body, in order, joined by line breaks.
    pub fn text(&self) -> String {
        let strings: Vec<&str> = rules::nodes(&self.body).into_iter().filter_map(Value::as_str).collect();
        strings.join("\n")
    }

    /// True if the request asks for server-sent events. Only the `claude` and `codex` programs do.
    fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }

    /// True if any string in the request contains `text`.
    pub fn shows(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    /// Returns the names of the tools that the request offers.
    pub fn tools(&self) -> Vec<String> {
        let (list, name) = match self.api {
            ModelApi::Anthropic | ModelApi::Responses => ("/tools", "/name"),
            ModelApi::Chat => ("/tools", "/function/name"),
            ModelApi::Gemini => ("/tools/0/functionDeclarations", "/name"),
            ModelApi::Bedrock => ("/toolConfig/tools", "/toolSpec/name"),
        };
        let tools = self.body.pointer(list).and_then(Value::as_array).into_iter().flatten();
        tools.filter_map(|tool| tool.pointer(name)?.as_str().map(str::to_owned)).collect()
    }

    /// Returns the JSON schema that the request sets for structured output.
    pub fn schema(&self) -> Option<Value> {
        let schema = self.body.pointer(match self.api {
            ModelApi::Anthropic => "/output_config/format/schema",
            ModelApi::Gemini => "/generationConfig/responseJsonSchema",
            ModelApi::Responses => "/text/format/schema",
            ModelApi::Chat => "/response_format/json_schema/schema",
            ModelApi::Bedrock => "/outputConfig/textFormat/structure/jsonSchema/schema",
        })?;
        match self.api {
            ModelApi::Bedrock => serde_json::from_str(schema.as_str()?).ok(),
            _ => Some(schema.clone()),
        }
    }
}

type Responder = Arc<dyn Fn(&ModelRequest) -> ModelReply + Send + Sync>;

struct Script {
    queue: VecDeque<ModelReply>,
    fallback: Responder,
    log: Vec<ModelRequest>,
    needs_key: bool,
    in_flight: usize,
    most_in_flight: usize,
}

struct Shared {
    script: Mutex<Script>,
    arrived: watch::Sender<usize>,
}

/// A server that gives the queued replies in order, and then its fallback reply, which starts as the text
/// `OK`. It stops when dropped.
pub struct FakeModel {
    server: LoopbackServer,
    shared: Arc<Shared>,
}

impl FakeModel {
    /// The key that every API accepts.
    pub const KEY: &str = "fake-model-key-5d1c7e0b93a4";
    /// The AWS key id that SigV4 signatures must use.
    pub const AWS_KEY_ID: &str = "FAKEMODELKEYID";
    /// The AWS secret that SigV4 signatures must use.
    pub const AWS_SECRET: &str = "fake-model-aws-secret-82c4f6";

    /// Starts a server on a free port.
    pub fn start() -> Self {
        let script = Script {
            queue: VecDeque::new(),
            fallback: Arc::new(|_| "OK".into()),
            log: Vec::new(),
            needs_key: true,
            in_flight: 0,
            most_in_flight: 0,
        };
        let shared = Arc::new(Shared { script: Mutex::new(script), arrived: watch::Sender::new(0) });
        let router = axum::Router::new().fallback(handle).with_state(shared.clone());
        Self { server: LoopbackServer::start(router), shared }
    }

    /// Returns the server's URL, with no path.
    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Returns the variables that make Visor use this server through the Chat Completions API.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env_for(ModelApi::Chat)
    }

    /// Returns the variables that make Visor use this server through `api`. For `Responses`, the
    /// configuration must also set `ai.api: responses`.
    pub fn env_for(&self, api: ModelApi) -> Vec<(String, String)> {
        let (v1, v1beta) = (format!("{}/v1", self.url()), format!("{}/v1beta", self.url()));
        let pairs = match api {
            ModelApi::Anthropic => vec![("ANTHROPIC_API_KEY", Self::KEY), ("ANTHROPIC_API_URL", &v1)],
            ModelApi::Gemini => vec![("GOOGLE_API_KEY", Self::KEY), ("GOOGLE_API_URL", &v1beta)],
            ModelApi::Responses | ModelApi::Chat => {
                vec![("OPENAI_API_KEY", Self::KEY), ("OPENAI_API_URL", &v1)]
            }
            ModelApi::Bedrock => vec![
                ("AWS_ACCESS_KEY_ID", Self::AWS_KEY_ID),
                ("AWS_SECRET_ACCESS_KEY", Self::AWS_SECRET),
                ("AWS_REGION", "eu-west-1"),
                ("AWS_EC2_METADATA_DISABLED", "true"),
                ("AWS_BEDROCK_BASE_URL", self.url()),
            ],
        };
        pairs.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Queues a reply.
    pub fn reply(&self, reply: impl Into<ModelReply>) -> &Self {
        self.shared.script.lock().queue.push_back(reply.into());
        self
    }

    /// Sets the reply given whenever the queue is empty.
    pub fn always(&self, reply: impl Into<ModelReply>) -> &Self {
        let reply = reply.into();
        self.respond(move |_| reply.clone())
    }

    /// Sets the function that computes the reply whenever the queue is empty.
    pub fn respond(&self, responder: impl Fn(&ModelRequest) -> ModelReply + Send + Sync + 'static) -> &Self {
        self.shared.script.lock().fallback = Arc::new(responder);
        self
    }

    /// Accepts requests with no credentials, as a local server does.
    pub fn without_key(&self) -> &Self {
        self.shared.script.lock().needs_key = false;
        self
    }

    /// Returns the accepted requests, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.shared.script.lock().log.clone()
    }

    /// True if any request contained `text`.
    pub fn was_shown(&self, text: &str) -> bool {
        self.requests().iter().any(|request| request.shows(text))
    }

    /// Returns the highest number of requests that were waiting for a reply at the same time.
    pub fn most_in_flight(&self) -> usize {
        self.shared.script.lock().most_in_flight
    }
}

async fn handle(State(shared): State<Arc<Shared>>, uri: Uri, headers: HeaderMap, bytes: Bytes) -> Response {
    let Some(api) = ModelApi::of(uri.path()) else {
        return error(ModelApi::Chat, 404, "Unknown endpoint", None);
    };
    let Ok(body) = serde_json::from_slice(&bytes) else {
        return error(api, 400, "The body is not JSON", None);
    };
    let request = ModelRequest { api, path: uri.path().to_owned(), headers, body };
    if shared.script.lock().needs_key && !rules::is_authorised(&request, &bytes) {
        return error(api, 401, "The credentials are not valid", None);
    }
    if let Err(problem) = rules::check(&request) {
        return error(api, 400, &format!("The fake model refuses this request: {problem}"), None);
    }
    let (queued, fallback, serial) = {
        let mut script = shared.script.lock();
        script.log.push(request.clone());
        script.in_flight += 1;
        script.most_in_flight = script.most_in_flight.max(script.in_flight);
        (script.queue.pop_front(), script.fallback.clone(), script.log.len())
    };
    shared.arrived.send_replace(serial);
    let mut reply = queued.unwrap_or_else(|| fallback(&request));
    while let ModelReply::After(count, inner) = reply {
        shared.arrived.subscribe().wait_for(|arrived| *arrived >= count).await.expect("the sender is alive");
        reply = *inner;
    }
    let response = play(&request, reply, serial).await;
    shared.script.lock().in_flight -= 1;
    response
}

async fn play(request: &ModelRequest, reply: ModelReply, serial: usize) -> Response {
    let api = request.api;
    match reply {
        ModelReply::Error { status, message, retry_after } => error(api, status, &message, retry_after),
        ModelReply::Raw(status, body) => (status_code(status), body).into_response(),
        ModelReply::HangUp => {
            let chunks = [Ok("{\"id\": "), Err(std::io::Error::other("hang up"))];
            Body::from_stream(futures::stream::iter(chunks)).into_response()
        }
        ModelReply::Stall => std::future::pending().await,
        reply if request.is_streamed() => {
            let events = stream::events(api, &replies::body(api, &reply, serial));
            ([("content-type", "text/event-stream")], events).into_response()
        }
        reply => axum::Json(replies::body(api, &reply, serial)).into_response(),
    }
}

fn error(api: ModelApi, status: u16, message: &str, retry_after: Option<u64>) -> Response {
    let body = match api {
        ModelApi::Bedrock => json!({ "message": message }),
        ModelApi::Gemini => json!({ "error": { "code": status, "message": message } }),
        _ => json!({ "error": { "type": "api_error", "message": message } }),
    };
    let mut response = (status_code(status), axum::Json(body)).into_response();
    if let Some(seconds) = retry_after {
        response.headers_mut().insert("retry-after", seconds.into());
    }
    response
}

fn status_code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).expect("an HTTP status")
}
