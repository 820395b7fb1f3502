//! Turns a tool's arguments into an HTTP request, for OpenAPI and UTCP tools.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use visor_config::RateLimit;
use visor_engine::{Job, StepError};

use super::{WebCredential, WebError, WebReply, WebRequest, fill_placeholders};
use crate::json::plain_text;
use crate::toolbox::ToolHandler;
use crate::{Arguments, Tools};

/// Describes where in a request each of a tool's arguments goes. Any argument not listed goes into the query.
#[derive(Clone, Default)]
pub(crate) struct Endpoint {
    pub(crate) method: String,
    /// The URL, with a `{name}` placeholder for each argument that goes into it.
    pub(crate) url: String,
    pub(crate) header_arguments: Vec<String>,
    pub(crate) cookie_arguments: Vec<String>,
    pub(crate) body_argument: Option<String>,
    pub(crate) content_type: Option<String>,
    /// Fixed headers. Like the credentials, they override arguments of the same name.
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) credentials: Vec<WebCredential>,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) timeout: Option<Duration>,
    /// The rule id under which a failed call is reported.
    pub(crate) rule: &'static str,
}

#[async_trait]
impl ToolHandler for Endpoint {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        self.send(args, job).await?.value().map_err(|error| error.into_step_error(self.rule))
    }
}

impl Endpoint {
    pub(crate) async fn send(&self, args: Arguments, job: &Job) -> Result<WebReply, StepError> {
        let failed = |error: WebError| error.into_step_error(self.rule);
        Tools::of(job)?.web.send(self.request(args, job).map_err(failed)?, job).await.map_err(failed)
    }

    pub(crate) fn request(&self, mut args: Arguments, job: &Job) -> Result<WebRequest, WebError> {
        let mut request = WebRequest::new(&self.method, &fill_placeholders(&self.url, &mut args)?)?;
        let mut take = |name: &String| args.shift_remove(name).filter(|value| !value.is_null());
        let body = self.body_argument.as_ref().and_then(&mut take);
        if let (Some(_), Some(content_type)) = (&body, &self.content_type) {
            request = request.header("content-type", content_type)?;
        }
        for name in &self.header_arguments {
            if let Some(value) = take(name) {
                request = request.header(name, &plain_text(&value))?;
            }
        }
        request = request.headers(&self.headers)?;
        for name in &self.cookie_arguments {
            if let Some(value) = take(name) {
                request = request.cookie(name, &plain_text(&value))?;
            }
        }
        for credential in &self.credentials {
            if let WebCredential::Query(name, _) = credential {
                take(name);
            }
            request = request.with_credential(credential, job)?;
        }
        request = args.iter().fold(request, |request, (name, value)| request.query(name, value));
        if let Some(body) = &body {
            if request.content_type().is_some_and(|name| name.starts_with("multipart/")) {
                return Err(WebError::Multipart);
            }
            request = request.encoded(body);
        }
        Ok(request.rate_limit(self.rate_limit.as_ref()).timeout(self.timeout))
    }
}
