//! Runs the same SQL on SQLite and on PostgreSQL, with a time limit on every operation.

use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::postgres::{PgPoolOptions, PgRow};
use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteRow, SqliteSynchronous,
};
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, FromRow, PgPool, Postgres, Sqlite, SqlitePool};
use sqlx::{query, query_as};

use super::{DatabaseLocation, StoreError, StoreResult};

/// How long to wait for a PostgreSQL connection before reporting that the database is down.
const CONNECT_LIMIT: Duration = Duration::from_secs(2);
/// How long an operation may take. A network that drops packets would otherwise hold it for minutes.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) enum Database {
    /// SQLite allows one writer at a time, so writers queue for a pool with a single connection.
    Sqlite {
        writer: SqlitePool,
        reader: SqlitePool,
    },
    Postgres(PgPool),
}

pub(super) enum Transaction {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
}

/// The value for a placeholder such as `$1` in a SQL statement.
#[derive(Clone, Copy)]
pub(super) enum Param<'a> {
    Text(Option<&'a str>),
    Number(Option<i64>),
}

pub(super) trait FromAnyRow:
    for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin
{
}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> FromAnyRow for T {}

/// Binds `$params` to `$query`. This is a macro because sqlx's query types have no trait in common.
macro_rules! bound {
    ($query:expr, $params:expr) => {
        $params.iter().fold($query, |query, param| match *param {
            Param::Text(text) => query.bind(text),
            Param::Number(number) => query.bind(number),
        })
    };
}

/// Returns the SQLite settings, which make each commit survive a power cut.
pub(super) fn sqlite_options(path: &Path) -> SqliteConnectOptions {
    SqliteConnectOptions::new()
        .filename(path)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("fullfsync", "ON")
        .pragma("journal_size_limit", "16777216")
        .disable_statement_logging()
}

impl Database {
    pub(super) fn new(location: &DatabaseLocation) -> Self {
        match location {
            DatabaseLocation::Sqlite(path) => {
                let options = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
                let pool = || options.clone().connect_lazy_with(sqlite_options(path));
                Self::Sqlite { writer: pool(), reader: pool() }
            }
            DatabaseLocation::Postgres(options) => {
                let pool = PgPoolOptions::new().acquire_timeout(CONNECT_LIMIT);
                let pool = pool.after_connect(|connection, _| {
                    // A server process that dies during a transaction must not keep its rows locked.
                    let setting = "SET idle_in_transaction_session_timeout = '10s'";
                    Box::pin(async move { connection.execute(setting).await.map(drop) })
                });
                Self::Postgres(pool.connect_lazy_with((**options).clone().disable_statement_logging()))
            }
        }
    }

    pub(super) async fn begin(&self) -> StoreResult<Transaction> {
        Ok(match self {
            Self::Sqlite { writer, .. } => Transaction::Sqlite(writer.begin_with("BEGIN IMMEDIATE").await?),
            Self::Postgres(pool) => Transaction::Postgres(pool.begin().await?),
        })
    }

    /// Runs `work` in a transaction, which is committed if `work` succeeds.
    pub(super) async fn transaction<T>(
        &self,
        limit: Duration,
        work: impl AsyncFnOnce(&mut Transaction) -> StoreResult<T>,
    ) -> StoreResult<T> {
        within(limit, async {
            let mut transaction = self.begin().await?;
            let value = work(&mut transaction).await?;
            transaction.commit().await?;
            Ok(value)
        })
        .await
    }

    /// Runs one statement in a transaction of its own, and returns how many rows it changed.
    pub(super) async fn execute(&self, sql: &str, params: &[Param<'_>]) -> StoreResult<u64> {
        self.transaction(TIME_LIMIT, async |transaction| transaction.execute(sql, params).await).await
    }

    /// Runs a read-only query outside a transaction, so that it does not wait for writers.
    pub(super) async fn read<T: FromAnyRow>(&self, sql: &str, params: &[Param<'_>]) -> StoreResult<Vec<T>> {
        within(TIME_LIMIT, async {
            Ok(match self {
                Self::Sqlite { reader, .. } => {
                    bound!(query_as(for_sqlite(sql)), params).fetch_all(reader).await?
                }
                Self::Postgres(pool) => bound!(query_as(AssertSqlSafe(sql)), params).fetch_all(pool).await?,
            })
        })
        .await
    }

    pub(super) async fn close(&self) {
        match self {
            Self::Sqlite { writer, reader } => {
                reader.close().await;
                writer.close().await;
            }
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

impl Transaction {
    /// Runs a statement, and returns how many rows it changed.
    pub(super) async fn execute(&mut self, sql: &str, params: &[Param<'_>]) -> StoreResult<u64> {
        Ok(match self {
            Self::Sqlite(open) => {
                bound!(query(for_sqlite(sql)), params).execute(&mut **open).await?.rows_affected()
            }
            Self::Postgres(open) => {
                bound!(query(AssertSqlSafe(sql)), params).execute(&mut **open).await?.rows_affected()
            }
        })
    }

    pub(super) async fn rows<T: FromAnyRow>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
    ) -> StoreResult<Vec<T>> {
        Ok(match self {
            Self::Sqlite(open) => bound!(query_as(for_sqlite(sql)), params).fetch_all(&mut **open).await?,
            Self::Postgres(open) => {
                bound!(query_as(AssertSqlSafe(sql)), params).fetch_all(&mut **open).await?
            }
        })
    }

    pub(super) async fn commit(self) -> StoreResult<()> {
        match self {
            Self::Sqlite(open) => Ok(open.commit().await?),
            Self::Postgres(open) => Ok(open.commit().await?),
        }
    }
}

/// Removes the prefix `apalis.` from table names, because only PostgreSQL has that schema.
fn for_sqlite(sql: &str) -> AssertSqlSafe<String> {
    AssertSqlSafe(sql.replace("apalis.", ""))
}

/// Runs `operation`, and gives up after `limit`. An operation that timed out may still have committed.
pub(super) async fn within<T>(
    limit: Duration,
    operation: impl Future<Output = StoreResult<T>>,
) -> StoreResult<T> {
    tokio::time::timeout(limit, operation).await.unwrap_or(Err(StoreError::Timeout))
}

/// Returns the time limit for writing this many bytes: the usual one, plus a second for each megabyte.
pub(super) fn time_limit_for(bytes: usize) -> Duration {
    TIME_LIMIT + Duration::from_micros(bytes as u64)
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Param<'a> {
    fn from(text: &'a T) -> Self {
        Self::Text(Some(text.as_ref()))
    }
}

impl From<i64> for Param<'_> {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<DateTime<Utc>> for Param<'_> {
    fn from(time: DateTime<Utc>) -> Self {
        time.timestamp_millis().into()
    }
}
