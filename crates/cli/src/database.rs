//! Chooses the database for `visor serve` and `visor runs`.

use std::path::Path;

use anyhow::Context;
use visor::{Environment, Origin, Runtime};
use visor_server::DatabaseLocation;

pub const VARIABLE: &str = "VISOR_DATABASE_URL";

#[derive(clap::Args)]
pub struct DatabaseFlags {
    /// A postgres:// URL or a SQLite file [default: VISOR_DATABASE_URL, else a file in ~/.local/state/visor]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl DatabaseFlags {
    /// Returns the database that `--database` or `VISOR_DATABASE_URL` names, and masks its password.
    pub fn given(&self, runtime: &Runtime) -> anyhow::Result<Option<DatabaseLocation>> {
        let Some(text) = self.database.as_deref().or(runtime.env.non_empty(VARIABLE)) else {
            return Ok(None);
        };
        DatabaseLocation::mask_password(text, &runtime.redactor);
        Ok(Some(text.parse()?))
    }
}

/// Returns the default SQLite file for the configuration at `origin`, in the user's state folder.
pub fn default_location(root: &Path, origin: &Origin, env: &Environment) -> anyhow::Result<DatabaseLocation> {
    let state =
        env.state_dir().context("HOME is not set, so there is no usual place for runs; give --database")?;
    Ok(DatabaseLocation::default_for(&state, &root.join(origin.to_string())))
}
