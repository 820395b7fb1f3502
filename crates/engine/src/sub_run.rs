//! Runs a child workflow on behalf of a step. The child has a journal and a memory of its own.

use std::collections::HashSet;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Map, Value, json};
use visor_config::Config;
use visor_expr::{Context, Data};
use visor_findings::{Resolution, Shortfall, Verdict};

use crate::execution::without_slot;
use crate::scheduler::{Invocation, JobId, Scope};
use crate::session::Session;
use crate::sum::Sum;
use crate::{
    Caller, EventFilter, Failure, FailureKind, Job, LogLevel, Plan, Roots, Selection, SkipReason, StepError,
    StepOutput, StepResult, context, driver, schema,
};

impl Job {
    /// Runs `workflow` with `inputs`. It yields the workflow's outputs and its steps' findings, and
    /// fails if one of them does. What they miss and cost, the step misses and costs.
    pub fn run_workflow<'a>(
        &'a self,
        workflow: &'a Arc<Config>,
        inputs: Map<String, Value>,
    ) -> BoxFuture<'a, Result<StepOutput, StepError>> {
        async move {
            let child = Arc::new(self.child_session(workflow, inputs)?);
            if without_slot(self, driver::drive(&child, self.cancellation())).await {
                return Err(failure("the workflow was cancelled".to_owned()).into());
            }
            let results = child.journal.results();
            if let Some(reason) = reason_for_not_running(&results) {
                return Err(reason.into());
            }
            let mut yielded = self.sum_of_child(&child, &results);
            match self.workflow_output(&child).await {
                Ok(output) => yielded.output = Some(output),
                Err(failure) => return Err(StepError::with_output(failure, yielded)),
            }
            match self.failure_among(&results) {
                Some(failure) => Err(StepError::with_output(failure, yielded)),
                None => Ok(yielded),
            }
        }
        .boxed()
    }

    fn sum_of_child(&self, child: &Session, results: &[Arc<StepResult>]) -> StepOutput {
        let Sum { findings, held, resolved, suppressed, dropped, coverage, mut completeness, usage } =
            Sum::of(results);
        // A workflow within this one may have been empty, while others of its steps ran.
        completeness.remove(Shortfall::EmptyWorkflow);
        if results.iter().all(|result| result.verdict() == Verdict::Skipped) {
            completeness.add(Shortfall::EmptyWorkflow, "none of the workflow's steps was meant to run");
        }

        // What no inner step answers for comes from a step that the workflow no longer has. It ends, unless it
        // would also have outlasted that step's silence.
        let answered: HashSet<_> =
            held.iter().chain(&child.findings_of_absent_steps()).map(|open| open.id().to_owned()).collect();
        let earlier = self.earlier_findings();
        let orphans = earlier.iter().filter(|open| !answered.contains(open.id()) && !open.stands());
        let orphans = orphans.map(|open| (open.id().to_owned(), Resolution::Waived));
        StepOutput {
            findings,
            paths_from_root: true,
            resolved: Some(orphans.chain(resolved).collect()),
            suppressed,
            dropped,
            coverage,
            completeness,
            usage,
            inner: results
                .iter()
                .map(|result| (result.name.clone(), context::visible_output(result)))
                .collect(),
            ..StepOutput::default()
        }
    }

    /// The failure of an inner step as this step's. One that broke counts before one that was rejected.
    fn failure_among(&self, results: &[Arc<StepResult>]) -> Option<Failure> {
        let failed = results.iter().filter(|result| result.fails_run());
        let failures = failed.filter_map(|result| Some((&result.name, result.outcome.failure()?)));
        let (name, inner) = failures.min_by_key(|(_, failure)| failure.kind.is_verdict())?;
        let own = failure(format!("its step `{name}` failed: {}", inner.message));
        Some(match inner.kind {
            FailureKind::Model => Failure { kind: FailureKind::Model, ..own },
            kind if kind.is_verdict() => {
                Failure::new(FailureKind::Workflow, format!("{}/{}", self.step().name, own.rule), own.message)
            }
            _ => own,
        })
    }

    fn child_session(&self, workflow: &Arc<Config>, inputs: Map<String, Value>) -> Result<Session, Failure> {
        let deepest = self.top_config().limits.max_workflow_depth;
        if self.session.callers.len() >= deepest as usize {
            return Err(failure(format!(
                "workflows nest deeper than `limits.max_workflow_depth` ({deepest})"
            )));
        }
        let event = self.event().map_or(EventFilter::Any, EventFilter::Only);
        let selection = Selection { roots: Roots::All, event, ..Selection::default() };
        let plan = Plan::new(workflow.clone(), &selection).map_err(|error| failure(error.to_string()))?;
        let mut child = Session::new(self.session.shared.clone(), plan, complete_inputs(workflow, inputs)?);
        child.callers = self.session.callers.clone();
        child.callers.push(Caller {
            step: self.step().name.clone(),
            run_id: child.id,
            workflow: workflow.clone(),
        });
        child.default_timeout = self.step().timeout.or(self.session.default_timeout);
        child.base_env = self.env().clone();
        Ok(child)
    }

    async fn workflow_output(&self, child: &Arc<Session>) -> Result<Value, Failure> {
        let declared = &child.plan.config().outputs;
        if declared.is_empty() {
            return Ok(implicit_output(child));
        }
        let context = output_context(child);
        let mut outputs = Map::new();
        for output in declared {
            let key = format!("outputs.{}", output.name);
            let value = match (&output.value_js, &output.value) {
                (Some(code), _) => self.eval(&key, code, &context).await.unwrap_or_else(|failure| {
                    self.log(LogLevel::Warn, &failure.message);
                    None
                }),
                (None, Some(liquid)) => Some(self.render(&key, liquid, &context).await?.into()),
                (None, None) => None,
            };
            outputs.insert(output.name.clone(), value.unwrap_or_default());
        }
        Ok(outputs.into())
    }
}

