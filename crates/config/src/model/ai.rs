//! The keys of `ai` and `claude-code` steps.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use smart_default::SmartDefault;
use visor_host::Secret;

use super::{BashConfig, McpServer, Price, ReviewConfig, Template, Templated, ToolRef};

/// The keys of an `ai` step.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AiStep {
    /// The instructions, with any `appendPrompt` added.
    #[serde(skip)]
    pub prompt: Template,
    /// The model, its limits and its tools.
    ///
    /// The step's `ai_provider`, `ai_model`, `ai_system_prompt`, `ai_prompt_type` and `ai_max_iterations` are
    /// folded in. The top-level `ai_provider` and `ai_model` are not.
    pub ai: AiOptions,
    /// A persona line placed before the prompt.
    pub ai_persona: Option<String>,
    /// The conversation to continue.
    #[serde(skip)]
    pub reuse_ai_session: Option<SessionSource>,
    /// Whether the continued conversation is copied or shared.
    pub session_mode: SessionMode,
    /// Which parts of a code review are on, over the top-level `review`.
    pub review: ReviewConfig,
    /// Entries of `tools`, and workflows, that the model may call.
    pub ai_custom_tools: Vec<ToolRef>,
    /// JavaScript that yields further entries of `ai_custom_tools`.
    pub ai_custom_tools_js: Option<String>,
    /// JavaScript that yields further servers.
    pub ai_mcp_servers_js: Option<String>,
    /// JavaScript that replaces `ai.allowedTools`.
    pub ai_allowed_tools_js: Option<String>,
    /// JavaScript that adds to `ai.bashConfig`.
    pub ai_bash_config_js: Option<String>,
    /// JavaScript that adds to `ai.extra_allowed_folders`.
    pub ai_extra_allowed_folders_js: Option<String>,
    /// The `claude_code` block of a `claude-code` step.
    #[serde(skip)]
    pub claude_code: ClaudeCode,
}

/// The `claude_code` block.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaudeCode {
    /// The program's tools that it may use without asking.
    pub allowed_tools: Option<Vec<String>>,
    /// How many turns it may take; 5 when absent.
    pub max_turns: Option<u32>,
    /// Its system prompt.
    pub system_prompt: Option<String>,
    /// Its MCP servers, beside those of `ai.mcpServers`.
    pub mcp_servers: IndexMap<String, McpServer>,
    /// The agent that does the work.
    pub subagent: Option<String>,
}

/// The conversation that `reuse_ai_session` names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SessionSource {
    /// `true`: that of a dependency.
    Dependency,
    /// That of the named step.
    Step(String),
    /// `self`: that of this step's previous run.
    Own,
}

/// How a conversation is continued.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SessionMode {
    /// On a copy.
    #[default]
    Clone,
    /// In place, so that later steps see this turn too.
    Append,
}

