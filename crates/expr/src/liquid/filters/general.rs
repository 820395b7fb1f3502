//! Filters for values of any type: defaults, lookup and JSON.

use minijinja::Value;
use serde::Serialize;
use serde_json::ser::PrettyFormatter;

use super::FilterCall;
use crate::error::Result;
use crate::limits::CappedBuffer;
use crate::liquid::value;

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    let input = call.input;
    Ok(Some(match call.name {
        "default" => default(call),
        "size" => Some(value::member(input, &"size".into())).filter(Value::is_number).unwrap_or(0.into()),
        "to_integer" => value::to_number(input).into(),
        "not_empty" => is_filled(input).into(),
        "coalesce" if is_filled(input) => input.clone(),
        "coalesce" => call.positional.iter().find(|value| is_filled(value)).unwrap_or(input).clone(),
        "get" => value::at_path(input, &call.text_argument(0)?),
        "json" | "jsonify" | "inspect" | "to_json" if input.is_undefined() => Value::UNDEFINED,
        "json" | "jsonify" | "inspect" => json(input, call.argument(0))?.into(),
        "to_json" => json(input, &Value::UNDEFINED)?.into(),
        "json_escape" => {
            let quoted = serde_json::Value::from(call.text()?).to_string();
            quoted[1..quoted.len() - 1].into()
        }
        "parse_json" => {
            let json = value::as_text(input).and_then(|text| serde_json::from_str(text).ok());
            json.map_or_else(|| input.clone(), value::from_json)
        }
        _ => return Ok(None),
    }))
}

fn is_filled(value: &Value) -> bool {
    value::as_text(value).map_or_else(|| value::length(value) > 0, |text| !text.is_empty())
}

fn default(call: &FilterCall<'_>) -> Value {
    let input = call.input;
    let is_kept = if value::is_list(input) || value::as_text(input).is_some() {
        is_filled(input)
    } else {
        let allows_false = call.named.get_attr("allow_false").is_ok_and(|allow| allow.is_true());
        value::is_truthy(input) || (allows_false && !value::is_nil(input))
    };
    if is_kept { input } else { call.argument(0) }.clone()
}

/// Formats a value as JSON. As for `JSON.stringify`, `indent` is a number of spaces or a string.
fn json(value: &Value, indent: &Value) -> Result<String> {
    const MAX_INDENT: usize = 10;
    let indent = match value::as_number(indent) {
        Some(width) => " ".repeat((width as usize).min(MAX_INDENT)),
        None => value::as_text(indent).unwrap_or_default().chars().take(MAX_INDENT).collect(),
    };
    let json = value::to_json(value)?;
    let mut buffer = CappedBuffer::default();
    // Writing fails only if the output is too large, which `into_text` then reports.
    let _ = if indent.is_empty() {
        serde_json::to_writer(&mut buffer, &json)
    } else {
        let formatter = PrettyFormatter::with_indent(indent.as_bytes());
        json.serialize(&mut serde_json::Serializer::with_formatter(&mut buffer, formatter))
    };
    buffer.into_text("a value's JSON")
}
