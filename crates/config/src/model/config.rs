//! The top level of a configuration, which is also the shape of an imported workflow.

use std::{sync::Arc, time::Duration};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use smart_default::SmartDefault;

use super::{
    Budget, FailureCondition, HttpServer, McpServer, OutputConfig, Price, ReviewConfig, Routing,
    SchedulerConfig, Step, Tool, step::named_conditions, value,
};

/// A validated configuration or workflow.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Any value, such as "1.0"; all versions behave alike.
    ///
    /// Empty when absent.
    pub version: String,
    /// The steps by name, in file order.
    #[serde(skip)]
    pub steps: IndexMap<String, Step>,
    /// Variables for every step. References such as `${NAME}` are expanded when a step runs.
    pub env: IndexMap<String, String>,
    /// The provider of AI steps that name none.
    pub ai_provider: Option<String>,
    /// The model of AI steps that name none.
    pub ai_model: Option<String>,
    /// MCP servers for every AI step, by name.
    ///
    /// Each step's own list already holds them.
    pub ai_mcp_servers: IndexMap<String, McpServer>,
    /// Which parts of a code review are on.
    ///
    /// Each AI step's own block already holds them.
    pub review: ReviewConfig,
    /// The most that a run may spend on models.
    pub budget: Budget,
    /// What models cost, by their id.
    pub prices: IndexMap<String, Price>,
    /// A SHA-256, in hexadecimal, of the merged configuration, its workflows and every file that they name.
    /// Comments and layout do not count. Only the top configuration has one.
    #[serde(skip)]
    pub fingerprint: String,
    /// The files that it was made from, with its prompts, templates, schemas and workflows.
    #[serde(skip)]
    pub source_files: Vec<String>,
    /// How many steps run at once.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    #[default(3)]
    pub max_parallelism: usize,
    /// How many model requests run at once; unlimited when absent.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    pub max_ai_concurrency: Option<usize>,
    /// Stop the run at the first failure.
    pub fail_fast: bool,
    /// JavaScript tested against every step's result; the step fails if it is truthy.
    pub fail_if: Option<String>,
    /// Named conditions that fail any step.
    ///
    /// Each step's own list already holds them.
    #[serde(deserialize_with = "named_conditions")]
    #[schemars(with = "IndexMap<String, FailureCondition>")]
    pub failure_conditions: Vec<FailureCondition>,
    /// Which tagged steps run.
    pub tag_filter: Option<TagFilter>,
    /// The routing budget and defaults.
    pub routing: Routing,
    /// Caps on repetition and nesting.
    pub limits: LimitsConfig,
    /// Where `memory` keeps its values.
    pub memory: MemoryConfig,
    /// Tools by name.
    #[serde(skip)]
    pub tools: IndexMap<String, Tool>,
    /// How results are published.
    pub output: OutputConfig,
    /// Where programs run.
    pub workspace: WorkspaceConfig,
    /// Who may use comment commands.
    pub commands: Commands,
    /// The webhook server of `visor serve`.
    pub http_server: HttpServer,
    /// The schedules of `visor serve`, beside those of steps.
    pub scheduler: SchedulerConfig,
    /// Every workflow that may be called by id. Only the top configuration holds them: a workflow that
    /// calls another, or itself, looks it up there.
    #[serde(skip)]
    pub workflows: IndexMap<String, Arc<Config>>,
    /// The id by which other configurations call this workflow.
    pub id: Option<String>,
    /// The workflow's title.
    pub name: Option<String>,
    /// What the workflow does.
    pub description: Option<String>,
    /// The workflow's parameters.
    pub inputs: Vec<WorkflowInput>,
    /// What the workflow returns.
    pub outputs: Vec<WorkflowOutput>,
}

/// Selects steps by their tags.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TagFilter {
    /// A tagged step needs one of these, unless the list is empty.
    pub include: Vec<String>,
    /// A step with any of these is left out.
    pub exclude: Vec<String>,
}

