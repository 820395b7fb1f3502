//! Why a model gave no answer: who failed, how, and what to do about it.

use std::fmt;
use std::time::Duration;

use crate::provider::Provider;

/// Why there is no answer.
#[derive(Debug, thiserror::Error)]
pub enum AiError {
    /// No provider was named, and no key is set.
    #[error(
        "no model key is set. Set GOOGLE_API_KEY, ANTHROPIC_API_KEY or OPENAI_API_KEY, or AWS credentials \
         and AWS_REGION for Bedrock"
    )]
    NoKey,
    /// A provider was named, and its key is not set.
    #[error("the provider {provider} was chosen, but it has no key. Set {variables}")]
    MissingKey { provider: &'static str, variables: &'static str },
    /// A setting cannot be used.
    #[error("{0}")]
    Setting(String),
    /// The `claude` or `codex` program gave no answer.
    #[error("the program `{command}` failed: {cause}")]
    Program { command: &'static str, cause: Cause },
    /// Each model that was tried failed, in this order.
    #[error("{}", .0.iter().map(Failure::to_string).collect::<Vec<_>>().join("\nThen "))]
    Failed(Vec<Failure>),
}

impl AiError {
    /// How the last model that was tried failed.
    pub fn cause(&self) -> Option<&Cause> {
        match self {
            Self::Failed(failures) => failures.last().map(|failure| &failure.cause),
            Self::Program { cause, .. } => Some(cause),
            _ => None,
        }
    }
}

/// How one model failed.
#[derive(Debug, thiserror::Error)]
pub struct Failure {
    pub(crate) provider: Provider,
    pub(crate) model: String,
    pub(crate) attempts: u32,
    pub(crate) cause: Cause,
}

/// A way for a model to fail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// No complete HTTP reply arrived.
    #[error("the connection to {address} failed: {detail}")]
    Connection { address: String, detail: String },
    /// An HTTP error of no more particular kind.
    #[error("HTTP {status}: {message}")]
    Status { status: u16, message: String },
    /// The account's credit or quota is spent.
    #[error("the account is out of credit or quota: {0}")]
    Quota(String),
    /// The request is more than the model takes.
    #[error("the request is too long for the model: {0}")]
    TooLong(String),
    /// The server counted so few tokens that it must have dropped part of the request.
    #[error("the server cut the request to {counted} tokens, so the model did not see all of it")]
    Shortened { counted: u64 },
    /// The request would take the run or a workflow past this limit, so it was not sent.
    #[error("{0} does not cover another request")]
    Budget(String),
    /// The reply passed the size limit.
    #[error("the response is over the limit of 64 MB")]
    TooLarge,
    /// The reply is not in the provider's format.
    #[error("the response is malformed: {0}")]
    Malformed(String),
    /// The reply holds no text.
    #[error("the model gave an empty output")]
    Empty,
    /// The reply reached the output limit.
    #[error("the reply was cut off at the output limit")]
    CutOff,
    /// The model or a filter declined.
    #[error("the model refused to answer ({0})")]
    Refused(String),
    /// The reply ended for a reason that does not mean success.
    #[error("the reply is incomplete ({0})")]
    Incomplete(String),
    /// The reply did not fit the schema, even after corrections.
    #[error("the reply is not valid JSON for the step's schema: {0}")]
    Invalid(String),
    /// The model went on calling tools after it was told to answer.
    #[error("the model kept calling tools and gave no answer")]
    NoAnswer,
    /// What a program said of its own failure, with any remedy.
    #[error("{0}")]
    Program(String),
    /// The step's time ran out.
    #[error("timed out with no answer after {0:?}")]
    Timeout(Duration),
}

impl Failure {
    fn remedy(&self) -> String {
        let address = self.provider.profile().url_variables[0];
        let remedy = match &self.cause {
            Cause::Status { status: 401 | 403, .. } => {
                let names = self.provider.credential_names();
                return format!("Check {names}, and that the account may use this model");
            }
            Cause::Status { status: 300..=399 | 404 | 405, .. } => {
                return format!(
                    "Check the model's name (`ai.model`, MODEL_NAME) and, if it is set, {address}, which \
                     includes any version segment such as /v1"
                );
            }
            Cause::Connection { .. } => return format!("Check the network, the proxy and {address}"),
            Cause::Malformed(_) | Cause::TooLarge => {
                return format!(
                    "Try again, and check that {address}, if it is set, leads to this provider's API"
                );
            }
            Cause::Shortened { counted } => {
                return format!(
                    "Raise the server's context size (OLLAMA_CONTEXT_LENGTH for Ollama), or set \
 `ai.max_input_tokens` to at most {counted}"
                );
            }
            Cause::Status { status: 429, .. } => {
                "Try again later, lower `max_ai_concurrency`, or add `ai.fallback`"
            }
            Cause::Status { status: 408 | 409 | 500.., .. } | Cause::Empty | Cause::Incomplete(_) => {
                "Try again later, or add `ai.fallback`"
            }
            Cause::Status { .. } | Cause::Program(_) => {
                "Check the key, the model's name and the step's `ai` settings"
            }
            Cause::Quota(_) => "Add credit or raise the limit at the provider",
            Cause::TooLong(_) => {
                "Nothing was left out to make it fit: split the change, shorten the prompt, or choose a model \
                 with a larger context window (`ai.model`, `ai.max_input_tokens`)"
            }
            Cause::Budget(_) => "Raise `budget`, or leave files out with `review.ignore`",
            Cause::CutOff => "Raise `ai.max_tokens`, or ask for a shorter answer",
            Cause::Refused(_) => "Reword the prompt, or choose another model (`ai.model`, `ai.fallback`)",
            Cause::Invalid(_) => "Choose a more capable model (`ai.model`), or simplify the schema",
            Cause::NoAnswer => "Raise `ai.max_iterations`, or set `ai.disableTools`",
            Cause::Timeout(_) => "Raise the step's `timeout`, which is in milliseconds",
        };
        remedy.to_owned()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}) failed", self.provider.profile().name, self.model)?;
        if self.attempts > 1 {
            write!(f, " {} times", self.attempts)?;
        }
        write!(f, ": {}. {}.", self.cause.to_string().trim_end_matches('.'), self.remedy())
    }
}

/// The start of `text` on one line, for quoting in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LENGTH: usize = 400;
    let mut start: String = text.trim().chars().take(LENGTH).collect();
    if start.len() < text.trim().len() {
        // A secret that is cut in two would no longer be recognised and masked.
        start.truncate(start.rfind(char::is_whitespace).unwrap_or(0));
        start.push_str(" …");
    }
    start.split_whitespace().collect::<Vec<_>>().join(" ")
}
