//! Hooks that run, repeat or jump to other steps.

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

use super::{Event, Object};
use crate::ValueError;

/// The top-level `routing` block.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Routing {
    /// How many runs, jumps and retries one scope may ask for.
    #[default(10)]
    pub max_loops: u32,
    /// Hooks for every step.
    ///
    /// Each step's own block already holds them.
    pub defaults: RoutingDefaults,
}

/// Hooks for every step.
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
    /// What to run, in order.
    pub run: Vec<RunEntry>,
    /// JavaScript that yields the entries instead.
    pub run_js: Option<String>,
}

/// An `on_success`, `on_fail` or `on_finish` block.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Route {
    /// What to run next.
    pub run: Vec<RunEntry>,
    /// JavaScript that yields further entries.
    pub run_js: Option<String>,
    /// The step to jump to when neither `transitions` nor `goto_js` names one.
    pub goto: Option<String>,
    /// JavaScript that yields the step to jump to.
    pub goto_js: Option<String>,
    /// The event under which the jump runs.
    pub goto_event: Option<Event>,
    /// Conditional jumps; the first that holds wins.
    pub transitions: Vec<Transition>,
    /// Further attempts; only in `on_fail`.
    pub retry: Option<Retry>,
}

/// A conditional jump.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct Transition {
    /// JavaScript; the rule applies when it is truthy.
    pub when: String,
    /// The step to jump to; none means no jump.
    pub to: Option<String>,
    /// The event under which the jump runs.
    pub goto_event: Option<Event>,
}

/// Further attempts at a failed step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Retry {
    /// Attempts after the first.
    pub max: u32,
    /// The wait before each.
    pub backoff: Backoff,
}

/// The wait before a retry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Backoff {
    /// Whether the wait grows.
    pub mode: BackoffMode,
    /// The first wait, in milliseconds.
    pub delay_ms: u64,
}

/// Whether the wait before a retry grows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BackoffMode {
    /// The same each time.
    #[default]
    Fixed,
    /// Doubled each time.
    Exponential,
}

/// One entry of a `run` list: a step's name, or `{step | tool | workflow, with, as}`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenEntry")]
#[schemars(with = "WrittenEntry")]
pub struct RunEntry {
    /// What to run.
    pub target: RunTarget,
    /// Arguments, whose strings are Liquid; the target sees them as `args`.
    pub with: Object,
    /// `as`: the name of the result in `outputs`.
    pub alias: Option<String>,
    /// Whether the entry is a bare name. A step so named in a route runs only when routed to.
    pub bare: bool,
}

/// What a [`RunEntry`] runs.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RunTarget {
    /// A step of the same configuration.
    Step(String),
    /// An entry of `tools`.
    Tool(String),
    /// An imported workflow.
    Workflow(String),
}

impl RunTarget {
    /// The name of the step, tool or workflow.
    pub fn name(&self) -> &str {
        match self {
            Self::Step(name) | Self::Tool(name) | Self::Workflow(name) => name,
        }
    }
}

impl RunEntry {
    /// The entry that a bare step name stands for.
    pub fn step(name: impl Into<String>) -> Self {
        Self { target: RunTarget::Step(name.into()), with: Object::new(), alias: None, bare: true }
    }

    /// The name of the result in `outputs`.
    pub fn output_name(&self) -> &str {
        self.alias.as_deref().unwrap_or(self.target.name())
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct WrittenEntry {
    /// A step's name. Named so in a route, the step runs only when routed to.
    #[serde(rename = "$text")]
    name: Option<String>,
    /// The step to run.
    step: Option<String>,
    /// The entry of `tools` to call.
    tool: Option<String>,
    /// The id of the workflow to run.
    workflow: Option<String>,
    /// Arguments, whose strings are Liquid; the target sees them as `args`.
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
