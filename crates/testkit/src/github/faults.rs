//! The failures that a test can plan, and the requests that they apply to.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Operation;
use super::routes::Reply;
use super::state::epoch_seconds;

/// A way in which a request fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The reply has this status, and the request has no effect.
    Error(u16),
    /// The reply has this status, although the request took effect.
    ErrorAfterEffect(u16),
    /// The request takes effect, and the connection breaks.
    LostReply,
    /// The hourly rate limit is reached, and resets within a second. The status is 403 or 429.
    PrimaryLimit(u16),
    /// The secondary rate limit is reached, with a `Retry-After` of one second. The status is 403 or 429.
    SecondaryLimit(u16),
}

/// The requests that a fault applies to.
#[derive(Clone, Copy, Debug)]
pub enum Requests {
    /// The request at this position in the log, counted from 0.
    Nth(usize),
    /// The next request for this operation.
    Next(Operation),
    /// Every request for this operation.
    Every(Operation),
}

/// Keeps one request waiting, as a slow network would, until this is dropped.
pub struct Hold(watch::Sender<bool>);

impl Hold {
    /// True if the request has reached the server and is waiting.
    pub fn has_arrived(&self) -> bool {
        *self.0.borrow()
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.send_replace(false);
    }
}

#[derive(Default)]
pub(super) struct Faults {
    /// The operations to delay. A channel's value is true while its request is waiting.
    holds: Vec<(Operation, watch::Sender<bool>)>,
    planned: Vec<(Requests, Fault)>,
    /// The last request that hit a rate limit, and the time at which it may be sent again.
    waiting: Option<(String, Instant)>,
}

impl Faults {
    pub fn add(&mut self, requests: Requests, fault: Fault) {
        self.planned.push((requests, fault));
    }

    pub fn hold(&mut self, operation: Operation) -> Hold {
        let is_waiting = watch::Sender::new(false);
        self.holds.push((operation, is_waiting.clone()));
        Hold(is_waiting)
    }

    /// If a request for `operation` is to be delayed, returns a value that turns false when it may continue.
    pub fn take_hold(&mut self, operation: Operation) -> Option<watch::Receiver<bool>> {
        let index = self.holds.iter().position(|(held, _)| *held == operation)?;
        let (_, is_waiting) = self.holds.remove(index);
        is_waiting.send_replace(true);
        Some(is_waiting.subscribe())
    }

    pub fn take(&mut self, position: usize, operation: Operation) -> Option<Fault> {
        let index = self.planned.iter().position(|(requests, _)| match *requests {
            Requests::Nth(wanted) => wanted == position,
            Requests::Next(wanted) | Requests::Every(wanted) => wanted == operation,
        })?;
        match self.planned[index] {
            (Requests::Every(_), fault) => Some(fault),
            _ => Some(self.planned.remove(index).1),
        }
    }

    /// True if `request` repeats a write before its rate limit has ended. Reads are not checked, because an
    /// identical read may already have been on its way.
    pub fn is_too_soon(&self, request: &str) -> bool {
        let is_repeat = |(told, until): &(String, Instant)| told == request && Instant::now() < *until;
        !request.starts_with("GET") && self.waiting.as_ref().is_some_and(is_repeat)
    }

    pub fn primary_limit(&mut self, status: u16, request: &str) -> Reply {
        let now = std::time::SystemTime::UNIX_EPOCH.elapsed().expect("a clock past 1970");
        let reset = epoch_seconds() + 1;
        self.waiting =
            Some((request.to_owned(), Instant::now() + Duration::from_secs(reset).saturating_sub(now)));
        Reply::error(status, "API rate limit exceeded for installation")
            .header("x-ratelimit-remaining", "0")
            .header("x-ratelimit-reset", reset)
    }

    pub fn secondary_limit(&mut self, status: u16, request: &str) -> Reply {
        self.waiting = Some((request.to_owned(), Instant::now() + Duration::from_secs(1)));
        Reply::error(status, "You have exceeded a secondary rate limit").header("retry-after", "1")
    }
}
