//! A database for one test, which the test can query directly.
#![allow(clippy::unwrap_used)]

use std::path::Path;

use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tokio::runtime::Builder;

/// A SQLite file or a PostgreSQL database. Its methods block.
pub struct Database {
    /// A path, or a PostgreSQL URL.
    pub url: String,
}

impl Database {
    /// Uses the SQLite file `runs.db` in `folder`.
    pub fn sqlite(folder: &Path) -> Self {
        Self { url: folder.join("runs.db").to_str().unwrap().to_owned() }
    }

    /// Creates a database in the PostgreSQL cluster that `VISOR_TEST_DATABASE_URL` names.
    pub fn postgres() -> Self {
        let url = std::env::var("VISOR_TEST_DATABASE_URL").expect("the URL that `.ci/postgres start` prints");
        let (cluster, name) = (Self { url }, format!("test_{}", fastrand::u64(..)));
        cluster.execute(&format!("CREATE DATABASE {name}"));
        Self { url: format!("{}/{name}", cluster.url.rsplit_once('/').unwrap().0) }
    }

    /// Runs any number of statements.
    pub fn execute(&self, sql: &str) {
        if !self.url.starts_with("postgres") {
            self.numbers(sql);
            return;
        }
        // PostgreSQL takes only one statement in a prepared query.
        let script = async {
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut PgConnection::connect(&self.url).await?).await
        };
        Builder::new_current_thread().enable_all().build().unwrap().block_on(script).unwrap();
    }

    /// Runs a query, and returns the first column of its rows.
    pub fn numbers(&self, sql: &str) -> Vec<i64> {
        let sql = AssertSqlSafe(sql);
        let query = async {
            if self.url.starts_with("postgres") {
                return sqlx::query_scalar(sql).fetch_all(&mut PgConnection::connect(&self.url).await?).await;
            }
            let options = SqliteConnectOptions::new().filename(&self.url).create_if_missing(true);
            let mut connection = SqliteConnection::connect_with(&options).await?;
            let numbers = sqlx::query_scalar(sql).fetch_all(&mut connection).await;
            connection.close().await.and(numbers)
        };
        Builder::new_current_thread().enable_all().build().unwrap().block_on(query).unwrap()
    }

    /// Counts the server's stored runs that meet the SQL `condition`.
    pub fn count(&self, condition: &str) -> i64 {
        self.numbers(&format!("SELECT count(*) FROM visor_runs WHERE {condition}"))[0]
    }
}
