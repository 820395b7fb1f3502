//! The ways in which a step ends. A finding is about the user's code; a failure is about our run.

use std::fmt;

use visor_findings::{Completeness, Shortfall};

/// How a step, or one item of it, ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// It did its work, and no rule rejected the result. It may still have findings.
    Passed,
    /// It could not do its work, or a rule rejected the result.
    Failed(Failure),
    /// It did not run.
    Skipped(SkipReason),
    /// It was stopped, or the run was before it started.
    Cancelled(CancelReason),
}

impl Outcome {
    /// The failure, if this is one.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// For a step skipped because of a dependency, the outcome that began the chain; otherwise itself.
    pub fn root_cause(&self) -> &Self {
        match self {
            Self::Skipped(SkipReason::Dependency { cause, .. }) => cause,
            _ => self,
        }
    }

    /// How a step that ended in this way fell short of judging the change.
    pub(crate) fn completeness(&self) -> Completeness {
        let shortfall = match (self, self.root_cause()) {
            (Self::Failed(failure), _) if !failure.kind.is_verdict() => Shortfall::Broke,
            (Self::Passed | Self::Failed(_), _) => return Completeness::default(),
            (_, Self::Cancelled(_)) => Shortfall::Cancelled,
            (_, Self::Passed | Self::Failed(_)) => Shortfall::Blocked,
            (_, Self::Skipped(reason)) => match reason {
                SkipReason::NoModelKey => Shortfall::NoKey,
                SkipReason::Unavailable(_) => Shortfall::Forbidden,
                SkipReason::Incomplete { shortfall, .. } => *shortfall,
                SkipReason::If { error: Some(_), .. } | SkipReason::Assume { error: Some(_), .. } => {
                    Shortfall::ConditionThrew
                }
                _ => return Completeness::default(),
            },
        };
        Completeness::lacking(shortfall, self.detail().unwrap_or_default())
    }

    /// Why the step did not pass, in words.
    pub fn detail(&self) -> Option<String> {
        match self {
            Self::Passed => None,
            Self::Failed(failure) => Some(failure.message.clone()),
            Self::Skipped(reason) => Some(reason.to_string()),
            Self::Cancelled(reason) => Some(reason.to_string()),
        }
    }
}

/// Why a step failed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    /// What the failure means for the rest of the run.
    pub kind: FailureKind,
    /// The rule id under which reports list it, such as `command/execution_error`.
    pub rule: String,
    /// What happened and what to do.
    pub message: String,
}

impl Failure {
    /// A failure of the given kind.
    pub fn new(kind: FailureKind, rule: impl Into<String>, message: impl Into<String>) -> Self {
        Self { kind, rule: rule.into(), message: message.into() }
    }

    /// The step could not do its work.
    pub fn execution(rule: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(FailureKind::Execution, rule, message)
    }
}

/// The kinds of failure, which differ in what they mean for the rest of the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The step could not do its work.
    Execution,
    /// The step ran out of time.
    Timeout,
    /// A model gave no usable answer.
    Model,
    /// The step's own `fail_if` holds.
    FailIf,
    /// The output breaks its schema or a `guarantee`.
    Contract,
    /// An entry of `failure_conditions` holds.
    Condition,
    /// The top-level `fail_if` holds.
    GlobalFailIf,
    /// A condition with `halt_execution` holds.
    Halt,
    /// A rule of a child workflow rejected the result of one of its steps.
    Workflow,
    /// The step has used up `max_runs`.
    MaxRuns,
    /// A route was refused for `routing.max_loops`.
    LoopBudget,
}

impl FailureKind {
    /// Whether the step did its work, and a rule of the configuration then rejected the result.
    pub fn is_verdict(self) -> bool {
        matches!(
            self,
            Self::FailIf
                | Self::Contract
                | Self::Condition
                | Self::GlobalFailIf
                | Self::Halt
                | Self::Workflow
        )
    }

    pub(crate) fn blocks_dependents(self) -> bool {
        !matches!(self, Self::Condition | Self::GlobalFailIf | Self::LoopBudget)
    }

