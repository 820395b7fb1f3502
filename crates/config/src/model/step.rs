//! The keys that every step has, whatever its type.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::{
    Config, Event, Events, OnInit, ReviewConfig, Role, Route, Schema, SessionSource, Severity, StepKind,
    Template, Traits, value,
};

/// The variables that count findings: all of them, then each severity from the gravest.
pub const ISSUE_COUNTS: [&str; 5] =
    ["totalIssues", "criticalIssues", "errorIssues", "warningIssues", "infoIssues"];

/// One unit of work.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Step {
    /// Its key in `steps`.
    #[serde(skip)]
    pub name: String,
    /// Its `type`, with the keys of that type.
    #[serde(skip)]
    pub kind: StepKind,
    /// What it contributes to a review.
    #[serde(skip)]
    pub role: Role,
    /// Facts about how it works.
    #[serde(skip)]
    pub traits: Traits,
    /// The events that it runs on, with the defaults applied. Read this rather than `on`.
    #[serde(skip)]
    pub events: Events,
    /// What the step is for.
    pub description: Option<String>,
    /// The events that it runs on. An empty list switches it off.
    pub on: Option<Vec<Event>>,
    /// Labels for `--tags`.
    pub tags: Vec<String>,
    /// The comment command that selects it, without the slash.
    pub command: Option<String>,
    /// A cron expression of five fields, or of six with the seconds first.
    pub schedule: Option<String>,
    /// The steps that must end first. An entry `a|b` is met by either.
    ///
    /// Each entry is split into its names.
    #[serde(deserialize_with = "value::any_of")]
    #[schemars(with = "Vec<String>")]
    pub depends_on: Vec<Vec<String>>,
    /// JavaScript; the step is skipped unless it is truthy.
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// JavaScript preconditions; the step is skipped unless all hold.
    pub assume: Vec<String>,
    /// JavaScript postconditions; the step fails unless all hold.
    pub guarantee: Vec<String>,
    /// JavaScript; the step fails if it is truthy.
    pub fail_if: Option<String>,
    /// Named conditions that fail the step.
    ///
    /// The top-level ones are included.
    #[serde(deserialize_with = "named_conditions")]
    #[schemars(with = "IndexMap<String, FailureCondition>")]
    pub failure_conditions: Vec<FailureCondition>,
    /// Dependents run although this step failed. True by default under `criticality: info`.
    pub continue_on_failure: bool,
    /// How much harm the step can do.
    pub criticality: Criticality,
    /// The output is a list for dependents to iterate over.
    #[serde(rename = "forEach")]
    pub for_each: bool,
    /// Whether the step runs for each item of a list or once; the default depends on the type.
    pub fanout: Fanout,
    /// Whether `fanout: map` is written out, which also maps the step when a `forEach` step routes to it.
    #[serde(skip)]
    pub maps_when_routed: bool,
    /// How many items of a mapped step run at once.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    pub max_parallelism: Option<usize>,
    /// What runs before the step.
    pub on_init: Option<OnInit>,
    /// What happens after it passes.
    pub on_success: Option<Route>,
    /// What happens after it fails.
    ///
    /// `routing.defaults.on_fail` is included.
    pub on_fail: Option<Route>,
    /// What happens after every item of a `forEach` step has been through its dependents.
    pub on_finish: Option<Route>,
    /// Replaces `limits.max_runs_per_check`; 0 is unlimited.
    #[serde(deserialize_with = "value::cap")]
    #[schemars(with = "i64")]
    pub max_runs: Option<u32>,
    /// The time limit, written in milliseconds (seconds for `mcp`, `utcp` and `human-input`).
    #[serde(deserialize_with = "value::timeout")]
    #[schemars(with = "u64")]
    pub timeout: Option<Duration>,
    /// The step's own variables, which win over the top-level `env`. `${NAME}` is expanded when it runs.
    pub env: IndexMap<String, String>,
    /// The comment and report section that the result goes to; the step's name when absent.
    ///
    /// See [`Step::group`].
    pub group: Option<String>,
    /// The shape of the output.
    #[serde(skip)]
    pub schema: Option<Schema>,
    /// The step's own template for its result; see [`Step::result_template`].
    #[serde(skip)]
    pub template: Option<Template>,
    /// Liquid that reshapes the output.
    pub transform: Option<String>,
    /// JavaScript that reshapes the output.
    pub transform_js: Option<String>,
    /// Whether the step comes from the built-in configuration, even if overridden in part.
    #[serde(skip)]
    pub built_in: bool,
    /// The key that the step lacks, in words. It fails with this message if it is reached.
    #[serde(skip)]
    pub defect: Option<String>,
    /// The other steps whose outputs this step's text or files name.
    #[serde(skip)]
    pub reads_outputs_of: Vec<String>,
    /// Whether `if` names `totalIssues` or its kin, which count the findings of the whole run.
    #[serde(skip)]
    pub counts_run_issues: bool,
}

