//! Renders a command into a script in which every interpolated value is data.
//!
//! Values are not written where they are used. The script begins by assigning each to a variable, and uses
//! the variable, whose content a shell never reads as code. `lexer` finds the quoting around each use so that
//! the value arrives intact; should it misjudge an exotic construct, the text may be wrong, but nothing runs.

mod fallback;
mod lexer;
mod script;
#[cfg(test)]
mod tests;

use crate::ExprErrorKind;
use crate::error::Result;
use crate::evaluator::Job;
use crate::liquid::{self, Target};

pub(crate) fn render(source: &str, job: &Job) -> Result<String> {
    let text = match liquid::render(source, job, Target::Shell) {
        Err(error) if error.kind == ExprErrorKind::Syntax && liquid::check(source).is_err() => {
            fallback::render(&fallback::parse(source, job)?.ok_or(error)?, job)?
        }
        result => result?,
    };
    script::assemble(&text.pieces())
}

pub(crate) fn check(source: &str, job: &Job) -> Result<()> {
    match liquid::check(source) {
        Err(error) if error.kind == ExprErrorKind::Syntax => {
            fallback::parse(source, job)?.map(drop).ok_or(error)
        }
        result => result,
    }
}

/// `text` as one word of a shell script.
pub(crate) fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
