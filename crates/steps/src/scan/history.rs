//! Reports the credentials that a commit of the branch, or the index, has and the change no longer shows.

use std::collections::{HashMap, HashSet};

use visor_change::{ChangeError, History, Revision};
use visor_findings::{Finding, Secret, Severity};

use super::secrets::{Leak, leaks_in_file};

/// The digits of a commit's id that a message shows.
const SHORT_ID: usize = 7;

/// Adds to `findings`, which are those of today's text. What was found before an error is kept.
pub(super) fn check(history: &History, findings: &mut Vec<Finding>) -> Result<(), ChangeError> {
    // A key that has since moved among the tests was no less exposed where it first was.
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
                // The branch did not leak what it merely kept or put back.
                let inherited = digests(&base.read(path).unwrap_or_default());
                found.extend(
                    leaks.into_iter().filter(|it| !inherited.contains(&it.digest)).map(|it| (path, it)),
                );
            }
        }
        if found.is_empty() {
            return Ok(());
        }
        // Nor did this commit leak what it moved from another file, or took from a merged branch.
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

/// It has no line, since the line that it was on now holds something else.
fn finding(revision: &Revision, path: &str, Leak { line, kind, severity, digest }: Leak) -> Finding {
    let name = kind.name;
    let place = if line == 0 { String::new() } else { format!(" on line {line}") };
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
    let advice =
        if severity == Severity::Info { "Make sure that it protects nothing real." } else { "Revoke it." };
    let found_in = Some(revision.commit.as_deref().unwrap_or("index").to_owned());
    Finding {
        category: "security".to_owned(),
        secret: Some(Secret { digest, found_in }),
        ..Finding::new(path, 0, kind.id, severity, format!("{what} {advice}"))
    }
}

fn finding_in_message(revision: &Revision, Leak { kind, severity, digest, .. }: Leak) -> Finding {
    let id = revision.commit.as_deref().and_then(|id| id.get(..SHORT_ID)).unwrap_or_default();
    let message = format!("The message of commit {id} holds this {}. Revoke it.", kind.name);
    Finding {
        category: "security".to_owned(),
        secret: Some(Secret { digest, found_in: revision.commit.clone() }),
        ..Finding::system(kind.id, severity, message)
    }
}
