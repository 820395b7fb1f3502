//! Renders a command that is not valid Liquid, by treating each `{{ … }}` in it as JavaScript. Only the
//! author's text is searched for braces, never a value.

use crate::ExprErrorKind;
use crate::error::Result;
use crate::evaluator::EvalJob;
use crate::liquid::{self, MarkedText, OutputKind, TextPiece};

/// How many `}}` are tried as the end of a snippet, since JavaScript may contain `}}` itself.
const MAX_ENDINGS: usize = 8;

/// A part of a command. For a snippet, `output` is the whole `{{ … }}`, and `code` is `None` if that is
/// valid as Liquid but not as JavaScript.
pub enum CommandPart<'a> {
    Text(&'a str),
    Snippet { output: &'a str, code: Option<&'a str>, is_raw: bool },
}

/// Splits a command into text and snippets. Returns `None` if it is more likely Liquid with a mistake in it.
pub fn parse<'a>(source: &'a str, job: &EvalJob) -> Result<Option<Vec<CommandPart<'a>>>> {
    if has_tag(source) {
        return Ok(None);
    }
    let mut parts = Vec::new();
    let mut rest = source;
    while let Some(start) = rest.find("{{") {
        let Some((snippet, length)) = snippet(&rest[start..], job)? else { return Ok(None) };
        parts.extend([CommandPart::Text(&rest[..start]), snippet]);
        rest = &rest[start + length..];
    }
    parts.push(CommandPart::Text(rest));
    Ok(Some(parts))
}

/// True if `source` has something like a Liquid tag. The `{%` in `printf '{%s}'` does not count.
fn has_tag(source: &str) -> bool {
    source.match_indices("{%").any(|(start, _)| {
        let inside = source[start + 2..].trim_start_matches('-');
        inside.starts_with(char::is_whitespace)
            || inside.chars().take_while(char::is_ascii_lowercase).count() > 1
    })
}

fn snippet<'a>(source: &'a str, job: &EvalJob) -> Result<Option<(CommandPart<'a>, usize)>> {
    let ends = source.as_bytes().windows(2).enumerate().filter(|(_, pair)| pair == b"}}");
    for (end, _) in ends.take(MAX_ENDINGS) {
        let (output, inside) = (&source[..end + 2], source[2..end].trim());
        let before_raw = inside.strip_suffix("raw").and_then(|code| code.trim_end().strip_suffix('|'));
        let raw = before_raw.filter(|code| !code.ends_with('|'));
        let code = raw.unwrap_or(inside);
        let code = match job.check_js(&as_text(code)) {
            Ok(()) => Some(code),
            Err(error) if error.kind != ExprErrorKind::Syntax => return Err(error),
            Err(_) if liquid::check(output).is_ok() => None,
            Err(_) => continue,
        };
        return Ok(Some((CommandPart::Snippet { output, code, is_raw: raw.is_some() }, output.len())));
    }
    Ok(None)
}

/// Returns JavaScript that gives the value of `code` as a string, which is empty for null and undefined.
fn as_text(code: &str) -> String {
    format!("String(({}\n) ?? '')", code.trim_end_matches(';'))
}

/// Renders a command's parts. A snippet that fails as JavaScript is rendered as Liquid if it is valid Liquid,
/// as `{{ x | json }}` is. Otherwise it is left empty, with a warning.
pub fn render(parts: &[CommandPart<'_>], job: &EvalJob) -> Result<MarkedText> {
    let mut text = MarkedText::default();
    for part in parts {
        let (output, code, is_raw) = match *part {
            CommandPart::Text(code) => {
                text.push(TextPiece::Code(code))?;
                continue;
            }
            CommandPart::Snippet { output, code, is_raw } => (output, code, is_raw),
        };
        match code.map(|code| job.evaluate(&as_text(code))) {
            Some(Ok(evaluated)) => {
                let value = evaluated.value.as_ref().and_then(|value| value.as_str()).unwrap_or_default();
                text.push(if is_raw { TextPiece::Code(value) } else { TextPiece::Value(value) })?;
            }
            Some(Err(error)) if error.kind != ExprErrorKind::Thrown => return Err(error.at(None)),
            _ if liquid::check(output).is_ok() => {
                text.extend(
                    &liquid::render(output, job, OutputKind::Shell).map_err(|error| error.at(None))?,
                )?;
            }
            failure => {
                let cause = failure.and_then(Result::err).map(|error| error.message).unwrap_or_default();
                tracing::warn!("{output} in a command is empty because it failed: {cause}");
                text.push(TextPiece::Value(""))?;
            }
        }
    }
    Ok(text)
}
