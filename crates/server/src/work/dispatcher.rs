//! Takes runs from the queue while there is room for them, and sends the heartbeats that keep them locked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error, info, info_span, warn};

use super::attempt::Attempt;
use super::{HEARTBEAT, RETRY_AFTER, SILENCE, WorkerState};
use crate::queue::{Claim, StoreError};

/// How often an idle process looks for runs that another has queued.
const POLL: Duration = Duration::from_millis(500);
/// How long heartbeats must have succeeded before this process takes over the runs of silent ones.
/// After a database outage every process looks silent until it has had time to send a heartbeat.
const CONTACT_BEFORE_RECOVERY: Duration = Duration::from_secs(10);

pub(super) struct Dispatcher {
    state: Arc<WorkerState>,
    tasks: JoinSet<()>,
    /// For each task, the id of its run and the token that stops it.
    active: HashMap<Id, (String, CancellationToken)>,
    /// The time since which every heartbeat has succeeded, or `None` while the database is unreachable.
    in_contact_since: Option<Instant>,
}

impl Dispatcher {
    pub(super) fn new(state: Arc<WorkerState>) -> Self {
        Self { state, tasks: JoinSet::new(), active: HashMap::new(), in_contact_since: Some(Instant::now()) }
    }

    /// Works through the queue until `closing` is cancelled and all runs under way have ended.
    pub(super) async fn run(mut self) {
        let mut next_heartbeat = Instant::now() + HEARTBEAT;
        while !(self.state.closing.is_cancelled() && self.tasks.is_empty()) {
            if next_heartbeat <= Instant::now() {
                next_heartbeat = Instant::now() + HEARTBEAT;
                if let Err(error) = self.heartbeat().await {
                    if self.in_contact_since.take().is_some() {
                        error!("cannot use the database, so no run starts until it is back: {error}");
                    }
                    next_heartbeat = Instant::now() + RETRY_AFTER;
                }
            }
            if self.can_take_more() {
                match self.state.lease.claim().await {
                    Ok(Some(claim)) => {
                        self.spawn(claim);
                        continue;
                    }
                    Ok(None) => {}
                    Err(error) => warn!("cannot take a run from the queue: {error}"),
                }
            }
            tokio::select! {
                Some(ended) = self.tasks.join_next_with_id() => {
                    self.active.remove(&ended.map_or_else(|panic| panic.id(), |(task, ())| task));
                }
                () = self.state.lease.run_queued(), if self.can_take_more() => {}
                () = self.state.closing.cancelled(), if !self.state.closing.is_cancelled() => {}
                () = sleep_until(next_heartbeat.min(Instant::now() + POLL)) => {}
            }
        }
    }

    fn can_take_more(&self) -> bool {
        self.tasks.len() < self.state.pipeline.config.http_server.concurrency
            && self.in_contact_since.is_some()
            && !self.state.closing.is_cancelled()
    }

    fn is_active(&self, run: &str) -> bool {
        self.active.values().any(|(id, _)| id == run)
    }

    fn spawn(&mut self, claim: Claim) {
        // This process lost the run and claimed it again while its earlier attempt is still going.
        // That attempt will finish it or hand it back.
        if self.is_active(&claim.id) {
            return;
        }
        let (id, stop) = (claim.id.clone(), self.state.stop.child_token());
        let span = info_span!("run", %id, source = %claim.source);
        let attempt = Attempt { claim, state: self.state.clone(), stop: stop.clone() };
        self.active.insert(self.tasks.spawn(attempt.run().instrument(span)).id(), (id, stop));
    }

    async fn heartbeat(&mut self) -> Result<(), StoreError> {
        let sent = Instant::now();
        let held = self.state.lease.renew().await?;
        let previous = std::mem::replace(&mut *self.state.last_heartbeat.lock(), sent);
        // A long gap, as after the machine was suspended, is treated like a database outage.
        if sent - previous > SILENCE {
            self.in_contact_since = None;
        }
        for (_, stop) in self.active.values().filter(|(id, _)| !held.contains(id)) {
            stop.cancel();
        }
        // A run can be locked for this process with no task working on it, if the reply to its claim was lost
        // or it was stopped while the database was down. Such a run is queued again.
        for id in held.iter().filter(|id| !self.is_active(id)) {
            self.state.lease.hand_back(id).await?;
        }
        let since = *self.in_contact_since.get_or_insert_with(|| {
            info!("the database is back");
            sent
        });
        if sent - since >= CONTACT_BEFORE_RECOVERY {
            match self.state.lease.recover_orphans(SILENCE).await? {
                0 => {}
                count => warn!(count, "queued again the runs of a process that has gone silent"),
            }
        }
        Ok(())
    }
}
