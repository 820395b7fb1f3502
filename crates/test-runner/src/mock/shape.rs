//! Converts a mock to a step's result, and back. The meaning of a mock depends on the type of the step.

use serde_json::{Value, json};
use visor_config::StepKind;
use visor_engine::{Failure, StepError, StepOutput};
use visor_findings::Finding;

use crate::check::js_string;

const PROCESS_KEYS: [&str; 4] = ["stdout", "stderr", "exit_code", "exit"];
/// If the rule id of a mock's issue ends in one of these, the step fails instead of reporting a finding.
const FAILURE_RULES: [&str; 4] = ["error", "execution_error", "fetch_error", "timeout"];

pub(super) fn result(kind: &StepKind, mock: Value) -> Result<StepOutput, StepError> {
    match (kind, mock) {
        (StepKind::Command(_), Value::String(stdout)) => command_result(&json!({"stdout": stdout})),
        (StepKind::Command(_), mock) if PROCESS_KEYS.iter().any(|key| mock.get(key).is_some()) => {
            command_result(&mock)
        }
        (StepKind::Command(_) | StepKind::Script(_), mock) => Ok(StepOutput::data(mock)),
        (StepKind::HumanInput(_), mock) => {
            Ok(StepOutput::data(json!({"text": js_string(mock.get("text").or(Some(&mock)))})))
        }
        (StepKind::GitCheckout(_), Value::String(path)) => {
            Ok(StepOutput::data(json!({"success": true, "path": path})))
        }
        (StepKind::GitCheckout(_), mock) if mock["success"] == false => {
            let failure =
                Failure::execution("git-checkout/error", mock["error"].as_str().unwrap_or("the mock fails"));
            Err(StepError::with_output(failure, StepOutput::data(mock)))
        }
        (StepKind::GitCheckout(_), mock) => Ok(StepOutput::data(mock)),
        (StepKind::ClaudeCode(_), mock) if mock.get("issues").is_none() => Ok(StepOutput::data(mock)),
        (StepKind::HttpClient(_) | StepKind::A2a(_), Value::String(data)) => {
            Ok(StepOutput::data(json!({"data": data})))
        }
        (_, mock) => whole_result(kind, mock),
    }
}

/// Returns a mock that would reproduce the output of a real step.
pub(super) fn mock_of(kind: &StepKind, yielded: &StepOutput) -> Value {
    let output = yielded.output.clone();
    match (kind, output) {
        (StepKind::HumanInput(_), Some(output)) => output["text"].clone(),
        (StepKind::Command(_) | StepKind::Script(_) | StepKind::GitCheckout(_), Some(output)) => output,
        (_, Some(output)) if yielded.findings.is_empty() => match output {
            Value::Object(ref fields) if !fields.contains_key("output") && !fields.contains_key("issues") => {
                output
            }
            other => json!({"output": other}),
        },
        (_, Some(output)) => json!({"output": output, "issues": yielded.findings}),
        (_, None) => json!({"issues": yielded.findings}),
    }
}

fn command_result(mock: &Value) -> Result<StepOutput, StepError> {
    let written = mock.get("exit_code").or(mock.get("exit"));
    let code = written.and_then(|code| js_string(Some(code)).parse::<i64>().ok()).unwrap_or(0);
    let stdout = match mock.get("stdout") {
        Some(Value::String(text)) => serde_json::from_str(text).unwrap_or_else(|_| text.as_str().into()),
        other => other.cloned().unwrap_or("".into()),
    };
    let mut output = if stdout.is_object() { stdout } else { json!({"value": stdout}) };
    output["exit_code"] = code.into();
    if code == 0 {
        return Ok(StepOutput::data(output));
    }
    let stderr = mock["stderr"].as_str().map(|text| format!(": {}", text.trim())).unwrap_or_default();
    let failure =
        Failure::execution("command/execution_error", format!("the mock exits with {code}{stderr}"));
    Err(StepError::with_output(failure, StepOutput::data(output)))
}

/// Reads a mock that may have `output`, `issues` and `content`. Without `output`, the whole mock is the
/// output.
fn whole_result(kind: &StepKind, mock: Value) -> Result<StepOutput, StepError> {
    let issues = mock["issues"].as_array().into_iter().flatten();
    let mut findings: Vec<_> = issues.filter_map(|issue| finding(issue, kind.type_name())).collect();
    let is_failure =
        |it: &Finding| it.rule_id.rsplit_once('/').is_some_and(|(_, last)| FAILURE_RULES.contains(&last));
    let failed = findings.iter().position(is_failure).map(|position| findings.remove(position));
    let content = mock["content"].as_str().map(String::from);
    let yielded =
        StepOutput { findings, content, ..StepOutput::data(mock.get("output").cloned().unwrap_or(mock)) };
    match failed {
        Some(issue) => Err(StepError::with_output(Failure::execution(issue.rule_id, issue.message), yielded)),
        None => Ok(yielded),
    }
}

/// Reads an entry of a mock's `issues` as a finding, filling in whatever it lacks.
fn finding(issue: &Value, default_rule: &str) -> Option<Finding> {
    let mut fields = issue.as_object().cloned().unwrap_or_default();
    fields.entry("ruleId").or_insert(default_rule.into());
    let mut issue_with_rule = Value::Object(fields);
    Finding::from_loose(&issue_with_rule, default_rule).or_else(|| {
        issue_with_rule["message"] = issue.as_str().unwrap_or("a mocked finding").into();
        Finding::from_loose(&issue_with_rule, default_rule)
    })
}
