//! The `a2a` step: sends a task to another agent over the Agent2Agent protocol, and waits for the result.

mod agent;
mod wire;

use std::time::Duration;

use ::a2a::{Message, Part, PartContent, Role, SendMessageResponse, Task};
use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::A2aStep;
use visor_engine::{Job, Provider, StepError, StepOutput};
use visor_findings::extract_with_rule;
use visor_tools::json::strings_in;
use visor_tools::web::{Web, WebError};

use self::agent::AgentClient;
use crate::render_masked;

const RULE: &str = "a2a/error";
const FINDING_RULE: &str = "a2a/agent-issue";
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);

pub struct A2a(pub Web);

#[async_trait]
impl Provider for A2a {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, A2a)?;
        let message = Message::new(Role::User, parts(step, job).await?);
        let mut agent = AgentClient::find(&self.0, step, job).await?;
        let answer = job.cancellation().run_until_cancelled(agent.complete(message)).await;
        agent.cancel_open_task().await;
        output(answer.ok_or_else(|| failure("the step was stopped"))??, job).await
    }

    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        asked.or(Some(DEFAULT_TIME_LIMIT))
    }
}

fn failure(message: impl Into<String>) -> StepError {
    StepError::execution(RULE, message)
}

fn request_failure(error: WebError) -> StepError {
    error.into_step_error(RULE)
}

async fn parts(step: &A2aStep, job: &Job) -> Result<Vec<Part>, StepError> {
    let context = job.context();
    let mut parts = vec![Part::text(render_masked(job, "message", &step.message, &context).await?)];
    for (name, value) in &step.data {
        let mut value = value.clone();
        for text in strings_in(&mut value) {
            *text = render_masked(job, "data", text, &context).await?;
        }
        let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let mut part = Part::data(parsed.unwrap_or(value)).with_media_type("application/json");
        part.metadata = Some([("key".to_owned(), json!(name))].into());
        parts.push(part);
    }
    for file in &step.files {
        let part = Part::url(job.render("files", &file.url, &context).await?);
        parts.push(Part { media_type: file.media_type.clone(), filename: file.filename.clone(), ..part });
    }
    Ok(parts)
}

fn status_text(task: &Task) -> Option<String> {
    text_of(&task.status.message.as_ref()?.parts)
}

fn text_of(parts: &[Part]) -> Option<String> {
    let texts: Vec<_> = parts.iter().filter_map(Part::as_text).collect();
    if texts.is_empty() { None } else { Some(texts.join("\n")) }
}

/// Returns the content of the task's results ("artifacts") or, without any, of the agent's last message.
fn result_parts(task: &Task) -> Vec<Part> {
    let parts: Vec<_> = task.artifacts.iter().flatten().flat_map(|artifact| artifact.parts.clone()).collect();
    let last_said = || task.history.iter().flatten().rfind(|message| message.role == Role::Agent);
    match task.status.message.as_ref().or_else(last_said) {
        Some(message) if parts.is_empty() => message.parts.clone(),
        _ => parts,
    }
}

/// Turns what the agent answered into the step's output and findings.
async fn output(answer: SendMessageResponse, job: &Job) -> Result<StepOutput, StepError> {
    let (parts, task) = match answer {
        SendMessageResponse::Task(task) => (result_parts(&task), Some(task)),
        SendMessageResponse::Message(message) => (message.parts, None),
    };
    let text = text_of(&parts);
    let (mut findings, mut data) = (Vec::new(), Vec::new());
    for part in parts {
        let PartContent::Data(mut value) = part.content else { continue };
        // An agent's data needs only a `message` to count as a finding, so a missing category is filled in.
        if let Some(fields) = value.as_object_mut()
            && fields.get("message").is_some_and(Value::is_string)
            && !fields.contains_key("issues")
        {
            fields.entry("category").or_insert("logic".into());
        }
        let extracted = extract_with_rule(value, FINDING_RULE);
        findings.extend(extracted.findings);
        data.extend(extracted.output);
    }
    let output = match (&text, data.as_slice()) {
        (Some(text), _) => Some(json!(text)),
        (None, []) => None,
        (None, [only]) => Some(only.clone()),
        (None, several) => Some(json!(several)),
    };
    let Some(code) = &job.step().transform_js else {
        return Ok(StepOutput { findings, content: text, ..StepOutput::data(output) });
    };
    let whole = json!({"issues": findings, "output": output, "text": text, "data": data, "task": task});
    let Some(returned) = job.eval("transform_js", code, &job.context().with("output", whole)).await? else {
        return Ok(StepOutput { findings, ..StepOutput::default() });
    };
    // Unless `transform_js` returns `issues`, keep the agent's findings, so that reshaping loses none.
    if !returned["issues"].is_array() {
        return Ok(StepOutput { findings, ..StepOutput::data(returned) });
    }
    let extracted = extract_with_rule(returned, FINDING_RULE);
    let output = extracted.output.map(|mut rest| rest.get_mut("output").map(Value::take).unwrap_or(rest));
    Ok(StepOutput { findings: extracted.findings, ..StepOutput::data(output) })
}
