//! Drops the findings that `visor-disable` comments in the code ask to drop.

use std::collections::{HashMap, HashSet};

use visor_change::{Change, ChangedFile, Patch};
use visor_host::FileSource;

use crate::Finding;

const MARKER: &str = "visor-disable";
const FILE_MARKER: &str = "visor-disable-file";
const FILE_MARKER_LINES: u32 = 5;
/// How many lines a marker covers on either side of its own.
const REACH: u32 = 2;

/// Returns the sentence that tells of `count` suppressed findings, or `None` if there are none.
pub fn suppression_note(count: usize) -> Option<String> {
    match count {
        0 => None,
        1 => Some("1 finding was suppressed by a visor-disable marker.".to_owned()),
        _ => Some(format!("{count} findings were suppressed by visor-disable markers.")),
    }
}

pub fn adds_marker(file: &ChangedFile) -> bool {
    file.added_lines().any(|(_, line)| line.to_ascii_lowercase().contains(MARKER))
}

/// Decides which findings a `visor-disable` comment hides. It reads each file once.
pub struct Suppressor<'a> {
    code: &'a dyn FileSource,
    /// Returns the change. A local one is slow to load, so this is called only for a file with a marker.
    change: &'a dyn Fn() -> &'a Change,
    /// Tells whether the change comes from a fork, in which case the markers that it adds are ignored.
    is_fork: &'a dyn Fn() -> bool,
    files: HashMap<String, FileMarkers>,
}

impl<'a> Suppressor<'a> {
    pub fn new(
        code: &'a dyn FileSource,
        change: &'a dyn Fn() -> &'a Change,
        is_fork: &'a dyn Fn() -> bool,
    ) -> Self {
        Self { code, change, is_fork, files: HashMap::new() }
    }

    /// True if a marker hides `finding`. A finding without a line, or in an unreadable file, is never hidden.
    pub fn hides(&mut self, finding: &Finding) -> bool {
        if !finding.is_in_code() {
            return false;
        }
        let Self { code, change, .. } = *self;
        let read = || FileMarkers::read(&finding.file, code, change);
        let markers = self.files.entry(finding.file.clone()).or_insert_with(read);
        markers.old.cover(finding.line) || (markers.new.cover(finding.line) && !(self.is_fork)())
    }
}

/// The markers of one file: those that it had, and those that the change adds.
#[derive(Default)]
struct FileMarkers {
    old: Markers,
    new: Markers,
}

impl FileMarkers {
    fn read<'a>(path: &str, code: &dyn FileSource, change: &dyn Fn() -> &'a Change) -> Self {
        let text = code.read_text(path).unwrap_or_default().to_ascii_lowercase();
        let mut markers = Self::default();
        if !text.contains(MARKER) {
            return markers;
        }
        let change = change();
        let changed = change.files.iter().find(|file| file.path == path);
        let added: HashSet<_> =
            changed.into_iter().flat_map(ChangedFile::added_lines).map(|(number, _)| number).collect();
        // If the changed lines are unknown, every marker is treated as one that the change added.
        let is_unknown =
            changed.map_or(change.omitted.is_some(), |file| !matches!(file.patch, Patch::Text(_)));
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| line.contains(MARKER)) {
            let kind =
                if is_unknown || added.contains(&number) { &mut markers.new } else { &mut markers.old };
            kind.whole_file |= number <= FILE_MARKER_LINES && line.contains(FILE_MARKER);
            kind.lines.push(number);
        }
        markers
    }
}

#[derive(Default)]
struct Markers {
    whole_file: bool,
    /// The numbers of the lines that have a marker, in ascending order.
    lines: Vec<u32>,
}

impl Markers {
    fn cover(&self, line: u32) -> bool {
        let nearest = self.lines.partition_point(|marker| marker.saturating_add(REACH) < line);
        self.whole_file || self.lines.get(nearest).is_some_and(|marker| *marker <= line.saturating_add(REACH))
    }
}

#[cfg(test)]
mod tests {
    use visor_host::MemoryFiles;

    use super::*;
    use crate::Severity;

    fn kept(text: &str, file: &str, lines: impl Iterator<Item = u32>) -> Vec<u32> {
        let (code, change) = (MemoryFiles::from([("a", text)]), Change::default());
        let change = || &change;
        let mut suppressor = Suppressor::new(&code, &change, &|| false);
        lines
            .filter(|&line| !suppressor.hides(&Finding::new(file, line, "r", Severity::Error, "m")))
            .collect()
    }

    #[test]
    fn a_marker_covers_two_lines_either_side() {
        assert_eq!(kept("1\r\n2\r\n3\r\n# Visor-Disable\r\n5\r\n6\r\n7\r\n", "a", 0..=8), [0, 1, 7, 8]);
    }

    #[test]
    fn a_file_marker_counts_only_near_the_top() {
        assert_eq!(kept("\n\n\n\n// visor-disable-file\n", "a", [0, 40].into_iter()), [0]);
        assert_eq!(kept("\n\n\n\n\n// visor-disable-file\n", "a", 40..41), [40]);
    }

    #[test]
    fn a_finding_in_an_unreadable_file_is_kept() {
        assert_eq!(kept("visor-disable-file", "missing", 1..2), [1]);
    }
}
