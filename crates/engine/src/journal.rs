//! The record of what ran, from which `outputs`, histories and results are derived.

use std::collections::HashMap;

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use indexmap::IndexMap;
use visor_expr::Data;
use visor_findings::UsageTotal;

use crate::StepResult;
use crate::context::visible_output;
use crate::graph::StepId;

/// One run of a step, from its start to the end of its last item.
pub(crate) struct Entry {
    pub(crate) result: Arc<StepResult>,
    /// What dependents see of `result`.
    pub(crate) visible: Data,
    pub(crate) items: Items,
    /// The outputs of a child workflow's steps.
    pub(crate) inner: IndexMap<String, Data>,
}

impl Entry {
    pub(crate) fn new(result: Arc<StepResult>, items: Items, inner: IndexMap<String, Data>) -> Self {
        Self { visible: visible_output(&result), result, items, inner }
    }
}

/// The per-item side of an entry.
#[derive(Clone)]
pub(crate) enum Items {
    None,
    /// The list that a `forEach` step yielded.
    Yielded(Vec<Data>),
    /// A mapped step's result for each item.
    Mapped(Vec<Arc<StepResult>>),
}

#[derive(Default)]
struct Page {
    latest: Option<Arc<Entry>>,
    history: Vec<Data>,
    /// What the step has cost so far. A retry replaces a result, but not its bill.
    usage: Option<UsageTotal>,
    /// The results of the executions that the next entry will be made of.
    executions: HashMap<usize, Arc<StepResult>>,
}

/// A workflow's journal. The driver writes it; expressions read it from any thread.
pub(crate) struct Journal {
    pages: RwLock<Vec<Page>>,
    history_limit: Option<usize>,
}

impl Journal {
    pub(crate) fn new(steps: usize, history_limit: Option<usize>) -> Self {
        let pages = RwLock::new((0..steps).map(|_| Page::default()).collect());
        Self { pages, history_limit }
    }

    fn read(&self) -> RwLockReadGuard<'_, Vec<Page>> {
        self.pages.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Vec<Page>> {
        self.pages.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps an execution's result aside. No other step or item sees it until the entry is written.
    pub(crate) fn hold(&self, step: StepId, position: usize, result: StepResult) {
        self.charge(step, result.usage);
        self.write()[step].executions.insert(position, Arc::new(result));
    }

    /// Adds to what the step has cost.
    pub(crate) fn charge(&self, step: StepId, usage: Option<UsageTotal>) {
        if let Some(usage) = usage {
            let page = &mut self.write()[step];
            page.usage = UsageTotal::sum(page.usage.into_iter().chain([usage]));
        }
    }

    /// What the step has cost so far.
    pub(crate) fn usage(&self, step: StepId) -> Option<UsageTotal> {
        self.read()[step].usage
    }

    /// Takes what `hold` kept, by position.
    pub(crate) fn take_held(&self, step: StepId) -> HashMap<usize, Arc<StepResult>> {
        std::mem::take(&mut self.write()[step].executions)
    }

    /// Makes `entry` the step's latest, and extends its history.
    pub(crate) fn append(&self, step: StepId, entry: Entry, history: impl IntoIterator<Item = Data>) {
        let page = &mut self.write()[step];
        page.latest = Some(Arc::new(entry));
        page.history.extend(history);
    }

    pub(crate) fn latest(&self, step: StepId) -> Option<Arc<Entry>> {
        self.read()[step].latest.clone()
    }

    /// The positions in the step's history that expressions may see.
    pub(crate) fn history_range(&self, step: StepId) -> std::ops::Range<usize> {
        let length = self.read()[step].history.len();
        self.history_limit.map_or(0, |limit| length.saturating_sub(limit))..length
    }

    pub(crate) fn history_item(&self, step: StepId, position: usize) -> Option<Data> {
        self.read()[step].history.get(position).cloned()
    }

    /// Each step's latest result, in file order.
    pub(crate) fn results(&self) -> Vec<Arc<StepResult>> {
        let result = |page: &Page| {
            let result = &page.latest.as_ref()?.result;
            // A hook may have asked a model after its step had ended.
            let is_current = result.usage == page.usage;
            Some(if is_current {
                result.clone()
            } else {
                Arc::new(StepResult { usage: page.usage, ..StepResult::clone(result) })
            })
        };
        self.read().iter().filter_map(result).collect()
    }
}
