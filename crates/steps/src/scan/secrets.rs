//! Reports credentials, without quoting them.

mod excerpt;
mod lookalikes;
mod public;
mod rating;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use regex::regex;
use visor_change::{ChangedFile, Hunk, LineKind};
use visor_findings::{Finding, LeakedSecret, Severity};
use visor_host::credentials::{self, CredentialKind, CredentialMatch};

use super::security_finding;
use rating::Rating;

pub(super) struct Leak {
    /// `None` if the credential is in binary data.
    pub line: Option<u32>,
    pub kind: &'static CredentialKind,
    pub severity: Severity,
    reason: &'static str,
    pub digest: String,
}

/// Reports the credentials on the file's added lines.
pub(super) fn check(file: &ChangedFile) -> Vec<Finding> {
    let mut leaks: Vec<_> = file.hunks().iter().flat_map(|hunk| leaks_in_hunk(&file.path, hunk)).collect();
    leaks.dedup_by(|a, b| (a.line, &a.digest) == (b.line, &b.digest));
    leaks.into_iter().map(|leak| finding(file, leak)).collect()
}

/// Reports the credentials anywhere in a file that has no textual patch. The findings get no line number, so
/// that no report quotes the credential in an encoding that redaction would miss.
pub(super) fn check_whole(file: &ChangedFile, content: &[u8]) -> Vec<Finding> {
    let mut seen = HashSet::new();
    let leaks =
        leaks_in_file(&file.path, content).into_iter().filter(|leak| seen.insert(leak.digest.clone()));
    leaks.map(|leak| finding(file, Leak { line: None, ..leak })).collect()
}

/// Returns the credentials in `content`, whether it is text or binary data.
pub(super) fn leaks_in_file(path: &str, content: &[u8]) -> Vec<Leak> {
    let search = |text: &str| {
        let tests_start = test_module_start(path, text);
        let (mut line, mut counted) = (1, 0);
        let with_line = |credential: CredentialMatch| {
            line += text[counted..credential.range.start].matches('\n').count() as u32;
            counted = credential.range.start;
            leak(path, text, tests_start, &credential, line)
        };
        credentials::find(text).into_iter().filter_map(with_line).collect::<Vec<_>>()
    };
    if visor_host::is_binary(content) {
        let found = search(&visor_host::printable_text(content, credentials::SHORTEST_CREDENTIAL));
        return found.into_iter().map(|leak| Leak { line: None, ..leak }).collect();
    }
    let text = visor_host::text(content);
    let found = search(&text);
    // UTF-16 without a byte order mark reads as ASCII with a NUL beside each letter.
    if found.is_empty() && text.contains('\0') { search(&text.replace('\0', "")) } else { found }
}

/// Returns the credentials on the hunk's added lines. Context lines are searched too, because a private key's
/// new body may sit under its unchanged header.
fn leaks_in_hunk(path: &str, hunk: &Hunk) -> Vec<Leak> {
    let mut text = String::new();
    let mut added = Vec::new();
    for (number, line) in hunk.lines.iter().filter_map(|line| Some((line.new?, line))) {
        if line.kind == LineKind::Added {
            added.push((number, text.len()..text.len() + line.text.len()));
        }
        text.extend([line.text, "\n"]);
    }
    let tests_start =
        test_module_start(path, hunk.header).map(|_| 0).or_else(|| test_module_start(path, &text));
    let on_added_line = |credential: CredentialMatch| {
        let range = &credential.range;
        let (line, bytes) = added.get(added.partition_point(|(_, bytes)| bytes.end <= range.start))?;
        if bytes.start < range.end { leak(path, &text, tests_start, &credential, *line) } else { None }
    };
    credentials::find(&text).into_iter().filter_map(on_added_line).collect()
}

/// Returns where a Rust file's module of tests starts. By custom it is the last thing in the file.
fn test_module_start(path: &str, text: &str) -> Option<usize> {
    if !path.ends_with(".rs") {
        return None;
    }
    let start = regex!(
        r"(?m-u)(?:^|@@ )(?:mod (?:tests?|tests?_\w+|\w+_tests?)|#\[cfg\(test\)\]\s*(?:pub[a-z()]* )?mod \w+) \{"
    );
    start.find(text).map(|module| module.start())
}

fn leak(
    path: &str,
    text: &str,
    tests_start: Option<usize>,
    credential: &CredentialMatch,
    line: u32,
) -> Option<Leak> {
    let in_test_module = tests_start.is_some_and(|start| start < credential.range.start);
    let Rating { severity, reason } = rating::rate(path, text, credential, in_test_module)?;
    Some(Leak { line: Some(line), kind: credential.kind, severity, reason, digest: credential.digest(text) })
}

fn finding(file: &ChangedFile, Leak { line, kind, severity, reason, digest }: Leak) -> Finding {
    let message = format!("This {} {reason}.", kind.name);
    let advice = if severity == Severity::Critical {
        "Revoke it, since it stays in the history once pushed. Read the new one from the environment or a secret \
         store."
    } else {
        "Make sure that it protects nothing real."
    };
    let secret = Some(LeakedSecret { digest, found_in: None });
    Finding { secret, ..security_finding(file, line.unwrap_or(0), (kind.id, severity), message, advice) }
}
