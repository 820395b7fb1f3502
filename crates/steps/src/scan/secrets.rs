//! Reports credentials, without quoting them.

use std::collections::HashSet;

use visor_change::{ChangedFile, Hunk, LineKind};
use visor_findings::{Finding, LeakedSecret, Severity};
use visor_host::credentials::{self, CredentialKind, CredentialMatch};

use super::security_finding;

/// If a private key's path or variable name has one of these words, the key is taken to be for tests.
const TEST_WORDS: &[&str] =
    &["test", "tests", "testdata", "testing", "spec", "fixture", "fixtures", "example", "examples", "sample"];
/// The start of a Rust test module. Everything after it in the file counts as test code.
const RUST_TESTS: &str = "\nmod test";
/// How far before a credential its variable's name is looked for.
const MAX_NAME_BYTES: usize = 80;
/// Firebase's settings ship inside apps, so their API keys are public by design.
const FIREBASE_FILES: &[&str] =
    &["google-services.json", "GoogleService-Info.plist", "firebase_options.dart"];

pub(super) struct Leak {
    /// `None` if the credential is in binary data.
    pub line: Option<u32>,
    pub kind: &'static CredentialKind,
    pub severity: Severity,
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
        let tests_start = text.find(RUST_TESTS);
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
    let tests_start = if hunk.header.contains("@@ mod test") { Some(0) } else { text.find(RUST_TESTS) };
    let on_added_line = |credential: CredentialMatch| {
        let range = &credential.range;
        let (line, bytes) = added.get(added.partition_point(|(_, bytes)| bytes.end <= range.start))?;
        if bytes.start < range.end { leak(path, &text, tests_start, &credential, *line) } else { None }
    };
    credentials::find(&text).into_iter().filter_map(on_added_line).collect()
}

/// Rates a credential. A private key among tests is only `info`, since anyone can generate one. A token is
/// critical anywhere, because a real service issued it.
fn leak(
    path: &str,
    text: &str,
    tests_start: Option<usize>,
    credential: &CredentialMatch,
    line: u32,
) -> Option<Leak> {
    let (kind, start) = (credential.kind, credential.range.start);
    if kind.id == "google-api-key" && FIREBASE_FILES.iter().any(|name| path.ends_with(name)) {
        return None;
    }
    let before = &text[text.ceil_char_boundary(start.saturating_sub(MAX_NAME_BYTES))..start];
    let is_for_tests = has_test_word(path)
        || tests_start.is_some_and(|tests| tests < start)
        || before.rsplit('\n').next().is_some_and(has_test_word);
    let severity = if kind.id == "private-key" && is_for_tests { Severity::Info } else { Severity::Critical };
    Some(Leak { line: Some(line), kind, severity, digest: credential.digest(text) })
}

fn has_test_word(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| TEST_WORDS.iter().any(|test| word.eq_ignore_ascii_case(test)))
}

fn finding(file: &ChangedFile, Leak { line, kind, severity, digest }: Leak) -> Finding {
    let (message, advice) = match severity {
        Severity::Info => (
            "This private key is committed among tests or examples.".to_owned(),
            "Make sure that it protects nothing real.",
        ),
        _ => (
            format!("This {} is exposed to everyone who can read the repository.", kind.name),
            "Revoke it, since it stays in the history once pushed. Read the new one from the environment \
             or a secret store.",
        ),
    };
    let secret = Some(LeakedSecret { digest, found_in: None });
    Finding { secret, ..security_finding(file, line.unwrap_or(0), (kind.id, severity), message, advice) }
}
