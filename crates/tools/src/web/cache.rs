//! Keeps fetched values until they expire, so that concurrent steps fetch each one only once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::WebError;

/// Longer lifetimes are cut to this, because a server may state one that overflows the clock.
const MAX_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);

/// A value and the time at which it expires. It is locked during a fetch, so that other callers wait for that.
type Slot<V> = Arc<tokio::sync::Mutex<Option<(V, Instant)>>>;

pub(super) struct ExpiringCache<V>(Mutex<HashMap<String, Slot<V>>>);

impl<V> Default for ExpiringCache<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> ExpiringCache<V> {
    /// Returns the value of `key` if it is fresh and usable. Otherwise awaits `fetch` for a value and its
    /// lifetime.
    pub(super) async fn get(
        &self,
        key: String,
        is_usable: impl Fn(&V) -> bool,
        fetch: impl Future<Output = Result<(V, Duration), WebError>>,
    ) -> Result<V, WebError> {
        let slot = self.0.lock().entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        let now = Instant::now();
        if let Some((value, expiry)) = &*slot
            && now < *expiry
            && is_usable(value)
        {
            return Ok(value.clone());
        }
        let (value, lifetime) = fetch.await?;
        *slot = Some((value.clone(), now + lifetime.min(MAX_LIFETIME)));
        Ok(value)
    }
}
