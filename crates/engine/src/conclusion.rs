//! Puts a step's executions together into its journal entry, and announces the result.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};
use visor_config::Step;
use visor_expr::Data;
use visor_findings::{Completeness, Finding, Shortfall, Verdict};

use crate::context::visible_output;
use crate::execution::problem_of;
use crate::graph::StepId;
use crate::journal::{Entry, Items};
use crate::scheduler::Ending;
use crate::session::Session;
use crate::sum::Sum;
use crate::{Failure, MissingKey, Outcome, Place, RunEvent, StepResult};

impl Session {
    /// The result of a step or item that has nothing but an outcome.
    pub(crate) fn bare_result(&self, step: StepId, outcome: Outcome) -> StepResult {
        let step = &self.plan.config().steps[step];
        let mut result = StepResult::bare(&step.name, step.group(), outcome);
        self.excuse(step, &mut result.completeness);
        result
    }

    /// Takes back the shortfalls that, for this step in this run, leave nothing unjudged.
    fn excuse(&self, step: &Step, completeness: &mut Completeness) {
        if completeness.is_empty() {
            return;
        }
        let run = &self.shared.run;
        if !step.judges_change(run.plan.config()) {
            if let Some(cause) = completeness
                .remove(Shortfall::ConditionThrew)
                .filter(|_| step.role != visor_config::Role::Support)
            {
                completeness.add(Shortfall::SkippedByError, cause);
            }
            if step.role == visor_config::Role::Support {
                for shortfall in
                    [Shortfall::Blocked, Shortfall::Unseen, Shortfall::NoKey, Shortfall::Forbidden]
                {
                    completeness.remove(shortfall);
                }
            }
        }
        // Elsewhere a step is unavailable only because there is nothing for it to act on.
        if !matches!(run.programs.place, Place::Forbidden(_)) {
            completeness.remove(Shortfall::Forbidden);
        }
        if run.missing_key == MissingKey::SkipBuiltIn
            && let Some(cause) = completeness.remove(Shortfall::NoKey)
        {
            completeness.add(Shortfall::OptionalKey, cause);
        }
    }

    /// Records a step that ends without any execution.
    pub(crate) fn record(&self, step: StepId, outcome: Outcome) {
        let result = self.settled(step, Arc::new(self.bare_result(step, outcome)));
        self.publish(step, Entry::new(result, Items::None, IndexMap::new()), Vec::new());
    }

    /// `result` with what only the step as a whole has: its earlier findings, and the cost of all its runs.
    fn settled(&self, step: StepId, result: Arc<StepResult>) -> Arc<StepResult> {
        let mut result = Arc::unwrap_or_clone(result);
        result.usage = self.journal.usage(step);
        self.hold_earlier_findings(step, &mut result);
        Arc::new(result)
    }

    /// Records a step that is not mapped.
    pub(crate) fn conclude_whole(&self, step: StepId, inner: IndexMap<String, Data>) {
        let Some(result) = self.journal.take_held(step).remove(&0) else { return };
        let items = match result.output.as_deref() {
            Some(Value::Array(list)) if self.plan.config().steps[step].for_each => {
                Items::Yielded(list.iter().cloned().map(Data::from).collect())
            }
            _ => Items::None,
        };
        let entry = Entry::new(self.settled(step, result), items, inner);
        let mut history: Vec<_> = entry.result.has_run().then(|| entry.visible.clone()).into_iter().collect();
        if let Items::Yielded(items) = &entry.items {
            history.extend(items.iter().cloned());
        }
        self.publish(step, entry, history);
    }

    /// Records a mapped step. Items that a retry did not repeat keep their earlier results.
    pub(crate) fn conclude_mapped(&self, step: StepId, ending: &Ending, endings: &[Ending]) {
        let mut fresh = self.journal.take_held(step);
        let earlier = self.journal.latest(step);
        let mut history = Vec::new();
        let mut item_result = |(index, ending): (usize, &Ending)| {
            if let Some(result) = fresh.remove(&index) {
                history.extend(result.has_run().then(|| visible_output(&result)));
                return result;
            }
            match earlier.as_ref().map(|entry| &entry.items) {
                Some(Items::Mapped(items))
                    if items.get(index).is_some_and(|it| it.outcome == ending.outcome) =>
                {
                    items[index].clone()
                }
                _ => Arc::new(self.bare_result(step, ending.outcome.clone())),
            }
        };
        let items: Vec<_> = endings.iter().enumerate().map(&mut item_result).collect();
        let result =
            StepResult { tolerated: ending.tolerated, ..self.bare_result(step, ending.outcome.clone()) };
        let result = self.settled(step, Arc::new(aggregate(result, &items)));
        self.publish(step, Entry::new(result, Items::Mapped(items), IndexMap::new()), history);
    }

