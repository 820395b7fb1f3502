//! Rewrites a block of `failure_conditions` as a `fail_if`, keeping its comments.

use std::ops::Range;

use serde_json::Value;

use super::{
    KeepReason, YamlEdit,
    outline::{NodeKind, YamlEntry, YamlNode},
};
use crate::{FailureCondition, Object, Severity, parse_yaml, read};

const KEYS: [&str; 4] = ["condition", "message", "severity", "halt_execution"];

/// Returns the edits that turn the value of a `failure_conditions` entry into the value of a `fail_if`.
pub(super) fn as_fail_if(text: &str, block: YamlEntry<'_>) -> Result<Vec<YamlEdit>, KeepReason> {
    let nodes = block.value.descendants();
    if nodes.iter().any(|node| node.has_anchor || matches!(node.kind, NodeKind::Alias(_))) {
        return Err(KeepReason::HasAnchor);
    }
    let entry = match block.value.entries()[..] {
        [only] => only,
        [] => return Err(KeepReason::NoCondition),
        _ => return Err(KeepReason::SeveralConditions),
    };
    let condition = read_condition(text, entry)?;
    let code = entry.value.named("condition").next().map_or(entry.value, |code| code.value);
    let written = &text[code.range.clone()];

    // If possible, the condition is copied as it is written, with its YAML quotes.
    let (value, end) = if message(&condition).is_none() && stands_alone(written, &condition.condition) {
        (written.into(), block.value.range.end)
    } else {
        format_scalar(text, block, &fail_if_text(&condition))
    };
    let replaced = block.key.range.end..end;
    let start = block.key.range.start;
    let moved =
        YamlEdit { range: start..start, text: lines_before(text, start, &comments(text, &replaced, &nodes)) };
    Ok(vec![moved, YamlEdit { range: replaced, text: format!(": {value}") }])
}

/// Returns `condition` as the code of a `fail_if`. Its message becomes a `//` comment on the first line.
pub(super) fn fail_if_text(condition: &FailureCondition) -> String {
    let comment = message(condition).map(|message| format!("// {message}\n"));
    comment.unwrap_or_default() + condition.condition.trim()
}

fn message(condition: &FailureCondition) -> Option<&str> {
    condition.message.as_deref().map(str::trim).filter(|message| !message.is_empty())
}

/// Reads one entry of `failure_conditions`, and refuses it if it says anything that `fail_if` cannot.
fn read_condition(text: &str, entry: YamlEntry<'_>) -> Result<FailureCondition, KeepReason> {
    let name = entry.name().to_owned();
    let fields = entry.value.entries();
    if let Some(unknown) = fields.iter().find(|field| !KEYS.contains(&field.name())) {
        return Err(KeepReason::UnknownKey { condition: name, key: unknown.name().into() });
    }
    let scalar = |node: &YamlNode| match node.text() {
        Some("") | None => Value::Null,
        Some(_) if matches!(&text[node.range.clone()], "~" | "null") => Value::Null,
        Some(word @ ("true" | "false")) => (word == "true").into(),
        Some(other) => other.into(),
    };
    let fields: Object = fields.iter().map(|field| (field.name().into(), scalar(field.value))).collect();
    let written = if fields.is_empty() { scalar(entry.value) } else { fields.into() };
    match read::value::<FailureCondition>(&written) {
        Err(_) => Err(KeepReason::InvalidCondition(name)),
        Ok(read) if read.severity < Severity::Error => {
            Err(KeepReason::LowSeverity { condition: name, severity: read.severity.as_str() })
        }
        Ok(read) if read.halt_execution => Err(KeepReason::HaltsRun(name)),
        Ok(read) if message(&read).is_some_and(|it| it.contains(needs_escape)) => {
            Err(KeepReason::MultilineMessage(name))
        }
        Ok(read) => Ok(read),
    }
}

fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

/// True if the YAML text `written` is one line, and still parses to `value` when it is put after another key.
fn stands_alone(written: &str, value: &str) -> bool {
    !written.contains(['\r', '\n'])
        && parse_yaml(&format!("key: {written}")).is_ok_and(|it| it["key"] == value)
}

/// Collects the YAML comments in a part of the text. A `#` inside one of the scalars in `nodes` is no
/// comment.
fn comments<'a>(text: &'a str, part: &Range<usize>, nodes: &[&YamlNode]) -> Vec<&'a str> {
    let scalars = nodes.iter().filter(|node| node.text().is_some()).map(|node| node.range.clone());
    let (mut gaps, mut from) = (Vec::new(), part.start);
    for scalar in scalars.chain(std::iter::once(part.end..part.end)) {
        gaps.extend(text.get(from..scalar.start));
        from = scalar.end;
    }
    let lines = gaps.into_iter().flat_map(|gap| gap.split(['\r', '\n']));
    lines.filter_map(|line| Some(&line[line.find('#')?..])).collect()
}

/// Returns a line break in the file's style, followed by spaces up to the column of the offset `at`.
fn break_before(text: &str, at: usize) -> String {
    let line = text[..at].rsplit(['\r', '\n']).next().unwrap_or_default();
    let first_break = text.find(['\r', '\n']).map_or("\n", |at| &text[at..]);
    let newline = if first_break.starts_with("\r\n") { "\r\n" } else { &first_break[..1] };
    format!("{newline}{}", " ".repeat(line.trim_start_matches('\u{feff}').chars().count()))
}

/// Formats `comments` as whole lines, to be inserted at the offset `key`.
fn lines_before(text: &str, key: usize, comments: &[&str]) -> String {
    let lines: String = comments.iter().map(|it| format!("{it}{}", break_before(text, key))).collect();
    let needs_space = !lines.is_empty() && text[..key].ends_with(['{', ',']);
    if needs_space { format!(" {lines}") } else { lines }
}

/// Formats `value` as a YAML scalar to replace the value of `block`. Also returns where the old text ends.
fn format_scalar(text: &str, block: YamlEntry<'_>, value: &str) -> (String, usize) {
    let YamlEntry { key, value: old, owner } = block;
    let is_in_flow = matches!(owner.kind, NodeKind::Mapping { is_flow: true, .. });
    if is_in_flow || value.contains(|it| needs_escape(it) && !matches!(it, '\n' | '\t')) {
        return (Value::from(value).to_string(), old.range.end);
    }
    let outer = break_before(text, key.range.start);
    let inner = match old.kind {
        NodeKind::Mapping { is_flow: false, .. } => break_before(text, old.range.start),
        _ => format!("{outer}  "),
    };
    let indented = |line: &str| match line {
        "" => inner.trim_end_matches(' ').to_owned(),
        line => format!("{inner}{line}"),
    };
    let end = end_of_comments(text, old.range.end, outer.matches(' ').count());
    (format!("|{}", value.lines().map(indented).collect::<String>()), end)
}

/// Returns the end of the comments after the offset `end` that are indented more than `depth`. They must be
/// moved, or they would become a part of the new block scalar.
fn end_of_comments(text: &str, mut end: usize, depth: usize) -> usize {
    let mut at = end;
    for (index, line) in text[end..].split(['\r', '\n']).enumerate() {
        let content = line.trim_start_matches([' ', '\t']);
        if index == 0 || content.starts_with('#') && line.len() - content.len() > depth {
            end = at + line.len();
        } else if !content.is_empty() {
            break;
        }
        at += line.len() + 1;
    }
    end
}
