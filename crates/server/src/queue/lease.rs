//! Locks runs for a server process, and records their progress.
//!
//! Any of these operations can commit and still report an error, so each is safe to repeat.

use std::time::Duration;

use apalis::prelude::WorkerContext;
use chrono::{DateTime, Utc};
use ulid::Ulid;

use super::database::{Param, TIME_LIMIT, Transaction, time_limit_for};
use super::{RunEventKind, RunStatus, RunStore, StoreResult};

/// A process's registration with the queue. The process keeps its runs for as long as it renews this.
pub(crate) struct WorkerLease {
    store: RunStore,
    worker: WorkerContext,
}

/// A run that is locked for this process.
#[derive(Debug)]
pub(crate) struct Claim {
    pub(crate) id: String,
    pub(crate) event: RunEventKind,
    pub(crate) source: String,
    pub(crate) created_at: DateTime<Utc>,
    pub(crate) input: Vec<u8>,
    /// How many times the run was started before.
    pub(crate) attempts: i64,
    /// How many earlier attempts were stopped on purpose, for example at shutdown, and so were not crashes.
    handed_back: i64,
}

#[derive(Debug)]
pub(crate) struct FinishedRun {
    pub(crate) status: RunStatus,
    pub(crate) error: Option<String>,
    pub(crate) result: Option<String>,
}

impl Claim {
    /// Returns how many times a process died while working on this run.
    pub(crate) fn crashes(&self) -> i64 {
        self.attempts - self.handed_back
    }
}

impl WorkerLease {
    pub(crate) async fn register(store: &RunStore) -> StoreResult<Self> {
        let worker = WorkerContext::new(&Ulid::generate().to_string());
        let register = async |transaction: &mut Transaction| transaction.register(&worker).await;
        store.database.transaction(TIME_LIMIT, register).await?;
        Ok(Self { store: store.clone(), worker })
    }

    pub(crate) async fn run_queued(&self) {
        self.store.arrived.notified().await;
    }

    /// Records a heartbeat for this process, and returns the ids of the runs that it still holds.
    pub(crate) async fn renew(&self) -> StoreResult<Vec<String>> {
        let renew = async |transaction: &mut Transaction| {
            transaction.keep_alive(&self.worker).await?;
            let sql = "SELECT id FROM apalis.jobs WHERE lock_by = $1";
            let held = transaction.rows::<(String,)>(sql, &[self.worker.name().into()]).await?;
            Ok(held.into_iter().map(|(id,)| id).collect())
        };
        self.store.database.transaction(TIME_LIMIT, renew).await
    }

    /// Queues again the runs of processes that sent no heartbeat for `silence`, and returns their number.
    pub(crate) async fn recover_orphans(&self, silence: Duration) -> StoreResult<u64> {
        let recover = async |transaction: &mut Transaction| {
            let recovered = transaction.requeue_orphans(silence).await?;
            if recovered > 0 {
                let sql = "UPDATE visor_runs SET status = 'queued' WHERE status = 'running' AND EXISTS
                    (SELECT 1 FROM apalis.jobs WHERE jobs.id = visor_runs.id AND lock_by IS NULL)";
                transaction.execute(sql, &[]).await?;
            }
            Ok(recovered)
        };
        self.store.database.transaction(TIME_LIMIT, recover).await
    }

    /// Locks the run that has waited longest.
    pub(crate) async fn claim(&self) -> StoreResult<Option<Claim>> {
        let claim = async |transaction: &mut Transaction| {
            let Some(job) = transaction.fetch(&self.worker).await? else { return Ok(None) };
            let id = job.task_id().map(ToString::to_string).unwrap_or_default();
            let sql = "SELECT event, source, created_at, attempts, handed_back FROM visor_runs WHERE id = $1";
            let row = transaction.rows::<(String, String, i64, i64, i64)>(sql, &[(&id).into()]).await?.pop();
            let Some((event, source, created_at, attempts, handed_back)) = row else {
                // An operator has deleted the run's row, so its job is deleted too.
                transaction.execute("DELETE FROM apalis.jobs WHERE id = $1", &[(&id).into()]).await?;
                return Ok(None);
            };
            let event = RunEventKind::from_column(&event);
            let created_at = DateTime::from_timestamp_millis(created_at).unwrap_or_default();
            Ok(Some(Claim { id, event, source, created_at, input: job.args, attempts, handed_back }))
        };
        self.store.database.transaction(TIME_LIMIT, claim).await
    }

    /// Marks the run as running and counts the attempt. Returns false if this process has lost the run.
    pub(crate) async fn start(&self, claim: &Claim) -> StoreResult<bool> {
        let sql = "UPDATE visor_runs SET status = 'running', attempts = $3, started_at = $4
            WHERE id = $1 AND EXISTS (SELECT 1 FROM apalis.jobs WHERE id = $1 AND lock_by = $2)";
        let params =
            [(&claim.id).into(), self.worker.name().into(), (claim.attempts + 1).into(), Utc::now().into()];
        Ok(self.store.database.execute(sql, &params).await? > 0)
    }

    /// Stores how the run ended and deletes its input, unless this process has lost the run.
    pub(crate) async fn finish(&self, id: &str, finished: &FinishedRun) -> StoreResult<()> {
        let finish = async |transaction: &mut Transaction| {
            let delete = "DELETE FROM apalis.jobs WHERE id = $1 AND lock_by = $2";
            if transaction.execute(delete, &[id.into(), self.worker.name().into()]).await? > 0 {
                let sql = "UPDATE visor_runs SET status = $2, finished_at = $3, error = $4, result = $5 WHERE id = $1";
                // PostgreSQL cannot store the NUL character in text.
                let error = finished.error.as_ref().map(|error| error.replace('\0', "\u{fffd}"));
                let error = Param::Text(error.as_deref());
                let result = Param::Text(finished.result.as_deref());
                let status: &str = finished.status.into();
                let params = [id.into(), status.into(), Utc::now().into(), error, result];
                transaction.execute(sql, &params).await?;
            }
            Ok(())
        };
        let limit = time_limit_for(finished.result.as_ref().map_or(0, String::len));
        self.store.database.transaction(limit, finish).await
    }

    /// Queues the run again, unless this process has lost it. The attempt does not count as a crash.
    pub(crate) async fn hand_back(&self, id: &str) -> StoreResult<()> {
        let hand_back = async |transaction: &mut Transaction| {
            if transaction.requeue(&self.worker, id).await? {
                let sql = "UPDATE visor_runs SET status = 'queued', handed_back = handed_back + 1
                    WHERE id = $1 AND status = 'running'";
                transaction.execute(sql, &[id.into()]).await?;
            }
            Ok(())
        };
        self.store.database.transaction(TIME_LIMIT, hand_back).await
    }
}
