//! Gets the JSON or YAML documents that describe tools.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use url::Url;
use visor_config::{Resource, parse_yaml};
use visor_engine::Job;

use super::{Web, WebError, WebRequest};

const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone)]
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

impl Web {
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
        let key = request.cache_key();
        let fetch = async {
            let reply = self.send(request.timeout(job.asked_time_limit()), job).await?;
            let document = ApiDocument::parse(&reply.text());
            let document =
                document.ok_or_else(|| reply.unexpected("something other than a JSON or YAML mapping"))?;
            Ok((ApiDocument { url: Some(reply.request.url), ..document }, LIFETIME))
        };
        self.0.documents.get(key, |_| true, fetch).await
    }
}
