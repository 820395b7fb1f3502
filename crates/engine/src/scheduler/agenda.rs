//! Tracks which steps the scheduler must look at again.
//!
//! A step that cannot start is set aside until the step or the slot that it waits for is ready. So the cost
//! of handling an input does not grow with the number of waiting steps.

use std::collections::{BTreeSet, HashMap};

use crate::graph::StepId;

#[derive(Debug, Default)]
pub(super) struct Agenda {
    to_revisit: BTreeSet<StepId>,
    waiting_for_slot: BTreeSet<StepId>,
    /// For each step, the steps that are waiting for it to settle.
    waiters: HashMap<StepId, Vec<StepId>>,
}

impl Agenda {
    pub fn revisit(&mut self, step: StepId) {
        self.to_revisit.insert(step);
    }

    pub fn wait_for_slot(&mut self, step: StepId) {
        self.waiting_for_slot.insert(step);
    }

    pub fn wait_for(&mut self, step: StepId, other: StepId) {
        self.waiters.entry(other).or_default().push(step);
    }

    pub fn revisit_waiters_of(&mut self, step: StepId) {
        self.to_revisit.extend(self.waiters.remove(&step).unwrap_or_default());
    }

    /// Removes and returns the first step, at or after `from` in file order, that may no longer have to wait.
    pub fn take(&mut self, from: StepId, has_free_slot: bool) -> Option<StepId> {
        let wants_slot = if has_free_slot { self.waiting_for_slot.range(from..).next() } else { None };
        let step = *self.to_revisit.range(from..).next().into_iter().chain(wants_slot).min()?;
        self.to_revisit.remove(&step);
        self.waiting_for_slot.remove(&step);
        Some(step)
    }
}
