//! Reads lines of the form `file:line:column: message` out of whatever a compiler or a linter prints.

use regex::regex;

use super::labels::{Labelled, severity};
use super::text::{EntryIndent, PrintedLines, ends_like_file, group, indent, number};
use super::{LintDiagnostic, Unchecked};
use crate::Severity;

struct GccEntry<'a> {
    file: &'a str,
    start: (u32, u32),
    last_line: u32,
    labels: Labelled<'a>,
    /// GCC indents the text of the steps that led to an error, such as `required from here`.
    is_text_indented: bool,
}

pub(super) fn read(printed: &mut PrintedLines) {
    let mut nesting = EntryIndent::default();
    for at in 0..printed.lines.len() {
        let line = printed.lines[at];
        let is_detail = nesting.is_detail(line);
        let before = Labelled::before_path(line.trim());
        // Maven writes a position as `A.java:[2,11]`, and GHC and HLint a range as `A.hs:(2,1)-(3,9)`.
        let rest = regex!(r"^([^\[]+):\[([0-9]+),([0-9]+)\]").replace(before.text, "$1:$2:$3:");
        let rest =
            regex!(r"^([^(]+):\(([0-9]+),([0-9]+)\)-\(([0-9]+),([0-9]+)\)").replace(&rest, "$1:$2:$3-$4:$5");
        let Some(entry) = parse_entry(&rest).or_else(|| about_whole_file(before)) else { continue };
        let Labelled { level, rule, mut text } = entry.labels;
        let level = if level.is_empty() { before.level } else { level }.to_ascii_lowercase();
        let rule = if rule.is_empty() { before.rule } else { rule };
        let is_labelled = !level.is_empty() || !rule.is_empty();
        // An indented line may be a frame of a stack trace, or a place that the entry above refers to.
        let is_aside = (is_detail && severity(&level) < Some(Severity::Warning))
            || (indent(line) > 0 && !is_labelled && !is_plain_path(entry.file));
        if is_aside || printed.is_excerpt(at) {
            continue;
        }
        if entry.is_text_indented && !is_labelled {
            printed.is_read[at] = true;
            continue;
        }
        nesting.start(line);
        // A note explains the entry before it, unless it has a rule of its own, as ShellCheck's do.
        if level == "note" && rule.is_empty() && printed.add_note(at, text) {
            continue;
        }
        // GHC and pydocstyle put the message on the next line.
        let below = printed.lines.get(at + 1).filter(|next| indent(next) > indent(line)).map(|it| it.trim());
        let below = Labelled::rule_of(below.unwrap_or_default());
        let is_below = text.is_empty() || (!is_labelled && text.ends_with(':') && !below.rule.is_empty());
        let rule = if is_below && rule.is_empty() { below.rule } else { rule };
        if is_below {
            text = below.text;
        }
        // `go vet` puts its name only before a compiler's error.
        let does_not_compile = line.starts_with("vet: ");
        // Pylint's codes start with the level, while the `E` of Flake8's shorter ones is about style.
        let is_error = does_not_compile || regex!("^[EF][0-9]{4}$").is_match(rule);
        let usual = if is_error { Severity::Error } else { Severity::Warning };
        let severity = severity(&level).unwrap_or(usual);
        let mut diagnostic =
            LintDiagnostic::new(entry.file, entry.start, rule, severity, text).until((entry.last_line, 0));
        if level.starts_with("fatal") {
            diagnostic.unchecked = Unchecked::Rest;
        } else if does_not_compile {
            diagnostic.unchecked = Unchecked::Folder;
        }
        printed.add(at, diagnostic);
    }
}

fn parse_entry(line: &str) -> Option<GccEntry<'_>> {
    let place = regex!(
        r"(?x)^(?:vet:\x20|hadolint:)?
        (?<file>(?:file://)?(?:/?[A-Za-z]:[\\/])?[^:\s][^:]*):(?<line>[0-9]+)(?:(?<mark>[:.])(?<column>[0-9]+))?
        (?:[:-](?<last>[0-9]+)[:.][0-9]+ | -(?<until>[0-9]+))?
        (?<colon>:?)(?<gap>\s*)(?:-\x20)?"
    );
    let found = place.captures(line)?;
    let (file, text) = (group(&found, "file"), &line[found.get_match().end()..]);
    // `In file included from a.h:3`, times such as `12:30:05` and Ruby's stack frames only look like findings.
    let not_a_file = regex!(r"^In file included from |(?:^|[ \[]|[0-9]T)[0-9]{1,2}$");
    // So do Python's warnings about the linter's own code.
    let is_about_tool = file.contains("/lib/python") && regex!("^[A-Z][A-Za-z]+Warning: ").is_match(text);
    if text.is_empty() || is_about_tool || not_a_file.is_match(file) || regex!("^in [`']").is_match(text) {
        return None;
    }
    let labels = Labelled::around_message(text);
    let (has_colon, gap, mark) = (!found["colon"].is_empty(), found["gap"].len(), group(&found, "mark"));
    // The less punctuation a line has, the more its start must look like a path.
    let is_sentence =
        file.contains(' ') && !ends_like_file(file) && !file.contains('/') && labels.text == text;
    let is_usual = gap > 0 && (mark == ":" || (has_colon && mark.is_empty() && !is_sentence));
    let is_terse = (has_colon || (gap > 0 && mark.is_empty()))
        && (is_plain_path(file) || (ends_like_file(file) && labels.text != text));
    if !is_usual && !is_terse {
        return None;
    }
    // In `3-5` the second number is a line, and in `3:1-5` a column.
    let last = if mark.is_empty() { number(&found, "until") } else { number(&found, "last") };
    let start = (number(&found, "line"), number(&found, "column"));
    Some(GccEntry { file, start, last_line: last, labels, is_text_indented: gap > 2 })
}

/// Reads an entry without a line, as in sbt's `[error] src/A.scala: File is too long`.
fn about_whole_file(before: Labelled<'_>) -> Option<GccEntry<'_>> {
    let (file, text) = before.text.split_once(": ")?;
    // Without a folder it may be a Java class or a program, and Maven's `[ERROR]` is about the build.
    let is_entry = matches!(before.level, "error" | "warn") && file.contains('/') && is_plain_path(file);
    let labels = Labelled { text, ..Labelled::default() };
    is_entry.then_some(GccEntry { file, start: (0, 0), last_line: 0, labels, is_text_indented: false })
}

fn is_plain_path(text: &str) -> bool {
    ends_like_file(text)
        && !text.contains([' ', '\t', '"', '\'', '='])
        && !regex!(r"^\[[^\]]*$").is_match(text)
}
