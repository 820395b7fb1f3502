//! Turns what a provider yielded into a result, by checking its schema, its guarantees and its failure rules.

use std::sync::Arc;

use serde_json::Value;
use visor_config::{FailureCondition, Role, SchemaDefinition, Step};
use visor_expr::{Context, Data};
use visor_findings::{Finding, Severity, Shortfall, bullet_list, tally};

use super::conditions::{SnippetResult, eval_condition};
use super::failure_rules::FailureRule;
use super::{FinishedJob, findings};
use crate::outcome::one_line;
use crate::{
    Failure, FailureKind, Job, LogLevel, Outcome, StepOutput, StepResult, context, schema, timestamp,
};

/// A job's result while it is being checked, and the failures found so far.
struct Assessment<'a> {
    job: &'a Job,
    result: StepResult,
    /// The output before findings were taken out of it. If it is set, schemas and guarantees check this.
    whole_output: Option<Value>,
    failures: Vec<Failure>,
    /// True if a failure condition held, even one that only warns.
    is_condition_met: bool,
}

/// Checks what the provider returned, and builds the job's result. `failure` is set if the provider failed.
pub(super) async fn assess(job: &Job, yielded: StepOutput, failure: Option<Failure>) -> FinishedJob {
    let provider_succeeded = failure.is_none();
    let mut yielded = findings::process(job, yielded, provider_succeeded).await;
    let inner_outputs = yielded.inner.drain(..).collect();
    let mut assessment = Assessment::new(job, yielded, failure);
    if let Err(failure) = assessment.run_checks(provider_succeeded).await {
        assessment.failures.push(failure);
    }
    FinishedJob { inner_outputs, ..assessment.finish() }
}

/// Builds the result of a job that failed before its provider yielded anything.
pub(crate) fn failed_job(job: &Job, failure: Failure) -> FinishedJob {
    Assessment::new(job, StepOutput::default(), Some(failure)).finish()
}

impl<'a> Assessment<'a> {
    fn new(job: &'a Job, yielded: StepOutput, failure: Option<Failure>) -> Self {
        let listed = (!yielded.findings.is_empty()).then(|| bullet_list(&yielded.findings));
        let result = StepResult {
            output: yielded.output.map(Arc::new),
            content: listed.or(yielded.content).unwrap_or_default(),
            findings: yielded.findings,
            resolved: yielded.resolved.unwrap_or_default(),
            suppressed: yielded.suppressed,
            below_min_severity: yielded.below_min_severity,
            dropped: yielded.dropped,
            coverage: yielded.coverage,
            completeness: yielded.completeness,
            reviewer: yielded.reviewer,
            is_incremental: yielded.is_incremental,
            extra: yielded.extra,
            ..job.workflow.bare_result(job.id.step, Outcome::Passed)
        };
        let failures = Vec::from_iter(failure);
        Self { job, result, whole_output: yielded.whole, failures, is_condition_met: false }
    }

    /// Collects a failure for each check that rejects the result. Returns an error if a check cannot run.
    async fn run_checks(&mut self, provider_succeeded: bool) -> Result<(), Failure> {
        let step = self.job.step();
        let mut rules = FailureRule::all_of(self.job.config(), step);
        if provider_succeeded {
            if step.for_each && self.job.item().is_none() {
                self.make_list()?;
            }
            self.check_schema().await?;
            self.check_guarantees().await?;
            self.render_content().await?;
        } else {
            rules.retain(|rule| !matches!(rule, FailureRule::OwnFailIf(_)));
        }
        // Every rule sees the result as it was before the first, which may add a problem to it.
        let contexts: Vec<_> = rules.iter().map(|rule| self.context_for(*rule)).collect();
        for (rule, context) in rules.into_iter().zip(contexts) {
            if rule.is_met(self.job, &context).await? {
                match rule {
                    FailureRule::OwnFailIf(code) => self.add_fail_if(FailureKind::FailIf, code),
                    FailureRule::Condition(condition) => self.add_condition(condition),
                    FailureRule::GlobalFailIf(code) => self.add_fail_if(FailureKind::GlobalFailIf, code),
                }
            }
        }
        Ok(())
    }

