//! The HTTP client that steps and tools share.

mod credential;
mod endpoint;
mod error;
mod rate_limit;
mod redirect;
mod reply;
mod request;
mod template;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use serde_json::Value;
use url::Url;
use visor_config::{Resource, parse_yaml};
use visor_engine::{Job, LogLevel};

pub use self::credential::WebCredential;
pub(crate) use self::endpoint::Endpoint;
pub use self::error::WebError;
use self::rate_limit::RequestLimiter;
pub(crate) use self::redirect::is_same_host;
pub use self::reply::WebReply;
pub use self::request::{WebRequest, fill_placeholders, join_url};
pub(crate) use self::template::warn_if_left_empty;
pub use self::template::{fill, fill_headers, fill_json};

pub(crate) const MAX_REDIRECTS: usize = 10;
pub(crate) const EVENT_STREAM: &str = "text/event-stream";
pub(crate) const USER_AGENT: &str = concat!("visor/", env!("CARGO_PKG_VERSION"));
const DOCUMENT_LIFETIME: Duration = Duration::from_secs(300);

/// Sends HTTP requests. Clones share their connections, rate limits and tokens.
#[derive(Clone, Default)]
pub struct Web(Arc<WebState>);

#[derive(Default)]
struct WebState {
    /// The client is built on first use, because building it loads the system's certificates.
    client: OnceLock<reqwest::Result<Client>>,
    limiter: RequestLimiter,
    tokens: ExpiringCache<String>,
    documents: ExpiringCache<ApiDocument>,
}

impl Web {
    /// Returns the underlying client. It follows no redirects, because the `redirect` module does that.
    fn client(&self) -> Result<&Client, WebError> {
        let build = || Client::builder().user_agent(USER_AGENT).redirect(Policy::none()).build();
        let client = self.0.client.get_or_init(build).as_ref();
        client.map_err(|error| WebError::Setup(visor_host::root_cause(error)))
    }

    /// Sends `request`. Any status but 2xx is an error.
    pub async fn send(&self, request: WebRequest, job: &Job) -> Result<WebReply, WebError> {
        self.send_any_status(request, job).await?.successful()
    }

    /// Sends `request`, and returns the reply whatever its status.
    pub async fn send_any_status(&self, request: WebRequest, job: &Job) -> Result<WebReply, WebError> {
        let Some(oauth) = &request.oauth else { return self.with_retries(&request, job).await };
        let signed = |token: &str| request.clone().with_credential(&WebCredential::Bearer(token.into()), job);
        let token = self.oauth_token(oauth, None, job).await?;
        let reply = self.with_retries(&signed(&token)?, job).await?;
        if reply.status != StatusCode::UNAUTHORIZED {
            return Ok(reply);
        }
        let renewed = self.oauth_token(oauth, Some(&token), job).await?;
        self.with_retries(&signed(&renewed)?, job).await
    }

    /// Loads the document that the configuration gives inline, by path or by URL.
    pub async fn resource(&self, resource: &Resource, job: &Job) -> Result<ApiDocument, WebError> {
        match resource {
            Resource::Json(json) => Ok(ApiDocument { json: json.clone(), url: None }),
            Resource::Url(url) => self.document(WebRequest::new("GET", &job.env().expand(url))?, job).await,
            Resource::Unavailable(problem) => Err(WebError::Unavailable(problem.clone())),
            Resource::Path(path) => {
                let text = job.context().read_file(path);
                let text = text.map_err(|error| WebError::Unavailable(error.to_string()))?;
                ApiDocument::parse(&text).ok_or_else(|| WebError::NotAMapping(path.clone()))
            }
        }
    }

