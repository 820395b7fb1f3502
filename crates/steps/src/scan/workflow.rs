//! Reports untrusted `${{ }}` in the scripts of workflows and composite actions.

pub(super) mod expression;
mod javascript;
mod scripts;

use std::collections::{BTreeMap, BTreeSet};

use visor_change::ChangedFile;
use visor_findings::{Finding, Severity};
use visor_host::FileSource;

use super::test_code::{is_fixture_path, is_test_path};
use super::{has_extension, security_finding};
use expression::source_in;
use javascript::ScriptPosition;
use scripts::{ScriptLanguage, WorkflowScript, scripts};

const RULE: &str = "workflow-injection";

pub(super) fn check(file: &ChangedFile, code: &dyn FileSource) -> Vec<Finding> {
    let mentions_github = |(_, text): (u32, &str)| text.to_ascii_lowercase().contains("github");
    if !is_workflow(file) || !file.added_lines().any(mentions_github) {
        return Vec::new();
    }
    let whole = code.read_text(&file.path).unwrap_or_default();
    let added: BTreeSet<u32> = file.added_lines().map(|(number, _)| number).collect();
    let mut findings = Vec::new();
    for script in scripts(&known_lines(file, &whole)) {
        let mut line = script.first_line;
        let mut rest = script.text.as_str();
        let mut position = ScriptPosition::start_of(rest);
        while let Some((before, after)) = rest.split_once("${{") {
            let (expression, after) = after.split_once("}}").unwrap_or((after, ""));
            let first = line + before.matches('\n').count() as u32;
            line = first + expression.matches('\n').count() as u32;
            rest = after;
            position.advance(before);
            let json_is_safe = script.language == ScriptLanguage::JavaScript && position.is_in_code();
            if let Some(number) = added.range(first..=line).next()
                && let Some(source) = source_in(expression, json_is_safe)
            {
                findings.push(finding(file, *number, &source, &script));
            }
        }
    }
    findings.dedup_by_key(|finding| finding.line);
    findings
}

fn is_workflow(file: &ChangedFile) -> bool {
    let (dir, name) = file.path.rsplit_once('/').unwrap_or(("", &file.path));
    has_extension(file, &["yml", "yaml"])
        && (dir.ends_with(".github/workflows") || name.starts_with("action.y"))
}

/// True for a workflow that only a test reads. GitHub runs those at the top of the repository, whatever their names,
/// and an action such as `actions/test` is real too.
fn is_fixture(file: &ChangedFile) -> bool {
    match file.path.split_once(".github/") {
        Some((above, _)) => is_test_path(above),
        None => is_fixture_path(&file.path) || file.path.starts_with("tests/"),
    }
}

fn finding(file: &ChangedFile, line: u32, source: &str, script: &WorkflowScript) -> Finding {
    let danger = format!(
        "`{source}` is pasted into the script before it runs, so whoever writes it can run commands in this job."
    );
    let (owner, advice) = match script.language {
        ScriptLanguage::Shell => (
            "a `run`",
            "Pass the value in the step's `env`, and use that variable in the script, in double quotes.",
        ),
        ScriptLanguage::JavaScript => (
            "`actions/github-script`",
            "Read the value from `context.payload`, or pass it in the step's `env` and read `process.env`.",
        ),
    };
    let severity = if script.certain && !is_fixture(file) { Severity::Error } else { Severity::Warning };
    let message = if script.certain {
        danger
    } else {
        format!("The diff does not show whether this line belongs to {owner}. If it does, {danger}")
    };
    security_finding(file, line, (RULE, severity), message, advice)
}

/// Returns all lines of the file, by number, if `whole` agrees with the diff. Otherwise returns only those
/// that the diff shows.
fn known_lines<'a>(file: &'a ChangedFile, whole: &'a str) -> BTreeMap<u32, &'a str> {
    let lines = file.hunks().into_iter().flat_map(|hunk| hunk.lines);
    let shown: BTreeMap<_, _> = lines.filter_map(|line| Some((line.new?, line.text))).collect();
    let all: BTreeMap<_, _> = (1..).zip(whole.lines()).collect();
    let agrees = shown.iter().all(|(number, text)| all.get(number) == Some(text));
    // A file rebuilt from a diff is blank wherever the diff shows nothing.
    let adds_something = all.iter().any(|(number, text)| !text.is_empty() && !shown.contains_key(number));
    if agrees && adds_something { all } else { shown }
}
