//! What a server does in the background: works through the queue, fires schedules and prunes old runs.

mod attempt;
mod dispatcher;
mod pipeline;
mod schedule;
mod selection;
mod zone;

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

use crate::queue::{RunStore, StoreError, WorkerLease};
use dispatcher::Dispatcher;
pub use pipeline::Pipeline;
use schedule::CronSchedule;

/// How often a process tells the database that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// A process that sends no heartbeat for this long counts as dead, and its runs are queued again.
const SILENCE: Duration = Duration::from_secs(15);
/// How long to wait before retrying a database operation that failed.
const RETRY_AFTER: Duration = Duration::from_millis(500);
const PRUNE_EVERY: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum WorkError {
    #[error(
        "TZ is `{0}`, which names no time zone; use a name such as `Europe/Berlin`, or set `scheduler.default_timezone`"
    )]
    Zone(String),
    #[error("the schedule of `{name}` is not valid: {problem}")]
    BadSchedule { name: String, problem: visor_config::ScheduleError },
    #[error("cannot start the workers: {0}")]
    RunStore(#[from] StoreError),
}

/// The background work of one process.
pub struct Workers {
    /// The tasks that fire schedules and prune old runs. They are safe to abort at any moment.
    periodic_tasks: JoinSet<()>,
    dispatcher: JoinHandle<()>,
    state: Arc<WorkerState>,
}

struct WorkerState {
    lease: WorkerLease,
    pipeline: Pipeline,
    /// Each run holds this for reading, except one that must run alone, which holds it for writing.
    isolation_lock: RwLock<()>,
    /// When the latest successful heartbeat was sent.
    last_heartbeat: Mutex<Instant>,
    /// Once this is cancelled, no further run is taken from the queue.
    closing: CancellationToken,
    /// Once this is cancelled, the runs under way are stopped and queued again.
    stop: CancellationToken,
}

impl Workers {
    /// Starts to carry out the runs of `store`, and to queue those of the configuration's schedules.
    pub async fn start(store: &RunStore, pipeline: Pipeline) -> Result<Self, WorkError> {
        let schedules = CronSchedule::all(&pipeline.config, pipeline.env.non_empty("TZ"))?;
        let lease = WorkerLease::register(store).await?;
        let mut periodic_tasks = JoinSet::new();
        for schedule in schedules {
            store.add_schedule(&schedule.id(), Utc::now()).await?;
            periodic_tasks.spawn(schedule.fire_when_due(store.clone()));
        }
        periodic_tasks.spawn(prune(store.clone(), pipeline.config.http_server.retention()));
        let (isolation_lock, last_heartbeat) = (RwLock::default(), Mutex::new(Instant::now()));
        let (closing, stop) = (CancellationToken::new(), CancellationToken::new());
        let state = Arc::new(WorkerState { lease, pipeline, isolation_lock, last_heartbeat, closing, stop });
        Ok(Self { periodic_tasks, dispatcher: tokio::spawn(Dispatcher::new(state.clone()).run()), state })
    }

    /// Lets the runs under way finish. Those that outlast `drain_timeout` are stopped and queued again.
    pub async fn drain(mut self) {
        self.state.closing.cancel();
        self.periodic_tasks.shutdown().await;
        if timeout(self.state.pipeline.config.http_server.drain_timeout, &mut self.dispatcher).await.is_err()
        {
            warn!("stopping the runs that have outlasted `drain_timeout`; they will be run again");
            self.state.stop.cancel();
            // This fails only if the task panicked, which the panic hook has already logged.
            _ = self.dispatcher.await;
        }
    }
}

async fn prune(store: RunStore, retention: Duration) {
    loop {
        match store.prune(Utc::now() - retention).await {
            Ok(0) => {}
            Ok(count) => debug!("pruned {count} old runs"),
            Err(error) => warn!("cannot prune old runs: {error}"),
        }
        sleep(retention.clamp(Duration::from_secs(1), PRUNE_EVERY)).await;
    }
}
