//! The ways in which GitHub fails, and which requests meet them.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Operation;
use super::routes::Reply;
use super::state::epoch_seconds;

/// What happens to a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// This status, and no effect.
    Error(u16),
    /// This status, although the request took effect.
    ErrorAfterEffect(u16),
    /// The request takes effect, and the connection breaks.
    LostReply,
    /// The hourly quota is spent for up to a second more. The status is 403 or 429.
    PrimaryLimit(u16),
    /// A `Retry-After` of one second. The status is 403 or 429.
    SecondaryLimit(u16),
}

/// A choice of requests.
#[derive(Clone, Copy, Debug)]
pub enum Requests {
    /// The one at this position in the log, from 0.
    Nth(usize),
    /// The next one of this kind.
    Next(Operation),
    /// All of this kind.
    Every(Operation),
}

/// A request that is kept waiting, as by a slow network.
pub struct Hold(watch::Sender<bool>);

impl Hold {
    /// Whether the request has been sent.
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
    /// Each says whether its request is waiting.
    holds: Vec<(Operation, watch::Sender<bool>)>,
    planned: Vec<(Requests, Fault)>,
    /// The request that was told to wait, and until when.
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

    /// If a request of this kind is to be held: what turns false when it may go on.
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

    /// Only a write can be told from another request that was already on its way.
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