/// Caps on repetition and nesting.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Limits")]
pub struct LimitsConfig {
    /// Executions of one step for one item; 0 is unlimited.
    #[serde(deserialize_with = "value::cap")]
    #[schemars(with = "i64")]
    #[default(50)]
    pub max_runs_per_check: u32,
    /// How deep `workflow` steps may nest.
    #[default(3)]
    pub max_workflow_depth: u32,
    /// The longest list that a `forEach` step may yield.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    #[default(100_000)]
    pub max_foreach_items: usize,
    /// Milliseconds of CPU time for one snippet or template; 5000 when absent.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    pub max_expression_ms: Option<usize>,
    /// Megabytes of memory for one snippet; 512 when absent.
    #[serde(deserialize_with = "value::positive")]
    #[schemars(range(min = 1))]
    pub max_expression_mb: Option<usize>,
}

impl LimitsConfig {
    /// What one evaluation may use, if the configuration has a say in it.
    pub fn of_expressions(&self) -> Option<visor_expr::Limits> {
        if self.max_expression_ms.is_none() && self.max_expression_mb.is_none() {
            return None;
        }
        let usual = visor_expr::Limits::default();
        Some(visor_expr::Limits {
            cpu_time: self.max_expression_ms.map_or(usual.cpu_time, |ms| Duration::from_millis(ms as u64)),
            memory: self.max_expression_mb.map_or(usual.memory, |mb| mb.saturating_mul(1 << 20)),
        })
    }
}

/// The store behind `memory` steps and the `memory` helpers.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Memory")]
pub struct MemoryConfig {
    /// Whether values outlive the run.
    #[default(MemoryStorage::Memory)]
    pub storage: MemoryStorage,
    /// The file, relative to the working directory; `storage: file` needs it.
    pub file: Option<String>,
    /// The file's format.
    #[default(MemoryFormat::Json)]
    pub format: MemoryFormat,
    /// The namespace used when none is named.
    #[default("default")]
    pub namespace: String,
    /// Read the file at the start.
    #[default(true)]
    pub auto_load: bool,
    /// Write the file after each change.
    #[default(true)]
    pub auto_save: bool,
}

/// Where memory is kept.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryStorage {
    /// In the process.
    Memory,
    /// In `memory.file`.
    File,
}

/// The format of a memory file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryFormat {
    /// An object of namespaces.
    Json,
    /// Rows of namespace, key, value and type.
    Csv,
}

/// The isolated copy of the project in which programs run. What is absent is left to flags and variables.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Workspace")]
pub struct WorkspaceConfig {
    /// Whether to isolate; the default depends on the front end.
    pub enabled: Option<bool>,
    /// The folder that holds workspaces.
    pub base_path: Option<String>,
    /// The workspace's folder within `base_path`.
    pub name: Option<String>,
    /// The project's folder within the workspace.
    pub main_project_name: Option<String>,
    /// Remove the workspace when the run ends; true when absent.
    pub cleanup_on_exit: Option<bool>,
}

/// Settings of comment commands such as `/review`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Commands {
    /// The least that a commenter needs.
    pub permission: Permission,
}

/// A level of access to the repository, lowest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Permission {
    /// No access is needed.
    Anyone,
    /// May read.
    Read,
    /// May push.
    #[default]
    Write,
    /// May administer.
    Admin,
}

/// A parameter of a workflow.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct WorkflowInput {
    /// Steps read it as `inputs.<name>`.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// A JSON Schema that the value must meet.
    pub schema: Option<Value>,
    /// The value when the caller gives none.
    pub default: Option<Value>,
    /// `false` lets callers leave out an input that has no `default`.
    ///
    /// See [`WorkflowInput::is_required`].
    pub required: Option<bool>,
}

impl WorkflowInput {
    /// Whether a caller must give a value.
    pub fn is_required(&self) -> bool {
        self.default.is_none() && self.required != Some(false)
    }
}

/// A value that a workflow returns.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct WorkflowOutput {
    /// Its key in the calling step's output.
    pub name: String,
    /// What it holds.
    pub description: Option<String>,
    /// Liquid that yields it as a string.
    pub value: Option<String>,
    /// JavaScript that yields it; wins over `value`.
    pub value_js: Option<String>,
}
