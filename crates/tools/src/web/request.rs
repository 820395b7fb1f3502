//! Builds HTTP requests. Values are encoded, so that none can change the structure of a URL or a header.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::regex;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};
use visor_config::{ClientCredentials, RateLimit};

use super::WebError;
use crate::json::plain_texts;

/// How long one request may take, unless the configuration says otherwise.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const FORM: &str = "application/x-www-form-urlencoded";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A segment of a URL's path that is at least this long is treated as a possible secret.
const SHORTEST_KEY_IN_PATH: usize = 16;

#[derive(Clone)]
pub struct WebRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub(super) body: Option<Vec<u8>>,
    pub(super) oauth: Option<ClientCredentials>,
    pub(super) rate_limit: Option<RateLimit>,
    pub(super) timeout: Duration,
}

impl WebRequest {
    pub fn new(method: &str, url: &str) -> Result<Self, WebError> {
        let name = method.trim().to_ascii_uppercase();
        let method = Method::from_bytes(name.as_bytes()).map_err(|_| WebError::InvalidMethod(name))?;
        let (mut url, headers) = (parse_url(url)?, HeaderMap::new());
        // `user:password@` moves from the URL into a header, where it is masked and kept from other hosts.
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        // These setters fail only for a URL without a host.
        let _ = (url.set_username(""), url.set_password(None));
        let request = Self {
            method,
            url,
            headers,
            body: None,
            oauth: None,
            rate_limit: None,
            timeout: DEFAULT_TIMEOUT,
        };
        if login == ":" {
            return Ok(request);
        }
        let login: Vec<u8> = percent_decode_str(&login).collect();
        request.header("authorization", &format!("Basic {}", BASE64_STANDARD.encode(login)))
    }

    /// Sets a header. Line breaks in the value become spaces, so that it cannot start another.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, WebError> {
        let unusable = || WebError::InvalidHeader(name.to_owned());
        let one_line = value.trim().replace(char::is_control, " ");
        let value = HeaderValue::from_bytes(one_line.as_bytes()).map_err(|_| unusable())?;
        self.headers.insert(HeaderName::try_from(name.trim()).map_err(|_| unusable())?, value);
        Ok(self)
    }

    pub fn headers(self, headers: &[(String, String)]) -> Result<Self, WebError> {
        headers.iter().try_fold(self, |request, (name, value)| request.header(name, value))
    }

    /// Adds a query parameter: none for null, and one for each item of a list.
    pub fn query(mut self, name: &str, value: &Value) -> Self {
        for text in plain_texts(value) {
            self.url.query_pairs_mut().append_pair(name, &text);
        }
        self
    }

    /// Sets the body. It is declared as JSON unless a header says otherwise.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        Self { body: Some(body.into()), ..self }
    }

    /// Sets the body to `value`, in the encoding that the `Content-Type` header names.
    pub fn encoded(self, value: &Value) -> Self {
        match value {
            Value::Object(fields) if self.content_type().is_some_and(|name| name.starts_with(FORM)) => {
                let pairs =
                    fields.iter().flat_map(|(name, value)| plain_texts(value).map(move |v| (name, v)));
                self.body(form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
            }
            Value::String(text) if !self.sends_json() => self.body(text.as_str()),
            _ => self.body(value.to_string()),
        }
    }

    /// Sets the body to a string exactly as it is, or to any other value in the request's encoding.
    pub fn text_or_encoded(self, value: &Value) -> Self {
        match value {
            Value::String(text) => self.body(text.as_str()),
            structured => self.encoded(structured),
        }
    }

    pub fn sends_json(&self) -> bool {
        self.content_type().is_none_or(|name| name.contains("json"))
    }

    pub(super) fn content_type(&self) -> Option<String> {
        Some(self.headers.get(CONTENT_TYPE)?.to_str().ok()?.to_ascii_lowercase())
    }

    pub fn takes_body(&self) -> bool {
        !matches!(self.method, Method::GET | Method::HEAD)
    }

    /// Sets the time limit of each attempt, redirects and body included. `None` changes nothing.
    pub fn timeout(self, timeout: Option<Duration>) -> Self {
        Self { timeout: timeout.unwrap_or(self.timeout), ..self }
    }

    pub fn rate_limit(self, limit: Option<&RateLimit>) -> Self {
        Self { rate_limit: limit.cloned(), ..self }
    }

    /// Returns the method and the origin, which are all that messages may show of a request.
    pub(super) fn target(&self) -> String {
        format!("{} {}", self.method, self.url.origin().ascii_serialization())
    }

    pub(super) fn bad_reply(&self, problem: impl Into<String>) -> WebError {
        WebError::BadReply { target: self.target(), problem: problem.into() }
    }

    /// Returns the parts of the URL and headers that may be credentials, which error pages often repeat.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let url = &self.url;
        let segments = url.path().split('/').filter(|segment| segment.len() >= SHORTEST_KEY_IN_PATH);
        let values = url.query().into_iter().flat_map(|query| query.split(['&', '=']).chain([query]));
        let in_url = segments.chain(values).chain([url.path()]);
        let in_url = in_url.flat_map(|raw| [raw.into(), percent_decode_str(raw).decode_utf8_lossy().into()]);
        let headers = self.headers.iter().filter(|(name, _)| !matches!(**name, ACCEPT | CONTENT_TYPE));
        let last_words = headers.filter_map(|(_, value)| value.to_str().ok()?.rsplit(' ').next());
        let with_login = last_words.flat_map(|word| {
            let login = visor_host::text(&BASE64_STANDARD.decode(word).unwrap_or_default());
            login.splitn(2, ':').chain([word]).map(str::to_owned).collect::<Vec<_>>()
        });
        in_url.chain(with_login).collect()
    }
}

