//! Reads Microsoft's `file(line,column): error CODE: message`, as `tsc`, `dotnet`, MSBuild and `cl` print it.

use regex::{Captures, regex};

use super::labels::severity;
use super::text::{PrintedLines, ends_like_file, group, indent, number};
use super::{LintDiagnostic, Unchecked};
use crate::Severity;

pub(super) fn read(printed: &mut PrintedLines) {
    let mut last_indent = None;
    for at in 0..printed.lines.len() {
        let line = printed.lines[at];
        // A parallel build numbers its lines, and MSBuild adds the project that it was building.
        let bare =
            regex!(r"^\s*(?:[0-9]+(?::[0-9]+)?>)?\s*| \[[^\[\]]+\.(?:[a-z]*proj|sln)(?:::[^\]]*)?\]\s*$")
                .replace_all(line, "");
        let Some(found) = parse_entry(bare.trim_end()).filter(|_| !printed.is_excerpt(at)) else {
            // `tsc` gives the reasons for an error in indented lines right below it.
            last_indent = last_indent.filter(|&entry| indent(line) > entry && !line.trim().is_empty());
            if last_indent.is_some() && !regex!(r"\.[a-z]+[:(][0-9]|^\s+[0-9]+:[0-9]").is_match(line) {
                printed.add_note(at, line.trim());
            }
            continue;
        };
        let rule = group(&found, "rule");
        last_indent = rule.starts_with("TS").then(|| indent(line));
        let is_note = group(&found, "level") == "note" && rule.is_empty();
        if !is_note || !printed.add_note(at, group(&found, "text")) {
            printed.add(at, diagnostic(&found));
        }
    }
}

fn parse_entry(line: &str) -> Option<Captures<'_>> {
    let entry = regex!(
        r"(?x)^(?:
            (?<file>\S.*?)
            (?: \((?<line>[0-9]+)(?:-(?<until>[0-9]+))?
                (?:,\x20?(?<column>[0-9]+)(?:-[0-9]+|,\x20?(?<last>[0-9]+),\x20?[0-9]+)?)?\)\x20?:
              # `tsc --pretty`
              | :(?<pretty_line>[0-9]+):(?<pretty_column>[0-9]+)\x20- )\x20*
          | (?<origin>(?:[A-Za-z]:)?[^:\s][^:]*?)\x20?:\x20+(?:Command\x20line\x20)?
        )?
        (?<level>(?i-u:fatal\x20error|error|warning|info|note|message))
        (?:\x20+(?<rule>[A-Za-z][!-9;-~]*))?\x20?:\x20*(?<text>.*)"
    );
    // Without a position, only a code tells an entry from any other program's `warning: …`.
    let has_code = |found: &Captures| regex!("^[A-Z]+[0-9]+$").is_match(group(found, "rule"));
    entry.captures(line).filter(|found| found.name("file").is_some() || has_code(found))
}

fn diagnostic(found: &Captures) -> LintDiagnostic {
    // The origin of an entry without a position is a file, or a tool such as `CSC` or `LINK`.
    let origin = Some(group(found, "origin")).filter(|origin| ends_like_file(origin));
    let file = origin.unwrap_or(group(found, "file"));
    let either = |one, other| number(found, one).max(number(found, other));
    let (level, rule) = (group(found, "level"), group(found, "rule"));
    let start = (either("line", "pretty_line"), either("column", "pretty_column"));
    let severity = severity(level).unwrap_or(Severity::Info);
    let mut diagnostic = LintDiagnostic::new(file, start, rule, severity, group(found, "text"))
        .until((either("until", "last"), 0));
    // The compiler does not look at the code if the build, a package or `tsconfig.json` is broken.
    let is_about_build = start.0 == 0
        || regex!("^(?:MSB|NU|NETSDK)[0-9]").is_match(rule)
        || (rule.starts_with("TS") && regex!(r"[tj]sconfig[^/\\]*\.json$").is_match(file));
    if level.eq_ignore_ascii_case("fatal error") || (severity == Severity::Error && is_about_build) {
        diagnostic.unchecked = Unchecked::Rest;
    }
    diagnostic
}
