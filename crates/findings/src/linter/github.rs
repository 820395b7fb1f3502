//! Reads the workflow commands of GitHub Actions: `::error file=a.py,line=3,title=F401::message`.

use std::collections::{HashMap, HashSet};

use regex::{Captures, regex};

use super::LintDiagnostic;
use super::labels::{Labelled, severity};
use super::text::{PrintedLines, group, number};

pub(super) fn read(printed: &mut PrintedLines) {
    for at in 0..printed.lines.len() {
        let command = regex!(r"^\s*::(?<name>[A-Za-z-]+)(?:\s(?<properties>.*?))?::(?<message>.*)");
        let Some(found) = command.captures(printed.lines[at]) else { continue };
        // A notice about no file is the tool's own news, such as a deprecation.
        let is_finding = match found["name"].to_ascii_lowercase().as_str() {
            "error" | "warning" => true,
            "notice" => group(&found, "properties").to_ascii_lowercase().contains("file="),
            _ => false,
        };
        if !is_finding {
            printed.is_read[at] = true;
        } else if let Some(diagnostic) = diagnostic(&found) {
            printed.add(at, diagnostic);
        }
    }
    skip_repeats(printed);
}

/// Returns `None` if a position is not a number.
fn diagnostic(command: &Captures) -> Option<LintDiagnostic> {
    let pairs = group(command, "properties").split(',').filter_map(|pair| pair.split_once('='));
    let properties: HashMap<_, _> = pairs
        .map(|(key, value)| (key.trim().to_ascii_lowercase(), unescape(value.trim(), "\r\n%:,")))
        .collect();
    let text = |key: &str| properties.get(key).map_or("", String::as_str);
    let position = |key: &str| if text(key).is_empty() { Some(0) } else { text(key).parse::<u32>().ok() };
    let (line, last_line) = (position("line")?, position("endline")?);
    let start = (if line == 0 { last_line } else { line }, position("col")?.max(position("column")?));

    let message = unescape(&command["message"], "\r\n%").replace("\r\n", "\n");
    // Ruff and yamllint repeat the place in the message.
    let repeated = regex!(r"^(?:\S.*?:)??(?<line>[0-9]+):[0-9]+:? ").captures(&message);
    let repeated = repeated.filter(|found| number(found, "line") == start.0);
    let message = message[repeated.map_or(0, |found| found.get_match().end())..].trim();
    // Ruff adds advice, and stylelint a link to the rule.
    let advice = regex!(r"\n +help: (.+)$| - (https://\S+)$").captures(message);
    let message = advice.as_ref().map_or(message, |found| &message[..found.get_match().start()]);
    let (rule, message) = rule_and_message(text("title"), message);
    let mut diagnostic =
        LintDiagnostic::new(text("file"), start, rule, severity(&command["name"])?, &message);
    diagnostic.finding.suggestion = advice.and_then(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned()));
    Some(diagnostic.until((last_line, 0)))
}

/// A title is the rule, a tool and its rule as in `Ruff (F401)`, or a heading for the message.
fn rule_and_message<'a>(title: &'a str, message: &'a str) -> (&'a str, String) {
    let labels = Labelled::rule_of(message);
    let named = regex!(r"^\S+ \((\S+)\)$|^(\S+)$").captures(title);
    match named.and_then(|found| found.get(1).or(found.get(2))).map(|rule| rule.as_str()) {
        Some(rule) if rule == labels.rule => (rule, labels.text.to_owned()),
        Some(rule) => (rule, message.to_owned()),
        None if labels.text.is_empty() => (labels.rule, title.to_owned()),
        None if labels.text.contains(title) => (labels.rule, labels.text.to_owned()),
        None => (labels.rule, format!("{title}: {}", labels.text)),
    }
}

/// Decodes the escapes, such as `%0A`, that stand for one of the characters in `escaped`.
fn unescape(text: &str, escaped: &str) -> String {
    let decode = |found: &Captures| {
        let decoded = u8::from_str_radix(&found[1], 16).ok().map(char::from);
        decoded.filter(|it| escaped.contains(*it)).map_or_else(|| found[0].to_owned(), String::from)
    };
    regex!("%([0-9A-Fa-f]{2})").replace_all(text, decode).into_owned()
}

/// Marks the lines that name the place of an annotation, as some tools also print each finding for people.
fn skip_repeats(printed: &mut PrintedLines) {
    let name = |path: &str| path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned();
    let places: HashSet<_> =
        printed.diagnostics.iter().map(|it| (name(&it.finding.file), it.finding.line)).collect();
    for (line, is_read) in printed.lines.iter().zip(&mut printed.is_read) {
        let place = regex!(r"(?<file>[^\s:(]+)[:(](?<line>[0-9]+)").captures(line);
        *is_read |= !line.trim_start().starts_with("::")
            && place.is_some_and(|it| places.contains(&(name(&it["file"]), number(&it, "line"))));
    }
}
