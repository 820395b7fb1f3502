//! The `command` tool, which runs a shell command. The tool's arguments reach the shell as data, not as code.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::{CommandTool, Tool};
use visor_engine::{Job, StepError};

use crate::shell::ShellCommand;
use crate::toolbox::{Arguments, CallableTool, ToolHandler, tool_error};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);

pub(crate) fn tool(entry: &Tool, command: &CommandTool) -> CallableTool {
    let schema = entry.input_schema.clone().unwrap_or_else(|| json!({ "type": "object" }));
    CallableTool::new(&entry.name, entry.description.as_deref().unwrap_or_default(), schema, command.clone())
}

#[async_trait]
impl ToolHandler for CommandTool {
    async fn call(&self, args: Arguments, job: &Job) -> Result<Value, StepError> {
        let args = Arc::new(Value::Object(args));
        let context = job.context().with("args", args.clone()).with("input", args);
        let env = self.env.iter().map(|(name, value)| (name, job.env().expand(value))).collect();
        job.redactor().add_environment(&env);
        let shell = ShellCommand {
            exec: &self.exec,
            stdin: self.stdin.as_deref(),
            dir: self.cwd.as_deref(),
            env,
            timeout: self.timeout.or(Some(DEFAULT_TIME_LIMIT)),
        };
        let exit = shell.run(job, &context).await?;
        if exit.code != 0 {
            return Err(tool_error(exit.failure_text()));
        }
        let mut output = if self.parse_json {
            let not_json = |error| tool_error(format!("its output is not JSON: {error}"));
            serde_json::from_str(&exit.stdout).map_err(not_json)?
        } else {
            Value::from(exit.stdout.as_str())
        };
        let context =
            context.with("stdout", Value::from(exit.stdout)).with("stderr", Value::from(exit.stderr));
        if let Some(liquid) = &self.transform {
            let text = job.render("transform", liquid, &context.clone().with("output", output)).await?;
            output = serde_json::from_str(&text).ok().filter(Value::is_object).unwrap_or_else(|| text.into());
        }
        if let Some(code) = &self.transform_js {
            output =
                job.eval("transform_js", code, &context.with("output", output)).await?.unwrap_or_default();
        }
        Ok(output)
    }
}
