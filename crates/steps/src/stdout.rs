//! Reads a value from what a command printed.

use std::sync::Arc;

use regex::regex;
use serde_json::{Value, json};
use visor_config::Role;
use visor_engine::{Failure, FailureKind, Job, StepError, StepOutput, embedded_json};
use visor_expr::Data;
use visor_findings::Extracted;
use visor_tools::shell;

/// Returns the JSON in `text`. Without any, text with `error: true` or `error: false` in it becomes `{error,
/// content}`, and other text stays a string.
pub(crate) fn value_of(text: &str) -> Value {
    if let Some(json) = json_in(text) {
        return json;
    }
    // The cheap test comes first, so that most runs need not compile the pattern.
    if text.contains([':', '='])
        && let Some(flag) = regex!(r"(?i-u)\berror *[:=] *(true|false)\b").captures(text)
    {
        return json!({"error": flag[1].eq_ignore_ascii_case("true"), "content": text});
    }
    text.into()
}

pub(crate) fn json_in(text: &str) -> Option<Value> {
    embedded_json(text).or_else(|| object_literal(text))
}

/// Parses a final object with bare keys or single quotes, as Node's `console.log` prints one.
fn object_literal(text: &str) -> Option<Value> {
    let start = text.rfind("\n{").map_or(0, |newline| newline + 1);
    let literal = Some(&text[start..]).filter(|it| it.starts_with('{') && it.ends_with('}'))?;
    let value = visor_config::parse_yaml(literal).ok()?;
    // YAML would also accept `{some words}`, as a key without a value, so each key must have a colon.
    let has_colon =
        |key: &String| literal.contains(&format!("{key}:")) || literal.contains(&format!("{key}':"));
    if value.as_object()?.keys().all(has_colon) { Some(value) } else { None }
}

/// Splits `value` into findings and other output. A reviewer fails if its output cannot be read as findings.
pub(crate) fn with_findings(job: &Job, value: Value, default_rule: &str) -> Result<StepOutput, StepError> {
    let step = job.step();
    let is_reviewer = step.role == Role::Reviewer;
    let has_contract = !step.guarantee.is_empty() || (step.schema.is_some() && !is_reviewer);
    let whole = if has_contract || value == json!([]) { Some(value.clone()) } else { None };
    let had_issues = value.get("issues").is_some();
    let Extracted { findings, output } = visor_findings::extract_with_rule(value, default_rule);
    if is_reviewer
        && let Some(rest) = &output
        && (rest.get("issues").is_some() || (!had_issues && !rest.is_null() && rest != ""))
    {
        let shown = shell::tail(&rest.as_str().map_or_else(|| format!("{rest:#}"), str::to_owned));
        let message = format!(
            "`schema: code-review` needs JSON with `issues`, each with a message and a place; to read a \
             linter's own format, set `findings`. The step gave: {shown}"
        );
        let failure = Failure::new(FailureKind::Contract, "contract/schema_validation_failed", message);
        return Err(StepError::with_output(failure, StepOutput::data(output)));
    }
    Ok(StepOutput { findings, whole, ..StepOutput::data(output) })
}

/// Returns a JavaScript value that acts as the string `text`, and also has the properties of `parsed`.
pub(crate) fn hybrid(text: &str, parsed: Arc<Value>) -> Data {
    match *parsed {
        Value::Object(_) | Value::Array(_) => Data::Hybrid { text: text.into(), json: parsed },
        _ => Value::from(text).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_is_json_where_it_can_be_and_text_otherwise() {
        let cases = [
            ("starting\n{ name: 'x', n: [ 1 ] }", json!({"name": "x", "n": [1]})),
            ("done, error=TRUE", json!({"error": true, "content": "done, error=TRUE"})),
            ("{some words}", json!("{some words}")),
            ("building [1] done", json!("building [1] done")),
            ("", json!("")),
        ];
        for (text, expected) in cases {
            assert_eq!(value_of(text), expected, "{text}");
        }
    }
}
