//! The `bash` tool of a model.

mod dotenv;
mod line;
mod policy;

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use visor_engine::{Job, StepError};
use visor_host::{Environment, Process};

pub(crate) use self::policy::Policy;
use super::{Callable, failure};
use crate::shell;

/// How long a command of a model or a script may take, unless it is given another limit.
pub(crate) const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(120);

/// Runs the commands that its policy admits.
pub(crate) struct Bash {
    policy: Policy,
    env: Environment,
    time_limit: Duration,
    description: String,
}

impl Bash {
    pub(crate) fn new(policy: Policy, env: Environment, time_limit: Option<Duration>) -> Self {
        let description = format!(
            "Runs commands in the project. They may be joined by |, &&, || or ;. Variables, substitutions and \
             redirections are refused, and wildcards are not expanded. {}",
            policy.summary()
        );
        Self { policy, env, time_limit: time_limit.unwrap_or(DEFAULT_TIME_LIMIT), description }
    }
}

#[async_trait]
impl Callable for Bash {
    fn name(&self) -> &str {
        "bash"
    }

    fn description(&self) -> &str {
        &self.description
    }

    fn input_schema(&self) -> Value {
        json!({ "type": "object", "properties": { "command": { "type": "string" } }, "required": ["command"] })
    }

    async fn call(&self, args: Map<String, Value>, job: &Job) -> Result<Value, StepError> {
        let command = args.get("command").and_then(Value::as_str).unwrap_or_default();
        let script = checked_script(command, &self.policy).map_err(failure)?;
        let process = Process::shell(script).dir(&self.policy.dir).env(self.env.clone());
        let exit = shell::finish(job, process, Some(self.time_limit)).await?;
        let stderr =
            if exit.stderr.is_empty() { String::new() } else { format!("\n(stderr)\n{}", exit.stderr) };
        Ok(format!("(exit code {})\n{}{stderr}", exit.code, exit.stdout).into())
    }
}

fn checked_script(command: &str, policy: &Policy) -> Result<String, String> {
    let mut commands = line::parse(command)?;
    commands.iter_mut().try_for_each(|command| policy.admit(&mut command.words))?;
    Ok(line::script(&commands))
}

#[cfg(test)]
mod tests;
