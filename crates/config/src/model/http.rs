//! The keys of `http` and `http_client` steps, and the settings that HTTP tools share with them.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, de::Error};
use serde_json::Value;
use smart_default::SmartDefault;

use super::Object;
use crate::ValueError;

/// The keys of an `http` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpStep {
    /// The URL to which the request is sent.
    pub url: String,
    /// The request's body: a Liquid template, or a mapping or list that is sent as JSON.
    pub body: Option<Value>,
    /// The HTTP method; `POST` when absent.
    pub method: Option<String>,
    /// Request headers. `${NAME}` is expanded when the step runs.
    pub headers: IndexMap<String, String>,
    /// Data that the body's template sees as `metadata`.
    pub metadata: Object,
}

/// The keys of an `http_client` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct HttpClientStep {
    /// The URL. `${NAME}` is replaced by that environment variable, and the result is rendered as Liquid.
    pub url: Option<String>,
    /// The start of the URL when `url` is absent.
    pub base_url: Option<String>,
    /// The rest of the URL, which is appended to `base_url`.
    pub path: Option<String>,
    /// Values for each `{name}` in `path`.
    pub params: IndexMap<String, String>,
    /// The parameters of the URL's query string.
    pub query: Object,
    /// The HTTP method; `GET` when absent.
    pub method: Option<String>,
    /// Request headers, expanded and rendered like `url`.
    pub headers: IndexMap<String, String>,
    /// Text that is expanded and rendered like `url`, or a mapping or list that is sent as JSON.
    pub body: Option<Value>,
    /// How to authenticate the request.
    pub auth: Option<HttpAuth>,
    /// How fast requests may be sent, and how those answered with status 429 are retried.
    pub rate_limit: Option<RateLimit>,
    /// Save the response to this file instead of returning it. The path is a Liquid template.
    pub output_file: Option<String>,
    /// Do not download again if `output_file` exists; true when absent.
    pub skip_if_exists: Option<bool>,
}

/// How to authenticate HTTP requests. `${NAME}` in its values is expanded when a request is made.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenAuth")]
#[schemars(with = "WrittenAuth")]
pub enum HttpAuth {
    /// `type: bearer`: send a fixed token.
    Bearer { token: String },
    /// `type: oauth2_client_credentials`: get tokens from an OAuth2 server.
    OAuth2(ClientCredentials),
}

/// What the OAuth2 client credentials grant needs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ClientCredentials {
    /// The URL of the OAuth2 server's token endpoint.
    pub token_url: String,
    pub client_id: String,
    pub client_secret: String,
    pub scopes: Vec<String>,
    /// How long before a token expires it is replaced by a new one.
    pub token_ttl_buffer: Duration,
}

#[derive(Deserialize, JsonSchema)]
struct WrittenAuth {
    /// The method of authentication.
    r#type: AuthType,
    /// For `bearer`, the token.
    token: Option<String>,
    /// For OAuth2, where tokens are issued.
    token_url: Option<String>,
    /// For OAuth2, the client's name.
    client_id: Option<String>,
    /// For OAuth2, the client's secret.
    client_secret: Option<String>,
    /// For OAuth2, the scopes to ask for.
    #[serde(default)]
    scopes: Vec<String>,
    /// For OAuth2, how many seconds before a token expires it is replaced; 300 when absent.
    token_ttl_buffer: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum AuthType {
    /// Authenticate with a fixed token.
    Bearer,
    /// Authenticate with tokens from the OAuth2 client credentials grant.
    Oauth2ClientCredentials,
}

impl TryFrom<WrittenAuth> for HttpAuth {
    type Error = ValueError;

    fn try_from(auth: WrittenAuth) -> Result<Self, ValueError> {
        let needed = |value: Option<String>, key| value.ok_or_else(|| ValueError::missing_field(key));
        Ok(match auth.r#type {
            AuthType::Bearer => Self::Bearer { token: needed(auth.token, "token")? },
            AuthType::Oauth2ClientCredentials => Self::OAuth2(ClientCredentials {
                token_url: needed(auth.token_url, "token_url")?,
                client_id: needed(auth.client_id, "client_id")?,
                client_secret: needed(auth.client_secret, "client_secret")?,
                scopes: auth.scopes,
                token_ttl_buffer: Duration::from_secs(auth.token_ttl_buffer.unwrap_or(300)),
            }),
        })
    }
}

/// How fast requests may be sent, and how those answered with 429 are repeated.
#[derive(Debug, Clone, SmartDefault, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RateLimit {
    /// Requests with the same key share the limit; the URL's origin when absent.
    pub key: Option<String>,
    /// How many requests may start in each period, at least 1; unlimited when absent.
    #[serde(deserialize_with = "super::value::positive")]
    #[schemars(range(min = 1))]
    pub requests: Option<usize>,
    /// The period in which at most `requests` requests may start.
    #[default(Period::Second)]
    pub per: Period,
    /// How many times a request that is answered with status 429 is retried.
    #[default(3)]
    pub max_retries: u32,
    /// Whether the wait before a retry grows.
    #[default(super::BackoffMode::Exponential)]
    pub backoff: super::BackoffMode,
    /// The milliseconds to wait before the first retry, unless the server says how long.
    #[default(1000)]
    pub initial_delay_ms: u64,
}

/// The period of a rate limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// Count requests per second.
    Second,
    /// Count requests per minute.
    Minute,
    /// Count requests per hour.
    Hour,
}

impl Period {
    pub fn duration(self) -> Duration {
        Duration::from_secs(match self {
            Self::Second => 1,
            Self::Minute => 60,
            Self::Hour => 3600,
        })
    }
}
