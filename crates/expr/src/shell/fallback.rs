//! A command that is not Liquid, in which each `{{ … }}` is JavaScript. Only the author's text is searched
//! for braces, never a value.

use crate::ExprErrorKind;
use crate::error::Result;
use crate::evaluator::Job;
use crate::liquid::{self, Piece, Target, Text};

/// How many `}}` are tried as the end of a snippet, which may have some of its own.
const MAX_ENDINGS: usize = 8;

pub enum Part<'a> {
    Text(&'a str),
    /// `output` is the whole `{{ … }}`. It has no `code` if it is only Liquid.
    Snippet {
        output: &'a str,
        code: Option<&'a str>,
        is_raw: bool,
    },
}

/// `None` if the command is better seen as Liquid with a mistake in it.
pub fn parse<'a>(source: &'a str, job: &Job) -> Result<Option<Vec<Part<'a>>>> {
    if has_tag(source) {
        return Ok(None);
    }
    let mut parts = Vec::new();
    let mut rest = source;
    while let Some(start) = rest.find("{{") {
        let Some((snippet, length)) = snippet(&rest[start..], job)? else { return Ok(None) };
        parts.extend([Part::Text(&rest[..start]), snippet]);
        rest = &rest[start + length..];
    }
    parts.push(Part::Text(rest));
    Ok(Some(parts))
}

/// `printf '{%s}'` has none.
fn has_tag(source: &str) -> bool {
    source.match_indices("{%").any(|(start, _)| {
        let inside = source[start + 2..].trim_start_matches('-');
        inside.starts_with(char::is_whitespace)
            || inside.chars().take_while(char::is_ascii_lowercase).count() > 1
    })
}

fn snippet<'a>(source: &'a str, job: &Job) -> Result<Option<(Part<'a>, usize)>> {
    let ends = source.as_bytes().windows(2).enumerate().filter(|(_, pair)| pair == b"}}");
    for (end, _) in ends.take(MAX_ENDINGS) {
        let (output, inside) = (&source[..end + 2], source[2..end].trim());
        let raw = inside
            .strip_suffix("raw")
            .and_then(|code| code.trim_end().strip_suffix('|'))
            .filter(|code| !code.ends_with('|'));
        let code = raw.unwrap_or(inside);
        let code = match job.check(&as_text(code)) {
            Ok(()) => Some(code),
            Err(error) if error.kind != ExprErrorKind::Syntax => return Err(error),
            Err(_) if liquid::check(output).is_ok() => None,
            Err(_) => continue,
        };
        return Ok(Some((Part::Snippet { output, code, is_raw: raw.is_some() }, output.len())));
    }
    Ok(None)
}

fn as_text(code: &str) -> String {
    format!("String(({}\n) ?? '')", code.trim_end_matches(';'))
}

/// A snippet that throws is empty, unless it is Liquid, as `{{ x | json }}` beside real JavaScript is.
pub fn render(parts: &[Part<'_>], job: &Job) -> Result<Text> {
    let mut text = Text::default();
    for part in parts {
        let (output, code, is_raw) = match *part {
            Part::Text(code) => {
                text.push(Piece::Code(code))?;
                continue;
            }
            Part::Snippet { output, code, is_raw } => (output, code, is_raw),
        };
        match code.map(|code| job.evaluate(&as_text(code), &job.context)) {
            Some(Ok(evaluated)) => {
                let value = evaluated.value.as_ref().and_then(|value| value.as_str()).unwrap_or_default();
                text.push(if is_raw { Piece::Code(value) } else { Piece::Value(value) })?;
            }
            Some(Err(error)) if error.kind != ExprErrorKind::Thrown => return Err(error.at(None)),
            _ if liquid::check(output).is_ok() => {
                text.extend(&liquid::render(output, job, Target::Shell).map_err(|error| error.at(None))?)?;
            }
            failure => {
                let cause = failure.and_then(Result::err).map(|error| error.message).unwrap_or_default();
                tracing::warn!("{output} in a command is empty because it failed: {cause}");
                text.push(Piece::Value(""))?;
            }
        }
    }
    Ok(text)
}
