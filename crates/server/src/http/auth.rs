//! Checks a request's credentials, in constant time.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use visor::{Environment, Runtime};
use visor_config::{ServerAuth, ServerAuthScheme};

use super::rejection::HttpRejection;
use super::{ListenError, setting};

const SIGNATURE_HEADERS: [&str; 2] = ["x-webhook-signature", "x-hub-signature-256"];

pub(super) enum Authenticator {
    Open,
    Header(ExpectedAuthorization),
    /// Webhooks carry an HMAC of their body. Requests for results have no body, so they send the token
    /// `reader` instead, which is derived from the secret but cannot be used to sign.
    Signed {
        mac: Box<Hmac<Sha256>>,
        reader: ExpectedAuthorization,
    },
}

/// The scheme and value that the `Authorization` header must have.
pub(super) struct ExpectedAuthorization {
    scheme: &'static str,
    /// The value's SHA-256. Comparing hashes keeps the time taken from revealing the secret's length.
    digest: Vec<u8>,
}

/// Computes a body's HMAC as it arrives, to compare it with the signatures in the request's headers.
pub(super) struct Signature {
    mac: Hmac<Sha256>,
    claimed: Vec<String>,
}

impl Authenticator {
    pub(super) fn new(auth: &ServerAuth, runtime: &Runtime) -> Result<Self, ListenError> {
        let Runtime { env, redactor, .. } = runtime;
        let masked = |secret: String| {
            redactor.add(&secret);
            secret
        };
        let secret = || setting::resolve("auth.secret", auth.secret.as_deref(), env).map(masked);
        Ok(match auth.scheme {
            ServerAuthScheme::None => Self::Open,
            ServerAuthScheme::BearerToken => Self::Header(ExpectedAuthorization::new("Bearer", &secret()?)),
            ServerAuthScheme::Basic => {
                let user = setting::resolve("auth.username", auth.username.as_deref(), env)?;
                let password = masked(setting::resolve("auth.password", auth.password.as_deref(), env)?);
                let encoded = masked(BASE64_STANDARD.encode(format!("{user}:{password}")));
                Self::Header(ExpectedAuthorization::new("Basic", &encoded))
            }
            ServerAuthScheme::Hmac => {
                let secret = secret()?;
                let mac = Hmac::new_from_slice(secret.as_bytes())
                    .map_err(|error| setting::mistake("auth.secret", error))?;
                let token = masked(hex::encode(Sha256::digest(format!("visor-read:{secret}"))));
                Self::Signed { mac: Box::new(mac), reader: ExpectedAuthorization::new("Bearer", &token) }
            }
        })
    }

    /// Checks a webhook's headers. If webhooks are signed, returns the signature to check against the body.
    pub(super) fn admit_sender(&self, headers: &HeaderMap) -> Result<Option<Signature>, HttpRejection> {
        let Self::Signed { mac, .. } = self else { return self.admit_reader(headers).map(|()| None) };
        let values = SIGNATURE_HEADERS.iter().filter_map(|name| headers.get(*name)?.to_str().ok());
        let digits = |value: &str| value.to_ascii_lowercase().strip_prefix("sha256=").map(str::to_owned);
        let claimed: Vec<_> = values.filter_map(digits).collect();
        if claimed.is_empty() {
            return Err(HttpRejection::Unsigned);
        }
        Ok(Some(Signature { mac: Hmac::clone(mac), claimed }))
    }

    pub(super) fn admit_reader(&self, headers: &HeaderMap) -> Result<(), HttpRejection> {
        match self {
            Self::Open => Ok(()),
            Self::Header(credential) | Self::Signed { reader: credential, .. } => credential.check(headers),
        }
    }
}

impl ExpectedAuthorization {
    fn new(scheme: &'static str, value: &str) -> Self {
        Self { scheme, digest: Sha256::digest(value).to_vec() }
    }

    fn check(&self, headers: &HeaderMap) -> Result<(), HttpRejection> {
        let header = headers.get(AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
        let (scheme, value) = header.split_at(header.iter().position(u8::is_ascii_whitespace).unwrap_or(0));
        let is_equal = bool::from(Sha256::digest(value.trim_ascii()).as_slice().ct_eq(&self.digest));
        let is_valid = is_equal && scheme.eq_ignore_ascii_case(self.scheme.as_bytes());
        if is_valid { Ok(()) } else { Err(HttpRejection::Unauthorized { scheme: self.scheme }) }
    }
}

impl Signature {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        self.mac.update(bytes);
    }

    pub(super) fn check(self) -> Result<(), HttpRejection> {
        let actual = hex::encode(self.mac.finalize().into_bytes());
        let is_valid = self.claimed.iter().any(|claimed| claimed.as_bytes().ct_eq(actual.as_bytes()).into());
        if is_valid { Ok(()) } else { Err(HttpRejection::WrongSignature) }
    }
}

/// True if a header of this name may hold a credential, and so is neither stored nor shown to steps.
pub(super) fn is_credential(header: &str) -> bool {
    header.ends_with("authorization")
        || header == "cookie"
        || header.contains("signature")
        || Environment::is_secret_name(header)
}
