//! Stores webhook deliveries before they are acknowledged. Those that arrive together share one commit,
//! because each commit waits for the disk.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use chrono::Utc;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokio::sync::{mpsc, oneshot};
use ulid::{Generator, Ulid};

use super::database::{Param, Transaction, time_limit_for, within};
use super::jobs::job;
use super::{RunEventKind, RunStore, StoreResult};

/// A batch is committed when it reaches this many deliveries or bytes, or when no more are waiting.
const BATCH_DELIVERIES: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

/// How often the queued runs are counted. Counting a long queue is slow, so in between the inbox only adds
/// the runs that it has stored itself.
const RECOUNT_AFTER: Duration = Duration::from_secs(1);

/// A request that has passed authentication.
#[derive(Debug, Clone, Default)]
pub(crate) struct Webhook {
    pub(crate) endpoint: String,
    /// The request's headers by their lower-case names, without those that hold credentials.
    pub(crate) headers: Map<String, Value>,
    pub(crate) body: Vec<u8>,
    /// The sender's idempotency key. A later delivery to the same endpoint with the same key is not run.
    pub(crate) key: Option<String>,
}

/// A delivery that is safely stored.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Accepted {
    pub(crate) id: String,
    /// True if the idempotency key was seen before. `id` is then the run of the first delivery.
    pub(crate) repeated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum QueueRefusal {
    #[error("the queue is full")]
    Full,
    #[error("the database is unavailable")]
    Unavailable,
}

type AcceptResult = Result<Accepted, QueueRefusal>;

/// The handle through which request handlers pass deliveries to the task that stores them.
#[derive(Clone)]
pub(crate) struct Inbox(mpsc::Sender<PendingDelivery>);

struct PendingDelivery {
    endpoint: String,
    /// A hash of the endpoint and the idempotency key, if the delivery has a key.
    fingerprint: Option<String>,
    input: Vec<u8>,
    reply: oneshot::Sender<AcceptResult>,
}

impl Inbox {
    /// Starts the task that stores deliveries. It refuses them while `capacity` runs are waiting.
    pub(crate) fn new(store: &RunStore, capacity: usize) -> Self {
        let (sender, receiver) = mpsc::channel(BATCH_DELIVERIES);
        let writer = BatchWriter {
            store: store.clone(),
            capacity,
            ids: Generator::new(),
            waiting: 0,
            counted_at: None,
        };
        tokio::spawn(writer.run(receiver));
        Self(sender)
    }

    /// Queues a run of `webhook`, and returns once that is committed to disk.
    pub(crate) async fn accept(&self, webhook: Webhook) -> AcceptResult {
        let hash =
            |key| BASE64_STANDARD_NO_PAD.encode(Sha256::digest(format!("{}\0{key}", webhook.endpoint)));
        let fingerprint = webhook.key.as_ref().map(hash);
        let (reply, answer) = oneshot::channel();
        let endpoint = webhook.endpoint.clone();
        let delivery = PendingDelivery { fingerprint, endpoint, input: webhook.into_input(), reply };
        self.0.send(delivery).await.map_err(|_| QueueRefusal::Unavailable)?;
        answer.await.unwrap_or(Err(QueueRefusal::Unavailable))
    }
}

impl Webhook {
    /// Returns the form in which a delivery is stored: the headers as one line of JSON, then the raw body.
    fn into_input(self) -> Vec<u8> {
        [Value::Object(self.headers).to_string().as_bytes(), b"\n", &self.body].concat()
    }

    /// Splits a stored delivery into its headers and its body.
    pub(crate) fn split_input(input: &[u8]) -> Option<(Value, &[u8])> {
        let end = input.iter().position(|&byte| byte == b'\n')?;
        Some((serde_json::from_slice(&input[..end]).ok()?, &input[end + 1..]))
    }
}

struct BatchWriter {
    store: RunStore,
    capacity: usize,
    /// Generates increasing ids, because the queue orders jobs of the same age by id.
    ids: Generator,
    /// The number of queued runs at `counted_at`, plus those that this writer has stored since.
    waiting: usize,
    counted_at: Option<Instant>,
}

