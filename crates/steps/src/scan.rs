//! The `scan` step: checks the added lines for mistakes that need no model to recognise, and the
//! branch's commits for credentials.

mod conflicts;
mod direction;
mod history;
mod secrets;
mod test_code;
#[cfg(test)]
mod tests;
mod workflow;

use std::borrow::Cow;

use async_trait::async_trait;
use regex::Regex;
use visor_change::{ChangedFile, FileStatus, Patch, is_source_name};
use visor_config::{PathSet, ScanRule};
use visor_engine::{Failure, Job, Provider, StepError, StepOutput, Subject};
use visor_findings::{Finding, Severity};
use visor_host::FileSource;

const MAX_UNSCANNED_NAMED: usize = 10;

/// Finds leaked credentials, conflict markers, hidden direction characters, script injection in
/// workflows, and whatever the step's own `rules` describe.
pub struct Scan;

#[async_trait]
impl Provider for Scan {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Scan)?;
        let mut rules = Vec::new();
        for rule in &step.rules {
            let invalid =
                |error| job.invalid_key("rules", &format!("the rule `{}` is invalid: {error}", rule.id));
            rules.push(UserRule::compile(rule).map_err(invalid)?);
        }
        // An empty change is scanned too, because commits that undo each other may still hold a credential.
        let no_change = match job.change_to_review().await {
            Ok(_) => None,
            Err(skipped @ StepError::Skipped(_)) => Some(skipped),
            Err(failed) => return Err(failed),
        };
        let (subject, code) = (job.subject().await.clone(), job.code().clone());
        let Scanned { findings, gaps } = tokio::task::spawn_blocking(move || scan(&subject, &*code, &rules))
            .await
            .map_err(|error| StepError::execution("scan/execution_error", error.to_string()))?;
        let output = StepOutput { findings, ..StepOutput::default() };
        if !gaps.is_empty() {
            let message = format!("The scan is incomplete. {}", gaps.join(" "));
            return Err(StepError::with_output(Failure::execution("scan/not-scanned", message), output));
        }
        match no_change {
            Some(skipped) if output.findings.is_empty() => Err(skipped),
            _ => Ok(output),
        }
    }
}

fn scan(subject: &Subject, code: &dyn FileSource, rules: &[UserRule]) -> Scanned {
    let mut scanned = scan_files(subject.change.files.iter().chain(&subject.private_files), code, rules);
    scanned.gaps.extend(subject.change.omitted.clone());
    let unread = match &subject.history {
        Some(Ok(commits)) => history::check(commits, &mut scanned.findings).err().map(|it| it.to_string()),
        Some(Err(cause)) => Some(cause.to_string()),
        None => None,
    };
    scanned.gaps.extend(unread.map(|cause| format!("The branch's earlier commits were not read: {cause}.")));
    scanned
}

struct Scanned {
    findings: Vec<Finding>,
    /// One sentence for each part of the change that could not be scanned.
    gaps: Vec<String>,
}

/// Applies every check to every file, and says which files it could not check.
fn scan_files<'a>(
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
                // Other files are not reported as unscanned: a diff file lacks its images, and a video may be
                // too large to read.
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

fn security_finding(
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

fn has_extension(file: &ChangedFile, extensions: &[&str]) -> bool {
    let Some((_, own)) = file.path.rsplit_once('.') else { return false };
    extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension))
}

/// One of the step's own `rules`, compiled.
struct UserRule {
    written: ScanRule,
    pattern: Regex,
    /// The files that the rule applies to. An empty set means all files.
    paths: PathSet,
}

impl UserRule {
    fn compile(rule: &ScanRule) -> Result<Self, Box<dyn std::error::Error>> {
        Ok(Self {
            written: rule.clone(),
            pattern: Regex::new(&rule.pattern)?,
            paths: PathSet::new(&rule.paths)?,
        })
    }

    fn check(&self, file: &ChangedFile) -> Vec<Finding> {
        if !self.paths.admits(&file.path) {
            return Vec::new();
        }
        let ScanRule { id, severity, message, .. } = &self.written;
        let message = message.clone().unwrap_or_else(|| format!("This line matches the rule {id}."));
        let finding = |(line, _)| Finding::new(&file.path, line, id, *severity, &message);
        file.added_lines().filter(|(_, text)| self.pattern.is_match(text)).map(finding).collect()
    }
}
