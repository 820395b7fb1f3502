//! Reads bodies within limits on size, time and the memory that all of them hold together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::BodyDataStream;
use futures::StreamExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::auth::Signature;
use super::rejection::HttpRejection;

const MEGABYTE: usize = 1 << 20;
/// A body up to this size needs no share of the memory budget, so large bodies cannot delay it.
const SMALL: usize = 256 << 10;
/// The memory budget, as a number of bodies of the largest allowed size.
const LARGEST_AT_ONCE: usize = 4;
/// How long the rest of a refused body is read and discarded before the connection is closed.
const LINGER: Duration = Duration::from_secs(5);

pub(super) struct BodyReader {
    limit_mb: usize,
    time_limit: Duration,
    /// The memory budget for large bodies, with one permit for each megabyte.
    memory: Arc<Semaphore>,
}

/// A complete body, and its share of the memory budget, which is returned when this is dropped.
pub(super) struct ReceivedBody {
    pub(super) bytes: Vec<u8>,
    pub(super) memory: Option<OwnedSemaphorePermit>,
}

impl BodyReader {
    pub(super) fn new(limit_mb: usize, time_limit: Duration) -> Self {
        // The limit is capped because neither SQLite nor PostgreSQL can store a value of a gigabyte.
        let limit_mb = limit_mb.min(900);
        Self { limit_mb, time_limit, memory: Arc::new(Semaphore::new(limit_mb * LARGEST_AT_ONCE)) }
    }

    pub(super) fn check_size(&self, bytes: usize) -> Result<(), HttpRejection> {
        if bytes > self.limit_mb * MEGABYTE {
            return Err(HttpRejection::TooLarge { limit_mb: self.limit_mb });
        }
        Ok(())
    }

    /// Reads a body, and checks it against `signature`. `declared` is its `Content-Length`, if it has one.
    pub(super) async fn read(
        &self,
        body: &mut BodyDataStream,
        declared: Option<usize>,
        mut signature: Option<Signature>,
    ) -> Result<ReceivedBody, HttpRejection> {
        let mut received = ReceivedBody { bytes: Vec::new(), memory: None };
        let mut deadline = Instant::now() + self.time_limit;
        let too_slow = |_| HttpRejection::TooSlow { limit_ms: self.time_limit.as_millis() };
        while let Some(piece) = timeout_at(deadline, body.next()).await.map_err(too_slow)? {
            let piece = piece.map_err(|_| HttpRejection::Broken)?;
            let size = received.bytes.len() + piece.len();
            self.check_size(size)?;
            if size > SMALL && received.memory.is_none() {
                let waiting_since = Instant::now();
                received.memory = Some(self.reserve_memory(declared).await?);
                received.bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(received.bytes.len()));
                // Time spent waiting for memory does not count against the sender's time limit.
                deadline += waiting_since.elapsed();
            }
            signature.iter_mut().for_each(|signature| signature.feed(&piece));
            received.bytes.extend_from_slice(&piece);
        }
        signature.map_or(Ok(()), Signature::check)?;
        Ok(received)
    }

    /// Reserves memory for the whole body at once, because bodies that each held a part could deadlock.
    async fn reserve_memory(&self, declared: Option<usize>) -> Result<OwnedSemaphorePermit, HttpRejection> {
        let megabytes = declared.map_or(self.limit_mb, |bytes| bytes.div_ceil(MEGABYTE));
        let memory = self.memory.clone().acquire_many_owned(megabytes as u32);
        timeout(self.time_limit, memory).await.ok().and_then(Result::ok).ok_or(HttpRejection::Busy)
    }
}

/// Reads and discards the rest of a body. Closing a connection with unread bytes would reset it, and the
/// sender would never see our reply.
pub(super) fn discard(mut body: BodyDataStream) {
    tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.next().await {} }));
}
