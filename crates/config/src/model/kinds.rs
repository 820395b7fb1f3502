//! The step types and the keys of each.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use smart_default::SmartDefault;
use strum::{EnumDiscriminants, EnumIter, IntoEnumIterator, IntoStaticStr};

use super::{
    A2aStep, AiStep, Config, GitCheckoutStep, HttpClientStep, HttpInputStep, HttpStep, HumanInputStep,
    LinterFindings, McpEndpoint, McpServer, McpStep, Object, Severity, ToolRef, UtcpStep,
};

/// A step's `type`, with the keys of that type. This enum is the one list of the step types.
///
/// To add a type, add a variant here, with a struct for its keys. Its name in YAML is the variant's in snake
/// case. The compiler then points to the two matches in `build/step.rs` that say how the keys are read.
/// The code that runs the step is a provider in the `steps` crate.
#[derive(Debug, Clone, Default, EnumDiscriminants)]
#[strum_discriminants(name(StepType), vis(pub(crate)), derive(EnumIter, IntoStaticStr, strum::Display))]
#[strum_discriminants(strum(serialize_all = "snake_case"))]
#[non_exhaustive]
pub enum StepKind {
    /// A step that asks a model.
    Ai(Box<AiStep>),
    /// A step that runs a shell command.
    Command(CommandStep),
    /// A step that runs JavaScript.
    Script(ScriptStep),
    /// A step that renders a message and logs it.
    Log(LogStep),
    /// A step that does nothing itself. It exists for its dependencies, conditions and hooks.
    #[default]
    Noop,
    /// A step that reads or changes a stored value.
    Memory(MemoryStep),
    /// A step that runs another workflow.
    Workflow(WorkflowStep),
    /// A step that checks the added lines of the change against regular expressions.
    Scan(ScanStep),
    /// A step that labels or comments on the pull request or issue.
    Github(GithubStep),
    /// A step that sends results to a URL.
    Http(HttpStep),
    /// A step that fetches data from a URL.
    HttpClient(Box<HttpClientStep>),
    /// A step whose output is the body of the webhook that started the run.
    HttpInput(HttpInputStep),
    /// A step that calls a tool of an MCP server.
    Mcp(McpStep),
    /// A step that calls a tool from a UTCP manual, a document that lists tools and how to call each.
    Utcp(UtcpStep),
    /// A step that gives a task to another agent over the A2A protocol.
    A2a(A2aStep),
    /// A step that asks the `claude` program. [`AiStep::claude_code`] holds the settings of that program.
    #[strum_discriminants(strum(serialize = "claude-code"))]
    ClaudeCode(Box<AiStep>),
    /// A step that checks out a git repository.
    #[strum_discriminants(strum(serialize = "git-checkout"))]
    GitCheckout(GitCheckoutStep),
    /// A step that asks the user a question, and waits for the answer.
    #[strum_discriminants(strum(serialize = "human-input"))]
    HumanInput(HumanInputStep),
    /// A type that a user of the SDK has registered, and that is listed in `Loader::custom_types`.
    Custom {
        type_name: String,
        /// The step's keys as they are written, without those that every step has.
        keys: Object,
    },
}

impl StepKind {
    /// Returns the AI settings of an `ai` or `claude-code` step, and `None` for other types.
    pub fn ai(&self) -> Option<&AiStep> {
        match self {
            Self::Ai(ai) | Self::ClaudeCode(ai) => Some(ai),
            _ => None,
        }
    }

    /// Returns the arguments of the server's program, if this is an `mcp` step that starts one.
    pub(crate) fn mcp_server_args(&self) -> Option<&[String]> {
        match self {
            Self::Mcp(McpStep { endpoint: Some(McpEndpoint::Stdio { args, .. }), .. }) => Some(args),
            _ => None,
        }
    }

    /// Returns the value of `type` that this step has in YAML.
    pub fn type_name(&self) -> &str {
        match self {
            Self::Custom { type_name, .. } => type_name,
            built_in => StepType::from(built_in).name(),
        }
    }
}

impl StepType {
    pub fn built_in() -> impl Iterator<Item = Self> {
        Self::iter().filter(|step_type| *step_type != Self::Custom)
    }

    /// Returns the value of `type` that selects this built-in type.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// True if the `timeout` of such a step is written in seconds rather than milliseconds.
    pub fn counts_seconds(self) -> bool {
        matches!(self, Self::Mcp | Self::Utcp | Self::HumanInput)
    }

    /// True if `key` is `transform` or `transform_js`, and steps of this type do not apply it.
    pub fn ignores_transform(self, key: &str) -> bool {
        use StepType::*;
        matches!(key, "transform" | "transform_js")
            && !matches!(self, Command | Memory | HttpClient | HttpInput | Mcp | Utcp | A2a)
    }
}

/// The keys of a `command` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CommandStep {
    /// The shell command, as Liquid.
    pub exec: String,
    /// The command's standard input, as a Liquid template.
    pub stdin: Option<String>,
    /// The directory to run the command in, as a Liquid template.
    pub working_directory: Option<String>,
    /// How standard output is read; when absent, as JSON if it holds any.
    pub output_format: Option<OutputFormat>,
    /// Read the output as a linter's report.
    pub findings: Option<LinterFindings>,
}

