//! What the requests of one run share: its budget, its prices, and their turns at a provider's cache.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock, watch};
use visor_config::{Budget, Config, Price};

use crate::conversation::Turn;
use crate::size::BYTES_PER_TOKEN;
use crate::{Cause, Conversation, Usage, list_price};

/// The length of reply that a request must leave room for in the budget.
const EXPECTED_REPLY_TOKENS: u64 = 500;
/// No provider caches a shorter prefix.
const SHORTEST_CACHED_BYTES: usize = 2048;
/// A prefix is cached once the reply has begun, which is long before a slow one ends.
const LONGEST_WARM_UP: Duration = Duration::from_secs(20);

/// Held by the first request with some prefix, until it is answered.
pub(crate) type WarmUp = OwnedRwLockWriteGuard<()>;

pub(crate) struct Account {
    /// The account of the run or workflow that this workflow runs within. It is charged too.
    outer: Option<Arc<Self>>,
    budget: Budget,
    prices: HashMap<String, Price>,
    balance: watch::Sender<Balance>,
    prefixes: Mutex<HashMap<u64, Arc<RwLock<()>>>>,
    unpriced_warning: Once,
}

#[derive(Default)]
struct Balance {
    /// What was spent, and what the requests in flight are expected to spend.
    committed: Usage,
    in_flight: usize,
}

/// A request's share of the budget. It is given back when dropped, but for what was settled.
pub(crate) struct Reservation<'a> {
    account: &'a Account,
    expected: Usage,
    spent: Usage,
    /// The same request's share of each outer budget.
    outer: Vec<Self>,
}

impl Account {
    pub fn new(config: &Config) -> Self {
        Self {
            outer: None,
            budget: config.budget,
            prices: config.prices.clone().into_iter().collect(),
            balance: watch::Sender::default(),
            prefixes: Mutex::default(),
            unpriced_warning: Once::new(),
        }
    }

    pub fn within(outer: Arc<Self>, workflow: &Config) -> Self {
        Self { outer: Some(outer), ..Self::new(workflow) }
    }

    /// This account, and then each that it lies within.
    fn and_outer(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |account| account.outer.as_deref())
    }

    /// The prices of the run win over those of a workflow, whose author does not know what its user pays.
    pub fn price(&self, model: &str) -> Option<Price> {
        let stated = self.and_outer().filter_map(|account| account.prices.get(model));
        stated.last().copied().or_else(|| list_price(model))
    }

    /// Sets aside, in every budget, what a request of `bytes` will cost.
    pub async fn reserve(&self, bytes: usize, price: Option<Price>) -> Result<Reservation<'_>, Cause> {
        let mut reservation = self.reserve_own(bytes, price).await?;
        for account in self.and_outer().skip(1) {
            reservation.outer.push(account.reserve_own(bytes, price).await?);
        }
        Ok(reservation)
    }

    /// Requests in flight may turn out cheaper than expected, so it waits for them before it refuses.
    async fn reserve_own(&self, bytes: usize, price: Option<Price>) -> Result<Reservation<'_>, Cause> {
        if price.is_none() && self.budget.usd.is_some() && self.budget.tokens.is_none() {
            self.unpriced_warning.call_once(|| {
                tracing::warn!(
                    "The model's price is not known, so `budget.usd` cannot limit it. Add it to `prices`, \
                     or set `budget.tokens`."
                );
            });
        }
        let input_tokens = (bytes / BYTES_PER_TOKEN) as u64;
        let mut expected = Usage { input_tokens, output_tokens: EXPECTED_REPLY_TOKENS, ..Usage::default() };
        expected.cost_usd = price.map(|price| expected.cost_at(price));
        let mut changes = self.balance.subscribe();
        loop {
            let mut outcome = None;
            self.balance.send_if_modified(|balance| {
                let mut total = balance.committed;
                total += expected;
                match self.passed_limit(total) {
                    None => {
                        *balance = Balance { committed: total, in_flight: balance.in_flight + 1 };
                        outcome = Some(Ok(()));
                    }
                    Some(limit) if balance.in_flight == 0 => outcome = Some(Err(Cause::Budget(limit))),
                    Some(_) => {}
                }
                false
            });
            match outcome {
                Some(outcome) => {
                    return outcome.map(|()| Reservation {
                        account: self,
                        expected,
                        spent: Usage::default(),
                        outer: Vec::new(),
                    });
                }
                None => _ = changes.changed().await,
            }
        }
    }

    fn passed_limit(&self, total: Usage) -> Option<String> {
        let tokens = self.budget.tokens.filter(|limit| total.tokens() > *limit);
        let usd = self.budget.usd.filter(|limit| total.cost_usd.is_some_and(|cost| cost > *limit));
        let limit = tokens.map(|limit| format!("{limit} tokens")).or(usd.map(|limit| format!("${limit}")))?;
        Some(format!("the {}'s budget of {limit}", if self.outer.is_some() { "workflow" } else { "run" }))
    }

    /// Requests that start together all miss the provider's cache. So the first with a prefix goes alone,
    /// holding what this returns, and the others wait here for its reply.
    /// The schema counts as part of the prefix, as it does in OpenAI's cache.
    pub async fn take_turn(
        &self,
        model: &str,
        schema: Option<&Value>,
        conversation: &Conversation,
    ) -> Vec<WarmUp> {
        let [Turn::User { shared: Some(shared), .. }] = &conversation.turns[..] else { return Vec::new() };
        let opening = shared.as_bytes().get(..SHORTEST_CACHED_BYTES);
        let Some(opening) = opening.filter(|it| it.len() < shared.len()) else { return Vec::new() };
        let mut warm_ups = Vec::new();
        for prefix in [opening, shared.as_bytes()] {
            let mut hasher = DefaultHasher::new();
            (model, schema, &conversation.system, prefix).hash(&mut hasher);
            match self.gate(hasher.finish()) {
                Ok(warm_up) => warm_ups.extend(warm_up),
                Err(gate) => _ = tokio::time::timeout(LONGEST_WARM_UP, gate.read()).await,
            }
        }
        warm_ups
    }

    /// Closes the gate of a new prefix, or gives that of a known one.
    fn gate(&self, prefix: u64) -> Result<Option<WarmUp>, Arc<RwLock<()>>> {
        let run = self.and_outer().last().unwrap_or(self);
        match run.prefixes.lock().unwrap_or_else(PoisonError::into_inner).entry(prefix) {
            Entry::Occupied(known) => Err(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(Arc::default()).clone().try_write_owned().ok()),
        }
    }
}

impl Reservation<'_> {
    /// Charges what the provider counted, or the estimate if it counted nothing.
    pub fn settle(mut self, usage: Usage) {
        self.spent = if usage.tokens() == 0 { self.expected } else { usage };
        self.outer.drain(..).for_each(|outer| outer.settle(usage));
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.account.balance.send_modify(|Balance { committed, in_flight }| {
            *in_flight -= 1;
            committed.input_tokens -= self.expected.input_tokens;
            committed.output_tokens -= self.expected.output_tokens;
            committed.cost_usd = committed.cost_usd.map(|cost| cost - self.expected.cost_usd.unwrap_or(0.0));
            *committed += self.spent;
        });
    }
}
