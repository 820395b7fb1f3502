//! Keeps one connection to each server for the length of a run.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::Mutex;
use visor_engine::Failure;

use super::connection::{McpConnection, ServerAddress};
use super::{McpClient, timed_out};

/// A server's connection. It is locked while connecting, so that concurrent steps start the server once.
type Slot = Arc<Mutex<Option<Arc<McpConnection>>>>;
type Slots = HashMap<Arc<ServerAddress>, Slot>;

/// The open connections, by the id of their run.
#[derive(Default)]
pub(crate) struct ConnectionPool(parking_lot::Mutex<HashMap<u64, Slots>>);

impl ConnectionPool {
    /// Returns the connection of `client` in `run`. Opens one if there is none, or if it has broken.
    pub(super) async fn get(&self, run: u64, client: &McpClient) -> Result<Arc<McpConnection>, Failure> {
        let (address, limit) = (&client.address, client.time_limit);
        let slot = self.0.lock().entry(run).or_default().entry(address.clone()).or_default().clone();
        let held = tokio::time::timeout(limit, slot.lock()).await;
        let mut held = held.map_err(|_| timed_out(&address.label(), limit))?;
        match held.take().filter(|connection| connection.is_usable()) {
            Some(connection) => Ok(held.insert(connection).clone()),
            None => Ok(held.insert(Arc::new(McpConnection::open(address, limit).await?)).clone()),
        }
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
