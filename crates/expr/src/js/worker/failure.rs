//! Converts Boa's errors to [`ExprError`], with positions in the user's snippet.

use boa_engine::{Context, EngineError, JsError, RuntimeLimitError};

use super::snippet::WrappedCode;
use super::{MAX_CALL_DEPTH, MAX_LOOP_ITERATIONS_IN_THREAD, helpers, json};
use crate::{ExprError, SourcePosition};

/// Converts a message of Boa's parser, which ends in a position such as "at line 1, col 2".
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

/// Converts a syntax error that appears only after the snippet has been wrapped in a function.
pub fn unparsable(error: &JsError, snippet: &WrappedCode) -> ExprError {
    let error = syntax(error.as_native().map_or("invalid code", |native| native.message()));
    let position = error.position.and_then(|position| snippet.locate(position));
    error.at(position)
}

pub fn thrown(error: JsError, snippet: &WrappedCode, context: &mut Context) -> ExprError {
    let position = backtrace(&error).into_iter().find_map(|position| snippet.locate(position));
    let error = match error.as_engine() {
        Some(EngineError::RuntimeLimit(RuntimeLimitError::LoopIteration)) => ExprError::limit(format!(
            "JavaScript ran past its limit of {MAX_LOOP_ITERATIONS_IN_THREAD} loop iterations"
        )),
        Some(EngineError::RuntimeLimit(_)) => ExprError::limit(format!(
            "JavaScript ran past its limit of {MAX_CALL_DEPTH} nested calls; look for endless recursion"
        )),
        Some(other) => ExprError::worker(format!("the JavaScript engine failed: {other}")),
        None => ExprError::thrown(describe(error, context).unwrap_or("an exception was thrown".to_owned())),
    };
    error.at(position)
}

fn describe(error: JsError, context: &mut Context) -> Option<String> {
    let value = error.into_opaque(context).ok()?;
    let text = value.to_string(context).ok()?.to_std_string_lossy();
    match text.as_str() {
        "[object Object]" => json::stringify(&value, context).ok()?,
        // Boa's message for the commonest mistake, `a.b.c` when `b` is missing, is hard to understand.
        "TypeError: cannot convert 'null' or 'undefined' to object" => {
            Some("TypeError: cannot read the properties of null or undefined; `?.` skips them".to_owned())
        }
        _ => Some(text),
    }
}

/// Returns the positions in an error's backtrace, innermost first. Boa gives a backtrace only as text, in
/// lines such as "at f (snippet:3:14)".
fn backtrace(error: &JsError) -> Vec<SourcePosition> {
    let frame = |line: &str| {
        let frame = line.trim_start().strip_prefix("at ")?;
        if frame.contains(helpers::PATH) || frame.contains("(native") {
            return None;
        }
        let mut numbers = frame.strip_suffix(')')?.rsplit(':').map(|number| number.parse().ok());
        Some(SourcePosition { column: numbers.next()??, line: numbers.next()?? })
    };
    error.to_string().lines().filter_map(frame).collect()
}
