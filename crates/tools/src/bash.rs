//! The `bash` tool, with which a model runs the commands that its step allows.

mod line;
mod policy;

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::BashConfig;
use visor_engine::{Job, StepError};
use visor_host::Process;

use self::policy::BashPolicy;
use crate::shell;
use crate::toolbox::{Arguments, CallableTool, ToolHandler, tool_error};

/// How long a command of a model or a script may take, unless it is given another limit.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(120);

/// Why a command line was refused. The model reads the message.
#[derive(Debug, thiserror::Error)]
enum BashRefusal {
    #[error("the command is empty")]
    Empty,
    #[error("a command is missing before `{0}`")]
    MissingCommand(&'static str),
    #[error("a quote is not closed")]
    OpenQuote,
    #[error("{0} is not available; give plain commands, joined by `|`, `&&`, `||` or `;`")]
    Syntax(&'static str),
    #[error("`{command}` is denied by the pattern `{pattern}`")]
    Denied { command: String, pattern: String },
    #[error("`{command}` is not allowed. {allowed}")]
    NotAllowed { command: String, allowed: String },
    #[error("`{command}` is not allowed with `{word}`")]
    UnsafeOption { command: String, word: String },
    #[error("`{command}` is not allowed: `{word}` is outside the project")]
    OutsideProject { command: String, word: String },
    #[error("`{command}` is not allowed: `{word}` may hold the user's secrets")]
    SecretFile { command: String, word: String },
}

/// Makes the tool. The commands allowed by default may read the project and `folders`, given as real paths.
pub async fn tool(job: &Job, config: &BashConfig, folders: &[PathBuf]) -> Result<CallableTool, StepError> {
    let (dir, env) =
        shell::dir_and_env(job, "bashConfig.workingDirectory", config.working_directory.as_deref()).await?;
    let folders = [folders, &[job.project_root().await?]].concat();
    let policy = BashPolicy { config: config.clone(), dir, env, folders };
    let description = format!(
        "Runs commands in the project. They may be joined by |, &&, || or ;. Variables, substitutions and \
         redirections are refused, and wildcards are not expanded. {}",
        policy.summary()
    );
    let properties = json!({ "command": { "type": "string" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["command"] });
    Ok(CallableTool::new("bash", &description, schema, policy))
}

#[async_trait]
impl ToolHandler for BashPolicy {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let command = args.get("command").and_then(Value::as_str).unwrap_or_default();
        let script = checked_script(command, self).map_err(tool_error)?;
        let process = Process::shell(script).dir(&self.dir).env(self.env.clone());
        let exit = shell::run(job, process, self.config.timeout.unwrap_or(DEFAULT_TIME_LIMIT)).await?;
        let stderr =
            if exit.stderr.is_empty() { String::new() } else { format!("\n(stderr)\n{}", exit.stderr) };
        Ok(format!("(exit code {})\n{}{stderr}", exit.code, exit.stdout).into())
    }
}

fn checked_script(command: &str, policy: &BashPolicy) -> Result<String, BashRefusal> {
    let mut commands = line::parse(command)?;
    commands.iter_mut().try_for_each(|command| policy.admit(&mut command.words))?;
    Ok(line::script(&commands))
}

#[cfg(test)]
mod tests;
