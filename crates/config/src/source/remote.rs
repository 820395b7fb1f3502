//! Downloads remote configurations, from allowed URLs only.

use std::{io, sync::Arc};

use url::Url;

use super::{DownloadError, OpenError};
use crate::limits;

/// Makes HTTP requests for the loader, which has no client of its own.
pub trait Downloader: Send + Sync {
    /// Sends one GET and blocks until it ends; called off the async threads.
    ///
    /// It must not follow redirects, should give up after 30 s, and may stop reading once the body is longer
    /// than [`limits::FILE_BYTES`]. The error says why there was no response.
    fn get(&self, url: &str) -> io::Result<HttpReply>;
}

#[derive(Debug, Clone, Default)]
pub struct HttpReply {
    pub status: u16,
    /// The `Location` header, which a redirect has.
    pub location: Option<String>,
    pub body: Vec<u8>,
}

/// Which URLs `extends` and `imports` may name. The default allows none.
#[derive(Clone, Default)]
pub struct RemotePolicy {
    /// True if every URL is refused, as `--no-remote-extends` asks.
    pub disabled: bool,
    /// `--allowed-remote-patterns`: the prefixes that a URL may have.
    pub allowed: Vec<String>,
    /// The HTTP client. Without one, no URL can be downloaded.
    pub fetch: Option<Arc<dyn Downloader>>,
}

impl RemotePolicy {
    /// Downloads a URL, checking each redirect against the policy. Returns the final URL and its body.
    pub(super) fn download(&self, first: &Url) -> Result<(Url, Vec<u8>), OpenError> {
        let mut url = first.clone();
        for _ in 0..=limits::REDIRECTS {
            let fail = |cause| {
                let mut name = format!("`{}`", shown(&url));
                if url != *first {
                    name += &format!(", to which `{}` redirects,", shown(first));
                }
                OpenError::Download { url: name, cause }
            };
            let reply = self.get(&url).map_err(fail)?;
            url = match (reply.status, reply.location) {
                (200..=299, _) => return Ok((url, reply.body)),
                (300..=399, Some(next)) => {
                    url.join(&next).map_err(DownloadError::BadRedirect).map_err(fail)?
                }
                (status, _) => return Err(fail(DownloadError::Status(status))),
            };
        }
        let url = format!("`{}`", shown(first));
        Err(OpenError::Download { url, cause: DownloadError::TooManyRedirects })
    }

    /// Sends one request, if the policy allows its URL.
    fn get(&self, url: &Url) -> Result<HttpReply, DownloadError> {
        if self.disabled {
            return Err(DownloadError::Disabled);
        }
        if !self.allowed.iter().flat_map(|list| list.split(',')).any(|prefix| is_under(url, prefix.trim())) {
            let folder = shown(url.join(".").as_ref().unwrap_or(url));
            return Err(DownloadError::NotAllowed { folder });
        }
        let client = self.fetch.as_ref().ok_or(DownloadError::NoClient)?;
        client.get(url.as_str()).map_err(|cause| DownloadError::NoAnswer(cause.to_string()))
    }
}

/// Formats a URL for messages, leaving out its user, password and query, which may hold credentials.
pub(super) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// True if `url` has the same origin as `prefix`, and its path is at or below that of `prefix`.
fn is_under(url: &Url, prefix: &str) -> bool {
    let Ok(prefix) = Url::parse(prefix.trim_end_matches('*')) else { return false };
    let Some(rest) = url.path().strip_prefix(prefix.path().trim_end_matches('/')) else { return false };
    // Some servers decode `%2f` before they resolve `..`, so an encoded `..` could leave the allowed path.
    let decoded = rest.to_lowercase().replace("%2e", ".").replace("%2f", "/").replace("%5c", "/");
    let climbs = decoded.split(['/', ';']).any(|part| part == "..");
    url.origin() == prefix.origin() && (rest.is_empty() || rest.starts_with('/')) && !climbs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prefixes_match_on_url_boundaries() {
        let under = |url: &str, prefix| is_under(&Url::parse(url).unwrap(), prefix);
        assert!(under("https://a.test/org/x.yaml", "https://a.test/org"));
        assert!(under("https://A.test:443/org/x.yaml?ref=1", "https://a.test/org/"));
        assert!(under("https://a.test/org/x.yaml", "https://a.test/org/x.yaml"));
        for url in [
            "https://a.test/organ/x.yaml",
            "https://a.test.b.test/org/x.yaml",
            "https://a.test@b.test/org/x.yaml",
            "https://a.test:8443/org/x.yaml",
            "http://a.test/org/x.yaml",
            "https://a.test/org/../x.yaml",
            "https://a.test/org/..%2Fx.yaml",
        ] {
            assert!(!under(url, "https://a.test/org"), "{url}");
        }
        assert!(!under("https://a.test/x.yaml", ""));
    }
}
