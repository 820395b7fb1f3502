//! Reports the markers that git leaves in a file whose merge conflict nobody resolved.

use std::collections::HashSet;

use regex::regex;
use visor_change::ChangedFile;
use visor_findings::{Finding, Severity};
use visor_host::FileSource;

use super::has_extension;
use super::test_code::{is_fixture_path, is_test_path};

const OPENING: &str = "<<<<<<< ";
const CLOSING: &str = ">>>>>>> ";

/// Returns one finding for each conflict. A lone `=======` is ignored, because it also underlines headings.
pub(super) fn check(file: &ChangedFile, code: &dyn FileSource) -> Vec<Finding> {
    // Searching the patch is much cheaper than splitting it into lines.
    if !file.patch.text().is_some_and(|patch| patch.contains(OPENING) || patch.contains(CLOSING)) {
        return Vec::new();
    }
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
    if !findings.is_empty() && is_test_path(&file.path) {
        // A test of merging holds conflicts on purpose. A merge can leave one there too, so it is still reported.
        let is_fixture = is_fixture_path(&file.path);
        let strings = string_lines(file, &code.read_text(&file.path).unwrap_or_default());
        for conflict in findings.iter_mut().filter(|conflict| is_fixture || strings.contains(&conflict.line))
        {
            conflict.severity = Severity::Warning;
        }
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

/// Returns the numbers of the lines that start inside a string of several lines, or inside a here-document.
fn string_lines(file: &ChangedFile, source: &str) -> HashSet<u32> {
    let opening = regex!(r#"(?-u)"""|'{3}|`|R"\(|r\#"|"\\$|<<<?[-~]?\\?['"]?([A-Z][A-Z_]+)\b"#);
    let has_backtick_strings = has_extension(file, &["go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts"]);
    let mut lines = HashSet::new();
    let mut closing: Option<&str> = None;
    for (number, mut rest) in (1..).zip(source.lines()) {
        if closing.is_some() {
            lines.insert(number);
        }
        loop {
            if let Some(end) = closing {
                let Some((_, after)) = rest.split_once(end) else { break };
                (closing, rest) = (None, after);
            }
            let Some(start) = opening.captures(rest) else { break };
            rest = &rest[start.get_match().end()..];
            closing = match start.get_match().as_str() {
                "`" if !has_backtick_strings => None,
                "R\"(" => Some(")\""),
                "r#\"" => Some("\"#"),
                "\"\\" => Some("\""),
                quotes => Some(start.get(1).map_or(quotes, |label| label.as_str())),
            };
        }
    }
    lines
}
