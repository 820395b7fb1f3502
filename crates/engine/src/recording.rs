//! Builds a step's result from the results of its jobs, writes it to the journal and tells the reporters.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use visor_config::{Role, Step};
use visor_expr::Data;
use visor_findings::{Completeness, Finding, Shortfall, Verdict};

use crate::context::visible_output;
use crate::execution::failure_as_issue;
use crate::graph::StepId;
use crate::journal::{JournalRecord, RecordedItems};
use crate::scheduler::ResultSummary;
use crate::state::WorkflowState;
use crate::{Failure, Outcome, Place, RunEvent, StepResult};

impl WorkflowState {
    pub fn bare_result(&self, step: StepId, outcome: Outcome) -> StepResult {
        let step = self.step(step);
        let mut result = StepResult::bare(&step.name, step.group(), outcome);
        result.fail_on = self.shared.run.options.fail_on;
        if !result.completeness.is_empty() {
            self.relax_shortfalls(step, &mut result.completeness);
        }
        result
    }

    /// Removes or downgrades those reasons for `step` being incomplete that leave no code unchecked.
    fn relax_shortfalls(&self, step: &Step, completeness: &mut Completeness) {
        use Shortfall::{Blocked, ConditionThrew, Forbidden, NoKey, OptionalKey, SkippedByError, Unseen};
        let run = &self.shared.run;
        if !step.judges_change(run.plan.config()) {
            if step.role == Role::Support {
                for shortfall in [ConditionThrew, Blocked, Unseen, NoKey, Forbidden] {
                    completeness.remove(shortfall);
                }
            } else if let Some(cause) = completeness.remove(ConditionThrew) {
                completeness.add(SkippedByError, cause);
            }
        }
        // If programs are allowed, an "unavailable" step only had nothing to act on, so nothing is missing.
        if !matches!(run.programs, Place::Forbidden(_)) {
            completeness.remove(Forbidden);
        }
        if !run.options.skip_without_key
            && let Some(cause) = completeness.remove(NoKey)
        {
            completeness.add(OptionalKey, cause);
        }
    }

    /// Records a step that ends without running any job.
    pub fn record_outcome(&self, step: StepId, outcome: Outcome) {
        let result = self.complete(step, self.bare_result(step, outcome));
        self.publish(step, JournalRecord::new(result, RecordedItems::None, IndexMap::new()), Vec::new());
    }

    /// Records a step that ran a single job.
    pub fn record_single(&self, step: StepId) {
        let Some((result, inner_outputs)) = self.journal.take_pending(step).remove(&0) else { return };
        let items = match result.output.as_deref() {
            Some(Value::Array(list)) if self.step(step).for_each => {
                RecordedItems::Yielded(list.iter().cloned().map(Data::from).collect())
            }
            _ => RecordedItems::None,
        };
        let record = JournalRecord::new(self.complete(step, result), items, inner_outputs);
        let mut history = if record.result.has_run() { vec![record.visible.clone()] } else { Vec::new() };
        if let RecordedItems::Yielded(items) = &record.items {
            history.extend(items.iter().cloned());
        }
        self.publish(step, record, history);
    }

    /// Records a mapped step. Items that a retry did not repeat keep their earlier results.
    pub fn record_mapped(&self, step: StepId, summary: &ResultSummary, item_summaries: &[ResultSummary]) {
        let mut pending = self.journal.take_pending(step);
        let latest = self.journal.latest(step);
        let earlier = match latest.as_ref().map(|record| &record.items) {
            Some(RecordedItems::Mapped(items)) => &items[..],
            _ => &[],
        };
        let mut history = Vec::new();
        let mut items = Vec::new();
        for (index, item) in item_summaries.iter().enumerate() {
            if let Some((result, _)) = pending.remove(&index) {
                history.extend(result.has_run().then(|| visible_output(&result)));
                items.push(Arc::new(result));
            } else {
                let kept = earlier.get(index).filter(|earlier| earlier.outcome == item.outcome).cloned();
                items.push(kept.unwrap_or_else(|| Arc::new(self.bare_result(step, item.outcome.clone()))));
            }
        }
        let mut result = self.bare_result(step, summary.outcome.clone());
        result.tolerated = summary.tolerated;
        let result = self.complete(step, with_items(result, &items));
        let record = JournalRecord::new(result, RecordedItems::Mapped(items), IndexMap::new());
        self.publish(step, record, history);
    }

