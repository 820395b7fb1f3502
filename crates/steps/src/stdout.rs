//! Reads a value from what a command printed.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};
use visor_engine::{Failure, FailureKind, Job, StepError, StepOutput, embedded_json};
use visor_expr::Data;
use visor_findings::Extracted;
use visor_tools::shell;

static ERROR_FLAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)\berror *[:=] *(true|false)\b").expect("the pattern is valid"));

/// The JSON in `text`; else an `error: true` or `error=false` flag in it; else the text itself.
pub(crate) fn value_of(text: &str) -> Value {
    let flag = || {
        let found = ERROR_FLAG.captures(Some(text).filter(|text| text.contains([':', '=']))?)?;
        Some(json!({"error": found[1].eq_ignore_ascii_case("true"), "content": text}))
    };
    json_in(text).or_else(flag).unwrap_or_else(|| text.into())
}

pub(crate) fn json_in(text: &str) -> Option<Value> {
    embedded_json(text).or_else(|| object_literal(text))
}

/// A closing object with bare keys or single quotes, as Node's `console.log` prints one.
fn object_literal(text: &str) -> Option<Value> {
    let start = text.rfind("\n{").map_or(0, |newline| newline + 1);
    let literal = Some(&text[start..]).filter(|it| it.starts_with('{') && it.ends_with('}'))?;
    let value = visor_config::parse_yaml(literal).ok()?;
    // YAML would also read `{some words}`, as a key without a value.
    value
        .as_object()?
        .keys()
        .all(|key| literal.contains(&format!("{key}:")) || literal.contains(&format!("{key}':")))
        .then_some(value)
}

/// Takes the findings out of `value`. A code review that holds none that can be read has not passed.
pub(crate) fn with_findings(job: &Job, value: Value, default_rule: &str) -> Result<StepOutput, StepError> {
    let step = job.step();
    let has_contract =
        !step.guarantee.is_empty() || step.schema.is_some() && step.role != visor_config::Role::Reviewer;
    let whole = (has_contract || value == json!([])).then(|| value.clone());
    let had_issues = value.get("issues").is_some();
    let Extracted { findings, output } = visor_findings::extract_with_rule(value, default_rule);
    let is_unread = |rest: &&Value| match rest.get("issues") {
        Some(_) => true,
        None => !had_issues && !rest.is_null() && **rest != "",
    };
    if let Some(unread) =
        output.as_ref().filter(|_| step.role == visor_config::Role::Reviewer).filter(is_unread)
    {
        let shown = shell::tail(&unread.as_str().map_or_else(|| format!("{unread:#}"), str::to_owned));
        let message = format!(
            "`schema: code-review` needs JSON with `issues`, each with a message and a place; to read a \
             linter's own format, set `findings`. The step gave: {shown}"
        );
        let failure = Failure::new(FailureKind::Contract, "contract/schema_validation_failed", message);
        return Err(StepError::with_output(failure, StepOutput::data(output)));
    }
    Ok(StepOutput { findings, whole, ..StepOutput::data(output) })
}

/// `text` for a snippet, with the properties of `parsed` if that has any.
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