/// Why the calling step is skipped: no inner step ran, although one was meant to.
fn reason_for_not_running(results: &[Arc<StepResult>]) -> Option<SkipReason> {
    if results.iter().any(|result| result.has_run()) {
        return None;
    }
    let was_due = |result: &&Arc<StepResult>| result.completeness.iter().any(|(it, _)| it.stops_dependents());
    let missed = results.iter().find(was_due)?;
    Some(SkipReason::after(&missed.name, &missed.outcome))
}

fn failure(message: String) -> Failure {
    Failure::execution("workflow/error", message)
}

/// Fills in defaults, and checks each input against its declaration.
fn complete_inputs(workflow: &Config, mut inputs: Map<String, Value>) -> Result<Map<String, Value>, Failure> {
    for declared in &workflow.inputs {
        let name = &declared.name;
        if let Some(default) = &declared.default {
            inputs.entry(name).or_insert_with(|| default.clone());
        }
        let problem = match (inputs.get(name), &declared.schema) {
            (None, _) if declared.is_required() => Some("is required; give it in `args`".to_owned()),
            (Some(value), Some(schema)) => {
                schema::mismatch(schema, value).unwrap_or_else(Some).map(|why| format!("is invalid: {why}"))
            }
            _ => None,
        };
        if let Some(problem) = problem {
            return Err(failure(format!("the workflow's input `{name}` {problem}")));
        }
    }
    Ok(inputs)
}

fn output_context(child: &Arc<Session>) -> Context {
    if child.plan.config().steps.is_empty() {
        return Context::default().with("inputs", child.inputs.clone());
    }
    let id = JobId { step: 0, scope: Scope::Whole, generation: 1, attempt: 1 };
    let context = Job::new(child.clone(), id, Invocation::default(), Default::default()).context();
    let outputs = context.get("outputs").unwrap_or_else(|| Data::from(Value::Null));
    context.with("steps", outputs)
}

/// A lone step's output, or else every step's by name.
fn implicit_output(child: &Session) -> Value {
    let results = child.journal.results();
    match &results[..] {
        [only] if child.plan.config().steps.len() == 1 => match only.visible_output() {
            Value::Object(mut fields) => {
                // The calling step adds a timestamp of its own.
                fields.shift_remove(if fields.contains_key("_engine_ts") { "_engine_ts" } else { "ts" });
                fields.into()
            }
            other => json!({ "result": other }),
        },
        _ => results.iter().map(|result| (result.name.clone(), result.visible_output())).collect(),
    }
}
