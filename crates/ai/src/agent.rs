//! Gets a reply from an installed program, `claude` or `codex`, which runs its own tools.
//!
//! The program is told the whole conversation each time and keeps none, so sessions, corrections and
//! follow-ups work as they do with any model.

mod claude;
mod codex;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use visor_change::OwnedDir;
use visor_host::{Ending, Environment, Process, text};

use crate::conversation::Turn;
use crate::error::excerpt;
use crate::span::RequestSpan;
use crate::{Activity, AiError, Cause, Choice, Conversation, Models, Route, Usage};

/// What a shell reports for a program that it cannot start.
const NOT_STARTED: i32 = 127;

/// A program that can stand in for a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// Anthropic's `claude`.
    Claude,
    /// OpenAI's `codex`.
    Codex,
}

impl Program {
    /// The program that is named as the provider or, if none is named, that `env` asks for.
    pub fn asked_for(choice: &Choice, env: &Environment) -> Option<Self> {
        let switches = [(Self::Claude, "USE_CLAUDE_CODE"), (Self::Codex, "USE_CODEX")];
        let is_asked = |(program, switch): &(Self, &str)| match choice.names(env).0 {
            Some(name) => name.eq_ignore_ascii_case(program.provider()),
            None => env.flag(switch) == Some(true),
        };
        switches.into_iter().find(is_asked).map(|(program, _)| program)
    }

    /// The variables that may hold its key; the program itself reads the first.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[
                "ANTHROPIC_API_KEY",
                "CLAUDE_CODE_API_KEY",
                "ANTHROPIC_AUTH_TOKEN",
                "CLAUDE_CODE_OAUTH_TOKEN",
            ],
            Self::Codex => &["CODEX_API_KEY"],
        }
    }

    /// Whether its key is set but blank, as GitHub passes one that it withholds. With none set, the program
    /// may be signed in by itself.
    pub fn is_key_withheld(self, env: &Environment) -> bool {
        let keys: Vec<_> = self.key_variables().iter().filter_map(|name| env.get(name)).collect();
        !keys.is_empty() && keys.iter().all(|key| key.trim().is_empty())
    }

    fn provider(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex",
        }
    }

    pub(crate) fn command(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
        }
    }

    fn package(self) -> &'static str {
        match self {
            Self::Claude => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
        }
    }
}

/// How to run a program for one step.
#[derive(Debug)]
pub struct Agent {
    /// The program.
    pub program: Program,
    /// The model to ask it for; its own default without one.
    pub model: Option<String>,
    /// The directory that holds the code.
    pub dir: PathBuf,
    /// Its whole environment.
    pub env: Environment,
    /// Stops it.
    pub cancel: CancellationToken,
    /// What only `claude` takes.
    pub claude: ClaudeOptions,
}

/// The settings of `claude`.
#[derive(Debug, Default)]
pub struct ClaudeOptions {
    /// Its tools, as permission rules; reading and searching without a list.
    pub allowed_tools: Option<Vec<String>>,
    /// Rules for the tools of `mcp_servers` that it may use.
    pub allowed_mcp_tools: Vec<String>,
    /// Rules for tools that it may not use, whatever else allows them.
    pub denied_tools: Vec<String>,
    /// How many requests it may make.
    pub max_turns: u32,
    /// Replaces its own system prompt.
    pub system_prompt: Option<String>,
    /// MCP servers by name, in its own format.
    pub mcp_servers: Map<String, Value>,
    /// The agent that does the work.
    pub subagent: Option<String>,
}

/// What a program printed about its work.
struct Report {
    /// The answer, or why there is none.
    reply: Result<String, String>,
    model: Option<String>,
    usage: Usage,
}

impl From<Agent> for Route {
    fn from(agent: Agent) -> Self {
        Self { targets: Vec::new(), retry: Default::default(), max_total_attempts: 1, agent: Some(agent) }
    }
}