    /// Adds a failure that happened after the step's result was recorded, for example in one of its hooks.
    pub fn add_late_failure(&self, step: StepId, failure: Failure) {
        let Some(record) = self.journal.latest(step) else { return };
        let mut result = StepResult::clone(&record.result);
        result.problems.push(Finding { is_explained: true, ..failure_as_issue(self.step(step), &failure) });
        if !failure.kind.is_verdict() {
            result.completeness.add(Shortfall::Broke, &failure.message);
        }
        result.rejected_by = None;
        result.tolerated = false;
        match &mut result.outcome {
            Outcome::Failed(first) => first.message += &format!("; then {}", failure.message),
            outcome => *outcome = Outcome::Failed(failure),
        }
        let record = JournalRecord::new(result, record.items.clone(), record.inner_outputs.clone());
        self.publish(step, record, Vec::new());
    }

    /// Adds what belongs to the step rather than to one job: its earlier findings, its total model usage, and
    /// whether `review.skip` affected it.
    fn complete(&self, step: StepId, mut result: StepResult) -> StepResult {
        result.usage = self.journal.usage(step);
        let run = &self.shared.run;
        let asks_model = || self.step(step).or_step_within(run.plan.config(), |it| it.traits.asks_model);
        let is_affected = || result.outcome.is_not_reviewed() || (result.has_run() && asks_model());
        result.not_reviewed = run.options.not_reviewed.clone().filter(|_| is_affected());
        self.hold_earlier_findings(step, &mut result);
        result
    }

    fn publish(&self, step: StepId, record: JournalRecord, history: Vec<Data>) {
        self.announce(|| {
            RunEvent::StepFinished(Arc::new(record.result.masked(&self.shared.engine.redactor)))
        });
        self.journal.append(step, record, history);
    }
}

fn with_items(result: StepResult, items: &[Arc<StepResult>]) -> StepResult {
    let mut result = result.with_sum_of(items);
    if items.iter().any(|item| item.verdict() != Verdict::Skipped) {
        result.completeness.remove(Shortfall::EmptyWorkflow);
    }
    // An incomplete item might have found an earlier finding again, so no finding counts as resolved.
    if result.completeness.iter().any(|(shortfall, _)| shortfall.leaves_count_unknown()) {
        result.resolved.clear();
    }
    let contents = items.iter().map(|item| item.content.as_str()).filter(|text| !text.is_empty());
    result.content = contents.collect::<Vec<_>>().join("\n");
    result.output = Some(Arc::new(items.iter().map(|item| item_output(item)).collect()));

    // The step's outcome shows only one item's failure, so reports must list those that differ from it.
    let rule = result.outcome.failure().map(|failure| &failure.rule);
    let quoted = items.iter().filter_map(|item| item.outcome.failure()).find(|it| Some(&it.rule) == rule);
    for item in items {
        for problem in &item.problems {
            let is_explained = problem.is_explained && item.outcome.failure() == quoted;
            result.problems.push(Finding { is_explained, ..problem.clone() });
        }
        result.duration += item.duration;
        add_extra_fields(&mut result.extra, &item.extra);
    }
    result
}

/// Returns an item's element in its step's output list. A failed or skipped item is marked as such.
fn item_output(item: &StepResult) -> Value {
    match (&item.outcome, item.visible_output()) {
        (Outcome::Passed, output) => output,
        (Outcome::Failed(_), mut output @ Value::Object(_)) => {
            output["__failed"] = true.into();
            output
        }
        (Outcome::Failed(_), other) => json!({"value": other, "__failed": true}),
        (Outcome::Skipped(_) | Outcome::Cancelled(_), _) => json!({"__skip": true}),
    }
}

/// Merges an item's extra JSON fields into `total`. Numbers are added; other fields keep the first value.
fn add_extra_fields(total: &mut Map<String, Value>, item: &Map<String, Value>) {
    for (key, value) in item {
        match (total.get_mut(key), value) {
            (Some(Value::Object(total)), Value::Object(item)) => add_extra_fields(total, item),
            (Some(sum), _) => {
                if let (Some(a), Some(b)) = (sum.as_u64(), value.as_u64()) {
                    *sum = a.saturating_add(b).into();
                } else if let (Some(a), Some(b)) = (sum.as_f64(), value.as_f64()) {
                    *sum = (a + b).into();
                }
            }
            (None, _) => _ = total.insert(key.clone(), value.clone()),
        }
    }
}
