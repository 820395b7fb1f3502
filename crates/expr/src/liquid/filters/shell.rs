//! Filters that control how a value is quoted in a shell script, and the versions of `append`, `join` and
//! `strip` that preserve that quoting.

use minijinja::Value;

use super::FilterCall;
use crate::error::Result;
use crate::liquid::{MarkedText, OutputKind, TextPiece, value};

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    let (input, argument) = (call.input, call.argument(0));
    let has_marked_part = is_marked(input) || is_marked(argument);
    let text = match call.name {
        "shell_escape" | "escape_shell" => {
            let text = call.text()?;
            MarkedText::escaped(crate::shell::single_quoted(&text), &text)
        }
        "shell_escape_double" => {
            let text = call.text()?;
            let escape = |text: String, c: char| text.replace(c, &format!("\\{c}"));
            let escaped = ['\\', '$', '`', '"', '!'].into_iter().fold(text.to_string(), escape);
            MarkedText::escaped(format!("\"{escaped}\""), &text)
        }
        _ if call.run.target == OutputKind::Text => return Ok(None),
        "shell_word" => {
            let text = call.text()?;
            MarkedText::escaped(text.to_string(), &text)
        }
        "raw" => concatenate([input.clone()])?.into_raw(),
        "append" if has_marked_part => concatenate([input.clone(), argument.clone()])?,
        "prepend" if has_marked_part => concatenate([argument.clone(), input.clone()])?,
        "join" if value::items(input).any(|item| is_marked(&item)) => {
            let separator = if value::is_nil(argument) { " ".into() } else { argument.clone() };
            concatenate(value::items(input).flat_map(|item| [separator.clone(), item]).skip(1))?
        }
        "strip" | "lstrip" | "rstrip" if argument.is_undefined() => {
            let Some(text) = input.downcast_object_ref::<MarkedText>() else { return Ok(None) };
            text.trimmed(call.name != "rstrip", call.name != "lstrip")
        }
        _ => return Ok(None),
    };
    Ok(Some(text.into()))
}

fn is_marked(value: &Value) -> bool {
    value.downcast_object_ref::<MarkedText>().is_some()
}

/// Joins `parts`. A plain string is recorded as written by the template's author, but the shell gets it as
/// code only if the result later passes through the `raw` filter.
fn concatenate(parts: impl IntoIterator<Item = Value>) -> Result<MarkedText> {
    let mut whole = MarkedText::default();
    for part in parts {
        match part.downcast_object_ref::<MarkedText>() {
            Some(text) => whole.extend(text)?,
            None => whole.push(TextPiece::Code(&value::to_text(&part)?))?,
        }
    }
    Ok(whole)
}
