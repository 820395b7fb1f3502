//! Hooks that run, repeat or jump to other steps.

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

use super::{Event, Object};
use crate::ValueError;

/// The limit on jumps and retries, and the default hooks of every step.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Routing {
    /// How many times hooks may start a step, jump or retry, in a run or for one `forEach` item.
    #[default(10)]
    pub max_loops: u32,
    /// Default hooks for every step. A step's own hooks override them.
    pub defaults: RoutingDefaults,
}

/// Default hooks for every step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoutingDefaults {
    /// Supplies the keys that a step's own `on_fail` leaves out.
    pub on_fail: Option<Route>,
}

/// An `on_init` block: what runs before the step.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OnInit {
    /// The steps, tools and workflows to run before the step, in order.
    pub run: Vec<RunEntry>,
    /// JavaScript that gives the list of what to run, instead of `run`.
    pub run_js: Option<String>,
}

/// An `on_success`, `on_fail` or `on_finish` block.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Route {
    /// The steps, tools and workflows to run after the step.
    pub run: Vec<RunEntry>,
    /// JavaScript that gives more entries for `run`.
    pub run_js: Option<String>,
    /// The step to jump to when neither `transitions` nor `goto_js` names one.
    pub goto: Option<String>,
    /// JavaScript that yields the step to jump to.
    pub goto_js: Option<String>,
    /// The event that steps see after the jump, instead of the run's own.
    pub goto_event: Option<Event>,
    /// Conditional jumps to other steps. The first whose condition is true is taken.
    pub transitions: Vec<Transition>,
    /// Retries the step when it fails. It applies only in `on_fail`.
    pub retry: Option<Retry>,
}

/// A jump to another step that is taken only if its condition is true.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct Transition {
    /// The condition of the jump, in JavaScript. The jump is taken when it is truthy.
    pub when: String,
    /// The step to jump to; none means no jump.
    pub to: Option<String>,
    /// The event that steps see after the jump, instead of the run's own.
    pub goto_event: Option<Event>,
}

/// How a failed step is retried.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Retry {
    /// How many times the step is retried.
    pub max: u32,
    /// How long to wait before each retry.
    pub backoff: Backoff,
}

/// The wait before a retry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backoff {
    /// Whether the wait grows from one retry to the next.
    pub mode: BackoffMode,
    /// The wait before the first retry, in milliseconds.
    pub delay_ms: u64,
}

/// Whether the wait before a retry grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BackoffMode {
    /// Wait the same time before each retry.
    #[default]
    Fixed,
    /// Double the wait with each retry.
    Exponential,
}

/// One entry of a `run` list: a step's name, or `{step | tool | workflow, with, as}`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenEntry")]
#[schemars(with = "WrittenEntry")]
pub struct RunEntry {
    pub target: RunTarget,
    /// Arguments that the step, tool or workflow sees as `args`. Their strings are Liquid templates.
    pub with: Object,
    /// The value of `as`, which is the name that the result gets in `outputs`.
    pub alias: Option<String>,
    /// True if the entry is a plain step name, not a mapping. That step then runs only when a hook calls it.
    pub bare: bool,
}

/// What a [`RunEntry`] runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RunTarget {
    /// The name of a step in the same configuration.
    Step(String),
    /// The name of one of the top-level `tools`.
    Tool(String),
    /// The id of an imported workflow.
    Workflow(String),
}

impl RunTarget {
    pub fn name(&self) -> &str {
        match self {
            Self::Step(name) | Self::Tool(name) | Self::Workflow(name) => name,
        }
    }
}

impl RunEntry {
    /// Makes the entry that a step's name alone stands for in a `run` list.
    pub fn step(name: impl Into<String>) -> Self {
        Self { target: RunTarget::Step(name.into()), with: Object::new(), alias: None, bare: true }
    }

    /// Returns the name that the result gets in `outputs`: the entry's `as`, or else the name of its target.
    pub fn output_name(&self) -> &str {
        self.alias.as_deref().unwrap_or(self.target.name())
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct WrittenEntry {
    /// A step's name. A step that a hook names in this short form runs only when a hook calls it.
    #[serde(rename = "$text")]
    name: Option<String>,
    /// The step to run.
    step: Option<String>,
    /// The entry of `tools` to call.
    tool: Option<String>,
    /// The id of the workflow to run.
    workflow: Option<String>,
    /// Arguments that the step, tool or workflow sees as `args`. Their strings are Liquid templates.
    with: Object,
    /// The name of the result in `outputs`.
    #[serde(rename = "as")]
    alias: Option<String>,
}

impl TryFrom<WrittenEntry> for RunEntry {
    type Error = ValueError;

    fn try_from(entry: WrittenEntry) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a step's name, or exactly one of `step`, `tool` and `workflow`";
        let target = match (entry.name, entry.step, entry.tool, entry.workflow) {
            (Some(name), ..) => return Ok(Self::step(name)),
            (_, Some(step), None, None) => RunTarget::Step(step),
            (_, None, Some(tool), None) => RunTarget::Tool(tool),
            (_, None, None, Some(workflow)) => RunTarget::Workflow(workflow),
            _ => return Err(ValueError::new(EXPECTED)),
        };
        Ok(Self { target, with: entry.with, alias: entry.alias, bare: false })
    }
}
