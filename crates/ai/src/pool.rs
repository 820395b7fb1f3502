//! What the models of a run share: HTTP connections, the limit on simultaneous requests, and the budget.

use std::sync::{Arc, OnceLock};

use reqwest::Client;
use tokio::sync::Semaphore;

use crate::SpendingLimits;
use crate::account::Account;

/// The shared connections and limits. Clones count towards the same limits.
#[derive(Clone)]
pub struct ModelPool {
    /// The HTTP client is made on first use, because that loads the system's certificates.
    pub(crate) client: Arc<OnceLock<reqwest::Result<Client>>>,
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) account: Arc<Account>,
}

impl ModelPool {
    /// Returns a pool with no budget, which allows `max_concurrency` requests at a time.
    pub fn new(max_concurrency: Option<usize>) -> Self {
        let slots = max_concurrency.unwrap_or(usize::MAX).clamp(1, Semaphore::MAX_PERMITS);
        Self { client: Arc::default(), slots: Arc::new(Semaphore::new(slots)), account: Arc::default() }
    }

    /// Returns a clone with a fresh budget, for one run.
    pub fn for_run(&self, limits: SpendingLimits) -> Self {
        Self { account: Account::new(limits, None), ..self.clone() }
    }

    /// Returns a clone for a child workflow, which is held to both `limits` and this pool's budget.
    pub fn for_workflow(&self, limits: SpendingLimits) -> Self {
        Self { account: Account::new(limits, Some(self.account.clone())), ..self.clone() }
    }
}
