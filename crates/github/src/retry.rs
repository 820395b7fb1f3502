//! Decides whether a failed request is tried again, and after how long.

use std::time::Duration;

use crate::ErrorKind;

/// How often and how patiently a client retries a failed request.
#[derive(Debug, Clone, Copy)]
pub struct RetryPolicy {
    /// The most attempts at one request, including the first.
    pub attempts: u32,
    /// The wait after the first failure. It doubles with each further one.
    pub first_backoff: Duration,
    /// If a rate limit asks for a longer wait than this, the request fails instead.
    pub longest_wait: Duration,
}

/// The wait that GitHub's documentation asks for when a rate limit's reply names none.
const UNSTATED_LIMIT_WAIT: Duration = Duration::from_secs(60);

impl Default for RetryPolicy {
    fn default() -> Self {
        Self {
            attempts: 5,
            first_backoff: Duration::from_millis(500),
            longest_wait: Duration::from_secs(15 * 60),
        }
    }
}

/// What to do after a failure.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum RetryDecision {
    Never,
    /// Retry after this wait. A write may have taken effect, so look for its result before sending it again.
    After(Duration),
    /// The request hit a rate limit and had no effect. All requests must pause for this long.
    AfterPause(Duration),
}

impl RetryPolicy {
    /// Decides what to do after one request has failed `failures` times.
    pub(crate) fn decide(&self, kind: ErrorKind, failures: u32) -> RetryDecision {
        if failures >= self.attempts {
            return RetryDecision::Never;
        }
        let growth = 2u32.saturating_pow(failures.saturating_sub(1));
        match kind {
            ErrorKind::Unavailable => RetryDecision::After(self.first_backoff.saturating_mul(growth)),
            ErrorKind::RateLimited(asked) => match asked.unwrap_or(UNSTATED_LIMIT_WAIT * growth) {
                wait if wait <= self.longest_wait => RetryDecision::AfterPause(wait),
                _ => RetryDecision::Never,
            },
            _ => RetryDecision::Never,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decide(kind: ErrorKind, failures: u32) -> RetryDecision {
        RetryPolicy::default().decide(kind, failures)
    }

    #[test]
    fn backoff_doubles_and_ends() {
        assert_eq!(decide(ErrorKind::Unavailable, 1), RetryDecision::After(Duration::from_millis(500)));
        assert_eq!(decide(ErrorKind::Unavailable, 4), RetryDecision::After(Duration::from_secs(4)));
        assert_eq!(decide(ErrorKind::Unavailable, 5), RetryDecision::Never);
    }

    #[test]
    fn a_rate_limit_pauses_for_as_long_as_it_asks_within_the_bound() {
        let asks = |seconds| ErrorKind::RateLimited(Some(Duration::from_secs(seconds)));
        assert_eq!(decide(asks(3), 2), RetryDecision::AfterPause(Duration::from_secs(3)));
        assert_eq!(decide(asks(3000), 1), RetryDecision::Never);
        assert_eq!(
            decide(ErrorKind::RateLimited(None), 2),
            RetryDecision::AfterPause(Duration::from_secs(120))
        );
    }

    #[test]
    fn refusals_are_final() {
        for kind in [ErrorKind::Forbidden, ErrorKind::NotFound, ErrorKind::Invalid, ErrorKind::Unauthorized] {
            assert_eq!(decide(kind, 1), RetryDecision::Never);
        }
    }
}
