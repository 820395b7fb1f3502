//! Reports credentials that are gone from the files, but remain in the branch's commits or in git's index.

use std::collections::{HashMap, HashSet};

use visor_change::{ChangeError, History, Revision};
use visor_findings::{Finding, LeakedSecret, Severity};

use super::secrets::{Leak, leaks_in_file};

const SHORT_ID: usize = 7;

/// Adds the credentials in `history` that are not among `findings` yet. Those found before an error are kept.
pub(super) fn check(history: &History, findings: &mut Vec<Finding>) -> Result<(), ChangeError> {
    // The highest severity reported for each credential. A key that was later moved into the tests is
    // reported again for its earlier, more serious place.
    let mut reported: HashMap<String, Severity> = HashMap::new();
    for finding in findings.iter() {
        if let Some(secret) = &finding.secret {
            let gravest = reported.entry(secret.digest.clone()).or_insert(finding.severity);
            *gravest = finding.severity.max(*gravest);
        }
    }
    let base = history.base_files()?;
    history.for_each(|revision| {
        for leak in leaks_in_file("", &revision.message) {
            if is_unreported(&leak, &reported) {
                reported.insert(leak.digest.clone(), leak.severity);
                findings.push(finding_in_message(revision, leak));
            }
        }
        let mut found = Vec::new();
        for file in revision.written() {
            let (path, content) = file?;
            let mut leaks = leaks_in_file(path, &content);
            leaks.retain(|leak| is_unreported(leak, &reported));
            if !leaks.is_empty() {
                // A credential that the base already has in this file was not leaked by the branch.
                let inherited = digests(&base.read(path).unwrap_or_default());
                leaks.retain(|leak| !inherited.contains(&leak.digest));
                found.extend(leaks.into_iter().map(|leak| (path, leak)));
            }
        }
        if found.is_empty() {
            return Ok(());
        }
        // A credential that this commit only moved from another file, or merged in, was not leaked by it.
        let mut older = HashSet::new();
        for content in revision.replaced() {
            older.extend(digests(&content?));
        }
        for (path, leak) in found {
            if !older.contains(&leak.digest) && is_unreported(&leak, &reported) {
                reported.insert(leak.digest.clone(), leak.severity);
                findings.push(finding(revision, path, leak));
            }
        }
        Ok(())
    })
}

fn is_unreported(leak: &Leak, reported: &HashMap<String, Severity>) -> bool {
    reported.get(&leak.digest).is_none_or(|gravest| *gravest < leak.severity)
}

fn digests(content: &[u8]) -> HashSet<String> {
    leaks_in_file("", content).into_iter().map(|leak| leak.digest).collect()
}

/// Makes the finding for a credential in an earlier version of `path`. It has no line, because the file has
/// changed since.
fn finding(revision: &Revision, path: &str, Leak { line, kind, severity, digest, .. }: Leak) -> Finding {
    let name = kind.name;
    let place = line.map(|line| format!(" on line {line}")).unwrap_or_default();
    let what = match &revision.commit {
        Some(id) => format!(
            "Commit {} added this {name}{place}. It was removed later, but stays in the history.",
            &id[..SHORT_ID]
        ),
        None => format!(
            "This {name} is staged{place}. It is gone from the file, but the next commit takes it \
             from the index unless you stage the file again."
        ),
    };
    let advice = if severity == Severity::Critical {
        "Revoke it."
    } else {
        "Make sure that it protects nothing real."
    };
    let finding = Finding::new(path, 0, kind.id, severity, format!("{what} {advice}"));
    with_secret(finding, digest, Some(revision.commit.as_deref().unwrap_or("index").to_owned()))
}

fn finding_in_message(revision: &Revision, Leak { kind, severity, digest, .. }: Leak) -> Finding {
    let id = revision.commit.as_deref().and_then(|id| id.get(..SHORT_ID)).unwrap_or_default();
    let message = format!("The message of commit {id} holds this {}. Revoke it.", kind.name);
    with_secret(Finding::system(kind.id, severity, message), digest, revision.commit.clone())
}

fn with_secret(finding: Finding, digest: String, found_in: Option<String>) -> Finding {
    Finding { category: "security".to_owned(), secret: Some(LeakedSecret { digest, found_in }), ..finding }
}
