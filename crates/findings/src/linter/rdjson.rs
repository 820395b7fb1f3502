//! Reads Reviewdog's diagnostic format, either as one document or as one diagnostic on each line.

use serde::Deserialize;
use serde_json::Value;

use super::edit::{LinterEdit, TextPosition, Unit};
use super::safety::Safety;
use super::{LintDiagnostic, Unreadable, json};
use crate::Severity;

/// A whole report. `diagnostics` may be absent when empty, so only `other` keys reveal unrelated JSON.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RdjsonDocument {
    diagnostics: Option<Vec<RdjsonEntry>>,
    source: Option<RdjsonTool>,
    severity: Value,
    #[serde(flatten)]
    other: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
struct RdjsonEntry {
    message: String,
    location: Option<RdjsonLocation>,
    #[serde(default)]
    severity: Value,
    source: Option<RdjsonTool>,
    #[serde(default)]
    code: Value,
    suggestions: Option<Vec<RdjsonSuggestion>>,
    #[serde(default)]
    original_output: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RdjsonTool {
    #[serde(deserialize_with = "json::or_default")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RdjsonLocation {
    #[serde(deserialize_with = "json::or_default")]
    path: String,
    range: Option<RdjsonRange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RdjsonRange {
    #[serde(deserialize_with = "json::or_default")]
    start: RdjsonPoint,
    end: Option<RdjsonPoint>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct RdjsonPoint {
    #[serde(deserialize_with = "json::position")]
    line: u32,
    #[serde(deserialize_with = "json::position")]
    column: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RdjsonSuggestion {
    range: RdjsonRange,
    #[serde(deserialize_with = "json::or_default")]
    text: String,
    #[serde(flatten)]
    other: Value,
}

pub(super) fn read(text: &str) -> Result<Vec<LintDiagnostic>, Unreadable> {
    let mut diagnostics = Vec::new();
    for mut document in json::documents::<RdjsonDocument>(text, json::opens_object)? {
        if document.diagnostics.is_none() && !document.other.is_empty() {
            return Err(Unreadable { line: 1, cause: "missing field `diagnostics`".to_owned() });
        }
        let entries = document.diagnostics.take().into_iter().flatten();
        diagnostics.extend(entries.map(|entry| diagnostic(entry, &document)));
    }
    Ok(diagnostics)
}

pub(super) fn read_lines(text: &str) -> Result<Vec<LintDiagnostic>, Unreadable> {
    let read = |(number, line)| match serde_json::from_str(&json::without_half_characters(line)) {
        Ok(entry) => Ok(diagnostic(entry, &RdjsonDocument::default())),
        Err(error) => Err(json::unreadable(&error, number)),
    };
    (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()).map(read).collect()
}

fn diagnostic(entry: RdjsonEntry, document: &RdjsonDocument) -> LintDiagnostic {
    let tool = entry.source.as_ref().or(document.source.as_ref()).map_or("", |tool| &tool.name);
    let severity = severity(&entry.severity).or(severity(&document.severity)).unwrap_or(Severity::Warning);
    let RdjsonLocation { path, range } = entry.location.unwrap_or_default();
    let RdjsonRange { start, end } = range.unwrap_or_default();
    let end = end.unwrap_or(start);
    let rule = entry.code["value"].as_str().unwrap_or(tool);
    let mut diagnostic =
        LintDiagnostic::new(&path, (start.line, start.column), rule, severity, &entry.message)
            .until((end.line, end.column));
    // This format counts columns in bytes, but Ruff counts them in characters.
    let is_ruff =
        tool == "ruff" || entry.code["url"].as_str().is_some_and(|url| url.contains("/ruff/rules/"));
    let unit = if is_ruff { Unit::Char } else { Unit::Byte };
    // Converters to this format attach the tool's original entry. ESLint's `suggestions` are not safe fixes.
    let original: Value =
        entry.original_output.as_str().and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
    let remarks = entry.suggestions.iter().flatten().map(|suggestion| &suggestion.other);
    diagnostic.safety = if original["suggestions"].is_array() && original["fix"].is_null() {
        Safety::Unsafe
    } else {
        Safety::of(if is_ruff { "ruff" } else { tool }, remarks.chain([&original["fix"]]))
    };
    diagnostic.fix = entry.suggestions.into_iter().flatten().map(|it| edit(it, unit)).collect();
    diagnostic
}

fn severity(value: &Value) -> Option<Severity> {
    match value.as_u64() {
        Some(1) => Some(Severity::Error),
        Some(2) => Some(Severity::Warning),
        Some(3) => Some(Severity::Info),
        _ => Severity::from_loose(value.as_str()?),
    }
}

fn edit(suggestion: RdjsonSuggestion, unit: Unit) -> LinterEdit {
    let RdjsonSuggestion { range: RdjsonRange { start, end }, text, .. } = suggestion;
    let end = match end.unwrap_or(start) {
        RdjsonPoint { line, column: 0 } if text.is_empty() || text.ends_with('\n') => {
            TextPosition::At(line.saturating_add(1), 1, unit)
        }
        RdjsonPoint { line, column: 0 } => TextPosition::EndOf(line),
        RdjsonPoint { line, column } => TextPosition::At(line, column, unit),
    };
    LinterEdit { start: TextPosition::At(start.line, start.column.max(1), unit), end, text }
}
