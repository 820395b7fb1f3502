//! The `command` step: runs a shell command and reads findings and data from what it prints.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::{CommandStep, OutputFormat, Role};
use visor_engine::{Failure, Job, LogLevel, Provider, StepError, StepOutput};
use visor_expr::{Context, Data, Object};
use visor_tools::json::value_or_text;
use visor_tools::shell::{Exit, ShellCommand};

use crate::linter::{self, LinterChain};
use crate::stdout;

pub(crate) const RULE: &str = "command/execution_error";
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(60);

/// Runs `command` steps.
pub struct Command;

#[async_trait]
impl Provider for Command {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Command)?;
        let chain = if step.findings.is_some() { LinterChain::of(&step.exec) } else { None };
        let shell = ShellCommand {
            exec: chain.as_ref().map_or(&step.exec, |chain| &chain.marked),
            stdin: step.stdin.as_deref(),
            dir: step.working_directory.as_deref(),
            ..ShellCommand::default()
        };
        let mut exit = shell.run(job, &job.context()).await?;
        if let Some(settings) = &step.findings {
            let skipped = chain.and_then(|chain| chain.skipped(&mut exit));
            return linter::output(job, step, settings, &exit, skipped).await?.ok_or_else(|| failure(&exit));
        }
        if exit.code != 0 {
            return Err(failure(&exit));
        }
        if !exit.stderr.trim().is_empty() {
            job.log(LogLevel::Debug, exit.stderr.trim_end());
        }
        let text = exit.stdout.trim();
        let parsed = parse(job, step, text)?;
        let plain_text = if parsed.is_object() || parsed.is_array() { None } else { Some(text) };
        let value = transform(job, text, parsed).await?;
        let own_content = value.as_ref().and_then(|value| value["content"].as_str());
        let content = own_content.or(plain_text).map(str::to_owned);
        let result = match value {
            Some(value) if !job.step().for_each => stdout::with_findings(job, value, "command")?,
            Some(list) => StepOutput::data(list),
            None => StepOutput::undefined(),
        };
        Ok(StepOutput { content, ..result })
    }

    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        asked.or(Some(DEFAULT_TIME_LIMIT))
    }

    fn runs_programs(&self) -> bool {
        true
    }
}

fn failure(exit: &Exit) -> StepError {
    let fallback = format!("Command failed with exit code {}", exit.code);
    let message = Some(exit.stderr.trim()).filter(|text| !text.is_empty()).unwrap_or(&fallback);
    let mut output = json!({"error": true, "exit_code": exit.code, "message": message, "text": message});
    if !exit.stdout.trim().is_empty() {
        output["stdout"] = exit.stdout.trim().into();
    }
    StepError::with_output(Failure::execution(RULE, exit.failure_text()), StepOutput::data(output))
}

fn parse(job: &Job, step: &CommandStep, text: &str) -> Result<Value, Failure> {
    let not_json =
        |error| Failure::execution(RULE, format!("the command's output is not valid JSON: {error}"));
    let has_transform = job.step().transform.is_some() || job.step().transform_js.is_some();
    match step.output_format {
        Some(OutputFormat::Text) => Ok(text.into()),
        Some(OutputFormat::Json) => {
            serde_json::from_str(text).or_else(|error| stdout::json_in(text).ok_or_else(|| not_json(error)))
        }
        // Truncated JSON is an error here. Read as text, it would look like a review without findings.
        None if job.step().role == Role::Reviewer && !has_transform => match serde_json::from_str(text) {
            Err(error) if error.is_eof() && !text.is_empty() => Err(not_json(error)),
            parsed => Ok(parsed.unwrap_or_else(|_| stdout::value_of(text))),
        },
        None => Ok(stdout::value_of(text)),
    }
}

/// Applies `transform`, then `transform_js`. Both start from the command's output; the script's result wins.
async fn transform(job: &Job, text: &str, parsed: Value) -> Result<Option<Value>, Failure> {
    let parsed = Arc::new(parsed);
    let mut transformed = None;
    if let Some(liquid) = &job.step().transform {
        let rendered = job.render("transform", liquid, &job.context().with("output", parsed.clone())).await?;
        transformed = Some(value_or_text(rendered.trim()));
    }
    let Some(code) = &job.step().transform_js else {
        return Ok(Some(transformed.unwrap_or_else(|| Arc::unwrap_or_clone(parsed))));
    };
    let context = with_parsed_outputs(job.context()).with("output", stdout::hybrid(text, parsed.clone()));
    let _turn = job.memory().turn_for(code, job.cancellation()).await;
    Ok(match job.eval("transform_js", code, &context).await? {
        Some(Value::String(returned)) if returned == text => Some(Value::clone(&parsed)),
        other => other,
    })
}

/// Where another step's output is a string of JSON, lets JavaScript read its fields, as it can for `output`.
fn with_parsed_outputs(context: Context) -> Context {
    struct ParsedOutputs(Arc<dyn Object>);
    impl Object for ParsedOutputs {
        fn keys(&self) -> Vec<String> {
            self.0.keys()
        }

        fn get(&self, key: &str) -> Option<Data> {
            let output = self.0.get(key)?;
            let Data::Json(json) = &output else { return Some(output) };
            let parsed =
                json.as_str().and_then(|text| Some(stdout::hybrid(text, serde_json::from_str(text).ok()?)));
            parsed.or(Some(output))
        }
    }
    match context.get("outputs") {
        Some(Data::Object(outputs)) => {
            context.with("outputs", Data::Object(Arc::new(ParsedOutputs(outputs))))
        }
        _ => context,
    }
}
