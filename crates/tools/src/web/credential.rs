//! Authenticates requests: with a bearer token, a password, an API key or an OAuth2 token.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::COOKIE;
use serde_json::json;
use visor_config::{ClientCredentials, HttpAuth};
use visor_engine::Job;

use super::request::FORM;
use super::{Web, WebError, WebRequest};
use crate::json::plain_text;

/// The lifetime of an OAuth2 token whose server states none. If it expires sooner, the first 401 renews it.
const TOKEN_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub enum WebCredential {
    Bearer(String),
    /// A login in the form `user:password`.
    Basic(String),
    /// An API key in a header: the header's name, and the key. `Query` and `Cookie` have the same form.
    Header(String, String),
    Query(String, String),
    Cookie(String, String),
    OAuth(ClientCredentials),
}

impl WebCredential {
    /// Makes an API key that is sent in `place`, which is `query`, `cookie` or otherwise a header.
    pub fn api_key(place: &str, name: &str, key: String) -> Self {
        let name = name.to_owned();
        match place {
            "query" => Self::Query(name, key),
            "cookie" => Self::Cookie(name, key),
            _ => Self::Header(name, key),
        }
    }
}

impl WebRequest {
    /// Adds the credential that the configuration's `auth` block describes, with its variables expanded.
    pub fn auth(self, auth: Option<&HttpAuth>, job: &Job) -> Result<Self, WebError> {
        let env = job.env();
        let credential = match auth {
            None => return Ok(self),
            Some(HttpAuth::Bearer { token }) => WebCredential::Bearer(env.expand(token)),
            Some(HttpAuth::OAuth2(client)) => WebCredential::OAuth(ClientCredentials {
                token_url: env.expand(&client.token_url),
                client_id: env.expand(&client.client_id),
                client_secret: env.expand(&client.client_secret),
                scopes: client.scopes.iter().map(|scope| env.expand(scope)).collect(),
                token_ttl_buffer: client.token_ttl_buffer,
            }),
        };
        self.with_credential(&credential, job)
    }

    /// Adds `credential` to the request, and registers it as a secret of the run.
    pub fn with_credential(self, credential: &WebCredential, job: &Job) -> Result<Self, WebError> {
        let masked = |secret: &str| {
            job.redactor().add(secret);
            Some(secret.trim().to_owned()).filter(|text| !text.is_empty()).ok_or(WebError::EmptyCredential)
        };
        match credential {
            WebCredential::Bearer(token) => {
                self.header("authorization", &format!("Bearer {}", masked(token)?))
            }
            WebCredential::Basic(pair) => {
                job.redactor().add(pair.split_once(':').map_or(pair, |(_, password)| password));
                self.header("authorization", &format!("Basic {}", masked(&BASE64_STANDARD.encode(pair))?))
            }
            WebCredential::Header(name, key) => self.header(name, &masked(key)?),
            WebCredential::Query(name, key) => Ok(self.query(name, &masked(key)?.into())),
            WebCredential::Cookie(name, key) => self.cookie(name, &masked(key)?),
            WebCredential::OAuth(client) => Ok(Self { oauth: Some(client.clone()), ..self }),
        }
    }

    pub(super) fn cookie(self, name: &str, value: &str) -> Result<Self, WebError> {
        let earlier = self.headers.get(COOKIE).and_then(|cookies| cookies.to_str().ok());
        let cookies = earlier.map(|cookies| format!("{cookies}; ")).unwrap_or_default();
        self.header("cookie", &format!("{cookies}{name}={}", value.replace(';', "%3B")))
    }
}

impl Web {
    /// Returns a valid OAuth2 token for `client`. A cached one is renewed if the server has `refused` it.
    pub(super) async fn oauth_token(
        &self,
        client: &ClientCredentials,
        refused: Option<&str>,
        job: &Job,
    ) -> Result<String, WebError> {
        let key =
            json!([client.token_url, client.client_id, client.client_secret, client.scopes]).to_string();
        let is_usable = |token: &String| Some(token.as_str()) != refused;
        let token = self.0.tokens.get(key, is_usable, self.fetch_token(client, job)).await;
        token.map_err(|error| WebError::Token(error.into()))
    }

    async fn fetch_token(
        &self,
        client: &ClientCredentials,
        job: &Job,
    ) -> Result<(String, Duration), WebError> {
        let (id, secret) = (client.client_id.trim(), client.client_secret.trim());
        if id.is_empty() || secret.is_empty() {
            return Err(WebError::EmptyOAuthClient);
        }
        let request = WebRequest::new("POST", &client.token_url)?.header("content-type", FORM)?;
        let request = request.header("accept", "application/json")?.timeout(job.asked_time_limit());
        let mut form = json!({"grant_type": "client_credentials"});
        if !client.scopes.is_empty() {
            form["scope"] = client.scopes.join(" ").into();
        }
        let basic = request.clone().with_credential(&WebCredential::Basic(format!("{id}:{secret}")), job)?;
        let mut reply = self.with_retries(&basic.encoded(&form), job).await?;
        // OAuth2 also allows a server to require the secret in the form rather than in the header.
        if matches!(reply.status.as_u16(), 400 | 401) {
            form["client_id"] = id.into();
            form["client_secret"] = secret.into();
            reply = self.with_retries(&request.encoded(&form), job).await?;
        }
        let reply = reply.successful()?;
        let grant = reply.json().unwrap_or_default();
        // This error does not quote the body, which may hold a secret.
        let no_token = || reply.request.bad_reply("no `access_token` in JSON");
        let token = grant["access_token"].as_str().ok_or_else(no_token)?;
        let lifetime = plain_text(&grant["expires_in"]).parse().map_or(TOKEN_LIFETIME, Duration::from_secs);
        // The token is renewed early, but a short-lived one is still kept for half of its lifetime.
        Ok((token.to_owned(), lifetime - client.token_ttl_buffer.min(lifetime / 2)))
    }
}
