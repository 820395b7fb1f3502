//! Judges what a provider yielded: contracts first, then the conditions that fail a step.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use visor_config::{FailureCondition, SchemaDefinition, Step};
use visor_expr::{Context, Data};
use visor_findings::{Completeness, Finding, Severity, Shortfall, bullet_list, tally};

use super::Executed;
use super::conditions::{holds, rejects, steer};
use super::placement::{self, Found};
use crate::outcome::one_line;
use crate::scheduler::Ending;
use crate::{Failure, FailureKind, Job, LogLevel, Outcome, StepOutput, StepResult, context, schema};

/// A result while it is being judged.
pub(super) struct Judgement<'a> {
    job: &'a Job,
    result: StepResult,
    /// What contracts judge in place of the output.
    whole: Option<Arc<Value>>,
    failures: Vec<Failure>,
    /// A failure condition of any severity held.
    condition_met: bool,
    inner: IndexMap<String, Data>,
}

/// Turns what the provider yielded, and its `failure` if it had one, into the execution's result.
pub(super) async fn judge(job: &Job, yielded: StepOutput, failure: Option<Failure>) -> Executed {
    let StepOutput {
        output,
        whole,
        mut findings,
        paths_from_root,
        mut dropped,
        coverage,
        mut completeness,
        usage,
        resolved,
        mut suppressed,
        reviewer,
        is_incremental,
        content,
        extra,
        inner,
    } = yielded;
    let prefix = format!("{}/", job.step().name);
    for finding in findings.iter_mut().chain(dropped.iter_mut().map(|dropped| &mut dropped.finding)) {
        finding.rule_id.insert_str(0, &prefix);
    }
    note_what_was_unseen(job, &mut completeness);
    let has_worked = failure.is_none();
    let has_seen_all = has_worked && !completeness.has_gap();
    let mut placed = placement::place(job, Found { findings, paths_from_root, resolved, has_seen_all }).await;
    dropped.append(&mut placed.dismissed);
    suppressed += placed.suppressed;
    for finding in placed.findings.iter_mut().chain(dropped.iter_mut().map(|dropped| &mut dropped.finding)) {
        stamp(finding, job.step());
    }

    let mut judgement = Judgement::new(job);
    judgement.result = StepResult {
        output: output.map(Arc::new),
        findings: placed.findings,
        resolved: placed.resolved,
        suppressed,
        dropped,
        coverage,
        completeness,
        usage,
        reviewer,
        is_incremental,
        extra,
        ..judgement.result
    };
    judgement.whole = whole.map(Arc::new);
    judgement.inner = inner.into_iter().collect();
    judgement.failures.extend(failure);
    if let Err(failure) = judgement.assess(content, has_worked).await {
        judgement.failures.push(failure);
    }
    judgement.finish()
}

/// A step that reads the change cannot vouch for files, or for earlier findings, that it never got.
fn note_what_was_unseen(job: &Job, completeness: &mut Completeness) {
    let (step, run) = (job.step(), &job.session.shared.run);
    if !step.traits.reads_diff {
        return;
    }
    if let Some(omitted) = run.subject.loaded().and_then(|subject| subject.change.omitted.as_ref()) {
        completeness.add(Shortfall::Unseen, format!("part of the change was not reviewed. {omitted}"));
    }
    if let Some(cause) = &run.prior.unreadable {
        completeness.add(Shortfall::Unseen, format!("its earlier findings could not be read: {cause}"));
    }
}

impl<'a> Judgement<'a> {
    fn new(job: &'a Job) -> Self {
        let result = StepResult::bare(&job.step().name, job.step().group(), Outcome::Passed);
        Self { job, result, whole: None, failures: Vec::new(), condition_met: false, inner: IndexMap::new() }
    }

    pub(super) fn of_failure(job: &'a Job, failure: Failure) -> Self {
        Self { failures: vec![failure], ..Self::new(job) }
    }

    async fn assess(&mut self, content: Option<String>, has_worked: bool) -> Result<(), Failure> {
        let step = self.job.step();
        self.result.content = match &self.result.findings[..] {
            [] => content.unwrap_or_default(),
            findings => bullet_list(findings),
        };
        if has_worked {
            if step.for_each && self.job.item().is_none() {
                self.make_list()?;
            }
            self.check_schema().await?;
            self.check_guarantees().await?;
            self.render_content().await?;
        }
        let own_fail_if = step.fail_if.as_ref().filter(|_| has_worked);
        let global_fail_if = self.job.config().fail_if.as_ref();
        if own_fail_if.is_none() && global_fail_if.is_none() && step.failure_conditions.is_empty() {
            return Ok(());
        }
        let list = self.whole.as_deref().filter(|whole| whole.is_array());
        let output = context::merged_output(&self.result, self.result.output.as_deref().or(list));
        let context = context::after_step(self.job, &self.result, output);
        if let Some(code) = own_fail_if {
            self.check_fail_if(FailureKind::FailIf, &step.name, code, &context).await?;
        }
        for condition in &step.failure_conditions {
            self.check_condition(condition, &context).await?;
        }
        if let Some(code) = global_fail_if {
            self.check_fail_if(FailureKind::GlobalFailIf, "global", code, &context).await?;
        }
        Ok(())
    }