impl Agent {
    /// The program's reply to `conversation`. It counts as one request towards the run's limits.
    pub(crate) async fn next_turn(
        &self,
        models: &Models,
        conversation: &Conversation,
        activity: &mut Activity,
    ) -> Result<Turn, AiError> {
        let (provider, prompt) = (self.program.provider(), transcript(conversation));
        (activity.provider, activity.model) = (provider, self.model.clone().unwrap_or("default".to_owned()));
        let _slot = models.slots.acquire().await;
        let reservation =
            models.account.reserve(prompt.len(), None).await.map_err(|cause| self.failed(cause))?;
        let span = RequestSpan::begin(provider, &activity.model);
        let reply = self.run(&conversation.system, prompt, activity).await.and_then(|report| {
            span.used(report.usage);
            reservation.settle(report.usage);
            activity.usage += report.usage;
            activity.model = report.model.unwrap_or(activity.model.clone());
            report.reply.map_err(Cause::Program)
        });
        let reply = reply.and_then(|text| if text.trim().is_empty() { Err(Cause::Empty) } else { Ok(text) });
        let text = reply.inspect_err(|cause| span.failed(cause)).map_err(|cause| self.failed(cause))?;
        Ok(Turn::Model { text, calls: Vec::new(), raw: None })
    }

    pub(crate) fn failed(&self, cause: Cause) -> AiError {
        AiError::Program { command: self.program.command(), cause }
    }

    async fn run(&self, system: &str, prompt: String, activity: &mut Activity) -> Result<Report, Cause> {
        let unwritable = |error| Cause::Program(format!("cannot write a temporary file: {error}"));
        // The folder may hold the secrets of MCP servers, so one that a killed run has left must go too.
        let base = std::env::temp_dir();
        OwnedDir::remove_leftovers(&base);
        let scratch = OwnedDir::create(&base, &format!("visor-agent-{}", std::process::id()), false)
            .map_err(|error| Cause::Program(error.to_string()))?;
        let (process, read): (_, fn(&str) -> Option<Report>) = match self.program {
            Program::Claude => {
                (claude::process(self, system, prompt, scratch.path()).map_err(unwritable)?, claude::report)
            }
            Program::Codex => (codex::process(self, system, &prompt, scratch.path()), codex::report),
        };
        let output = process.run(&self.cancel).await.map_err(|error| {
            activity.exit_code = Some(NOT_STARTED);
            Cause::Program(format!("{error}. Install it with `npm install -g {}`", self.program.package()))
        })?;
        let code = match output.ending {
            Ending::Exited(code) => code,
            Ending::TooMuchOutput => return Err(Cause::TooLarge),
            Ending::TimedOut | Ending::Cancelled => return Err(Cause::Program("it was stopped".to_owned())),
        };
        activity.exit_code = Some(code).filter(|code| *code != 0);
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        read(&stdout).filter(|report| code == 0 || report.reply.is_err()).ok_or_else(|| {
            let said = excerpt(if stderr.trim().is_empty() { &stdout } else { &stderr });
            Cause::Program(format!("it exited with code {code} and gave no result: {said}"))
        })
    }

    fn process(&self, mut args: Vec<String>, dir: &Path) -> Process {
        args.extend(self.model.iter().map(|model| format!("--model={model}")));
        let path = self.env.non_empty("VISOR_CODEX_PATH").filter(|_| self.program == Program::Codex);
        Process::program(path.unwrap_or(self.program.command()), args).dir(dir).env(self.env.clone())
    }
}

/// The conversation as one message.
fn transcript(conversation: &Conversation) -> String {
    let mut message = String::new();
    for turn in conversation.turns.iter().map(Turn::as_text) {
        // Writing to a string cannot fail.
        let _ = match turn {
            Turn::User { shared, text } => write!(message, "{}\n{text}\n", shared.unwrap_or_default()),
            Turn::Model { text, .. } => {
                write!(message, "\nYou replied:\n\n{text}\n\nThe next message to you:\n")
            }
            Turn::Results(_) => Ok(()),
        };
    }
    message
}