/// The `ai` block.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AiOptions {
    /// `google`, `anthropic`, `openai`, `bedrock` or `mock`; detected from the keys when absent.
    pub provider: Option<Templated<String>>,
    /// The model's name.
    pub model: Option<Templated<String>>,
    /// The provider's key, instead of the one in the environment.
    #[serde(rename = "apiKey", deserialize_with = "secret")]
    #[schemars(with = "String")]
    pub api_key: Option<Secret>,
    /// Which of OpenAI's APIs to call.
    pub api: Option<OpenAiApi>,
    /// The time limit in milliseconds; the step's `timeout` wins.
    pub timeout: Option<Templated<u64>>,
    /// The longest reply, in tokens.
    pub max_tokens: Option<Templated<u32>>,
    /// The longest request, in tokens.
    pub max_input_tokens: Option<Templated<u32>>,
    /// What the model costs; wins over the top-level `prices`.
    pub price: Option<Price>,
    /// How many rounds of tool calls the model may make.
    pub max_iterations: Option<Templated<u32>>,
    /// Replaces the system prompt; not a template.
    pub system_prompt: Option<String>,
    /// The name of a built-in persona.
    pub prompt_type: Option<String>,
    /// A further turn in which the model checks its answer.
    pub completion_prompt: Option<String>,
    /// Leave out the pull request or issue.
    pub skip_code_context: Option<Templated<bool>>,
    /// The tools on offer: names with `*` wildcards, and `!name` to exclude. An empty list offers none.
    #[serde(rename = "allowedTools")]
    pub allowed_tools: Option<Vec<String>>,
    /// Offer no tools.
    #[serde(rename = "disableTools")]
    pub disable_tools: Option<Templated<bool>>,
    /// Offer the tools that change files.
    #[serde(rename = "allowEdit")]
    pub allow_edit: Option<Templated<bool>>,
    /// Offer the `bash` tool.
    #[serde(rename = "allowBash")]
    pub allow_bash: Option<Templated<bool>>,
    /// Which commands `bash` may run.
    #[serde(rename = "bashConfig")]
    pub bash_config: BashConfig,
    /// Folders that tools may read beside the repository.
    pub extra_allowed_folders: Vec<String>,
    /// MCP servers by name, over the top-level `ai_mcp_servers` and the step's.
    ///
    /// It already holds both.
    #[serde(rename = "mcpServers")]
    pub mcp_servers: IndexMap<String, McpServer>,
    /// How failed requests are repeated.
    pub retry: AiRetry,
    /// Where to turn when the provider keeps failing.
    pub fallback: Option<AiFallback>,
}

/// One of OpenAI's APIs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OpenAiApi {
    /// The Responses API.
    Responses,
    /// Chat Completions.
    #[serde(alias = "chat-completions", alias = "chat_completions")]
    #[schemars(extend("aliases" = ["chat-completions", "chat_completions"]))]
    Chat,
}

/// How failed model requests are repeated.
#[derive(Debug, Clone, SmartDefault, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AiRetry {
    /// Attempts after the first.
    #[default(3)]
    pub max_retries: u32,
    /// The first wait, in milliseconds.
    #[default(1000)]
    pub initial_delay: u64,
    /// The longest wait, in milliseconds.
    #[default(30_000)]
    pub max_delay: u64,
    /// How much longer each wait is than the one before.
    #[default(2.0)]
    pub backoff_factor: f64,
    /// Parts of the error messages worth a retry; replaces the built-in set.
    pub retryable_errors: Option<Vec<String>>,
}

/// Where to turn when the provider keeps failing.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct AiFallback {
    /// Which alternatives may be tried.
    #[default(FallbackStrategy::Any)]
    pub strategy: FallbackStrategy,
    /// Alternatives, in order.
    pub providers: Vec<FallbackProvider>,
    /// Other models of the same provider, in order.
    pub models: Vec<String>,
    /// The most requests over all providers.
    #[default(10)]
    pub max_total_attempts: u32,
    /// Add every provider whose key is set.
    pub auto: bool,
}

/// Which alternatives a fallback may try.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FallbackStrategy {
    /// Any provider and model.
    Any,
    /// The same model at other providers.
    SameModel,
    /// Other models of the same provider.
    SameProvider,
    /// Exactly those listed.
    Custom,
}

/// An alternative provider: its name, or a mapping.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FallbackProvider {
    /// The provider's name.
    #[serde(alias = "$text")]
    #[schemars(extend("aliases" = ["$text"]))]
    pub provider: String,
    /// The model; the provider's default when absent.
    pub model: Option<String>,
    /// Its key, instead of the one in the environment.
    #[serde(default, deserialize_with = "secret")]
    #[schemars(with = "String")]
    pub api_key: Option<Secret>,
    /// Replaces `retry.maxRetries`.
    pub max_retries: Option<u32>,
    /// The AWS region.
    pub region: Option<String>,
    /// The AWS access key id.
    pub access_key_id: Option<String>,
    /// The AWS secret key.
    #[serde(default, deserialize_with = "secret")]
    #[schemars(with = "String")]
    pub secret_access_key: Option<Secret>,
}

fn secret<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Secret>, D::Error> {
    String::deserialize(deserializer).map(|text| Some(Secret::new(text)))
}
