//! What a step is for and when it runs, worked out once when the configuration is loaded.
//!
//! The engine and the reporters read these answers, and so need not know any step type or schema by name.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Config, Event, MemoryOperation, Object, Step, StepKind};

/// The name of the built-in schema whose output is a list of findings.
pub(crate) const REVIEW_SCHEMA: &str = "code-review";
const OVERVIEW_SCHEMA: &str = "overview";

/// What a step contributes to a review.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// It has `schema: code-review`, so its output is read as findings. It may be a model or a program.
    Reviewer,
    /// It has `schema: overview`, and describes the change without judging it.
    Overview,
    /// It is a `scan` step.
    Scanner,
    /// It is a command whose output is read as a linter's report.
    Linter,
    /// It only connects other steps or passes their results on: `log`, `noop`, `memory` and `github`.
    Support,
    /// Any other step.
    #[default]
    Task,
}

impl Role {
    /// True for a reviewer and for the overview, which are both about the change as a whole.
    pub fn is_about_change(self) -> bool {
        matches!(self, Self::Reviewer | Self::Overview)
    }

    /// True if the step searches the change for problems, so that finding none is worth reporting.
    pub fn searches_change(self) -> bool {
        matches!(self, Self::Reviewer | Self::Scanner)
    }
}

/// Facts about how a step works, which follow from its type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits {
    /// A model writes its result, so the wording may differ from run to run.
    pub asks_model: bool,
    /// The step is given the diff, so its result says nothing about a file that is missing from the diff.
    pub reads_diff: bool,
    /// It may run its program on the change's base too, to tell new findings from old ones.
    pub compares_with_base: bool,
    /// It runs a child workflow.
    pub runs_workflow: bool,
    /// The step sets a `memory` value, so running it again would undo what a loop has stored since.
    pub overwrites_memory: bool,
    /// The default speaker, `user` or `assistant`, of the step's output in the `chat_history` filter.
    pub chat_role: Option<&'static str>,
}

/// The events that a step runs on: its `on` list, or the default for such a step.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Events {
    /// Every event.
    #[default]
    All,
    /// These events. An empty list switches the step off.
    Only(Vec<Event>),
}

impl Events {
    /// True if the step runs on `event`.
    pub fn contains(&self, event: Event) -> bool {
        match self {
            Self::All => true,
            Self::Only(events) => events.contains(&event),
        }
    }

    /// True if the step is switched off by `on: []`.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(events) if events.is_empty())
    }
}

impl Step {
    /// Fills in `role`, `traits` and `events` from the step's keys. The loader calls this.
    #[must_use]
    pub fn resolved(mut self) -> Self {
        self.role = role_of(&self);
        self.traits = traits_of(&self);
        self.events = match &self.on {
            Some(events) => Events::Only(events.clone()),
            None if self.schedule.is_some() => Events::Only(vec![Event::Schedule]),
            None if self.schema_name() == REVIEW_SCHEMA => {
                Events::Only(vec![Event::PrOpened, Event::PrUpdated, Event::Manual])
            }
            None => Events::All,
        };
        self
    }

    /// True if the configuration lists the step's events in `on`, rather than leaving them to the default.
    pub fn lists_events(&self) -> bool {
        self.on.is_some()
    }

    /// True if the step can pass or fail the change: it is a reviewer, a scanner or a linter, has its own
    /// `fail_if`, or runs a workflow that contains such a step. `top` is the run's top configuration.
    pub fn judges_change(&self, top: &Config) -> bool {
        self.or_step_within(top, |step| {
            matches!(step.role, Role::Reviewer | Role::Scanner | Role::Linter) || step.fail_if.is_some()
        })
    }

    /// True if `test` holds for the step, or for a step of a workflow that it runs, however deeply nested.
    pub fn or_step_within(&self, top: &Config, test: impl Fn(&Self) -> bool) -> bool {
        let mut pending = vec![self];
        let mut seen = HashSet::new();
        while let Some(step) = pending.pop() {
            if test(step) {
                return true;
            }
            if let StepKind::Workflow(call) = &step.kind
                && let Some(workflow) = call.resolve(top)
                && seen.insert(Arc::as_ptr(workflow))
            {
                pending.extend(workflow.steps.values());
            }
        }
        false
    }

    /// Returns the keys of a step whose type the embedding program defines. Returns `None` for a built-in
    /// type.
    pub fn custom_keys(&self) -> Option<&Object> {
        if let StepKind::Custom { keys, .. } = &self.kind { Some(keys) } else { None }
    }
}

fn role_of(step: &Step) -> Role {
    match (&step.kind, step.schema_name()) {
        (StepKind::Log(_) | StepKind::Noop | StepKind::Memory(_) | StepKind::Github(_), _) => Role::Support,
        (_, REVIEW_SCHEMA) => Role::Reviewer,
        (StepKind::Scan(_), _) => Role::Scanner,
        (StepKind::Command(command), _) if command.findings.is_some() => Role::Linter,
        (_, OVERVIEW_SCHEMA) => Role::Overview,
        _ => Role::Task,
    }
}

fn traits_of(step: &Step) -> Traits {
    let kind = &step.kind;
    let asks_model = kind.ai().is_some();
    Traits {
        asks_model,
        reads_diff: matches!(kind, StepKind::Scan(_)) || (asks_model && step.role.is_about_change()),
        compares_with_base: matches!(kind, StepKind::Command(command)
            if command.findings.as_ref().is_some_and(|it| it.filter == super::LinterFilter::New)),
        runs_workflow: matches!(kind, StepKind::Workflow(_)),
        overwrites_memory: matches!(kind, StepKind::Memory(memory) if memory.operation == MemoryOperation::Set),
        chat_role: match kind {
            StepKind::HumanInput(_) => Some("user"),
            StepKind::Ai(_) => Some("assistant"),
            _ => None,
        },
    }
}
