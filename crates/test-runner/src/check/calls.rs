//! `calls`, `no_calls` and strict mode.

use std::collections::{HashMap, HashSet};
use std::fmt;

use visor_config::{Key, RunTarget};
use visor_findings::count;

use super::Check;
use crate::github::{self, Call};
use crate::setup;
use crate::stage::Setting;
use crate::suite::expect::Calls;

/// How often something must have happened.
#[derive(Clone, Copy)]
enum Times {
    Exactly(usize),
    AtLeast(usize),
    AtMost(usize),
}

impl Times {
    fn of(calls: &Calls) -> Option<Self> {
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

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(number) => write!(f, "exactly {number}"),
            Self::AtLeast(number) => write!(f, "at least {number}"),
            Self::AtMost(number) => write!(f, "at most {number}"),
        }
    }
}

impl Check<'_> {
    pub(super) fn calls(&mut self) {
        let (stage, happened) = (self.setting.stage, self.happened);
        let estimates = if stage.is_in_flow() { self.estimates() } else { HashMap::new() };
        let named: HashSet<_> = stage.expect.called_steps().collect();
        for (name, trace) in happened.record.iter().filter(|_| self.setting.case.strict) {
            if trace.must_be_expected
                && !named.contains(name.as_str())
                && !self.has_run(name, Times::Exactly(0), &estimates)
            {
                let problem =
                    self.fail(&stage.at.key("expect"), format!("Step executed without expect: {name}"));
                problem.note = Some("name it in `expect.calls`, or set `strict: false`".to_owned());
            }
        }
        let wanted =
            stage.expect.calls.iter().map(|(at, calls)| (at, calls, Times::of(calls), &calls.labels[..]));
        let unwanted =
            stage.expect.no_calls.iter().map(|(at, calls)| (at, calls, Some(Times::Exactly(0)), &[][..]));
        for (at, calls, times, labels) in wanted.chain(unwanted) {
            match (&calls.step, calls.provider.as_deref(), times) {
                (Some(step), _, Some(times)) if !self.has_run(step, times, &estimates) => {
                    let (summary, actual) = (format!("the runs of `{step}`"), self.runs(step).to_string());
                    self.differ(at, summary, &times.to_string(), &actual, Some(step));
                    if let Some(note) = self.own_start(step, times)
                        && let Some(problem) = self.problems.last_mut()
                    {
                        problem.note = Some(note);
                    }
                }
                (None, Some(provider @ ("github" | "slack")), Some(times)) => {
                    self.provider_calls(at, provider, calls.op.as_deref(), times, labels);
                }
                _ => {}
            }
        }
    }

    /// Explains the one run too many of a `run` target that the stage also starts with.
    fn own_start(&self, name: &str, times: Times) -> Option<String> {
        let Setting { config, stage, .. } = self.setting;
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
            router.name, stage.scene.event
        ))
    }

    fn runs(&self, step: &str) -> usize {
        self.happened.record.get(step).map_or(0, |trace| trace.runs)
    }

    /// True if `step` ran the expected number of `times`. If only its estimate matches, that is accepted with a
    /// warning. An estimate can change how often a step is taken to have run, but never whether it ran.
    fn has_run(&mut self, step: &str, times: Times, estimates: &HashMap<String, usize>) -> bool {
        let runs = self.runs(step);
        if times.admits(runs) {
            return true;
        }
        let Some(estimate) =
            estimates.get(step).filter(|&&estimate| runs > 0 && estimate > 0 && times.admits(estimate))
        else {
            return false;
        };
        self.warnings.push(format!(
            "{}: `{step}` ran {}, not {times}. It passes only because a flow's stage counts a step without \
             outputs by its dependencies, which gives {estimate}",
            self.setting.case.name_of(self.setting.stage).unwrap_or_default(),
            count(runs, "time"),
        ));
        true
    }

    /// The counts that the TypeScript Visor gives the steps of a flow's stage. Ported suites expect them.
    fn estimates(&self) -> HashMap<String, usize> {
        let (record, calls) = (&self.happened.record, &self.setting.stage.expect.calls);
        let expected = calls.iter().filter(|(_, calls)| calls.exactly != Some(0));
        let expected: HashSet<_> = expected.filter_map(|(_, calls)| calls.step.as_ref()).collect();
        let list_length =
            |name: &str| Some(record.get(name)?.history.iter().rev().find_map(|it| it.as_array())?.len());
        let mut estimates = HashMap::new();
        for step in self.setting.config.steps.values() {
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

    fn provider_calls(
        &mut self,
        at: &Key,
        provider: &str,
        op: Option<&str>,
        times: Times,
        labels: &[String],
    ) {
        let all = if provider == "github" { &self.happened.calls[..] } else { &[] };
        let calls: Vec<_> =
            all.iter().filter(|call| op.is_none_or(|op| github::operation(op) == call.name)).collect();
        let summary =
            op.map_or(format!("the calls to {provider}"), |op| format!("the `{op}` calls to {provider}"));
        if !times.admits(calls.len()) {
            self.differ(at, summary, &times.to_string(), &calls.len().to_string(), None);
            let names: Vec<_> = all.iter().map(|call| call.name).collect();
            if let Some(problem) = self.problems.last_mut().filter(|_| !names.is_empty()) {
                problem.note = Some(format!("the calls were {}", names.join(", ")));
            }
            return;
        }
        let has_labels = |call: &&Call| {
            call.args["labels"]
                .as_array()
                .is_some_and(|sent| labels.iter().all(|label| sent.iter().any(|it| it == label)))
        };
        if !labels.is_empty() && !calls.iter().any(has_labels) {
            let sent: Vec<_> =
                calls.iter().filter_map(|call| call.args.get("labels")).map(|it| it.to_string()).collect();
            let actual = if sent.is_empty() { "none".to_owned() } else { sent.join(", ") };
            self.differ(
                at,
                summary,
                &format!("one with the labels {}", serde_json::json!(labels)),
                &actual,
                None,
            );
        }
    }
}
