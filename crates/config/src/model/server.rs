//! The settings of the webhook server of `visor serve`, and the keys of an `http_input` step.

use std::time::Duration;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};
use smart_default::SmartDefault;

use super::{Config, Step, StepKind, value};

/// The webhook server, and the queue behind it.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpServer {
    /// Whether `visor serve` takes webhooks; when absent, it does if any path is named.
    pub enabled: Option<bool>,
    /// The TCP port on which the server listens.
    #[serde(deserialize_with = "port")]
    #[schemars(range(min = 1))]
    #[default(8080)]
    pub port: u16,
    /// The address to listen on. When absent, all addresses if `auth` is set, and otherwise only loopback.
    pub host: Option<String>,
    /// How requests to the server must authenticate.
    pub auth: ServerAuth,
    /// The certificates with which the server serves HTTPS.
    pub tls: ServerTls,
    /// Paths that take webhooks, beside those that `http_input` steps name.
    pub endpoints: Vec<WebhookEndpoint>,
    /// The largest request body that the server accepts, in megabytes.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    #[default(25)]
    pub max_body_mb: usize,
    /// The milliseconds that a client gets to send a request's headers, and again to send its body.
    #[serde(deserialize_with = "millis")]
    #[schemars(with = "u64", range(min = 1))]
    #[default(Duration::from_secs(30))]
    pub body_timeout: Duration,
    /// How many runs may wait in the queue before further webhooks are refused.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    #[default(100_000)]
    pub max_queued: usize,
    /// How many runs one process works on at once.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    #[default(4)]
    pub concurrency: usize,
    /// Days for which a finished run is kept.
    #[serde(deserialize_with = "value::amount")]
    #[schemars(range(min = 0))]
    #[default(7.0)]
    pub retention_days: f64,
    /// Milliseconds that runs are given to finish once the server is told to stop.
    #[serde(deserialize_with = "millis")]
    #[schemars(with = "u64", range(min = 1))]
    #[default(Duration::from_secs(25))]
    pub drain_timeout: Duration,
}

impl HttpServer {
    /// Returns how long a finished run is kept. It is capped at a century, so that the duration cannot
    /// overflow.
    pub fn retention(&self) -> Duration {
        Duration::from_secs_f64(self.retention_days.min(36_500.0) * 86_400.0)
    }
}

/// The credentials that requests must present. Each may use environment variables, as `${NAME}`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerAuth {
    /// How requests to the server must authenticate.
    #[serde(rename = "type")]
    pub scheme: ServerAuthScheme,
    /// The bearer token, or the key of the HMAC.
    pub secret: Option<String>,
    /// The user name for `type: basic`.
    pub username: Option<String>,
    /// The password for `type: basic`.
    pub password: Option<String>,
}

/// How requests to the server must authenticate.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ServerAuthScheme {
    /// A request must have the header `Authorization: Bearer <secret>`.
    BearerToken,
    /// A request must have an HMAC-SHA256 signature of its body in a header.
    Hmac,
    /// A request must have the user name and password in `Authorization: Basic …`.
    Basic,
    /// Requests need no authentication.
    #[default]
    None,
}

/// The certificates of the server. Each is PEM text, `${NAME}` or a path.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerTls {
    /// Whether to serve HTTPS; when absent, it is served if a certificate is named.
    pub enabled: Option<bool>,
    /// The server's certificate, then any intermediate ones.
    pub cert: Option<String>,
    /// The private key of the server's certificate.
    pub key: Option<String>,
    /// The authorities that sign clients' certificates.
    pub ca: Option<String>,
    /// With `ca`, refuse a client that shows no certificate; true when absent.
    #[serde(rename = "rejectUnauthorized")]
    pub reject_unauthorized: Option<bool>,
}

impl ServerTls {
    /// True if the server uses HTTPS. Without `enabled`, it does if any certificate or key is set.
    pub fn is_on(&self) -> bool {
        self.enabled.unwrap_or(self.cert.is_some() || self.key.is_some() || self.ca.is_some())
    }
}

/// A path that takes webhooks.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct WebhookEndpoint {
    /// The URL path of the endpoint, which starts with `/`.
    #[serde(deserialize_with = "path")]
    pub path: String,
    /// The endpoint's name in the log.
    pub name: Option<String>,
    /// Liquid that yields the JSON which steps receive in place of the body.
    pub transform: Option<String>,
}

/// The keys of an `http_input` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpInputStep {
    /// The URL path whose webhooks the step receives. It starts with `/`.
    #[serde(deserialize_with = "path")]
    pub endpoint: String,
}

impl Config {
    /// True if `visor serve` accepts webhooks. Without `http_server.enabled`, it does if any endpoint is
    /// named.
    pub fn has_server(&self) -> bool {
        self.http_server.enabled.unwrap_or_else(|| !self.webhook_paths().is_empty())
    }

    /// Lists the URL paths that accept webhooks, from `http_server.endpoints` and the `http_input` steps.
    pub fn webhook_paths(&self) -> IndexSet<&str> {
        let listed = self.http_server.endpoints.iter().map(|endpoint| endpoint.path.as_str());
        listed.chain(self.steps.values().filter_map(endpoint_of)).collect()
    }

    /// Lists the `http_input` steps that receive the webhooks sent to `path`.
    pub fn steps_receiving(&self, path: &str) -> impl Iterator<Item = &Step> {
        self.steps.values().filter(move |step| endpoint_of(step) == Some(path))
    }
}

fn endpoint_of(step: &Step) -> Option<&str> {
    match &step.kind {
        StepKind::HttpInput(input) => Some(&input.endpoint),
        _ => None,
    }
}

fn port<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u16, D::Error> {
    let number = i64::deserialize(deserializer)?;
    let port = u16::try_from(number).ok().filter(|port| *port > 0);
    port.ok_or_else(|| D::Error::custom(format_args!("expected a number from 1 to 65535, found {number}")))
}

/// Reads a time limit in milliseconds. It is capped at a year, because timers overflow on the largest
/// numbers.
fn millis<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let millis: usize = value::positive(deserializer)?;
    Ok(Duration::from_millis(millis as u64).min(Duration::from_hours(365 * 24)))
}

fn path<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let written = String::deserialize(deserializer)?;
    if written.contains(['?', '#']) || written.contains("://") {
        let problem = "expected a path such as `/hooks/deploy`, with no host or query";
        return Err(D::Error::custom(format_args!("{problem}, found `{written}`")));
    }
    Ok(format!("/{}", written.trim().trim_start_matches('/')))
}