    /// Fetches a document with `request`. It is cached for five minutes.
    pub async fn document(&self, request: WebRequest, job: &Job) -> Result<ApiDocument, WebError> {
        let WebRequest { method, url, headers, body, oauth, .. } = &request;
        let key = format!("{:?}", (method, url.as_str(), headers, body, oauth));
        let fetch = async {
            let reply = self.send(request.timeout(job.asked_time_limit()), job).await?;
            let document = ApiDocument::parse(&reply.text());
            let document =
                document.ok_or_else(|| reply.unexpected("something other than a JSON or YAML mapping"))?;
            Ok((ApiDocument { url: Some(reply.request.url), ..document }, DOCUMENT_LIFETIME))
        };
        self.0.documents.get(key, |_| true, fetch).await
    }

    async fn with_retries(&self, request: &WebRequest, job: &Job) -> Result<WebReply, WebError> {
        let mut retries = 0;
        loop {
            if let Some(limit) = &request.rate_limit {
                self.0.limiter.wait_turn(limit, &request.url).await;
            }
            let timed_out = |_| WebError::Timeout { target: request.target(), limit: request.timeout };
            let reply = tokio::time::timeout(request.timeout, self.with_redirects(request, job));
            let reply = reply.await.map_err(timed_out)??;
            let wait = rate_limit::retry_wait(request.rate_limit.as_ref(), &reply, retries);
            let fits_time_limit = |wait: &Duration| job.asked_time_limit().is_none_or(|limit| *wait < limit);
            let Some(wait) = wait.filter(fits_time_limit) else { return Ok(reply) };
            let (target, status, millis) = (request.target(), reply.status, wait.as_millis());
            job.log(LogLevel::Info, &format!("{target} answered {status}; trying again in {millis} ms"));
            tokio::time::sleep(wait).await;
            retries += 1;
        }
    }

    async fn with_redirects(&self, original: &WebRequest, job: &Job) -> Result<WebReply, WebError> {
        let mut request = original.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut builder = self.client()?.request(request.method.clone(), request.url.clone());
            if let Some(body) = &request.body {
                builder = builder.body(body.clone());
            }
            let sent = builder.headers(request.headers.clone()).send().await;
            let response = sent.map_err(|error| WebError::connection(&request, error))?;
            match redirect::next(&request, &response)? {
                Some(next) => request = next,
                None => return WebReply::read(response, request, original, job).await,
            }
        }
        Err(original.bad_reply(format!("more than {MAX_REDIRECTS} redirects")))
    }
}

/// A JSON or YAML document that describes tools.
#[derive(Clone, Default)]
pub struct ApiDocument {
    pub json: Arc<Value>,
    /// The URL that the document was fetched from. A document without one is trusted like the configuration.
    pub url: Option<Url>,
}

impl ApiDocument {
    /// Parses `text` as JSON or YAML. Returns `None` unless it holds a mapping.
    pub fn parse(text: &str) -> Option<Self> {
        let json =
            serde_json::from_str(text).ok().or_else(|| parse_yaml(text).ok()).filter(Value::is_object)?;
        Some(Self { json: Arc::new(json), url: None })
    }
}

/// A value, when it was fetched, and its lifetime. Callers wait on the lock while one of them fetches.
type Slot<V> = Arc<tokio::sync::Mutex<Option<(V, Instant, Duration)>>>;

/// Keeps fetched values until they expire, so that concurrent steps fetch each one only once.
#[derive(Default)]
struct ExpiringCache<V>(Mutex<HashMap<String, Slot<V>>>);

impl<V: Clone> ExpiringCache<V> {
    /// Returns the cached value if it is fresh and usable, or else caches what `fetch` returns.
    async fn get(
        &self,
        key: String,
        is_usable: impl Fn(&V) -> bool,
        fetch: impl Future<Output = Result<(V, Duration), WebError>>,
    ) -> Result<V, WebError> {
        let slot = self.0.lock().entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some((value, since, lifetime)) = &*slot
            && since.elapsed() < *lifetime
            && is_usable(value)
        {
            return Ok(value.clone());
        }
        let since = Instant::now();
        let (value, lifetime) = fetch.await?;
        *slot = Some((value.clone(), since, lifetime));
        Ok(value)
    }
}
