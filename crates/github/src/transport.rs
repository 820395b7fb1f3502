//! Sends requests through octocrab, retries those that fail, and keeps within the rate limits.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use http::header::{ACCEPT, AUTHORIZATION, LINK, USER_AGENT};
use http::{HeaderMap, Method, StatusCode};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;
use visor_host::{OUTPUT_LIMIT, Secret, read_body, root_cause};

use crate::{Error, ErrorKind, RetryPolicy};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// After this many POSTs in a minute, each waits a second, to stay within GitHub's limit of 80 a minute.
const BURST: usize = 70;

pub(crate) fn epoch_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

pub(crate) struct ApiRequest {
    pub method: Method,
    /// A path below the API's root, or a whole URL.
    pub target: String,
    pub body: Option<Value>,
    pub accept: &'static str,
}

impl ApiRequest {
    pub fn new(method: Method, target: impl Into<String>) -> Self {
        Self { method, target: target.into(), body: None, accept: "application/vnd.github+json" }
    }

    pub fn get(target: impl Into<String>) -> Self {
        Self::new(Method::GET, target)
    }

    pub fn post(target: impl Into<String>, body: Value) -> Self {
        Self { body: Some(body), ..Self::new(Method::POST, target) }
    }

    pub fn patch(target: impl Into<String>, body: Value) -> Self {
        Self { body: Some(body), ..Self::new(Method::PATCH, target) }
    }
}

impl fmt::Display for ApiRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.target.split('?').next().unwrap_or_default())
    }
}

pub(crate) struct ApiReply {
    request: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl ApiReply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let body: &[u8] = if self.body.is_empty() { b"null" } else { &self.body };
        serde_json::from_slice(body).map_err(|error| {
            // Text that is not JSON, such as a proxy's error page, is retried. JSON of a wrong shape is not.
            let kind = if error.is_data() { ErrorKind::Invalid } else { ErrorKind::Unavailable };
            Error::new(&self.request, kind, format!("the reply is not what the API documents: {error}"))
        })
    }

    /// Returns the next page without its host, so that a `Link` header cannot send the token elsewhere.
    pub fn next_page(&self) -> Option<String> {
        let links = self.headers.get(LINK)?.to_str().ok()?;
        let link = links.split(',').find(|link| link.contains("rel=\"next\""))?;
        let uri: http::Uri = link.split_once('<')?.1.split_once('>')?.0.parse().ok()?;
        Some(uri.path_and_query()?.to_string())
    }
}

#[derive(Default)]
struct RequestPacer {
    paused_until: Option<Instant>,
    recent_posts: VecDeque<Instant>,
}

/// Answers a [`Client`](crate::Client)'s requests in memory, so that `visor test` sends nothing to GitHub.
#[async_trait]
pub trait Responder: Send + Sync {
    /// Returns the reply's status and body. `target` is a path below the API's root, with its query.
    async fn respond(&self, method: &str, target: &str, body: Option<&Value>) -> (u16, Value);
}

enum ApiBackend {
    Http(Box<Octocrab>),
    Local(Arc<dyn Responder>),
}

pub(crate) struct ApiTransport {
    backend: ApiBackend,
    policy: RetryPolicy,
    pacer: Mutex<RequestPacer>,
}

impl ApiTransport {
    pub fn new(api_url: &str, policy: RetryPolicy) -> Result<Self, Error> {
        let invalid = |error: &dyn std::error::Error| {
            Error::new(format!("connecting to {api_url}"), ErrorKind::Invalid, root_cause(error))
        };
        // reqwest is used for its proxy support. Redirects are left to octocrab, which can send a body again.
        let http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(|error| invalid(&error))?;
        let url = reqwest::Url::parse(api_url).map_err(|error| invalid(&error))?;
        let octocrab = Octocrab::builder()
            .add_retry_config(RetryConfig::None)
            .add_header(USER_AGENT, concat!("visor/", env!("CARGO_PKG_VERSION")).to_owned())
            .base_uri(url.as_str())
            .and_then(|builder| builder.build_with_reqwest(http))
            .map_err(|error| invalid(&error))?;
        Ok(Self { backend: ApiBackend::Http(Box::new(octocrab)), policy, pacer: Mutex::default() })
    }

