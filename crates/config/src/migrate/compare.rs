//! Checks that a configuration behaves the same after an edit as before it.
//!
//! The two must be equal, except that a failure condition may have become a `fail_if`. The engine treats
//! those two differently in three cases, which `check_step` lists.

use std::{
    collections::{HashMap, HashSet},
    ptr,
};

use super::{KeepReason, conditions::fail_if_text};
use crate::{Config, Route, Severity, Step, StepKind};

/// Compares two configurations, and every pair of workflows that they reach.
pub(super) fn check_same(before: &Config, after: &Config) -> Result<(), KeepReason> {
    let mut pending = vec![(before, after)];
    // Many steps may share one workflow, which is compared only once.
    let mut seen = HashSet::new();
    while let Some((before, after)) = pending.pop() {
        if !seen.insert((ptr::from_ref(before), ptr::from_ref(after))) {
            continue;
        }
        let dependents = stoppable_dependents(before);
        for (old, new) in before.steps.values().zip(after.steps.values()) {
            check_step((old, before), (new, after), dependents.get(old.name.as_str()).copied())?;
            if let (StepKind::Workflow(old), StepKind::Workflow(new)) = (&old.kind, &new.kind) {
                pending.extend(old.definition.as_deref().zip(new.definition.as_deref()));
            }
        }
        if settings_text(before) != settings_text(after) {
            return Err(KeepReason::ChangesSettings);
        }
        let workflows = before.workflows.values().zip(after.workflows.values());
        pending.extend(workflows.map(|(old, new)| (&**old, &**new)));
    }
    Ok(())
}

fn check_step(
    (old, before): (&Step, &Config),
    (new, after): (&Step, &Config),
    dependent: Option<&str>,
) -> Result<(), KeepReason> {
    let step = old.name.clone();
    if step_text(old) != step_text(new) {
        Err(KeepReason::ChangesStep(step))
    } else if conditions(old, before) != conditions(new, after) {
        Err(KeepReason::ChangesConditions(step))
    } else if let Some(dependent) = dependent
        && old.fail_if != new.fail_if
    {
        Err(KeepReason::StopsDependent { step, dependent: dependent.into() })
    } else if before.fail_if != after.fail_if && old.on_fail.is_some() {
        Err(KeepReason::SkipsOnFail(step))
    } else if before.fail_if != after.fail_if && old.continue_on_failure {
        Err(KeepReason::IgnoresContinue(step))
    } else {
        Ok(())
    }
}

/// Lists a step's `fail_if` and `failure_conditions` in one form: the text as a `fail_if`, the severity, and
/// whether it halts the run. The list is sorted, so that two can be compared.
fn conditions(step: &Step, config: &Config) -> Vec<(String, Severity, bool)> {
    let fail_ifs = step.fail_if.iter().chain(&config.fail_if);
    let mut conditions: Vec<_> = fail_ifs.map(|code| (code.trim().into(), Severity::Error, false)).collect();
    for named in &step.failure_conditions {
        conditions.push((fail_if_text(named), named.severity.min(Severity::Error), named.halt_execution));
    }
    conditions.sort();
    conditions
}

/// Describes a step without its conditions and its workflow, which are compared separately. The `Debug` text
/// is used because it covers every field of the model, including those added later.
fn step_text(step: &Step) -> String {
    let mut rest = Step { fail_if: None, failure_conditions: Vec::new(), ..step.clone() };
    rest.reads_outputs_of.sort();
    let mut has_definition = false;
    if let StepKind::Workflow(workflow) = &mut rest.kind {
        workflow.overrides.clear();
        has_definition = workflow.definition.take().is_some();
    }
    format!("{rest:?} {has_definition}")
}

/// Returns the top-level settings as text to compare, without the fingerprint, which any respelling changes.
fn settings_text(config: &Config) -> String {
    let mut rest = Config { fail_if: None, failure_conditions: Vec::new(), ..config.clone() };
    rest.fingerprint.clear();
    rest.steps.clear();
    rest.workflows.clear();
    format!("{rest:?} {} {:?}", config.steps.len(), config.workflows.keys())
}

/// For each step whose failure by `fail_if` would keep other steps from running, names one of those steps.
pub(super) fn stoppable_dependents(config: &Config) -> HashMap<&str, &str> {
    let can_jump =
        |route: &Route| route.goto.is_some() || route.goto_js.is_some() || !route.transitions.is_empty();
    // A `goto` reruns the failed steps that its target depends on, even those with `continue_on_failure`.
    let has_jumps = config.steps.values().flat_map(Step::routes).any(|(_, route)| can_jump(route));
    let mut dependents = HashMap::new();
    for step in config.steps.values() {
        for name in step.dependencies() {
            let must_pass = config.steps.get(name).is_some_and(|dependency| !dependency.continue_on_failure);
            if must_pass || has_jumps || step.counts_run_issues {
                dependents.insert(name, step.name.as_str());
            }
        }
    }
    // A step that counts the run's findings and has no `depends_on` waits for all other steps.
    if let Some(counter) = config.steps.values().find(|it| it.counts_run_issues && it.depends_on.is_empty()) {
        let others = config.steps.keys().filter(|name| **name != counter.name);
        dependents.extend(others.map(|name| (name.as_str(), counter.name.as_str())));
    }
    dependents
}
