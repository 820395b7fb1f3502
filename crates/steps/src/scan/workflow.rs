//! Reports untrusted `${{ }}` in the `run` scripts of workflows and composite actions.
//!
//! It follows indentation rather than parsing YAML, because a diff may show only part of the file.

use std::collections::{BTreeMap, BTreeSet};

use regex::regex;
use visor_change::ChangedFile;
use visor_findings::{Finding, Severity};
use visor_host::FileSource;

use super::{has_extension, security_finding};

const RULE: &str = "workflow-injection";
const ADVICE: &str =
    "Pass the value in the step's `env`, and use that variable in the script, in double quotes.";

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
        while let Some((before, after)) = rest.split_once("${{") {
            let (expression, after) = after.split_once("}}").unwrap_or((after, ""));
            let first = line + before.matches('\n').count() as u32;
            line = first + expression.matches('\n').count() as u32;
            rest = after;
            if let Some(number) = added.range(first..=line).next()
                && let Some(source) = source_in(expression)
            {
                findings.push(finding(file, *number, &source, script.certain));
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

fn finding(file: &ChangedFile, line: u32, source: &str, certain: bool) -> Finding {
    let danger = format!(
        "`{source}` is pasted into the script before it runs, so whoever writes it can run commands in this job."
    );
    if certain {
        return security_finding(file, line, (RULE, Severity::Error), danger, ADVICE);
    }
    let message =
        format!("The diff does not show whether this line belongs to a `run`. If it does, {danger}");
    security_finding(file, line, (RULE, Severity::Warning), message, ADVICE)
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

struct RunScript {
    first_line: u32,
    text: String,
    /// False if the diff does not show the key that the lines belong to, so that they may not be a script.
    certain: bool,
}

fn scripts(lines: &BTreeMap<u32, &str>) -> Vec<RunScript> {
    let key_pattern = regex!(r#"^( *(?:- +)*)["']?([A-Za-z0-9_-]+)["']? *:(?:[ \t]+|$)"#);
    // This matches the script of a step that is written on one line, as `- { name: x, run: "…" }`.
    let inline_run = regex!(r#"^ *- +\{(?:[^{}]*,)? *run: +("(?:[^"\\]|\\.)*"|'(?:[^']|'')*')"#);
    let mut scripts: Vec<RunScript> = Vec::new();
    // The keys above the current line, each with its column.
    let mut keys: Vec<(usize, &str)> = Vec::new();
    // Within a multi-line value: the column of its key, and whether the value is a script.
    let mut scalar: Option<(usize, bool)> = None;
    let mut previous = 0;
    for (&number, &line) in lines {
        if std::mem::replace(&mut previous, number) + 1 != number {
            keys.clear();
            scalar = None;
        }
        let content = line.trim_start();
        if let Some((column, is_script)) = scalar
            && (content.is_empty() || line.len() - content.len() > column)
        {
            if is_script && let Some(script) = scripts.last_mut() {
                script.text.extend(["\n", line]);
            }
            continue;
        }
        scalar = None;
        let mut push =
            |text: &str, certain| scripts.push(RunScript { first_line: number, text: text.into(), certain });
        if let Some(key) = key_pattern.captures(line) {
            let (column, name) = (key[1].len(), key.get(2).map_or("", |name| name.as_str()));
            let value = &line[key[0].len()..];
            keys.retain(|(above, _)| *above < column);
            let is_script = name == "run" && keys.last().is_none_or(|(_, parent)| *parent == "steps");
            if is_script {
                push(without_comment(value), true);
            }
            if is_script || value.starts_with(['|', '>']) {
                scalar = Some((column, is_script));
            }
            keys.push((column, name));
        } else if let Some(step) = inline_run.captures(line) {
            push(&step[1], true);
        } else if keys.is_empty() && !content.starts_with('#') {
            push(line, false);
        }
    }
    scripts
}

fn without_comment(value: &str) -> &str {
    if value.starts_with(['"', '\'']) { value } else { value.split(" #").next().unwrap_or(value) }
}

/// True if `path` names a value that the author of an issue, a pull request or a comment chooses freely.
fn is_untrusted(path: &str) -> bool {
    regex!(r"(?x) ^github\.(?: head_ref | event\.(?:
              (?:issue|pull_request|discussion)\.(?:title|body)
            | (?:comment|review|review_comment)\.body
            | changes\.(?:title|body)\.from
            | pages\.\*\.(?:page_name|title)
            | pull_request\.head\.(?:ref|label|repo\.(?:default_branch|description|homepage))
            | (?:commits\.\*|(?:workflow_run\.)?head_commit)\.(?:message|(?:author|committer)\.(?:name|email))
            | workflow_run\.(?:head_branch|display_title|head_repository\.description|pull_requests\.\*\.head\.ref)
        ))$").is_match(path)
}

/// True if `path` names an object that contains untrusted values, which `toJSON` would write out.
fn holds_untrusted(path: &str) -> bool {
    regex!(r"^github(?:\.event(?:\.(?:issue|pull_request|discussion|comment|review|commits|head_commit|workflow_run))?)?$").is_match(path)
}

/// The functions that return only true or false, so that their arguments cannot reach the result.
const PREDICATES: &[&str] = &["contains", "startswith", "endswith"];
const COMPARISONS: &[&str] = &["==", "!=", "<", "<=", ">", ">=", "!"];

/// Returns the first value that an outsider wrote and that can reach the result of `expression`.
pub(super) fn source_in(expression: &str) -> Option<String> {
    let expression = expression.to_ascii_lowercase();
    let token = regex!(r"'[^']*'|[a-z_](?:[a-z0-9_.*-]|\['[a-z_]+'\]|\[[0-9*]+\])*|&&|\|\||[=!<>]=?|[(),]");
    let tokens: Vec<&str> = token.find_iter(&expression).map(|token| token.as_str()).collect();
    let mut calls = Vec::new();
    let mut open_predicates = 0;
    for (index, &token) in tokens.iter().enumerate() {
        let before = index.checked_sub(1).map_or("", |previous| tokens[previous]);
        let after = tokens.get(index + 1).copied().unwrap_or_default();
        if token == "(" {
            calls.push(before);
            open_predicates += usize::from(PREDICATES.contains(&before));
        } else if token == ")" {
            open_predicates -= usize::from(calls.pop().is_some_and(|call| PREDICATES.contains(&call)));
        } else if token.starts_with("github") {
            let path = regex!(r"\[[0-9*]+\]").replace_all(token, ".*").replace("['", ".").replace("']", "");
            let untrusted =
                is_untrusted(&path) || (calls.last() == Some(&"tojson") && holds_untrusted(&path));
            // `a && b` yields `a` only when it is empty, so an untrusted `a` cannot inject anything.
            let only_tested = after == "&&" || COMPARISONS.contains(&before) || COMPARISONS.contains(&after);
            if untrusted && !only_tested && open_predicates == 0 {
                return Some(path);
            }
        }
    }
    None
}
