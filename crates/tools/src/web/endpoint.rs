//! Turns a tool's arguments into a request, for OpenAPI operations and UTCP call templates.

use std::time::Duration;

use visor_config::RateLimit;
use visor_engine::Job;

use super::{Web, WebCredential, WebError, WebReply, WebRequest, fill_placeholders};
use crate::Arguments;
use crate::json::plain_text;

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
}

impl Endpoint {
    pub(crate) async fn call(&self, web: &Web, args: Arguments, job: &Job) -> Result<WebReply, WebError> {
        web.send(self.request(args, job)?, job).await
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