    /// Whether `continue_on_failure` keeps it from failing the run.
    pub(crate) fn can_be_tolerated(self) -> bool {
        !matches!(self, Self::GlobalFailIf | Self::Halt | Self::MaxRuns | Self::LoopBudget)
    }
}

/// Why a step did not run.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum SkipReason {
    /// Its `if` was falsy, or threw `error`.
    If { condition: String, error: Option<String> },
    /// An entry of `assume` was falsy, or threw `error`.
    Assume { condition: String, error: Option<String> },
    /// It needs `origin`, directly or not, which ended with `cause`.
    Dependency { origin: String, cause: Box<Outcome> },
    /// The list of `step` has no items.
    EmptyList { step: String },
    /// A jump left it behind.
    Jump { from: String, to: String },
    /// It reviews the change, and there is none.
    NoChange,
    /// It needs a model, and no key is set.
    NoModelKey,
    /// Part of its work was not done, for this `cause`.
    Incomplete { shortfall: Shortfall, cause: String },
    /// It cannot run here, for the reason given.
    Unavailable(String),
}

impl SkipReason {
    /// The stable name used in JSON.
    pub fn code(&self) -> &'static str {
        match self {
            Self::If { .. } => "if_condition",
            Self::Assume { .. } => "assume",
            Self::Dependency { .. } => "dependency_failed",
            Self::EmptyList { .. } => "forEach_empty",
            Self::Jump { .. } => "goto",
            Self::NoChange => "no_change",
            Self::NoModelKey => "no_model_key",
            Self::Incomplete { .. } => "incomplete",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// The reason for a step whose dependency `step` ended with `outcome`.
    pub(crate) fn after(step: &str, outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Skipped(inherited @ Self::Dependency { .. }) => inherited.clone(),
            _ => Self::Dependency { origin: step.to_owned(), cause: Box::new(outcome.clone()) },
        }
    }
}

impl fmt::Display for SkipReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut unmet = |key: &str, condition: &str, error: &Option<String>| match error {
            Some(error) => write!(f, "`{key}: {}` threw {error}", one_line(condition)),
            None => write!(f, "`{key}: {}` does not hold", one_line(condition)),
        };
        match self {
            Self::If { condition, error } => unmet("if", condition, error),
            Self::Assume { condition, error } => unmet("assume", condition, error),
            Self::Dependency { origin, cause } => match &**cause {
                Outcome::Skipped(Self::Incomplete { cause, .. }) => {
 write!(f, "it needs `{origin}`, which is incomplete: {cause}")
 }
 Outcome::Skipped(reason) => write!(f, "it needs `{origin}`, which was skipped: {reason}"),
                Outcome::Cancelled(_) => write!(f, "it needs `{origin}`, which was cancelled"),
                Outcome::Passed | Outcome::Failed(_) => write!(f, "it needs `{origin}`, which failed"),
            },
            Self::EmptyList { step } => write!(f, "`{step}` has no items"),
            Self::Jump { from, to } => write!(f, "`{from}` jumped to `{to}`"),
            Self::NoChange => f.write_str("there is no change to review"),
            Self::NoModelKey => f.write_str(
                "no model key is set; set GOOGLE_API_KEY, ANTHROPIC_API_KEY, OPENAI_API_KEY or AWS credentials",
            ),
            Self::Incomplete { cause: reason, .. } | Self::Unavailable(reason) => f.write_str(reason),
        }
    }
}

/// Why a step was stopped, or never started.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum CancelReason {
    /// The caller cancelled the run, as on SIGTERM.
    Interrupted,
    /// Fail-fast is on, and `step` failed.
    FailFast { step: String },
    /// A condition of `step` halted the run.
    Halted { step: String },
}

impl fmt::Display for CancelReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupted => f.write_str("the run was cancelled"),
            Self::FailFast { step } => write!(f, "`{step}` failed, and fail-fast is on"),
            Self::Halted { step } => write!(f, "`{step}` halted the run"),
        }
    }
}

/// A snippet as it is quoted in a sentence.
pub(crate) fn one_line(code: &str) -> String {
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}
