//! What the readers of plain text share: the lines of a stream, and which of them have been read.

use std::borrow::Cow;

use regex::{Captures, regex};

use super::unread::{self, Leftover};
use super::{LintDiagnostic, LinterReport};
use crate::Severity;

/// The most bytes of notes to keep for one entry. A C++ template error can have hundreds of notes.
const MAX_NOTES_BYTES: usize = 1000;

/// Returns `text` without a terminal's escape codes for colours and links.
pub fn without_escapes(text: &str) -> Cow<'_, str> {
    regex!(r"\x1b\[[0-9;:?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\x1b\(B").replace_all(text, "")
}

/// Reads both streams with `reader`, since tools disagree on where findings belong.
pub(super) fn read(stdout: &str, stderr: &str, reader: impl Fn(&mut PrintedLines)) -> LinterReport {
    let texts = [stdout, stderr].map(without_escapes);
    let mut streams = [&texts[0], &texts[1]].map(|text| PrintedLines::new(text));
    streams.iter_mut().for_each(reader);
    let lines = streams.iter().flat_map(|stream| stream.unread().map(|at| stream.lines[at].trim_end()));
    let leftover = Leftover {
        lines: lines.filter(|line| !line.is_empty()).map(str::to_owned).collect(),
        finding: unread::first_finding(&streams),
    };
    let diagnostics = streams.into_iter().flat_map(|stream| stream.diagnostics).collect();
    LinterReport { diagnostics, failure: None, leftover }
}

/// Returns the lines of `text` with their numbers. A progress display ends its lines with a lone `\r`.
fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.split('\n')).flat_map(|(number, line)| {
        let line = line.trim_start_matches('\u{feff}').trim_end_matches('\r');
        line.split('\r').map(move |part| (number, part))
    })
}

/// One stream of a tool's output, and the entries that a reader has found in it so far.
pub(super) struct PrintedLines<'a> {
    pub text: &'a str,
    pub lines: Vec<&'a str>,
    pub is_read: Vec<bool>,
    pub diagnostics: Vec<LintDiagnostic>,
}

impl<'a> PrintedLines<'a> {
    pub fn new(text: &'a str) -> Self {
        let lines: Vec<_> = numbered_lines(text).map(|(_, line)| line).collect();
        Self { text, is_read: vec![false; lines.len()], lines, diagnostics: Vec::new() }
    }

    /// Returns the number that an editor would show for `lines[at]`.
    pub fn number_of(&self, at: usize) -> usize {
        numbered_lines(self.text).nth(at).map_or(1, |(number, _)| number)
    }

    pub fn unread(&self) -> impl Iterator<Item = usize> {
        (0..self.lines.len()).filter(|&at| !self.is_read[at])
    }

    pub fn add(&mut self, at: usize, diagnostic: LintDiagnostic) {
        self.is_read[at] = true;
        self.diagnostics.push(diagnostic);
    }

    /// Adds `note` to the advice of the last entry. Returns false if there is no entry that it could explain.
    pub fn add_note(&mut self, at: usize, note: &str) -> bool {
        let Some(last) = self.diagnostics.last_mut().filter(|last| last.finding.severity > Severity::Info)
        else {
            return false;
        };
        let notes = last.finding.suggestion.get_or_insert_default();
        if notes.len() < MAX_NOTES_BYTES {
            notes.extend([if notes.is_empty() { "" } else { "\n" }, note]);
        }
        self.is_read[at] = true;
        true
    }

    /// True if the line quotes source code, which may hold anything. Such a line has a gutter, as in `12 | x`,
    /// or stands between an entry and its carets.
    pub fn is_excerpt(&self, at: usize) -> bool {
        let is_underlined =
            || self.lines.get(at + 1).is_some_and(|next| regex!(r"^[\s|]*[~^][\s~^-]*$").is_match(next));
        let follows_entry = self.is_read[at.saturating_sub(2)..at].contains(&true);
        regex!(r"^[\s>]*[0-9]*\s*[|│]").is_match(self.lines[at]) || (follows_entry && is_underlined())
    }
}

/// Tells the lines that are indented below an entry, and so give its details, from those that stand alone.
#[derive(Default)]
pub(super) struct EntryIndent(Option<usize>);

impl EntryIndent {
    pub fn start(&mut self, entry: &str) {
        self.0 = Some(indent(entry));
    }

    /// It must see every line in order, since one that is not indented ends the entry.
    pub fn is_detail(&mut self, line: &str) -> bool {
        self.0 = self.0.filter(|&entry| line.trim().is_empty() || indent(line) > entry);
        self.0.is_some()
    }
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Returns what the group `name` matched, or nothing.
pub(super) fn group<'a>(found: &Captures<'a>, name: &str) -> &'a str {
    found.name(name).map_or("", |group| group.as_str())
}

/// Returns the number in the group `name`, or 0.
pub(super) fn number(found: &Captures, name: &str) -> u32 {
    group(found, name).parse().unwrap_or(0)
}

/// True if `text` ends as the name of a file does, with an extension or like `Dockerfile`.
pub(super) fn ends_like_file(text: &str) -> bool {
    regex!(r"(?:\.[A-Za-z][A-Za-z0-9_+-]*|[a-z]file)$").is_match(text)
}
