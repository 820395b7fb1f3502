//! Credentials: a token as given, or an App's installation token, which is renewed before it expires.

use octocrab::jsonwebtoken::{self, Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use visor_host::{Redactor, Secret};

use crate::transport::{ApiRequest, ApiTransport, epoch_seconds};
use crate::{Error, ErrorKind, RepoName};

/// A token is replaced this many seconds before it expires.
const RENEWAL_MARGIN: u64 = 5 * 60;
const TOKEN_LIFETIME: u64 = 60 * 60;

#[derive(Debug)]
pub enum GithubCredentials {
    /// A workflow's, an App's or a personal token. With an empty one, only public data can be read.
    Token(Secret),
    App {
        /// The App's id or its client id.
        id: String,
        private_key: Secret,
        /// The id of the App's installation. If it is absent, it is looked up for the repository.
        installation: Option<u64>,
    },
}

pub(crate) enum ClientAuth {
    Token(Secret),
    App(Box<AppAuth>),
}

pub(crate) struct AppAuth {
    issuer: Value,
    key: EncodingKey,
    installation: u64,
    slug: Option<String>,
    redactor: Redactor,
    current: Mutex<Option<InstallationToken>>,
}

struct InstallationToken {
    token: Secret,
    /// In seconds since the epoch.
    expires_at: u64,
}

impl ClientAuth {
    pub async fn sign_in(
        credentials: GithubCredentials,
        transport: &ApiTransport,
        repository: &RepoName,
        redactor: Redactor,
    ) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
            app_slug: Option<String>,
        }

        let (id, private_key, installation) = match credentials {
            GithubCredentials::Token(token) => {
                redactor.add(token.expose());
                return Ok(Self::Token(token));
            }
            GithubCredentials::App { id, private_key, installation } => (id, private_key, installation),
        };
        redactor.add(private_key.expose());
        let mut app = AppAuth {
            issuer: id.parse::<u64>().map_or_else(|_| json!(id), Value::from),
            key: EncodingKey::from_rsa_pem(private_key.expose().as_bytes()).map_err(unusable_key)?,
            installation: installation.unwrap_or_default(),
            slug: None,
            redactor,
            current: Mutex::default(),
        };
        if installation.is_none() {
            let request = ApiRequest::get(format!("/repos/{repository}/installation"));
            let found: Installation = app.call(transport, &request).await?;
            app.installation = found.id;
            app.slug = found.app_slug;
        }
        app.token(transport).await?;
        Ok(Self::App(Box::new(app)))
    }

    pub async fn token(&self, transport: &ApiTransport) -> Result<Secret, Error> {
        match self {
            Self::Token(token) => Ok(token.clone()),
            Self::App(app) => app.token(transport).await,
        }
    }

    /// Discards a token that GitHub refused. Returns true if a new one can be requested.
    pub async fn discard_token(&self) -> bool {
        let Self::App(app) = self else { return false };
        *app.current.lock().await = None;
        true
    }
}

impl AppAuth {
    pub async fn slug(&self, transport: &ApiTransport) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct AppProfile {
            slug: String,
        }

        match &self.slug {
            Some(slug) => Ok(slug.clone()),
            None => Ok(self.call::<AppProfile>(transport, &ApiRequest::get("/app")).await?.slug),
        }
    }

    async fn token(&self, transport: &ApiTransport) -> Result<Secret, Error> {
        #[derive(Deserialize)]
        struct TokenGrant {
            token: String,
            expires_at: Option<String>,
        }

        let mut current = self.current.lock().await;
        if let Some(valid) = current.as_ref().filter(|it| it.expires_at > epoch_seconds() + RENEWAL_MARGIN) {
            return Ok(valid.token.clone());
        }
        let path = format!("/app/installations/{}/access_tokens", self.installation);
        let grant: TokenGrant = self.call(transport, &ApiRequest::post(path, json!({}))).await?;
        self.redactor.add(&grant.token);
        let stated = grant.expires_at.and_then(|time| chrono::DateTime::parse_from_rfc3339(&time).ok());
        let stated = stated.and_then(|time| u64::try_from(time.timestamp()).ok());
        let expires_at = stated.unwrap_or_else(|| epoch_seconds() + TOKEN_LIFETIME);
        Ok(current.insert(InstallationToken { token: Secret::new(grant.token), expires_at }).token.clone())
    }

    async fn call<T: DeserializeOwned>(
        &self,
        transport: &ApiTransport,
        request: &ApiRequest,
    ) -> Result<T, Error> {
        transport.with_retries(|_| async { transport.send(request, &self.jwt()?).await?.json() }).await
    }

    /// Returns a token that authenticates as the App. It is dated a minute back, in case the clocks differ.
    fn jwt(&self) -> Result<Secret, Error> {
        let now = epoch_seconds();
        let claims = json!({ "iss": self.issuer, "iat": now.saturating_sub(60), "exp": now + 9 * 60 });
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key);
        jwt.map(Secret::new).map_err(unusable_key)
    }
}

fn unusable_key(error: jsonwebtoken::errors::Error) -> Error {
    let detail = format!("it is not an RSA key in PEM form ({error}); use the whole .pem file from GitHub");
    Error::new("reading the App's private key", ErrorKind::Unauthorized, detail)
}
