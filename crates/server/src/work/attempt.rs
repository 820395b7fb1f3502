//! One attempt at a run: from its claim until it is finished or handed back.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{RwLock, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::{error, info, warn};

use super::{Pipeline, RETRY_AFTER, SILENCE};
use crate::queue::{Cause, Claim, Ending, Lease, RunStatus, StoreError};

/// After this many crashes a run has its process to itself, so that further ones count against it alone.
const CRASHES_BEFORE_ISOLATION: i64 = 3;
const CRASHES_BEFORE_GIVING_UP: i64 = 6;
/// The time that steps need to stop.
const STOPPING: Duration = Duration::from_secs(3);

pub(super) struct Attempt {
    pub(super) claim: Claim,
    pub(super) lease: Lease,
    pub(super) pipeline: Arc<Pipeline>,
    /// Shared by the runs under way, unless one must be alone.
    pub(super) company: Arc<RwLock<()>>,
    pub(super) renewed: watch::Receiver<Instant>,
    pub(super) closing: CancellationToken,
    pub(super) stop: CancellationToken,
}

impl Attempt {
    pub(super) async fn make(self) {
        let id = &self.claim.id;
        if self.claim.crashes() > 0 {
            self.pipeline.remove_leftovers().await;
        }
        let ending = match self.claim.crashes() {
            crashes @ CRASHES_BEFORE_GIVING_UP.. => Some(Ending {
                status: RunStatus::Abandoned,
                error: Some(format!(
                    "the server died during each of {crashes} attempts at this run, so it was given up; \
                     look for a step that exhausts memory or kills its parent"
                )),
                result: None,
            }),
            CRASHES_BEFORE_ISOLATION.. => self.execute_holding(self.company.write()).await,
            _ => self.execute_holding(self.company.read()).await,
        };
        let Some(ending) = ending else {
            self.insist(|| self.lease.hand_back(id)).await;
            return;
        };
        self.insist(|| self.lease.finish(id, &ending)).await;
        match &ending.error {
            Some(cause) => error!("run {id} {}: {cause}", ending.status),
            None => info!("run {id} {}", ending.status),
        }
    }

    /// How the run ended, or `None` if it was stopped or never began.
    async fn execute_holding<Guard>(&self, turn: impl Future<Output = Guard>) -> Option<Ending> {
        let _turn = self.closing.run_until_cancelled(turn).await?;
        if !self.insist(|| self.lease.start(&self.claim)).await? {
            return None;
        }
        let execution = AssertUnwindSafe(self.pipeline.execute(&self.claim, &self.stop)).catch_unwind();
        let mut execution = pin!(execution);
        let ended = tokio::select! {
            ended = &mut execution => ended,
            // A delivery may go on, at the risk of running twice; a schedule must never overlap itself.
            () = self.hold_in_doubt(), if self.claim.cause == Cause::Schedule => {
                warn!("stopping the run: the database is away, and another replica may take it over");
                self.stop.cancel();
                execution.await
            }
        };
        ended.unwrap_or_else(|_| Some(Ending::failed("Visor panicked, which is a bug; see the server's log")))
    }

    /// Returns shortly before other processes would take this one for dead.
    async fn hold_in_doubt(&self) {
        let mut renewed = self.renewed.clone();
        loop {
            let deadline = *renewed.borrow_and_update() + SILENCE - STOPPING;
            if !matches!(timeout_at(deadline, renewed.changed()).await, Ok(Ok(()))) {
                return;
            }
        }
    }

    /// Tries `operation` until it succeeds or the run is stopped. The queue puts back what is left locked.
    async fn insist<T, F>(&self, operation: impl Fn() -> F) -> Option<T>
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
