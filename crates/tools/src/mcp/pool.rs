//! Keeps one connection to each server for the length of a run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Mutex;
use visor_engine::{Failure, Job, LogLevel};

use super::connection::{McpConnection, ServerAddress};
use super::timed_out;

const DEFAULT_RETRY_DELAY_MS: u64 = 1000;

/// The connection to one server. It is locked while connecting, so that concurrent steps start the server
/// once.
type Slot = Arc<Mutex<Option<Arc<McpConnection>>>>;
type Slots = HashMap<Arc<ServerAddress>, Slot>;

/// The open connections, by the id of their run.
#[derive(Default)]
pub(crate) struct ConnectionPool(parking_lot::Mutex<HashMap<u64, Slots>>);

impl ConnectionPool {
    /// Returns a live connection to `address`, retrying as the `VISOR_MCP_RETRY_*` variables say.
    pub(super) async fn get(
        &self,
        address: &Arc<ServerAddress>,
        limit: Duration,
        job: &Job,
    ) -> Result<Arc<McpConnection>, Failure> {
        let setting = |name: &str| job.env().non_empty(name).and_then(|value| value.parse::<u64>().ok());
        let mut delay = setting("VISOR_MCP_RETRY_DELAY_MS").unwrap_or(DEFAULT_RETRY_DELAY_MS);
        for _ in 0..setting("VISOR_MCP_RETRY_COUNT").unwrap_or(0) {
            match self.attempt(address, limit, job).await {
                Ok(connection) => return Ok(connection),
                Err(failure) => {
                    job.log(LogLevel::Warn, &format!("trying again in {delay} ms: {}", failure.message));
                }
            }
            tokio::time::sleep(Duration::from_millis(delay)).await;
            delay = delay.saturating_add(setting("VISOR_MCP_RETRY_BACKOFF_MS").unwrap_or(0));
        }
        self.attempt(address, limit, job).await
    }

    async fn attempt(
        &self,
        address: &Arc<ServerAddress>,
        limit: Duration,
        job: &Job,
    ) -> Result<Arc<McpConnection>, Failure> {
        let slot = self.slot(job.top_run_id(), address);
        let mut held =
            tokio::time::timeout(limit, slot.lock()).await.map_err(|_| timed_out(&address.label(), limit))?;
        match held.take().filter(|connection| connection.is_usable()) {
            Some(connection) => Ok(held.insert(connection).clone()),
            None => Ok(held.insert(Arc::new(McpConnection::open(address, limit).await?)).clone()),
        }
    }

    fn slot(&self, run: u64, address: &Arc<ServerAddress>) -> Slot {
        self.0.lock().entry(run).or_default().entry(address.clone()).or_default().clone()
    }

    /// Ends the sessions of `run`, and stops the servers that it started.
    pub(crate) async fn close(&self, run: u64) {
        let slots = self.0.lock().remove(&run).unwrap_or_default();
        let close = |slot: Slot| async move {
            if let Some(connection) = slot.lock().await.take() {
                connection.close().await;
            }
        };
        join_all(slots.into_values().map(close)).await;
    }
}
