//! The durable queue, on SQLite or PostgreSQL.
//!
//! Each run has a row in `visor_runs`, which holds its status and result. Until it finishes it also has a
//! job in the tables of the queue library apalis, which holds its input and its lock. Both are always
//! changed in the same transaction.

mod database;
mod firings;
mod inbox;
mod jobs;
mod lease;
mod location;
mod record;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::Notify;

use database::Database;
pub(crate) use firings::Firing;
pub(crate) use inbox::{Accepted, Inbox, QueueRefusal, Webhook};
pub(crate) use lease::{Claim, FinishedRun, WorkerLease};
pub use location::DatabaseLocation;
use record::RUN_COLUMNS;
pub use record::{RunEventKind, RunRecord, RunStatus, UnknownRunStatus};

/// The most old runs that one statement deletes, so that new deliveries never wait long for the database.
const PRUNED_AT_ONCE: i64 = 1000;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot use `{0}` as a database; give the path of a file, or a `postgres://` URL")]
    BadLocation(String),
    #[error("the PostgreSQL URL is not valid ({0}); percent-encode what is special in its password")]
    BadPostgresUrl(sqlx::Error),
    #[error("cannot open the database {location}: {problem}")]
    Open { location: String, problem: String },
    #[error("the database {0} was upgraded by a newer Visor; use that version, or another database")]
    NewerSchema(String),
    #[error("the database did not answer in time")]
    Timeout,
    #[error(transparent)]
    UnknownStatus(#[from] UnknownRunStatus),
    #[error("{0}")]
    Sql(sqlx::Error),
    #[error(transparent)]
    SqliteJobs(#[from] apalis_sqlite::Error),
    #[error(transparent)]
    PostgresJobs(#[from] apalis_postgres::Error),
}

type StoreResult<T> = Result<T, StoreError>;

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Self::Timeout,
            error => Self::Sql(error),
        }
    }
}

/// The stored runs. Several server processes may share one database.
#[derive(Clone)]
pub struct RunStore {
    database: Database,
    /// Wakes this process's dispatcher when the process has queued a run, so that it need not wait to poll.
    arrived: Arc<Notify>,
}

impl RunStore {
    /// Opens the database, creating or upgrading its tables.
    pub async fn open(location: &DatabaseLocation) -> StoreResult<Self> {
        schema::install(location).await?;
        Ok(Self { database: Database::new(location), arrived: Arc::default() })
    }

    /// Opens the database like [`RunStore::open`], but fails if it is a SQLite file that does not exist.
    pub async fn open_existing(location: &DatabaseLocation) -> StoreResult<Self> {
        if matches!(location, DatabaseLocation::Sqlite(path) if !path.exists()) {
            return Err(location.cannot_open("there is no such file; `visor serve` creates it"));
        }
        Self::open(location).await
    }

    pub async fn check(&self) -> StoreResult<()> {
        self.database.read::<(i64,)>("SELECT count(*) FROM visor_migrations", &[]).await.map(drop)
    }

    /// Returns the run with this id, or `None` if there is none or it has been pruned.
    pub async fn run(&self, id: &str) -> StoreResult<Option<RunRecord>> {
        let Ok(id) = ulid::Ulid::from_string(id.trim()) else { return Ok(None) };
        let sql = format!("SELECT {RUN_COLUMNS}, result FROM visor_runs WHERE id = $1");
        let rows = self.database.read(&sql, &[(&id.to_string()).into()]).await?;
        rows.into_iter().next().map(RunRecord::from_row).transpose()
    }

    /// Returns the latest `limit` runs, newest first and without their results. `status` filters them.
    pub async fn runs(&self, status: Option<RunStatus>, limit: u32) -> StoreResult<Vec<RunRecord>> {
        let condition = status.map(|status| format!("WHERE status = '{status}'")).unwrap_or_default();
        let sql = format!(
            "SELECT {RUN_COLUMNS}, CAST(NULL AS TEXT) FROM visor_runs {condition} ORDER BY id DESC LIMIT $1"
        );
        let rows = self.database.read(&sql, &[i64::from(limit).into()]).await?;
        rows.into_iter().map(RunRecord::from_row).collect()
    }

    /// Counts the runs of each status. A status that no run has is left out.
    pub(crate) async fn counts(&self) -> StoreResult<HashMap<RunStatus, i64>> {
        let sql = "SELECT status, count(*) FROM visor_runs GROUP BY status";
        let rows = self.database.read::<(String, i64)>(sql, &[]).await?;
        rows.into_iter().map(|(status, count)| Ok((status.parse()?, count))).collect()
    }

    /// Deletes the runs that finished before `limit`, and returns how many there were.
    pub(crate) async fn prune(&self, limit: DateTime<Utc>) -> StoreResult<u64> {
        let sql =
            "DELETE FROM visor_runs WHERE id IN (SELECT id FROM visor_runs WHERE finished_at < $1 LIMIT $2)";
        let mut total = 0;
        loop {
            match self.database.execute(sql, &[limit.into(), PRUNED_AT_ONCE.into()]).await? {
                0 => return Ok(total),
                deleted => total += deleted,
            }
        }
    }

    /// Closes the connections. SQLite then merges its write-ahead log into the database file.
    pub async fn close(&self) {
        // Closing a connection to an unreachable server may hang, and is safe to give up.
        _ = tokio::time::timeout(Duration::from_secs(2), self.database.close()).await;
    }
}
