//! Reads the output of ESLint's `--format json`.

use serde::Deserialize;

use super::edit::{LinterEdit, TextPosition, Unit};
use super::{LintDiagnostic, Unchecked, Unreadable, json};
use crate::Severity;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EslintFile {
    file_path: String,
    messages: Vec<EslintMessage>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct EslintMessage {
    rule_id: Option<String>,
    severity: u8,
    message: String,
    fatal: Option<bool>,
    #[serde(default, deserialize_with = "json::position")]
    line: u32,
    #[serde(default, deserialize_with = "json::position")]
    column: u32,
    #[serde(default, deserialize_with = "json::position")]
    end_line: u32,
    #[serde(default, deserialize_with = "json::position")]
    end_column: u32,
    fix: Option<EslintFix>,
    suggestions: Option<Vec<EslintSuggestion>>,
}

#[derive(Deserialize)]
struct EslintFix {
    /// The UTF-16 offsets to replace. The start is -1 for a fix that removes a byte order mark.
    range: (i64, i64),
    text: String,
}

/// A proposed edit that ESLint does not apply by itself, because it may change what the code does.
#[derive(Deserialize)]
struct EslintSuggestion {
    desc: String,
}

pub(super) fn read(text: &str) -> Result<Vec<LintDiagnostic>, Unreadable> {
    let opens = |text: &str| {
        text.strip_prefix('[')
            .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with(['{', ']']))
    };
    let mut diagnostics = Vec::new();
    for file in json::documents::<Vec<EslintFile>>(text, opens)?.into_iter().flatten() {
        diagnostics.extend(file.messages.into_iter().map(|message| diagnostic(&file.file_path, message)));
    }
    Ok(diagnostics)
}

fn diagnostic(path: &str, it: EslintMessage) -> LintDiagnostic {
    let severity = if it.severity >= 2 { Severity::Error } else { Severity::Warning };
    let start = (it.line, it.column);
    let mut diagnostic =
        LintDiagnostic::new(path, start, it.rule_id.as_deref().unwrap_or("eslint"), severity, &it.message)
            .until((it.end_line, it.end_column));
    mark_unchecked(&mut diagnostic, it.fatal == Some(true), it.end_column);
    diagnostic.finding.suggestion = it.suggestions.into_iter().flatten().next().map(|first| first.desc);
    let offset = |units: i64| Some(TextPosition::Offset(units.try_into().ok()?, Unit::Utf16));
    let edit = |fix: EslintFix| {
        Some(LinterEdit { start: offset(fix.range.0)?, end: offset(fix.range.1)?, text: fix.text })
    };
    diagnostic.fix.extend(it.fix.and_then(edit));
    diagnostic
}

/// Notes what ESLint left unchecked because of the problem that `diagnostic` reports.
pub(super) fn mark_unchecked(diagnostic: &mut LintDiagnostic, is_fatal: bool, column: u32) {
    if is_fatal {
        diagnostic.unchecked = Unchecked::File;
    }
    // An unknown rule at the file's first character comes from ESLint's settings, which are then broken.
    // Anywhere else it comes from a comment in the code, and is an ordinary finding.
    let finding = &diagnostic.finding;
    if finding.message.starts_with("Definition for rule ") && finding.line <= 1 && column <= 2 {
        diagnostic.unchecked = Unchecked::Rest;
    }
}