    /// Replaces the output of a `forEach` step by its items.
    fn make_list(&mut self) -> Result<(), Failure> {
        let fail = |message: String| Failure::execution("forEach/execution_error", message);
        let output = self.result.output.take().ok_or_else(|| {
            fail("a `forEach` step must yield a list, but this one yielded nothing".to_owned())
        })?;
        let items = match Arc::unwrap_or_clone(output) {
            Value::Array(items) => items,
            Value::Null => Vec::new(),
            Value::String(text) => serde_json::from_str(&text).unwrap_or_else(|_| vec![text.into()]),
            single => vec![single],
        };
        let limit = self.job.top_config().limits.max_foreach_items;
        if items.len() > limit {
            return Err(fail(format!(
                "{} items are more than `limits.max_foreach_items` ({limit})",
                items.len()
            )));
        }
        self.result.output = Some(Arc::new(items.into()));
        Ok(())
    }

    async fn check_schema(&mut self) -> Result<(), Failure> {
        let Some(declared) = &self.job.step().schema else { return Ok(()) };
        let definition = match &declared.definition {
            SchemaDefinition::Unavailable(problem) => return Err(self.job.broken("schema", problem)),
            // Findings are taken out of the output, and were read one by one.
            _ if !declared.validate || self.job.step().role == visor_config::Role::Reviewer => return Ok(()),
            SchemaDefinition::None => return Ok(()),
            SchemaDefinition::Json(json) => json.clone(),
            SchemaDefinition::Liquid(source) => {
                let text = self.job.render("schema", source, &self.job.context()).await?;
                Arc::new(serde_json::from_str(&text).map_err(|error| self.job.broken("schema", &error))?)
            }
        };
        let Some(output) = self.whole.as_ref().or(self.result.output.as_ref()) else { return Ok(()) };
        let mismatch =
            schema::mismatch(&definition, output).map_err(|error| self.job.broken("schema", &error))?;
        self.failures.extend(mismatch.map(|mismatch| {
            let message = format!("the output does not match its schema: {mismatch}");
            Failure::new(FailureKind::Contract, "contract/schema_validation_failed", message)
        }));
        Ok(())
    }

    /// What the step yielded, with only the findings that suppressions have left.
    fn guaranteed_output(&self) -> Data {
        let Some(whole) = &self.whole else { return context::visible_output(&self.result) };
        let mut whole = Value::clone(whole);
        if let Some(issues) = whole.get_mut("issues") {
            *issues = context::issue_list(&self.result).to_json();
        }
        whole.into()
    }

    async fn check_guarantees(&mut self) -> Result<(), Failure> {
        for code in &self.job.step().guarantee {
            let context = context::after_step(self.job, &self.result, self.guaranteed_output());
            let complaint = match steer(self.job, "guarantee", code, &context).await? {
                Ok(evaluated) if evaluated.truthy => continue,
                Ok(_) => "does not hold".to_owned(),
                Err(error) => format!("threw {error}"),
            };
            let message = format!("`guarantee: {}` {complaint}", one_line(code));
            self.failures.push(Failure::new(FailureKind::Contract, "contract/guarantee_failed", message));
        }
        Ok(())
    }

    async fn render_content(&mut self) -> Result<(), Failure> {
        let Some(template) = self.job.step().result_template() else { return Ok(()) };
        let output =
            self.result.output.clone().map_or_else(|| context::visible_output(&self.result), Data::from);
        let context =
            self.job.context().with("issues", context::issue_list(&self.result)).with("output", output);
        let rendered = self.job.render_template("template", template, &context).await?;
        if !rendered.trim().is_empty() {
            self.result.content = rendered.trim().to_owned();
        }
        Ok(())
    }

    async fn check_fail_if(
        &mut self,
        kind: FailureKind,
        owner: &str,
        code: &str,
        context: &Context,
    ) -> Result<(), Failure> {
        // The top-level condition meets the outputs of all kinds of steps, and so may throw on some.
        let is_top_level = kind == FailureKind::GlobalFailIf;
        let is_met = match is_top_level {
            true => holds(self.job, "fail_if", code, context).await?,
            false => rejects(self.job, "fail_if", code, context).await?,
        };
        if is_met {
            let whose = if is_top_level { "the top-level " } else { "" };
            let comment = code.trim_start().strip_prefix("//").and_then(|rest| rest.lines().next());
            let why = match comment.map(str::trim) {
                None | Some("") => format!("{whose}`fail_if: {}` holds", one_line(code)),
                Some(comment) => format!("{comment} (`fail_if`)"),
            };
            self.result.rejected_by.get_or_insert_with(|| why.clone());
            let message = match &self.result.findings[..] {
                [] => why,
                findings => format!("{}; {why}", tally(findings)),
            };
            self.failures.push(Failure::new(kind, format!("{owner}_fail_if"), message));
        }
        Ok(())
    }

