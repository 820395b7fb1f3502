//! Turns what an agent answered into the step's output and findings.

use ::a2a::{Part, PartContent, Role, SendMessageResponse, Task};
use serde_json::{Value, json};
use visor_engine::{Job, StepError, StepOutput};
use visor_findings::extract_with_rule;

const FINDING_RULE: &str = "a2a/agent-issue";

/// Returns the text of the task's status message, if it has one.
pub(super) fn status_text(task: &Task) -> Option<String> {
    text_of(&task.status.message.as_ref()?.parts)
}

fn text_of(parts: &[Part]) -> Option<String> {
    let texts: Vec<_> = parts.iter().filter_map(Part::as_text).collect();
    if texts.is_empty() { None } else { Some(texts.join("\n")) }
}

/// Returns the parts of the task's artifacts or, if there are none, of the agent's last message.
fn result_parts(task: &Task) -> Vec<Part> {
    let parts: Vec<_> = task.artifacts.iter().flatten().flat_map(|artifact| artifact.parts.clone()).collect();
    let last_said = || task.history.iter().flatten().rfind(|message| message.role == Role::Agent);
    match task.status.message.as_ref().or_else(last_said) {
        Some(message) if parts.is_empty() => message.parts.clone(),
        _ => parts,
    }
}

pub(super) async fn output(answer: SendMessageResponse, job: &Job) -> Result<StepOutput, StepError> {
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
    // The agent's findings are kept unless the script returns `issues`, so reshaping loses none.
    if !returned["issues"].is_array() {
        return Ok(StepOutput { findings, ..StepOutput::data(returned) });
    }
    let extracted = extract_with_rule(returned, FINDING_RULE);
    let output = extracted.output.map(|mut rest| rest.get_mut("output").map(Value::take).unwrap_or(rest));
    Ok(StepOutput { findings: extracted.findings, ..StepOutput::data(output) })
}
