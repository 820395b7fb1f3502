//! Calls the queries of the queue library apalis inside our own transactions.
//!
//! Its `Worker` is not used, because that sends no heartbeat while it drains, stops at the first database
//! error, and cannot store a result in the transaction that removes the job.

use std::time::Duration;

use apalis::prelude::{Task, TaskBuilder, TaskId, WorkerContext};
use apalis_core::backend::WorkerFilter;
use apalis_postgres::queries as postgres;
use apalis_sqlite::queries as sqlite;
use ulid::Ulid;

use super::StoreResult;
use super::database::Transaction;

const QUEUE: &str = "visor";

/// An unfinished run as apalis stores it. The bytes are the input of the run.
pub(super) type ApalisJob = Task<Vec<u8>>;

pub(super) fn job(id: Ulid, input: Vec<u8>) -> ApalisJob {
    TaskBuilder::new(input).task_id(TaskId::from_ulid(id)).build()
}

impl Transaction {
    pub(super) async fn push(&mut self, jobs: Vec<ApalisJob>) -> StoreResult<()> {
        match self {
            Self::Sqlite(open) => Ok(sqlite::push_tasks(&mut **open, QUEUE, &jobs).await?),
            Self::Postgres(open) => Ok(postgres::push_tasks(&mut **open, QUEUE, jobs).await?),
        }
    }

    pub(super) async fn register(&mut self, worker: &WorkerContext) -> StoreResult<()> {
        match self {
            Self::Sqlite(open) => {
                sqlite::register_worker(&mut **open, &sqlite_config(), worker, "SqliteStorage").await?;
            }
            Self::Postgres(open) => {
                postgres::register_worker(&mut **open, QUEUE, worker, &Default::default(), "PgStorage")
                    .await?;
            }
        }
        // This stamps the worker with the database's time, because the clocks of replicas may differ.
        self.keep_alive(worker).await
    }

    pub(super) async fn keep_alive(&mut self, worker: &WorkerContext) -> StoreResult<()> {
        match self {
            Self::Sqlite(open) => Ok(sqlite::keep_alive(&mut **open, &sqlite_config(), worker).await?),
            Self::Postgres(open) => Ok(postgres::keep_alive(&mut **open, QUEUE, worker).await?),
        }
    }

    /// Locks the oldest waiting job for `worker`.
    pub(super) async fn fetch(&mut self, worker: &WorkerContext) -> StoreResult<Option<ApalisJob>> {
        let mut jobs = match self {
            Self::Sqlite(open) => sqlite::fetch_next(&mut **open, &sqlite_config(), worker).await?,
            Self::Postgres(open) => {
                let config = apalis_postgres::Config::default().queue(QUEUE).batch_size(1);
                postgres::fetch_next(&mut **open, &config, worker).await?
            }
        };
        Ok(jobs.pop())
    }

    /// Unlocks the jobs of workers that have been silent for `silence`, and returns how many there were.
    pub(super) async fn requeue_orphans(&mut self, silence: Duration) -> StoreResult<u64> {
        let seconds = silence.as_secs();
        Ok(match self {
            Self::Sqlite(open) => {
                sqlite::reenqueue_orphaned(&mut **open, seconds.cast_signed(), QUEUE, &WorkerFilter::None)
                    .await?
            }
            Self::Postgres(open) => postgres::reenqueue_orphaned(&mut **open, QUEUE, seconds).await?,
        })
    }

    /// Unlocks a job if `worker` holds it, and returns true if it did.
    pub(super) async fn requeue(&mut self, worker: &WorkerContext, id: &str) -> StoreResult<bool> {
        let (name, ids) = (worker.name(), vec![id.to_owned()]);
        let unlocked = match self {
            Self::Sqlite(open) => sqlite::reenqueue_abandoned(&mut **open, QUEUE, name, &ids).await?,
            Self::Postgres(open) => postgres::reenqueue_abandoned(&mut **open, QUEUE, name, &ids).await?,
        };
        Ok(unlocked > 0)
    }
}

fn sqlite_config() -> apalis_sqlite::Config {
    apalis_sqlite::Config::default().queue(QUEUE).batch_size(1)
}
