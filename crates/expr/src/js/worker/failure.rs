//! Turns Boa's errors into ours, with positions in the user's snippet.

use boa_engine::{Context, EngineError, JsError, RuntimeLimitError};

use super::snippet::Snippet;
use super::{MAX_CALL_DEPTH, MAX_LOOP_ITERATIONS_IN_THREAD, json};
use crate::{ExprError, SourcePosition};

/// The error for one of Boa's parser messages, which end in "at line 1, col 2".
pub fn syntax(message: &str) -> ExprError {
    let located = message.rsplit_once(" at line ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", col ")?;
        Some((message, Some(SourcePosition { line: line.parse().ok()?, column: column.parse().ok()? })))
    });
    let (message, position) = located.unwrap_or((message, None));
    let message =
        if message == "abrupt end" { "the code ends too early; is a bracket left open?" } else { message };
    ExprError::syntax(format!("SyntaxError: {message}")).at(position)
}

/// The error for a mistake that shows only once the snippet is inside its function.
pub fn unparsable(error: &JsError, snippet: &Snippet) -> ExprError {
    let error = syntax(error.as_native().map_or("invalid code", |native| native.message()));
    let position = error.position.and_then(|position| snippet.locate(position));
    error.at(position)
}

/// The error for an exception that the snippet did not catch.
pub fn thrown(error: JsError, snippet: &Snippet, context: &mut Context) -> ExprError {
    let position = backtrace(&error).into_iter().find_map(|position| snippet.locate(position));
    let error = match error.as_engine() {
        Some(EngineError::RuntimeLimit(RuntimeLimitError::LoopIteration)) => ExprError::limit(format!(
            "JavaScript ran past its limit of {MAX_LOOP_ITERATIONS_IN_THREAD} loop iterations"
        )),
        Some(EngineError::RuntimeLimit(_)) => ExprError::limit(format!(
            "JavaScript ran past its limit of {MAX_CALL_DEPTH} nested calls; look for endless recursion"
        )),
        Some(other) => ExprError::worker(format!("the JavaScript engine failed: {other}")),
        None => ExprError::thrown(
            describe(error, context).unwrap_or_else(|| "an exception was thrown".to_owned()),
        ),
    };
    error.at(position)
}

fn describe(error: JsError, context: &mut Context) -> Option<String> {
    let value = error.into_opaque(context).ok()?;
    let text = value.to_string(context).ok()?.to_std_string_lossy();
    match text.as_str() {
        "[object Object]" => json::stringify(&value, context).ok()?,
        // Boa words the commonest mistake, `a.b.c` without a `b`, in the terms of the language's standard.
        "TypeError: cannot convert 'null' or 'undefined' to object" => {
            Some("TypeError: cannot read the properties of null or undefined; `?.` skips them".to_owned())
        }
        _ => Some(text),
    }
}

/// Boa shows a backtrace only as text, in lines such as "at f (snippet:3:14)". The innermost comes first.
fn backtrace(error: &JsError) -> Vec<SourcePosition> {
    let frame = |line: &str| {
        let place =
            line.trim_start().strip_prefix("at ").filter(|frame| !frame.contains(super::helpers::PATH))?;
        let mut numbers = place.strip_suffix(')')?.rsplit(':').map(|number| number.parse().ok());
        Some(SourcePosition { column: numbers.next()??, line: numbers.next()?? })
            .filter(|_| !place.contains("(native"))
    };
    error.to_string().lines().filter_map(frame).collect()
}
