//! Keeps fetched values until they expire, so that concurrent steps fetch each one only once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::WebError;

/// A value, when it was fetched, and its lifetime. Callers wait on the lock while one of them fetches.
type Slot<V> = Arc<tokio::sync::Mutex<Option<(V, Instant, Duration)>>>;

pub(super) struct ExpiringCache<V>(Mutex<HashMap<String, Slot<V>>>);

impl<V> Default for ExpiringCache<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> ExpiringCache<V> {
    /// Returns the value of `key` if it is fresh and usable, or else gets it and its lifetime from `fetch`.
    pub(super) async fn get(
        &self,
        key: String,
        is_usable: impl Fn(&V) -> bool,
        fetch: impl Future<Output = Result<(V, Duration), WebError>>,
    ) -> Result<V, WebError> {
        let slot = self.0.lock().entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        if let Some((value, since, lifetime)) = &*slot
            && since.elapsed() < *lifetime
            && is_usable(value)
        {
            return Ok(value.clone());
        }
        let since = Instant::now();
        let (value, lifetime) = fetch.await?;
        *slot = Some((value.clone(), since, lifetime));
        Ok(value)
    }
}
