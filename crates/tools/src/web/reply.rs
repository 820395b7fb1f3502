//! An HTTP reply whose body has been read, within the size limit.

use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use visor_engine::Job;
use visor_host::{OUTPUT_LIMIT, Redactor};

use super::{WebError, WebRequest};
use crate::json::structure_or_text;

const QUOTED_CHARS: usize = 300;

pub struct WebReply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// The request that got this reply, which is the last one if there were redirects.
    pub(super) request: WebRequest,
    /// The possible credentials in the original request, which messages must not quote.
    request_secrets: Vec<String>,
    redactor: Redactor,
}

impl WebReply {
    pub(super) async fn read(
        response: Response,
        request: WebRequest,
        original: &WebRequest,
        job: &Job,
    ) -> Result<Self, WebError> {
        let too_large = || request.bad_reply("more than the response limit of 64 MB");
        if response.content_length().is_some_and(|length| length > OUTPUT_LIMIT as u64) {
            return Err(too_large());
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let body = visor_host::read_body(response.bytes_stream(), OUTPUT_LIMIT).await;
        let body = body.map_err(|error| WebError::connection(&request, error))?.ok_or_else(too_large)?;
        let redactor = job.redactor().clone();
        Ok(Self { status, headers, body, request, request_secrets: original.secrets(), redactor })
    }

    pub(super) fn successful(self) -> Result<Self, WebError> {
        if self.status.is_success() {
            return Ok(self);
        }
        let wait = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let detail = wait.map(|wait| format!(" (Retry-After: {wait})")).unwrap_or_default() + &self.excerpt();
        Err(WebError::Status { target: self.request.target(), status: self.status, detail })
    }

    pub fn content_type(&self) -> &str {
        self.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        visor_host::text(&self.body)
    }

    pub fn json(&self) -> Result<Value, WebError> {
        serde_json::from_str(&self.text())
            .map_err(|error| self.unexpected(&format!("invalid JSON ({error})")))
    }

    /// Returns the body as JSON if it is declared as JSON or looks like it, and as text otherwise.
    pub fn value(&self) -> Result<Value, WebError> {
        let media_type = self.content_type().split(';').next().unwrap_or_default().trim();
        let is_declared = ["/json", "+json"].iter().any(|end| media_type.to_ascii_lowercase().ends_with(end));
        if self.compression().is_some() || (is_declared && !self.body.trim_ascii().is_empty()) {
            return self.json();
        }
        Ok(structure_or_text(&self.text()))
    }

    /// Makes the error for an unexpected reply. `what` describes the reply, and the body is quoted after it.
    pub fn unexpected(&self, what: &str) -> WebError {
        self.request.bad_reply(self.compression().unwrap_or_else(|| format!("{what}{}", self.excerpt())))
    }

    /// If the body is compressed, returns a phrase for error messages that says so.
    fn compression(&self) -> Option<String> {
        let encoding = self.headers.get(CONTENT_ENCODING)?.to_str().ok()?.to_ascii_lowercase();
        let is_compressed =
            ["gzip", "deflate", "br", "zstd", "compress"].iter().any(|name| encoding.contains(name));
        if !is_compressed || self.body.is_empty() {
            return None;
        }
        Some(format!(
            "a compressed body (`Content-Encoding: {encoding}`), which Visor does not unpack; \
             send the header `Accept-Encoding: identity`"
        ))
    }

    /// Returns the start of the body for an error message. It masks before it cuts, because half a secret
    /// would escape masking.
    fn excerpt(&self) -> String {
        if let Some(compression) = self.compression() {
            return format!(" with {compression}");
        }
        let of_request = Redactor::default();
        self.request_secrets.iter().for_each(|secret| of_request.add(secret));
        let mut text = self.text();
        self.redactor.mask_string(&mut text);
        of_request.mask_string(&mut text);
        let mut characters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
        let start: String = characters.by_ref().take(QUOTED_CHARS).collect();
        match characters.next() {
            _ if start.is_empty() => start,
            Some(_) => format!(":{start}…"),
            None => format!(":{start}"),
        }
    }
}
