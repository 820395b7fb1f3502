//! Renders a command into a shell script in which no interpolated value can run as code.
//!
//! The script begins by assigning each value to a variable, and refers to the variable where the value was
//! used. A shell never runs a variable's content as code. `lexer` finds the quoting around each use, so that
//! the value arrives intact. If it misjudges unusual syntax, the text may be wrong, but it is still not run.

mod fallback;
mod lexer;
mod script;
#[cfg(test)]
mod tests;

use crate::ExprErrorKind;
use crate::error::Result;
use crate::evaluator::EvalJob;
use crate::liquid::{self, OutputKind};

pub(crate) fn render(source: &str, job: &EvalJob) -> Result<String> {
    let text = match liquid::render(source, job, OutputKind::Shell) {
        Err(error) if error.kind == ExprErrorKind::Syntax && liquid::check(source).is_err() => {
            fallback::render(&fallback::parse(source, job)?.ok_or(error)?, job)?
        }
        result => result?,
    };
    script::assemble(&text.pieces())
}

pub(crate) fn check(source: &str, job: &EvalJob) -> Result<()> {
    match liquid::check(source) {
        Err(error) if error.kind == ExprErrorKind::Syntax => {
            fallback::parse(source, job)?.map(drop).ok_or(error)
        }
        result => result,
    }
}

/// Quotes `text` so that a shell reads it as one literal word.
pub(crate) fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