    fn context_for(&self, rule: FailureRule) -> Context {
        let result = rule.view_of(&self.result);
        let whole_list = self.whole_output.as_ref().filter(|whole| whole.is_array());
        let output = context::output_for_rules(&result, result.output.as_deref().or(whole_list));
        context::after_step(self.job, &result, output)
    }

    fn reject(&mut self, kind: FailureKind, rule: &str, message: String) {
        self.failures.push(Failure::new(kind, rule, message));
    }

    /// Replaces the output of a `forEach` step with the list of its items.
    fn make_list(&mut self) -> Result<(), Failure> {
        let fail = |message: &str| Err(Failure::execution("forEach/execution_error", message));
        let items = match self.result.output.take().map(Arc::unwrap_or_clone) {
            None => return fail("a `forEach` step must yield a list, but this one yielded nothing"),
            Some(Value::Array(items)) => items,
            Some(Value::Null) => Vec::new(),
            Some(Value::String(text)) => serde_json::from_str(&text).unwrap_or_else(|_| vec![text.into()]),
            Some(single) => vec![single],
        };
        let limit = self.job.top_config().limits.max_foreach_items;
        let count = items.len();
        if count > limit {
            return fail(&format!("{count} items are more than `limits.max_foreach_items` ({limit})"));
        }
        self.result.output = Some(Arc::new(items.into()));
        Ok(())
    }

    async fn check_schema(&mut self) -> Result<(), Failure> {
        let job = self.job;
        let Some(declared) = &job.step().schema else { return Ok(()) };
        let definition = match &declared.definition {
            SchemaDefinition::Unavailable(problem) => return Err(job.invalid_key("schema", problem)),
            // A reviewer's findings were already checked one by one, when they were taken out of its output.
            _ if !declared.validate || job.step().role == Role::Reviewer => return Ok(()),
            SchemaDefinition::None => return Ok(()),
            SchemaDefinition::Json(json) => json.clone(),
            SchemaDefinition::Liquid(source) => {
                let text = job.render("schema", source, &job.context()).await?;
                Arc::new(serde_json::from_str(&text).map_err(|error| job.invalid_key("schema", &error))?)
            }
        };
        let Some(output) = self.whole_output.as_ref().or(self.result.output.as_deref()) else {
            return Ok(());
        };
        let mismatch =
            schema::mismatch(&definition, output).map_err(|error| job.invalid_key("schema", &error))?;
        if let Some(mismatch) = mismatch {
            let message = format!("the output does not match its schema: {mismatch}");
            self.reject(FailureKind::Contract, "contract/schema_validation_failed", message);
        }
        Ok(())
    }

    /// Returns the `output` that a `guarantee` sees: all that the step yielded, minus suppressed findings.
    fn output_for_guarantees(&self) -> Data {
        let Some(mut whole) = self.whole_output.clone() else { return context::visible_output(&self.result) };
        if let Some(issues) = whole.get_mut("issues") {
            *issues = context::issues_json(&self.result);
        }
        whole.into()
    }

    async fn check_guarantees(&mut self) -> Result<(), Failure> {
        for code in &self.job.step().guarantee {
            let context = context::after_step(self.job, &self.result, self.output_for_guarantees());
            let complaint = match eval_condition(self.job, "guarantee", code, &context).await? {
                SnippetResult::Returned(evaluated) if evaluated.truthy => continue,
                SnippetResult::Returned(_) => "does not hold".to_owned(),
                SnippetResult::Threw(error) => format!("threw {error}"),
            };
            let message = format!("`guarantee: {}` {complaint}", one_line(code));
            self.reject(FailureKind::Contract, "contract/guarantee_failed", message);
        }
        Ok(())
    }

    async fn render_content(&mut self) -> Result<(), Failure> {
        let Some(template) = self.job.step().result_template() else { return Ok(()) };
        let context = self.job.context().with("issues", context::issues_json(&self.result));
        let context = context.with("output", context::visible_output(&self.result));
        let rendered = self.job.render_template("template", template, &context).await?;
        if !rendered.trim().is_empty() {
            self.result.content = rendered.trim().to_owned();
        }
        Ok(())
    }

