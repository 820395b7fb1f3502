//! Which agent does the work, and what it may do.

use std::path::{Path, PathBuf};

use visor::Environment;
use visor_ai::{AiError, Choice, Route};

use crate::Error;

/// Who does the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Agent {
    /// OpenAI's `codex` program.
    Codex,
    /// Anthropic's `claude` program.
    Claude,
    /// Visor's own tool loop.
    Builtin,
}

/// What the agent may do, in the terms of `codex`.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Sandbox {
    ReadOnly,
    #[default]
    WorkspaceWrite,
    DangerFullAccess,
}

/// An agent, with the model that it is to use.
#[derive(Debug, Clone)]
pub struct AgentChoice {
    pub agent: Agent,
    pub model: Option<String>,
    /// The agent's program as the user named it.
    command: PathBuf,
    /// The same as an absolute path, since the program starts in another directory. `None` if it is not installed.
    program: Option<PathBuf>,
}

impl AgentChoice {
    /// Without an `agent`, `codex` is chosen if it is installed or its path is given. Paths start at `dir`.
    pub fn new(
        agent: Option<Agent>,
        codex: Option<&Path>,
        model: Option<String>,
        env: &Environment,
        dir: &Path,
    ) -> Self {
        let codex_command = codex.unwrap_or(Path::new(env.non_empty("VISOR_CODEX_PATH").unwrap_or("codex")));
        let has_codex = codex.is_some() || env.find_program(codex_command, dir).is_some();
        let agent = agent.unwrap_or(if has_codex { Agent::Codex } else { Agent::Builtin });
        let command = if agent == Agent::Claude { Path::new("claude") } else { codex_command };
        Self { agent, model, command: command.to_owned(), program: env.find_program(command, dir) }
    }

    pub fn check_installed(&self) -> Result<(), Error> {
        match self.program {
            None if self.agent != Agent::Builtin => Err(Error::NotInstalled(self.command.clone())),
            _ => Ok(()),
        }
    }

    /// Fails if the built-in agent has no key for its model. The programs sign in by themselves.
    pub fn check_key(&self, env: &Environment) -> Result<(), Error> {
        if self.agent != Agent::Builtin {
            return Ok(());
        }
        match Route::resolve(&Choice { model: self.model.clone(), ..Choice::default() }, env) {
            Err(AiError::NoKey) => {
                Err(Error::StepNotPassed { detail: visor::SkipReason::NoModelKey.to_string() })
            }
            Err(error @ AiError::MissingKey { .. }) => Err(Error::Model(error)),
            _ => Ok(()),
        }
    }

    /// `env` with the variables that hand `ai` steps to this agent.
    pub fn select(&self, env: &Environment, sandbox: Sandbox) -> Environment {
        let env = env.without(|name| ["USE_CODEX", "USE_CLAUDE_CODE"].contains(&name));
        let env = env.with([("VISOR_CODEX_SANDBOX", <&str>::from(sandbox))]);
        let provider = match self.agent {
            Agent::Builtin => return env,
            Agent::Codex => "codex",
            Agent::Claude => "claude-code",
        };
        let path = self.program.clone().unwrap_or_default();
        // MODEL_NAME is for Visor's own clients, and may name another vendor's model.
        env.without(|name| name == "MODEL_NAME")
            .with([("FORCE_PROVIDER", provider), ("VISOR_CODEX_PATH", &path.to_string_lossy())])
    }
}