    /// Adds a failure that arose after the step itself had ended.
    pub(crate) fn amend(&self, step: StepId, failure: Failure) {
        let Some(entry) = self.journal.latest(step) else { return };
        let mut result = StepResult::clone(&entry.result);
        result
            .problems
            .push(Finding { is_explained: true, ..problem_of(&self.plan.config().steps[step], &failure) });
        if !failure.kind.is_verdict() {
            result.completeness.add(Shortfall::Broke, &failure.message);
        }
        result.rejected_by = None;
        result.tolerated = false;
        result.outcome = Outcome::Failed(match result.outcome {
            Outcome::Failed(first) => {
                Failure { message: format!("{}; then {}", first.message, failure.message), ..first }
            }
            _ => failure,
        });
        let entry = Entry::new(Arc::new(result), entry.items.clone(), entry.inner.clone());
        self.publish(step, entry, Vec::new());
    }

    fn publish(&self, step: StepId, entry: Entry, history: Vec<Data>) {
        self.announce(|| RunEvent::StepFinished(Arc::new(entry.result.masked(&self.shared.engine.masker))));
        self.journal.append(step, entry, history);
    }
}

fn aggregate(whole: StepResult, items: &[Arc<StepResult>]) -> StepResult {
    let Sum { findings, held, mut resolved, suppressed, dropped, coverage, mut completeness, usage } =
        Sum::of(items);
    if items.iter().any(|item| item.verdict() != Verdict::Skipped) {
        completeness.remove(Shortfall::EmptyWorkflow);
    }
    // The item that would have found an earlier finding again may be the one that fell short.
    if completeness.iter().any(|(shortfall, _)| shortfall.leaves_count_unknown()) {
        resolved.clear();
    }
    let contents: Vec<_> =
        items.iter().map(|item| item.content.as_str()).filter(|text| !text.is_empty()).collect();
    let mut whole = StepResult {
        content: contents.join("\n"),
        output: Some(Arc::new(items.iter().map(|item| listed_output(item)).collect())),
        findings,
        held,
        resolved,
        suppressed,
        dropped,
        coverage,
        completeness,
        usage,
        ..whole
    };
    // The step's outcome tells of one item's failure, and stands for the items that failed just so.
    let rule = whole.outcome.failure().map(|failure| &failure.rule);
    let told = items.iter().filter_map(|item| item.outcome.failure()).find(|it| Some(&it.rule) == rule);
    for item in items {
        let is_told = item.outcome.failure() == told;
        let problems =
            item.problems.iter().map(|it| Finding { is_explained: it.is_explained && is_told, ..it.clone() });
        whole.problems.extend(problems);
        whole.duration += item.duration;
        add_up(&mut whole.extra, &item.extra);
    }
    whole
}

/// An item's output as it stands in its step's list.
fn listed_output(item: &StepResult) -> Value {
    let marked = |marker: &str, mut fields: Map<String, Value>| {
        fields.insert(marker.to_owned(), true.into());
        Value::Object(fields)
    };
    match (&item.outcome, item.visible_output()) {
        (Outcome::Passed, output) => output,
        (Outcome::Failed(_), Value::Object(fields)) => marked("__failed", fields),
        (Outcome::Failed(_), other) => marked("__failed", Map::from_iter([("value".to_owned(), other)])),
        (Outcome::Skipped(_) | Outcome::Cancelled(_), _) => marked("__skip", Map::new()),
    }
}

/// Sums counts such as `filtered`; of anything else, the first item's value stands.
fn add_up(total: &mut Map<String, Value>, item: &Map<String, Value>) {
    for (key, value) in item {
        match (total.get_mut(key), value) {
            (Some(Value::Object(total)), Value::Object(item)) => add_up(total, item),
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
