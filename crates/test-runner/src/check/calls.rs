//! Checks `calls` and `no_calls`, and in a strict case that no step ran unexpectedly.

use std::collections::{HashMap, HashSet};

use visor_config::{Key, RunTarget};
use visor_findings::count;

use super::Checker;
use crate::github::{self, RecordedCall};
use crate::setup;
use crate::stage::StageContext;
use crate::suite::expect::ExpectedCalls;

#[derive(Clone, Copy, strum::Display)]
enum ExpectedCount {
    #[strum(to_string = "exactly {0}")]
    Exactly(usize),
    #[strum(to_string = "at least {0}")]
    AtLeast(usize),
    #[strum(to_string = "at most {0}")]
    AtMost(usize),
}

impl ExpectedCount {
    fn of(calls: &ExpectedCalls) -> Option<Self> {
        let bound = |number: Option<u32>, kind: fn(usize) -> Self| number.map(|number| kind(number as usize));
        bound(calls.exactly, Self::Exactly)
            .or(bound(calls.at_least, Self::AtLeast))
            .or(bound(calls.at_most, Self::AtMost))
    }

    fn admits(self, actual: usize) -> bool {
        match self {
            Self::Exactly(number) => actual == number,
            Self::AtLeast(number) => actual >= number,
            Self::AtMost(number) => actual <= number,
        }
    }
}

impl Checker<'_> {
    /// Adds a problem for each step that ran although `calls` does not name it.
    pub(super) fn unexpected_steps(&mut self) {
        let (stage, recording) = (self.context.stage, self.recording);
        let named: HashSet<_> = stage.expect.called_steps().collect();
        for (name, trace) in &recording.steps {
            if trace.must_be_expected && !named.contains(name.as_str()) {
                let problem =
                    self.fail(&stage.at.key("expect"), &format!("Step executed without expect: {name}"));
                problem.note = Some("name it in `expect.calls`, or set `strict: false`".to_owned());
            }
        }
    }

    pub(super) fn calls(&mut self) {
        let stage = self.context.stage;
        let estimates = if stage.is_in_flow() { self.estimates() } else { HashMap::new() };
        for (at, entry) in stage.expect.calls.iter().chain(&stage.expect.no_calls) {
            let Some(times) = ExpectedCount::of(entry) else { continue };
            match (&entry.step, entry.provider.as_deref()) {
                (Some(step), _) if !self.ran_as_expected(step, times, estimates.get(step).copied()) => {
                    let (summary, actual) = (format!("the runs of `{step}`"), self.runs(step).to_string());
                    let extra_run = self.explain_extra_run(step, times);
                    let problem =
                        self.fail_with_values(at, &summary, &times.to_string(), &actual, Some(step));
                    problem.note = extra_run.or(problem.note.take());
                }
                (None, Some(provider @ ("github" | "slack"))) => {
                    self.provider_calls(at, entry, provider, times)
                }
                _ => {}
            }
        }
    }

    /// Returns advice if the step ran exactly once too often because the stage starts it, and another step's
    /// `run` list starts it again.
    fn explain_extra_run(&self, name: &str, times: ExpectedCount) -> Option<String> {
        let StageContext { config, stage, .. } = self.context;
        let runs = self.runs(name);
        if runs < 2
            || !times.admits(runs - 1)
            || setup::why_left_out(config, stage, config.steps.get(name)?).is_some()
        {
            return None;
        }
        let router = config.steps.values().filter(|step| self.runs(&step.name) > 0).find(|step| {
            let mut entries = step.routes().flat_map(|(_, route)| &route.run);
            entries.any(|entry| matches!(&entry.target, RunTarget::Step(target) if target == name))
        })?;
        Some(format!(
            "a test starts it once by itself, and `{}` runs it again; expect {runs}, or give it an `on` without \
             `{}` to count only the routes",
            router.name, stage.fixture.event
        ))
    }

    fn runs(&self, step: &str) -> usize {
        self.recording.steps.get(step).map_or(0, |trace| trace.runs)
    }

    /// True if `step` ran the expected number of `times`. For older suites, the TypeScript Visor's count
    /// (`estimate`) is accepted too, with a warning, but only if both it and the real count are above zero.
    fn ran_as_expected(&mut self, step: &str, times: ExpectedCount, estimate: Option<usize>) -> bool {
        let runs = self.runs(step);
        if times.admits(runs) {
            return true;
        }
        let Some(estimate) = estimate.filter(|&it| runs > 0 && it > 0 && times.admits(it)) else {
            return false;
        };
        self.warnings.push(format!(
            "{}: `{step}` ran {}, not {times}. It passes only because a flow's stage counts a step without \
             outputs by its dependencies, which gives {estimate}",
            self.context.case.name_of(self.context.stage).unwrap_or_default(),
            count(runs, "time"),
        ));
        true
    }

    /// Returns the number of runs that the TypeScript Visor would report for each step in a stage of a flow.
    /// It infers that number for a step without outputs, and suites written for it expect the result.
    fn estimates(&self) -> HashMap<String, usize> {
        let (record, calls) = (&self.recording.steps, &self.context.stage.expect.calls);
        let expected = calls.iter().filter(|(_, calls)| calls.exactly != Some(0));
        let expected: HashSet<_> = expected.filter_map(|(_, calls)| calls.step.as_ref()).collect();
        let list_length =
            |name: &str| Some(record.get(name)?.history.iter().rev().find_map(|it| it.as_array())?.len());
        let mut estimates = HashMap::new();
        for step in self.context.config.steps.values() {
            let (runs, outputs) = record.get(&step.name).map_or((0, 0), |trace| (trace.runs, trace.outputs));
            let of_dependency = |name: &str| estimates.get(name).copied().unwrap_or_else(|| self.runs(name));
            let estimate = match step.dependencies().find_map(list_length) {
                _ if outputs > 0 => outputs,
                Some(length) => length,
                None if expected.contains(&step.name) => {
                    step.dependencies().map(of_dependency).fold(runs, usize::max)
                }
                None => runs,
            };
            estimates.insert(step.name.clone(), estimate);
        }
        estimates
    }

    fn provider_calls(&mut self, at: &Key, entry: &ExpectedCalls, provider: &str, times: ExpectedCount) {
        let (op, labels) = (entry.op.as_deref(), &entry.labels);
        let all = if provider == "github" { &self.recording.github_calls[..] } else { &[] };
        let calls: Vec<_> =
            all.iter().filter(|call| op.is_none_or(|op| github::operation(op) == call.name)).collect();
        let summary =
            op.map_or(format!("the calls to {provider}"), |op| format!("the `{op}` calls to {provider}"));
        if !times.admits(calls.len()) {
            let problem =
                self.fail_with_values(at, &summary, &times.to_string(), &calls.len().to_string(), None);
            let names: Vec<_> = all.iter().map(|call| call.name).collect();
            if !names.is_empty() {
                problem.note = Some(format!("the calls were {}", names.join(", ")));
            }
            return;
        }
        let has_labels = |call: &&RecordedCall| {
            let sent = call.args["labels"].as_array();
            sent.is_some_and(|sent| labels.iter().all(|label| sent.iter().any(|it| it == label)))
        };
        if !labels.is_empty() && !calls.iter().any(has_labels) {
            let sent: Vec<_> =
                calls.iter().filter_map(|call| call.args.get("labels")).map(|it| it.to_string()).collect();
            let actual = if sent.is_empty() { "none".to_owned() } else { sent.join(", ") };
            let expected = format!("one with the labels {}", serde_json::json!(labels));
            self.fail_with_values(at, &summary, &expected, &actual, None);
        }
    }
}