    async fn check_condition(
        &mut self,
        condition: &FailureCondition,
        context: &Context,
    ) -> Result<(), Failure> {
        let key = format!("failure_conditions.{}", condition.name);
        let is_copy = |other: &FailureCondition| {
            (&other.name, &other.condition) == (&condition.name, &condition.condition)
        };
        let is_met = match self.job.config().failure_conditions.iter().any(is_copy) {
            true => holds(self.job, &key, &condition.condition, context).await?,
            false => rejects(self.job, &key, &condition.condition, context).await?,
        };
        if !is_met {
            return Ok(());
        }
        self.condition_met = true;
        let step = self.job.step();
        let message = condition.message.clone().unwrap_or_else(|| format!("`{key}` holds"));
        let failure =
            Failure::new(FailureKind::Condition, format!("{}_{}", step.name, condition.name), &message);
        let severity = condition.severity;
        if severity >= Severity::Error {
            self.failures.push(failure);
        } else {
            self.job.log(LogLevel::Warn, &message);
            self.result.problems.push(Finding { severity, ..problem_of(step, &failure) });
        }
        if condition.halt_execution {
            let rule = format!("{}_halt_execution", step.name);
            self.failures.push(Failure::new(
                FailureKind::Halt,
                rule,
                format!("{message} (this halts the run)"),
            ));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Executed {
        let Self { job, mut result, failures, condition_met, inner, .. } = self;
        let step = job.step();
        let weight =
            |failure: &&Failure| (failure.kind == FailureKind::Halt, failure.kind.blocks_dependents());
        result.outcome =
            failures.iter().rev().max_by_key(weight).cloned().map_or(Outcome::Passed, Outcome::Failed);
        result.tolerated = step.continue_on_failure
            && !failures.is_empty()
            && failures.iter().all(|failure| failure.kind.can_be_tolerated());
        for failure in &failures {
            // A `fail_if` that holds beside a graver failure says no more than the findings do.
            let is_about_findings = matches!(failure.kind, FailureKind::FailIf | FailureKind::GlobalFailIf)
                && !result.findings.is_empty();
            let is_explained = is_about_findings || result.outcome.failure() == Some(failure);
            result.problems.push(Finding { is_explained, ..problem_of(step, failure) });
        }
        let kind = result.outcome.failure().map(|failure| failure.kind);
        result
            .rejected_by
            .take_if(|_| !matches!(kind, Some(FailureKind::FailIf | FailureKind::GlobalFailIf)));
        if let Some(breakdown) = failures.iter().find(|failure| !failure.kind.is_verdict()) {
            result.completeness.add(Shortfall::Broke, &breakdown.message);
        }
        if step.continue_on_failure && (result.tolerated || failures.is_empty()) {
            tolerate(&mut result.completeness);
        }

        let mut items = None;
        match result.output.as_mut().filter(|_| job.item().is_none()).map(Arc::make_mut) {
            Some(Value::Object(fields)) => {
                let key = if fields.contains_key("ts") { "_engine_ts" } else { "ts" };
                fields.insert(key.to_owned(), now().into());
            }
            Some(Value::Array(list)) if step.for_each => items = Some(list.len()),
            _ => {}
        }
        let takes_on_fail =
            condition_met || failures.iter().any(|failure| failure.kind != FailureKind::GlobalFailIf);
        let (outcome, completeness) = (result.outcome.clone(), result.completeness.clone());
        let ending = Ending { outcome, tolerated: result.tolerated, completeness, takes_on_fail, items };
        Executed { result, ending, inner }
    }
}

/// A step that may fail outright without failing the run may also do only part of its work.
fn tolerate(completeness: &mut Completeness) {
    for shortfall in [Shortfall::Broke, Shortfall::Unseen, Shortfall::Blocked, Shortfall::Cancelled] {
        if let Some(cause) = completeness.remove(shortfall) {
            completeness.add(Shortfall::Tolerated, cause);
        }
    }
}

/// A failure as JSON output and expressions list it.
pub(crate) fn problem_of(step: &Step, failure: &Failure) -> Finding {
    let rule = if failure.kind.is_verdict() {
        failure.rule.clone()
    } else {
        format!("{}/{}", step.name, failure.rule)
    };
    let mut problem = Finding::system(rule, Severity::Error, &failure.message);
    stamp(&mut problem, step);
    problem
}

fn stamp(finding: &mut Finding, step: &Step) {
    finding.check_name = Some(step.name.clone());
    finding.group.clone_from(&step.group);
    finding.schema = step.schema.as_ref().map(|schema| schema.name.clone());
    finding.template = step.template.as_ref().map(|template| template.as_written());
    finding.timestamp = Some(now());
}

fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
