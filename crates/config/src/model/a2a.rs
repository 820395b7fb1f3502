//! The keys of an `a2a` step.

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

use super::Object;

/// The keys of an `a2a` step.
#[derive(Debug, Clone, SmartDefault, Deserialize, JsonSchema)]
#[serde(default)]
pub struct A2aStep {
    /// The URL of the agent that receives the task.
    pub agent_url: Option<String>,
    /// The URL of the agent's card: the JSON document that describes the agent and gives its endpoint.
    pub agent_card: Option<String>,
    /// The message to send to the agent, as a Liquid template.
    pub message: String,
    /// Values to send as JSON parts; their strings are Liquid.
    pub data: Object,
    /// Files to send to the agent, each by its URL.
    pub files: Vec<A2aFile>,
    /// How to authenticate to the agent.
    pub auth: Option<A2aAuth>,
    /// Ask the agent to answer only when it has finished.
    #[default(true)]
    pub blocking: bool,
    /// The media types that the answer may have.
    #[default(["text/plain", "text/markdown", "application/json"].map(String::from).into())]
    pub accepted_output_modes: Vec<String>,
    /// How many milliseconds to wait between checks of an unfinished task.
    #[default(2000)]
    pub poll_interval: u64,
    /// How many times the step may answer the agent's requests for input with `on_input_required`.
    #[serde(deserialize_with = "super::value::positive")]
    #[schemars(range(min = 1))]
    #[default(1)]
    pub max_turns: usize,
    /// The reply when the agent asks for input, as a Liquid template that can use the agent's `task`.
    pub on_input_required: Option<String>,
}

/// A file that is sent to an agent by its URL.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct A2aFile {
    /// The URL from which the agent downloads the file.
    pub url: String,
    /// The file's media type, such as `text/plain`.
    pub media_type: Option<String>,
    /// The file's name, as the agent is told it.
    pub filename: Option<String>,
}

/// How to sign in to an agent.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct A2aAuth {
    /// How the token is sent to the agent.
    #[serde(default)]
    pub scheme: A2aScheme,
    /// The name of the environment variable that holds the token.
    pub token_env: String,
    /// The header that carries the token for `scheme: api_key`; `X-API-Key` when absent.
    pub header_name: Option<String>,
}

/// How a token is sent to an agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum A2aScheme {
    /// Send the token in the `Authorization` header.
    #[default]
    Bearer,
    /// Send the token in the header that `header_name` names.
    ApiKey,
}
