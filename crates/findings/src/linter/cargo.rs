//! Reads the output of Cargo's `--message-format json`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::edit::{LinterEdit, TextPosition, Unit};
use super::{LintDiagnostic, LinterReport, Unchecked, Unreadable, json};
use crate::Severity;

#[derive(Deserialize)]
struct CargoRecord {
    reason: Option<String>,
    manifest_path: Option<PathBuf>,
    message: Option<RustcMessage>,
    success: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RustcMessage {
    message: String,
    code: Option<RustcCode>,
    level: String,
    spans: Vec<RustcSpan>,
    children: Vec<RustcMessage>,
}

#[derive(Deserialize)]
struct RustcCode {
    code: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RustcSpan {
    file_name: String,
    line_start: u32,
    line_end: u32,
    column_start: u32,
    column_end: u32,
    is_primary: bool,
    label: Option<String>,
    suggested_replacement: Option<String>,
    suggestion_applicability: Option<String>,
    expansion: Option<Box<Expansion>>,
}

#[derive(Deserialize)]
struct Expansion {
    span: RustcSpan,
}

pub(super) fn read(text: &str) -> Result<LinterReport, Unreadable> {
    let records =
        json::documents::<CargoRecord>(text, |text| text.starts_with("{\"") || text.starts_with("{\n"))?;
    // With `--message-format json` even a clean build prints JSON. Without it, warnings would be missed.
    if records.iter().all(|record| record.reason.is_none()) {
        let cause = "there is no message from Cargo; pass `--message-format json`".to_owned();
        return Err(Unreadable { line: 1, cause });
    }
    let diagnostics: Vec<_> = records.iter().filter_map(diagnostic).collect();
    // A denied lint also fails the build, but then the code was checked and the finding explains the failure.
    let is_unexplained = records.iter().any(|record| record.success == Some(false))
        && diagnostics.iter().all(|diagnostic| diagnostic.finding.severity < Severity::Error);
    let failure = is_unexplained.then(|| {
        let error =
            records.iter().filter_map(|it| it.message.as_ref()).find(|it| it.level.starts_with("error"));
        let cause = error.map_or("a build script or a dependency may be broken", |error| &error.message);
        format!("Cargo's build failed: {cause}")
    });
    Ok(LinterReport { failure, ..diagnostics.into() })
}

fn diagnostic(record: &CargoRecord) -> Option<LintDiagnostic> {
    let message = record.message.as_ref()?;
    // A message without a position is a count of warnings, or a failure that `build-finished` also reports.
    let primary = message.spans.iter().find(|span| span.is_primary)?;
    let mut span = primary;
    while span.is_foreign()
        && let Some(call) = &span.expansion
    {
        span = &call.span;
    }
    let level = message.level.split(':').next().unwrap_or_default();
    let text = match primary.label.as_deref() {
        None | Some("") => message.message.clone(),
        Some(label) => format!("{}: {label}", message.message),
    };
    let mut diagnostic = LintDiagnostic::new(
        &span.file_name,
        (span.line_start, span.column_start),
        message.code.as_ref().map_or("rustc", |code| &code.code),
        Severity::from_loose(level).unwrap_or(Severity::Info),
        &text,
    )
    .until((span.line_end, span.column_end));
    // A compile error keeps lints from running. Its code is absent or like `E0308`, while a lint has a name.
    let is_lint = message.code.as_ref().is_some_and(|it| !it.code.starts_with('E'));
    if level == "error" && !is_lint {
        diagnostic.unchecked = Unchecked::Rest;
    }
    diagnostic.base = record.manifest_path.as_deref().and_then(Path::parent).map(Path::to_owned);

    let helps = || message.children.iter().filter(|child| child.level == "help");
    let is_boilerplate =
        |text: &str| text.starts_with("for further information") || text.contains("#[allow(");
    diagnostic.finding.suggestion = helps().find(|help| !is_boilerplate(&help.message)).map(advice);
    diagnostic.fix = helps().find_map(|help| edits(help, &span.file_name)).unwrap_or_default();
    Some(diagnostic)
}

fn advice(help: &RustcMessage) -> String {
    match &help.spans[..] {
        [RustcSpan { suggested_replacement: Some(code), .. }] if !code.is_empty() && !code.contains('\n') => {
            format!("{}: `{code}`", help.message)
        }
        _ => help.message.clone(),
    }
}

/// Returns the edits of a `help` message, if the compiler marks all of them as safe to apply.
fn edits(help: &RustcMessage, file: &str) -> Option<Vec<LinterEdit>> {
    let edit = |span: &RustcSpan| {
        if span.suggestion_applicability.as_deref() != Some("MachineApplicable") || span.file_name != file {
            return None;
        }
        Some(LinterEdit {
            start: TextPosition::At(span.line_start, span.column_start, Unit::Char),
            end: TextPosition::At(span.line_end, span.column_end, Unit::Char),
            text: span.suggested_replacement.clone()?,
        })
    };
    help.spans.iter().map(edit).collect::<Option<Vec<_>>>().filter(|edits| !edits.is_empty())
}

impl RustcSpan {
    /// True if the span is inside another package's macro. The finding is then placed at the macro's call.
    fn is_foreign(&self) -> bool {
        self.file_name.starts_with('<') || Path::new(&self.file_name).is_absolute()
    }
}
