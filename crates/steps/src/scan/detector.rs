//! Applies every check to every file of a change, and says which files it could not check.

use std::borrow::Cow;

use visor_change::{ChangedFile, FileStatus, Patch, is_source_name};
use visor_findings::{Finding, Severity};
use visor_host::FileSource;

use super::rules::UserRule;
use super::{conflicts, direction, secrets, workflow};

const MAX_UNSCANNED_NAMED: usize = 10;

pub(super) struct Scanned {
    pub findings: Vec<Finding>,
    /// One sentence for each part of the change that could not be scanned.
    pub gaps: Vec<String>,
}

pub(super) fn scan<'a>(
    files: impl IntoIterator<Item = &'a ChangedFile>,
    code: &dyn FileSource,
    rules: &[UserRule],
) -> Scanned {
    let mut findings = Vec::new();
    let mut unscanned = Vec::new();
    for file in files.into_iter().filter(|file| file.status != FileStatus::Removed) {
        let file = with_lines(file, code);
        if let Patch::Unavailable(cause) = &file.patch {
            unscanned.push(format!("{} ({cause})", file.path));
            continue;
        }
        if file.patch.may_hide_text() {
            match code.read(&file.path) {
                Ok(content) => findings.extend(secrets::check_whole(&file, &content)),
                Err(error) if is_source_name(&file.path) => {
                    unscanned.push(format!("{} ({error})", file.path))
                }
                // This is no gap: a diff file lacks its images, and a video may be too large to read.
                Err(_) => {}
            }
            continue;
        }
        let mut found = secrets::check(&file);
        found.extend(conflicts::check(&file, code));
        found.extend(direction::check(&file));
        found.extend(workflow::check(&file, code));
        found.extend(rules.iter().flat_map(|rule| rule.check(&file)));
        found.sort_by_key(|finding| finding.line);
        findings.append(&mut found);
    }
    Scanned { findings, gaps: not_scanned(&unscanned).into_iter().collect() }
}

/// Rebuilds the missing patch of a new file from its content, all of which counts as added lines.
fn with_lines<'a>(file: &'a ChangedFile, code: &dyn FileSource) -> Cow<'a, ChangedFile> {
    let lacks_lines = file.patch.text().is_none() && file.status == FileStatus::Added;
    if lacks_lines && let Ok(content) = code.read(&file.path) {
        return Cow::Owned(ChangedFile::added(&file.path, &content));
    }
    Cow::Borrowed(file)
}

fn not_scanned(files: &[String]) -> Option<String> {
    let named = files.chunks(MAX_UNSCANNED_NAMED).next()?;
    let others = match files.len() - named.len() {
        0 => String::new(),
        more => format!(", and {more} more"),
    };
    Some(format!("The changed lines of these files are unknown: {}{others}.", named.join(", ")))
}

/// Makes a finding in the category `security`.
pub(super) fn security_finding(
    file: &ChangedFile,
    line: u32,
    (rule, severity): (&str, Severity),
    message: String,
    suggestion: &str,
) -> Finding {
    Finding {
        category: "security".to_owned(),
        suggestion: Some(suggestion.to_owned()),
        ..Finding::new(&file.path, line, rule, severity, message)
    }
}

pub(super) fn has_extension(file: &ChangedFile, extensions: &[&str]) -> bool {
    let Some((_, own)) = file.path.rsplit_once('.') else { return false };
    extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
}