impl BatchWriter {
    async fn run(mut self, mut deliveries: mpsc::Receiver<PendingDelivery>) {
        while let Some(first) = deliveries.recv().await {
            let mut bytes = first.input.len();
            let mut batch = vec![(self.next_id(), first)];
            while batch.len() < BATCH_DELIVERIES
                && bytes < BATCH_BYTES
                && let Ok(next) = deliveries.try_recv()
            {
                bytes += next.input.len();
                batch.push((self.next_id(), next));
            }
            // Every replica inserts its keys in sorted order, so two transactions cannot deadlock on them.
            batch.sort_by(|(_, left), (_, right)| left.fingerprint.cmp(&right.fingerprint));
            // A delivery that is dropped without an answer is refused as `Unavailable`.
            if let Err(error) = within(time_limit_for(bytes), self.store_and_answer(batch)).await {
                tracing::error!("cannot store deliveries, so they are refused: {error}");
                self.counted_at = None;
                // Deliveries that arrived meanwhile are refused too, rather than wait for the same failure.
                while deliveries.try_recv().is_ok() {}
            }
        }
    }

    fn next_id(&mut self) -> Ulid {
        self.ids.generate().unwrap_or_else(|overflow| overflow.commit_overflow_increment())
    }

    async fn store_and_answer(&mut self, batch: Vec<(Ulid, PendingDelivery)>) -> StoreResult<()> {
        let is_fresh = self.counted_at.is_some_and(|time| time.elapsed() < RECOUNT_AFTER);
        if !is_fresh || self.waiting + batch.len() > self.capacity {
            let sql = "SELECT count(*) FROM visor_runs WHERE status = 'queued'";
            let rows = self.store.database.read::<(i64,)>(sql, &[]).await?;
            self.waiting = rows.first().map_or(0, |(count,)| count.unsigned_abs() as usize);
            self.counted_at = Some(Instant::now());
        }
        let mut transaction = self.store.database.begin().await?;
        let (mut answers, mut jobs) = (Vec::new(), Vec::new());
        for (id, delivery) in batch {
            let name = id.to_string();
            let answer = if self.waiting < self.capacity && insert(&mut transaction, &name, &delivery).await?
            {
                self.waiting += 1;
                jobs.push(job(id, delivery.input));
                Ok(Accepted { id: name, repeated: false })
            } else {
                let first = run_with_same_key(&mut transaction, &delivery).await?;
                first.map(|id| Accepted { id, repeated: true }).ok_or(QueueRefusal::Full)
            };
            answers.push((delivery.reply, answer));
        }
        transaction.push(jobs).await?;
        transaction.commit().await?;
        self.store.arrived.notify_one();
        for (reply, answer) in answers {
            // Sending fails only if the request was dropped, which then needs no answer.
            _ = reply.send(answer);
        }
        Ok(())
    }
}

/// Inserts a run for the delivery. Returns false if a run with the same fingerprint exists.
async fn insert(transaction: &mut Transaction, id: &str, delivery: &PendingDelivery) -> StoreResult<bool> {
    let sql = "INSERT INTO visor_runs (id, event, source, fingerprint, created_at)
        VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
    let event: &str = RunEventKind::Webhook.into();
    let fingerprint = Param::Text(delivery.fingerprint.as_deref());
    let params = [id.into(), event.into(), (&delivery.endpoint).into(), fingerprint, Utc::now().into()];
    Ok(transaction.execute(sql, &params).await? > 0)
}

async fn run_with_same_key(
    transaction: &mut Transaction,
    delivery: &PendingDelivery,
) -> StoreResult<Option<String>> {
    let Some(fingerprint) = &delivery.fingerprint else { return Ok(None) };
    let sql = "SELECT id FROM visor_runs WHERE fingerprint = $1";
    Ok(transaction.rows::<(String,)>(sql, &[fingerprint.into()]).await?.pop().map(|(id,)| id))
}
