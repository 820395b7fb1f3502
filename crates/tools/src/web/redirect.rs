//! Decides what is sent after a redirect. Another host gets neither the request's credentials nor its body.

use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::{WebError, WebRequest};

/// Returns the request to send next, or `None` if the reply is not a redirect.
pub(super) fn next(request: &WebRequest, response: &Response) -> Result<Option<WebRequest>, WebError> {
    let status = response.status();
    let Some(location) = response.headers().get(LOCATION) else { return Ok(None) };
    if !matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308) {
        return Ok(None);
    }
    let url = request.url.join(&visor_host::text(location.as_bytes())).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| request.bad_reply("a redirect to something that is not an HTTP URL"))?;

    let mut next = WebRequest { url, ..request.clone() };
    // After a 301 a POST stays a POST, because a successful GET would look as if the body had arrived.
    let becomes_get =
        status == StatusCode::SEE_OTHER || (status == StatusCode::FOUND && next.method == Method::POST);
    if becomes_get && next.takes_body() {
        next.method = Method::GET;
        next.body = None;
        next.headers.remove(CONTENT_TYPE);
    }
    if !is_same_host(&request.url, &next.url) {
        if next.takes_body() || next.body.is_some() {
            let origin = next.url.origin().ascii_serialization();
            let problem =
                format!("a redirect to another host, {origin}; if you trust it, use its URL instead");
            return Err(request.bad_reply(problem));
        }
        next.headers =
            request.headers.get(ACCEPT).map(|accept| (ACCEPT, accept.clone())).into_iter().collect();
    }
    Ok(Some(next))
}

/// True if both URLs have the same origin, or `to` only upgrades `from` to HTTPS on the default port.
pub(crate) fn is_same_host(from: &Url, to: &Url) -> bool {
    let is_upgrade =
        to.scheme() == "https" && from.host() == to.host() && from.port().or(to.port()).is_none();
    from.origin() == to.origin() || is_upgrade
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_upgrade_to_https_counts_as_the_same_host() {
        let same = |from: &str, to: &str| is_same_host(&from.parse().unwrap(), &to.parse().unwrap());
        assert!(same("http://a.test/x", "https://a.test/y"));
        assert!(!same("https://a.test", "http://a.test"));
        assert!(!same("https://a.test", "https://a.test:8443"));
        assert!(!same("https://a.test", "https://b.a.test"));
    }
}
