//! Parses and displays the location of the database.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use sqlx::postgres::PgConnectOptions;
use url::Url;
use visor_host::Redactor;

use super::StoreError;

/// A SQLite file or a PostgreSQL database. It is shown without its password.
#[derive(Clone)]
pub enum DatabaseLocation {
    Sqlite(PathBuf),
    Postgres(Box<PgConnectOptions>),
}

impl DatabaseLocation {
    /// Returns the default SQLite file in `folder`. Its name is a hash of the path `config`, because two
    /// configurations must not share a queue.
    pub fn default_for(folder: &Path, config: &Path) -> Self {
        // Symbolic links are not resolved, as Kubernetes gives a mounted file a new target on every change.
        let digest = Sha256::digest(PathBuf::from_iter(config).as_os_str().as_encoded_bytes());
        Self::Sqlite(folder.join(format!("runs-{}.db", hex::encode(&digest[..8]))))
    }

    /// Adds the password in `url` to `redactor`, both as written and percent-decoded.
    pub fn mask_password(url: &str, redactor: &Redactor) {
        let Ok(url) = Url::parse(url) else { return };
        if let Some(password) = url.password() {
            redactor.add(password);
            redactor.add(&percent_decode_str(password).decode_utf8_lossy());
        }
        url.query_pairs().filter(|(name, _)| name == "password").for_each(|(_, value)| redactor.add(&value));
    }

    pub(super) fn cannot_open(&self, problem: impl Display) -> StoreError {
        StoreError::Open { location: self.to_string(), problem: problem.to_string() }
    }
}

impl FromStr for DatabaseLocation {
    type Err = StoreError;

    /// Reads `postgres://…`, `postgresql://…`, `sqlite:PATH`, `sqlite://PATH` or a path.
    fn from_str(text: &str) -> Result<Self, StoreError> {
        let text = text.trim();
        let path = match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                return Ok(Self::Postgres(Box::new(text.parse().map_err(StoreError::BadPostgresUrl)?)));
            }
            // Options such as `?mode=rwc` are common in SQLite URLs. They are ignored, since we set our own.
            Some(("sqlite", rest)) => rest.split('?').next().unwrap_or_default(),
            // The error shows only the scheme, because the rest of the URL may hold a password.
            Some((scheme, _)) => return Err(StoreError::BadLocation(format!("{scheme}://…"))),
            None => text.strip_prefix("sqlite:").unwrap_or(text),
        };
        match path {
            "" | ":memory:" => Err(StoreError::BadLocation(text.to_owned())),
            path => Ok(Self::Sqlite(path.into())),
        }
    }
}

impl Display for DatabaseLocation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(formatter, "{}", path.display()),
            Self::Postgres(options) => {
                let (user, host, port) = (options.get_username(), options.get_host(), options.get_port());
                let database = options.get_database().unwrap_or(user);
                write!(formatter, "postgres://{user}@{host}:{port}/{database}")
            }
        }
    }
}
