//! Creates and upgrades the tables. Locks make this safe when several processes start at once.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::Path;
use std::time::Duration;

use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use sqlx::migrate::{Migrate, MigrateError, Migration, MigrationType, Migrator};
use sqlx::{ConnectOptions, Connection, SqlSafeStr};
use tokio::time::timeout;

use super::database::sqlite_options;
use super::{DatabaseLocation, StoreError, StoreResult};

/// The name and SQL of each migration, in order. A migration's version is its position, counted from 1.
const MIGRATIONS: [(&str, &str); 1] = [("runs", include_str!("../../migrations/0001_runs.sql"))];

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn install(location: &DatabaseLocation) -> StoreResult<()> {
    migrate(location).await.map_err(|error| match error {
        MigrateError::VersionMissing(_) => StoreError::NewerSchema(location.to_string()),
        MigrateError::Execute(sqlx::Error::Io(error)) => location.cannot_open(error),
        MigrateError::Execute(error) => location.cannot_open(error),
        error => location.cannot_open(error),
    })
}

async fn migrate(location: &DatabaseLocation) -> Result<(), MigrateError> {
    match location {
        DatabaseLocation::Sqlite(path) => {
            let owned = path.clone();
            let locking = tokio::task::spawn_blocking(move || create_and_lock(&owned));
            let _lock = locking.await.map_err(io::Error::from).flatten().map_err(sqlx::Error::Io)?;
            let mut connection = sqlite_options(path).connect().await?;
            // apalis's own `SqliteStorage::setup` is not used, because it turns synchronous writes off.
            apply(&mut connection, SqliteStorage::migrations()).await?;
            Ok(connection.close().await?)
        }
        DatabaseLocation::Postgres(options) => {
            let connecting = timeout(CONNECT_TIMEOUT, options.connect()).await;
            let mut connection =
                connecting.map_err(|_| sqlx::Error::Io(io::ErrorKind::TimedOut.into()))??;
            // PostgreSQL needs no lock file, because sqlx holds an advisory lock while it migrates.
            apply(&mut connection, PostgresStorage::migrations()).await?;
            Ok(connection.close().await?)
        }
    }
}

/// Applies our migrations before apalis's, so that a newer Visor's database is refused before it changes.
async fn apply(connection: &mut impl Migrate, of_apalis: Migrator) -> Result<(), MigrateError> {
    let migrations = (1..).zip(MIGRATIONS).map(|(version, (name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    let mut ours = Migrator::with_migrations(migrations.collect());
    ours.dangerous_set_table_name("visor_migrations");
    ours.run_direct(None, connection, false).await?;
    of_apalis.run_direct(None, connection, false).await
}

/// Creates the SQLite file, readable only by its owner since it will hold webhooks, and locks a file
/// beside it, since sqlx takes no lock to migrate SQLite.
///
/// An existing database file is never opened here, because closing it would drop SQLite's own locks on it.
fn create_and_lock(path: &Path) -> io::Result<File> {
    let path = std::path::absolute(path)?;
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let lock = File::create(path.with_added_extension("lock"))?;
    lock.lock()?;
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(&path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(lock),
    }
}