    /// Records a `fail_if` that is true. If its code starts with a `//` comment, that comment is the message.
    fn add_fail_if(&mut self, kind: FailureKind, code: &str) {
        let (owner, whose) = match kind {
            FailureKind::GlobalFailIf => ("global", "the top-level "),
            _ => (self.job.step().name.as_str(), ""),
        };
        let comment = code.trim_start().strip_prefix("//").and_then(|rest| rest.lines().next());
        let why = match comment.map(str::trim) {
            None | Some("") => format!("{whose}`fail_if: {}` holds", one_line(code)),
            Some(comment) => format!("{comment} (`fail_if`)"),
        };
        self.result.rejected_by.get_or_insert_with(|| why.clone());
        let findings = &self.result.findings;
        let message = if findings.is_empty() { why } else { format!("{}; {why}", tally(findings)) };
        self.reject(kind, &format!("{owner}_fail_if"), message);
    }

    /// Records an entry of `failure_conditions` that is true. Below the severity `error`, it only warns.
    fn add_condition(&mut self, condition: &FailureCondition) {
        self.is_condition_met = true;
        let (step, name) = (self.job.step(), &condition.name);
        let message =
            condition.message.clone().unwrap_or_else(|| format!("`failure_conditions.{name}` holds"));
        let failure = Failure::new(FailureKind::Condition, format!("{}_{name}", step.name), &message);
        if condition.severity >= Severity::Error {
            self.failures.push(failure);
        } else {
            self.job.log(LogLevel::Warn, &message);
            let warning = Finding { severity: condition.severity, ..failure_as_issue(step, &failure) };
            self.result.problems.push(warning);
        }
        if condition.halt_execution {
            let rule = format!("{}_halt_execution", step.name);
            self.reject(FailureKind::Halt, &rule, format!("{message} (this halts the run)"));
        }
    }

    /// Decides the job's outcome: passed, or else its most serious failure (the earliest, in a tie).
    fn finish(self) -> FinishedJob {
        let Self { job, mut result, failures, is_condition_met, .. } = self;
        let step = job.step();
        let seriousness = |kind: FailureKind| (kind == FailureKind::Halt, kind.blocks_dependents());
        let worst = failures.iter().rev().max_by_key(|failure| seriousness(failure.kind));
        result.outcome = worst.cloned().map_or(Outcome::Passed, Outcome::Failed);
        if !worst.is_some_and(|failure| failure.kind.is_fail_if()) {
            result.rejected_by = None;
        }
        for failure in &failures {
            // Reports need not list a failure that the outcome already shows, nor a `fail_if` when the step
            // has findings, since those explain it.
            let is_explained =
                worst == Some(failure) || (failure.kind.is_fail_if() && !result.findings.is_empty());
            result.problems.push(Finding { is_explained, ..failure_as_issue(step, failure) });
            if !failure.kind.is_verdict() {
                result.completeness.add(Shortfall::Broke, &failure.message);
            }
        }
        if step.continue_on_failure && failures.iter().all(|failure| failure.kind.can_be_tolerated()) {
            result.tolerated = !failures.is_empty();
            // A step that may fail without failing the run may also do only part of its work.
            for shortfall in [Shortfall::Broke, Shortfall::Unseen, Shortfall::Blocked, Shortfall::Cancelled] {
                if let Some(cause) = result.completeness.remove(shortfall) {
                    result.completeness.add(Shortfall::Tolerated, cause);
                }
            }
        }

        let mut finished = FinishedJob::new(result);
        finished.summary.takes_on_fail =
            is_condition_met || failures.iter().any(|failure| failure.kind != FailureKind::GlobalFailIf);
        if job.item().is_none() {
            match finished.result.output.as_mut().map(Arc::make_mut) {
                Some(Value::Object(fields)) => timestamp::add(fields),
                Some(Value::Array(items)) if step.for_each => finished.summary.yielded_items = items.len(),
                _ => {}
            }
        }
        finished
    }
}

/// Converts a failure to a `Finding`, which is how JSON output and expressions list it in `issues`.
pub(crate) fn failure_as_issue(step: &Step, failure: &Failure) -> Finding {
    let prefix = if failure.kind.is_verdict() { String::new() } else { format!("{}/", step.name) };
    let mut issue = Finding::system(prefix + &failure.rule, Severity::Error, &failure.message);
    findings::label(&mut issue, step);
    issue
}
