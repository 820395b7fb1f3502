//! Reads ESLint's default layout, which many tools imitate: a file's path, then a row for each finding.

use regex::regex;

use super::labels::{Labelled, severity};
use super::text::{PrintedLines, ends_like_file, group, indent, number};
use super::{LintDiagnostic, eslint};
use crate::Severity;

struct StylishRow<'a> {
    start: (u32, u32),
    last_line: u32,
    severity: Severity,
    text: &'a str,
}

pub(super) fn read(printed: &mut PrintedLines) {
    // The line that may be the heading of the next row, and the file of the rows so far.
    let (mut heading, mut file) = (None, None);
    for at in 0..printed.lines.len() {
        let line = printed.lines[at].trim();
        let Some(row) = parse_row(printed.lines[at]) else {
            if !line.is_empty() {
                heading = may_be_heading(printed, at).then_some(at);
                // Rows below what may be an odd path, such as `my script`, stay unread. They must not go to
                // the file before.
                let follows_blank = at > 0 && printed.lines[at - 1].trim().is_empty();
                if heading.is_none()
                    && follows_blank
                    && indent(printed.lines[at]) == 0
                    && !line.contains("  ")
                {
                    file = None;
                }
            }
            continue;
        };
        let named = heading.map(|heading| path_in(printed.lines[heading])).or(file);
        // Only a row with a position is distinct enough to stand below something that may not be a path.
        let Some(path) = named.filter(|path| row.start.0 > 0 || ends_like_file(path)) else { continue };
        if let Some(heading) = heading.take() {
            printed.is_read[heading] = true;
        }
        file = Some(path);
        let (rule, message) = split_rule(row.text);
        let mut diagnostic =
            LintDiagnostic::new(path, row.start, rule, row.severity, message).until((row.last_line, 0));
        eslint::mark_unchecked(&mut diagnostic, message.starts_with("Parsing error"), row.start.1);
        printed.add(at, diagnostic);
    }
}

fn parse_row(line: &str) -> Option<StylishRow<'_>> {
    // TSLint and XO put the level before the position, and remark has rows without a position.
    let spellings = [
        regex!(
            r"^\s*(?<line>[0-9]+)(?::(?<column>[0-9]+))?(?:-(?<last>[0-9]+):[0-9]+)?(?<gap>\s+)(?<level>\S+)\s+"
        ),
        regex!(r"^\s*(?<level>[^\s:]+):?\s+(?<line>[0-9]+):(?<column>[0-9]+)\s+"),
        regex!(r"^\s+(?<level>error|warning|info|[✖⚠ℹ])\s+"),
    ];
    spellings.iter().find_map(|spelling| {
        let found = spelling.captures(line)?;
        let text = line[found.get_match().end()..].trim_end();
        // Summaries start much the same: `1 error and 2 warnings`, `⚠ 3 problems`.
        let is_summary = found.name("column").is_none()
            && (group(&found, "gap").len() == 1 || text.starts_with(|c: char| c.is_ascii_digit()));
        let severity =
            severity(group(&found, "level").trim_end_matches('\u{fe0f}')).filter(|_| !is_summary)?;
        let start = (number(&found, "line"), number(&found, "column"));
        Some(StylishRow { start, last_line: number(&found, "last"), severity, text })
    })
}

/// True if the line may be a path, and is not a banner or part of a message of several lines.
fn may_be_heading(printed: &PrintedLines, at: usize) -> bool {
    let (line, path) = (printed.lines[at], path_in(printed.lines[at]));
    let follows_row = at > 0 && printed.is_read[at - 1];
    if ends_like_file(path) && !path.contains(' ') {
        return !follows_row || indent(line) <= 2;
    }
    // The last line of such a message has the rule in a column of its own.
    indent(line) <= 1 && !path.contains("  ") && (ends_like_file(path) || !path.contains(' '))
}

/// TSLint and XO add the position of the first finding to the path, for terminals to link to.
fn path_in(heading: &str) -> &str {
    let heading = heading.trim();
    regex!(r":[0-9]+:[0-9]+$|:$").find(heading).map_or(heading, |position| &heading[..position.start()])
}

fn split_rule(text: &str) -> (&str, &str) {
    let spellings = [
        // remark names the plugin after the rule.
        regex!(r"^(?<message>.+?)\s+(?<rule>\S+)\s+(?:remark|retext|rehype)-[a-z-]+$"),
        // TSLint and Spectral put the rule first.
        regex!(r"^(?<rule>[a-z@][a-z0-9_/-]*)\s\s+(?<message>\S+ \S.*)$"),
        regex!(r"^(?<message>.+?)\s\s+(?<rule>[A-Za-z@][!-~]*)$"),
    ];
    let labels = Labelled::rule_of(text);
    let found = spellings.iter().find_map(|spelling| spelling.captures(text));
    found.map_or((labels.rule, labels.text), |found| (group(&found, "rule"), group(&found, "message")))
}
