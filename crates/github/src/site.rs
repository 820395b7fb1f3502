//! GitHub's addresses, and the way in which git signs in there.

use visor_host::Environment;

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
