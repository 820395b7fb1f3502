//! One attempt at a run, from when this process takes it until it is finished or queued again.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::{RETRY_AFTER, SILENCE, WorkerState};
use crate::queue::{Claim, FinishedRun, RunEventKind, RunStatus, StoreError};

/// After this many crashes a run executes with no other run beside it, so that if it crashes the process
/// again, no other run is blamed.
const CRASHES_BEFORE_ISOLATION: i64 = 3;
const CRASHES_BEFORE_GIVING_UP: i64 = 6;
/// How long the steps of a run may need to stop after it is cancelled.
const TIME_TO_STOP: Duration = Duration::from_secs(3);

pub(super) struct Attempt {
    pub(super) claim: Claim,
    pub(super) state: Arc<WorkerState>,
    pub(super) stop: CancellationToken,
}

impl Attempt {
    pub(super) async fn run(self) {
        let id = &self.claim.id;
        if self.claim.crashes() > 0 {
            self.state.pipeline.remove_leftovers().await;
        }
        let finished = match self.claim.crashes() {
            crashes @ CRASHES_BEFORE_GIVING_UP.. => Some(FinishedRun {
                status: RunStatus::Abandoned,
                error: Some(format!(
                    "the server died during each of {crashes} attempts at this run, so it was given up; \
                     look for a step that exhausts memory or kills its parent"
                )),
                result: None,
            }),
            CRASHES_BEFORE_ISOLATION.. => self.execute_holding(self.state.isolation_lock.write()).await,
            _ => self.execute_holding(self.state.isolation_lock.read()).await,
        };
        let Some(finished) = finished else {
            self.retry_until_stopped(|| self.state.lease.hand_back(id)).await;
            return;
        };
        self.retry_until_stopped(|| self.state.lease.finish(id, &finished)).await;
        match &finished.error {
            Some(cause) => error!("run {id} {}: {cause}", finished.status),
            None => info!("run {id} {}", finished.status),
        }
    }

    /// Waits for `lock` and executes the run. Returns `None` if the run was stopped or never began.
    async fn execute_holding<Guard>(&self, lock: impl Future<Output = Guard>) -> Option<FinishedRun> {
        let _guard = self.state.closing.run_until_cancelled(lock).await?;
        if !self.retry_until_stopped(|| self.state.lease.start(&self.claim)).await? {
            return None;
        }
        let execution = AssertUnwindSafe(self.state.pipeline.execute(&self.claim, &self.stop)).catch_unwind();
        let mut execution = pin!(execution);
        let ended = tokio::select! {
            ended = &mut execution => ended,
            // Once our heartbeats lapse, another server process may start the run again. That is acceptable
            // for a webhook, but a scheduled run must never overlap itself, so it is stopped.
            () = self.lease_expiring(), if self.claim.event == RunEventKind::Schedule => {
                warn!("stopping the run: the database is away, and another replica may take it over");
                self.stop.cancel();
                execution.await
            }
        };
        ended.unwrap_or_else(|_| {
            Some(FinishedRun::failed("Visor panicked, which is a bug; see the server's log"))
        })
    }

    /// Waits until heartbeats have failed for so long that other replicas will soon count this one as dead.
    async fn lease_expiring(&self) {
        let deadline = || *self.state.last_heartbeat.lock() + SILENCE - TIME_TO_STOP;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    }

    /// Retries `operation` until it succeeds. Returns `None` if the run is stopped first; a later heartbeat
    /// then queues the run again.
    async fn retry_until_stopped<T, F>(&self, operation: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        let mut is_first = true;
        loop {
            match operation().await {
                Ok(value) => return Some(value),
                Err(error) if is_first => warn!("cannot record the state of the run yet: {error}"),
                Err(_) => {}
            }
            is_first = false;
            self.stop.run_until_cancelled(sleep(RETRY_AFTER)).await?;
        }
    }
}