/// How a command's standard output is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputFormat {
    /// The command's output must be JSON.
    Json,
    /// The command's output is kept as text, even if it looks like JSON.
    Text,
}

/// The keys of a `script` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScriptStep {
    /// JavaScript whose value is the output.
    pub content: String,
    /// The memory namespace used when a call names none.
    pub namespace: Option<String>,
    /// The tools that the script may call.
    pub tools: Vec<ToolRef>,
    /// JavaScript that yields further tools.
    pub tools_js: Option<String>,
    /// Servers whose tools the script may call.
    pub mcp_servers: IndexMap<String, McpServer>,
    /// Give the script a `fetch` function, which makes HTTP requests.
    pub enable_fetch: bool,
    /// Give the script a `bash` function, which runs shell commands.
    pub enable_bash: bool,
}

/// The keys of a `log` step.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LogStep {
    /// The message, as Liquid.
    pub message: String,
    /// The level of the log entry; `error` does not fail the step.
    #[default(LogLevel::Info)]
    pub level: LogLevel,
    /// Add a summary of the pull request to the log entry.
    #[default(true)]
    pub include_pr_context: bool,
    /// Add a summary of the dependencies to the log entry.
    #[default(true)]
    pub include_dependencies: bool,
    /// Add the time and platform to the log entry.
    #[default(true)]
    pub include_metadata: bool,
}

/// The level of a log entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    /// The log entry is shown only with `--debug`.
    Debug,
    /// The log entry is ordinary information.
    Info,
    /// The log entry is shown as a warning.
    #[serde(alias = "warning")]
    #[schemars(extend("aliases" = ["warning"]))]
    Warn,
    /// The log entry is shown as an error, but the step still passes.
    Error,
}

/// The keys of a `memory` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryStep {
    /// What the step does with the stored values.
    pub operation: MemoryOperation,
    /// The key of the stored value. Every operation except `clear` and `list` needs one.
    pub key: Option<String>,
    /// The namespace of the stored value; `memory.namespace` by default.
    pub namespace: Option<String>,
    /// The value to store, append or add.
    pub value: Option<Value>,
    /// JavaScript that yields the value; wins over `value`.
    pub value_js: Option<String>,
}

/// What a `memory` step does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MemoryOperation {
    /// Reads the value that is stored under a key.
    #[default]
    Get,
    /// Stores a value under a key.
    Set,
    /// Appends a value to the list that is stored under a key.
    Append,
    /// Adds to the number that is stored under a key.
    Increment,
    /// Removes a key and its value.
    Delete,
    /// Empties the namespace, or all of them if none is named.
    Clear,
    /// Lists the keys in the namespace.
    List,
}

/// The keys of a `workflow` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WorkflowStep {
    /// The id of an imported workflow.
    pub workflow: Option<String>,
    /// The path of a configuration file to run, instead of an imported workflow.
    pub config: Option<String>,
    /// The workflow's inputs. Strings are Liquid; `{expression: <js>}` gives a typed value.
    pub args: Object,
    /// Keys to replace in the workflow's steps, by step name.
    pub overrides: IndexMap<String, Object>,
    /// Renames the workflow's outputs: each new name maps to an output's name or dotted path. Others are
    /// dropped.
    pub output_mapping: IndexMap<String, String>,
    /// The workflow that was built for this step alone: its `config` file, or its `workflow` with `overrides`
    /// applied. It is `None` if the step has neither `config` nor `overrides`.
    #[serde(skip)]
    pub definition: Option<Arc<Config>>,
}

impl WorkflowStep {
    /// Returns the workflow that the step runs, or `None` if its id is unknown. `top` is the run's top
    /// configuration.
    pub fn resolve<'a>(&'a self, top: &'a Config) -> Option<&'a Arc<Config>> {
        self.definition.as_ref().or_else(|| top.workflows.get(self.workflow.as_ref()?))
    }
}

/// The keys of a `scan` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScanStep {
    /// Patterns to look for in added lines, in addition to the built-in ones.
    pub rules: Vec<ScanRule>,
}

/// A pattern that added lines must not match.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct ScanRule {
    /// The rule id that this rule's findings get.
    pub id: String,
    /// The regular expression that added lines must not match.
    pub pattern: String,
    /// Globs of the files to check; all files when empty.
    #[serde(default)]
    pub paths: Vec<String>,
    /// The message of this rule's findings.
    pub message: Option<String>,
    /// The severity of this rule's findings.
    #[serde(default)]
    pub severity: Severity,
}

/// The keys of a `github` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GithubStep {
    /// What the step does to the pull request or issue.
    pub op: GithubOp,
    /// Labels, or lines of the comment, as Liquid. Also written `value`.
    pub values: Vec<String>,
}

/// What a `github` step does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema, IntoStaticStr)]
pub enum GithubOp {
    /// Adds labels to the pull request or issue.
    #[default]
    #[serde(rename = "labels.add")]
    #[strum(serialize = "labels.add")]
    LabelsAdd,
    /// Removes labels from the pull request or issue.
    #[serde(rename = "labels.remove")]
    #[strum(serialize = "labels.remove")]
    LabelsRemove,
    /// Posts a comment on the pull request or issue.
    #[serde(rename = "comment.create")]
    #[strum(serialize = "comment.create")]
    CommentCreate,
}

impl GithubOp {
    /// Returns the operation's name as it is written in a step's `op`.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
