//! GitHub's addresses, how names are encoded in them, and the way in which git signs in there.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use visor_host::Environment;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// A git credential helper that reads `GITHUB_TOKEN` when asked, so that no setting holds a copy of it.
pub const CREDENTIAL_HELPER: &str =
    r#"!f() { echo username=x-access-token; echo "password=$GITHUB_TOKEN"; }; f"#;

/// Returns the addresses of the web site and of the API, each without a final slash.
pub fn addresses(env: &Environment) -> (String, String) {
    let url = |name, default: &str| env.non_empty(name).unwrap_or(default).trim_end_matches('/').to_owned();
    let server_url = url("GITHUB_SERVER_URL", "https://github.com");
    let api_url = match server_url.as_str() {
        "https://github.com" => url("GITHUB_API_URL", "https://api.github.com"),
        enterprise => url("GITHUB_API_URL", &format!("{enterprise}/api/v3")),
    };
    (server_url, api_url)
}

/// Makes text safe as one segment of a URL's path, or as a query value.
pub fn encode_segment(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Makes a file's path safe as the end of a URL's path.
pub fn encode_path(path: &str) -> String {
    path.split('/').map(encode_segment).collect::<Vec<_>>().join("/")
}