impl Step {
    /// The step's group, which is its name unless `group` is set.
    pub fn group(&self) -> &str {
        self.group.as_deref().unwrap_or(&self.name)
    }

    /// The steps whose conversation this one may continue.
    pub fn session_sources(&self) -> Vec<&String> {
        match self.kind.ai().and_then(|ai| ai.reuse_ai_session.as_ref()) {
            Some(SessionSource::Dependency) => self.depends_on.iter().flatten().collect(),
            Some(SessionSource::Step(name)) => vec![name],
            Some(SessionSource::Own) => vec![&self.name],
            None => Vec::new(),
        }
    }

    /// Whether the step continues a conversation, or another step of `config` may continue its own.
    pub fn shares_session(&self, config: &Config) -> bool {
        self.kind.ai().is_some_and(|ai| ai.reuse_ai_session.is_some())
            || config.steps.values().any(|other| other.session_sources().contains(&&self.name))
    }

    /// Returns the `review` settings of a step that asks a model, with the top-level ones merged in.
    pub fn review_settings(&self) -> Option<&ReviewConfig> {
        self.kind.ai().map(|ai| &ai.review)
    }

    /// The name of the step's schema; empty if it has none.
    pub fn schema_name(&self) -> &str {
        self.schema.as_ref().map_or("", |schema| &schema.name)
    }

    /// The template that renders the result: the step's own, else its schema's.
    pub fn result_template(&self) -> Option<&Template> {
        self.template.as_ref().or_else(|| self.schema.as_ref()?.template.as_ref())
    }

    /// Every step named in `depends_on`.
    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.depends_on.iter().flatten().map(String::as_str)
    }

    /// The `on_success`, `on_fail` and `on_finish` blocks that are present, each with its key.
    pub fn routes(&self) -> impl Iterator<Item = (&'static str, &Route)> {
        [("on_success", &self.on_success), ("on_fail", &self.on_fail), ("on_finish", &self.on_finish)]
            .into_iter()
            .filter_map(|(key, route)| Some((key, route.as_ref()?)))
    }
}

/// How much harm a step can do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Criticality {
    /// It changes something outside the run: it needs contracts, and logical failures are not retried.
    External,
    /// It steers the run; the same rules as `external`.
    Internal,
    /// No special treatment.
    #[default]
    Policy,
    /// Its failure does not hold up its dependents.
    Info,
}

/// How a step treats a list from a `forEach` dependency.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fanout {
    /// It runs for each item.
    #[default]
    Map,
    /// It runs once and sees the list.
    Reduce,
}

/// An entry of `failure_conditions`: JavaScript, or a mapping.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct FailureCondition {
    /// Its key in `failure_conditions`.
    #[serde(skip)]
    pub name: String,
    /// JavaScript; the condition is met if it is truthy.
    #[serde(alias = "$text")]
    #[schemars(extend("aliases" = ["$text"]))]
    pub condition: String,
    /// The message of the finding.
    pub message: Option<String>,
    /// The severity of the finding.
    #[serde(default = "error_severity")]
    pub severity: Severity,
    /// End the run when the condition is met.
    #[serde(default)]
    pub halt_execution: bool,
}

pub(super) fn named_conditions<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<FailureCondition>, D::Error> {
    let conditions = IndexMap::<String, FailureCondition>::deserialize(deserializer)?;
    Ok(conditions.into_iter().map(|(name, condition)| FailureCondition { name, ..condition }).collect())
}

fn error_severity() -> Severity {
    Severity::Error
}
