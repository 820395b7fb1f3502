//! Decides when a request may start: rate limits, and the wait before a retry after 429 or 503.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;
use visor_config::{BackoffMode, RateLimit};

use super::WebReply;

/// If a server asks for a longer wait than this, the request is not retried.
const MAX_WAIT: Duration = Duration::from_secs(120);

type Starts = Arc<Mutex<VecDeque<Instant>>>;

/// Enforces rate limits. It keeps the start times of recent requests, by the limit's key or the URL's origin.
#[derive(Default)]
pub(super) struct RequestLimiter(parking_lot::Mutex<HashMap<String, Starts>>);

impl RequestLimiter {
    /// Returns once fewer than the allowed number of requests have started within the last period.
    pub(super) async fn wait_turn(&self, limit: &RateLimit, url: &Url) {
        let Some(allowed) = limit.requests else { return };
        let key = limit.key.clone().unwrap_or_else(|| url.origin().ascii_serialization());
        let starts = self.0.lock().entry(key).or_default().clone();
        // The lock is fair, so holding it while waiting keeps requests in order.
        let mut starts = starts.lock().await;
        if let Some(index) = starts.len().checked_sub(allowed.max(1)) {
            tokio::time::sleep_until(starts[index] + limit.per.duration()).await;
            starts.drain(..=index);
        }
        starts.push_back(Instant::now());
    }
}

/// Returns how long to wait before a retry, or `None` for no retry. Only a request that the server declined
/// to process (429, or 503 with `Retry-After`) is retried.
pub(super) fn retry_wait(limit: Option<&RateLimit>, reply: &WebReply, retries: u32) -> Option<Duration> {
    let asked =
        reply.headers.get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?, Utc::now()));
    let is_declined = reply.status == StatusCode::TOO_MANY_REQUESTS
        || (reply.status == StatusCode::SERVICE_UNAVAILABLE && asked.is_some());
    let policy = limit.cloned().unwrap_or_default();
    let wait = asked.unwrap_or_else(|| backoff(&policy, retries));
    if is_declined && retries < policy.max_retries && wait <= MAX_WAIT { Some(wait) } else { None }
}

fn backoff(policy: &RateLimit, retries: u32) -> Duration {
    let growth = if policy.backoff == BackoffMode::Fixed { 1 } else { 2_u64.saturating_pow(retries) };
    Duration::from_millis(policy.initial_delay_ms.saturating_mul(growth)).min(MAX_WAIT)
}

fn retry_after(text: &str, now: DateTime<Utc>) -> Option<Duration> {
    match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            Some((DateTime::parse_from_rfc2822(text).ok()?.to_utc() - now).to_std().unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use visor_config::Period;

    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let seconds = |text| retry_after(text, now).map(|wait| wait.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Tue, 01 Jan 2030 00:00:42 GMT"), Some(42));
        assert_eq!(seconds("Mon, 31 Dec 2029 00:00:00 GMT"), Some(0));
        assert_eq!(["-1", "NaN", "1e99", "soon"].map(seconds), [None; 4]);
    }

    #[test]
    fn waits_double_unless_they_are_fixed() {
        let waits = |backoff_mode| {
            let policy = RateLimit { backoff: backoff_mode, ..RateLimit::default() };
            [0, 1, 2, 500].map(|retries| backoff(&policy, retries).as_secs())
        };
        assert_eq!(waits(BackoffMode::Exponential), [1, 2, 4, 120]);
        assert_eq!(waits(BackoffMode::Fixed), [1; 4]);
    }

    #[tokio::test]
    async fn a_limit_is_shared_by_key_or_else_by_origin() {
        let limiter = RequestLimiter::default();
        let starts = |key: Option<&str>, url: &str| {
            let key = key.map(str::to_owned);
            let limit = RateLimit { key, requests: Some(2), per: Period::Hour, ..RateLimit::default() };
            limiter.wait_turn(&limit, &url.parse().unwrap()).now_or_never().is_some()
        };
        let urls = ["http://a.test/1", "http://a.test/2", "http://b.test", "http://a.test/3"];
        assert_eq!(urls.map(|url| starts(None, url)), [true, true, true, false]);
        assert_eq!(urls.map(|url| starts(Some("shared"), url)), [true, true, false, false]);
    }
}
