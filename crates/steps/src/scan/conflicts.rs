//! Reports the markers that git leaves in a file whose merge conflict nobody resolved.

use std::collections::HashSet;

use visor_change::ChangedFile;
use visor_findings::{Finding, Severity};
use visor_host::FileSource;

use super::has_extension;

const OPENING: &str = "<<<<<<< ";
const CLOSING: &str = ">>>>>>> ";

/// Returns one finding for each conflict. A lone `=======` is ignored, because it also underlines headings.
pub(super) fn check(file: &ChangedFile, code: &dyn FileSource) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    let (mut open, mut quoted) = (false, false);
    for (number, text) in file.added_lines() {
        match findings.last_mut() {
            Some(conflict) if open && is_marker(text, CLOSING) => {
                conflict.end_line = Some(number);
                open = false;
            }
            // Git puts a marker at the start of a line. One further in is a quoted example, such as a string
            // in a test.
            _ if text.contains(OPENING) && !text.starts_with(OPENING) => quoted = !text.contains(CLOSING),
            _ if quoted && is_marker(text, CLOSING) => quoted = false,
            _ if is_marker(text, OPENING) || is_marker(text, CLOSING) => {
                open = text.starts_with(OPENING);
                let message = "A merge conflict was left unresolved here.";
                findings.push(Finding {
                    suggestion: Some("Keep the right lines and delete the markers.".to_owned()),
                    ..Finding::new(&file.path, number, "merge-conflict", Severity::Error, message)
                });
            }
            _ => {}
        }
    }
    if !findings.is_empty() && has_extension(file, &["md", "mdx", "markdown"]) {
        // Markers in a fenced block are examples. If the file cannot be read, all markers are reported.
        let examples = fenced_lines(&code.read_text(&file.path).unwrap_or_default());
        findings.retain(|conflict| !examples.contains(&conflict.line));
    }
    findings
}

/// True if `line` is `marker` followed by a label, as git writes it. A decorative row of `<` or `>` is not.
fn is_marker(line: &str, marker: &str) -> bool {
    line.strip_prefix(marker).is_some_and(|label| {
        label.starts_with(|c: char| !c.is_whitespace()) && !label.contains("<<<") && !label.contains(">>>")
    })
}

/// Returns the numbers of the lines that are inside fenced code blocks.
fn fenced_lines(markdown: &str) -> HashSet<u32> {
    let (mut lines, mut is_fenced) = (HashSet::new(), false);
    for (number, line) in (1..).zip(markdown.lines()) {
        is_fenced ^= ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
        if is_fenced {
            lines.insert(number);
        }
    }
    lines
}