fn parse_url(text: &str) -> Result<Url, WebError> {
    match Url::parse(text.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ if text.trim().is_empty() => Err(WebError::EmptyUrl),
        Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => Err(WebError::NotHttp),
        Err(error) => Err(WebError::InvalidUrl(error)),
    }
}

/// Appends `path`, which may have a query, to the URL `base`. Fails if the result would lie outside `base`.
pub fn join_url(base: &str, path: &str) -> Result<String, WebError> {
    let mut url = parse_url(base)?;
    let (path, query) = path.trim().split_once('?').map_or((path.trim(), None), |(p, q)| (p, Some(q)));
    if !path.is_empty() {
        let root = format!("{}/", url.path().trim_end_matches('/'));
        url.set_path(&format!("{root}{}", path.trim_start_matches('/')));
        if !url.path().starts_with(&root) {
            return Err(WebError::OutsideBaseUrl);
        }
    }
    let queries: Vec<_> = url.query().into_iter().chain(query).collect();
    if !queries.is_empty() {
        url.set_query(Some(&queries.join("&")));
    }
    Ok(url.into())
}

/// Replaces each `{name}` in a URL with its percent-encoded value, and removes the used values from `values`.
pub fn fill_placeholders(template: &str, values: &mut Map<String, Value>) -> Result<String, WebError> {
    let placeholder = regex!(r"\{([\w.-]+)\}");
    let (mut filled, mut end) = (String::new(), 0);
    for found in placeholder.captures_iter(template) {
        let (whole, name) = (found.get_match(), &found[1]);
        let text = values.get(name).map(|value| plain_texts(value).collect::<Vec<_>>().join(","));
        let text = text.unwrap_or_default();
        // Even when encoded, these values would make the path name another resource.
        if matches!(text.as_str(), "" | "." | "..") {
            return Err(WebError::InvalidPlaceholder(name.to_owned()));
        }
        filled += &template[end..whole.start()];
        filled.extend(utf8_percent_encode(&text, RESERVED));
        end = whole.end();
    }
    placeholder.captures_iter(template).for_each(|found| _ = values.shift_remove(&found[1]));
    Ok(filled + &template[end..])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_stays_below_its_base() {
        let base = "https://api.test/v1/?version=2";
        assert_eq!(join_url(base, "/a/b?c=d").unwrap(), "https://api.test/v1/a/b?version=2&c=d");
        assert_eq!(
            join_url("https://api.test", "//other.test/#x").unwrap(),
            "https://api.test/other.test/%23x"
        );
        for path in ["../admin", "a/%2e%2e/%2E%2E/admin", "..\\admin", "../v10"] {
            assert!(join_url(base, path).is_err(), "{path}");
        }
    }

    #[test]
    fn a_placeholder_takes_exactly_one_segment() {
        let fill = |id: Value| fill_placeholders("/a/{id}/{id}", &mut Map::from_iter([("id".into(), id)]));
        assert_eq!(fill(json!("x/{id}?#")).unwrap(), "/a/x%2F%7Bid%7D%3F%23/x%2F%7Bid%7D%3F%23");
        assert_eq!(fill(json!([1, 2])).unwrap(), "/a/1%2C2/1%2C2");
        for unusable in [json!(".."), json!(""), Value::Null] {
            assert!(fill(unusable).is_err());
        }
    }
}