    pub fn local(responder: Arc<dyn Responder>) -> Self {
        let policy = RetryPolicy { attempts: 1, ..RetryPolicy::default() };
        Self { backend: ApiBackend::Local(responder), policy, pacer: Mutex::default() }
    }

    /// Runs `attempt` until it succeeds or the policy gives up. Its argument is true if an earlier attempt
    /// may have taken effect.
    pub async fn with_retries<T, F>(&self, attempt: impl Fn(bool) -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let mut failures = 0;
        let mut may_have_landed = false;
        loop {
            let error = match attempt(may_have_landed).await {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            failures += 1;
            let Some(wait) = self.policy.wait_after(error.kind, failures) else { return Err(error) };
            if let ErrorKind::RateLimited(_) = error.kind {
                // A rate-limited request had no effect, so it can be repeated. Others must wait too.
                tracing::warn!("GitHub's rate limit was reached; waiting {wait:?}");
                let mut pacer = self.pacer.lock().await;
                pacer.paused_until = pacer.paused_until.max(Some(Instant::now() + wait));
            } else {
                tracing::info!("{error}; trying again in {wait:?}");
                may_have_landed = true;
                sleep(wait).await;
            }
        }
    }

    pub async fn send(&self, request: &ApiRequest, token: &Secret) -> Result<ApiReply, Error> {
        let (status, headers, body) = match &self.backend {
            ApiBackend::Http(octocrab) => {
                self.wait_for_turn(&request.method).await;
                Self::exchange(octocrab, request, token).await?
            }
            ApiBackend::Local(responder) => {
                let ApiRequest { method, target, body, .. } = request;
                let (status, body) = responder.respond(method.as_str(), target, body.as_ref()).await;
                let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
                (status, HeaderMap::new(), body.to_string().into_bytes())
            }
        };
        tracing::debug!("{request}: {status}");
        if !status.is_success() {
            return Err(Error::from_reply(request, status, &headers, &body, epoch_seconds()));
        }
        Ok(ApiReply { request: request.to_string(), headers, body })
    }

    async fn exchange(
        octocrab: &Octocrab,
        request: &ApiRequest,
        token: &Secret,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>), Error> {
        let failure = |kind, error: &dyn std::error::Error| Error::new(request, kind, root_cause(error));
        let mut builder = http::Request::builder()
            .method(request.method.clone())
            .uri(&request.target)
            .header(ACCEPT, request.accept);
        if !token.expose().is_empty() {
            builder = builder.header(AUTHORIZATION, format!("Bearer {}", token.expose()));
        }
        let prepared = octocrab.build_request(builder, request.body.as_ref());
        let prepared = prepared.map_err(|error| failure(ErrorKind::Invalid, &error))?;
        // octocrab's log is silenced, because it calls each 5xx an error although a retry usually succeeds.
        let response = octocrab.execute(prepared).with_subscriber(NoSubscriber::new()).await;
        let response = response.map_err(|error| failure(ErrorKind::Unavailable, &error))?;

        let mut response = reqwest::Response::from(response.map(reqwest::Body::wrap));
        let status = response.status();
        let headers = std::mem::take(response.headers_mut());
        match read_body(response.bytes_stream(), OUTPUT_LIMIT).await {
            Ok(Some(body)) => Ok((status, headers, body)),
            Ok(None) => {
                let detail = format!("the reply is over the limit of {} MB", OUTPUT_LIMIT >> 20);
                Err(Error::new(request, ErrorKind::TooLarge, detail))
            }
            Err(error) => Err(failure(ErrorKind::Unavailable, &error)),
        }
    }

    /// Waits until the rate limits allow a request. The lock stays held, so that other requests wait in line.
    async fn wait_for_turn(&self, method: &Method) {
        let mut pacer = self.pacer.lock().await;
        if let Some(until) = pacer.paused_until.take() {
            sleep_until(until).await;
        }
        if method == Method::POST {
            pacer.recent_posts.retain(|sent| sent.elapsed() < Duration::from_secs(60));
            if pacer.recent_posts.len() >= BURST {
                sleep(Duration::from_secs(1)).await;
            }
            pacer.recent_posts.push_back(Instant::now());
        }
    }
}
