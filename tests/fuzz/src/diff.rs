//! Unified diffs. The input is a diff, then the file `f` as it is on disk.

use std::collections::HashSet;
use std::sync::Arc;

use visor_change::{Change, ChangeError, ChangedFile, FileStatus, Line};
use visor_host::MemoryFiles;

pub fn check(input: &[u8]) {
    let [diff, on_disk] = crate::parts(input);
    let change = match Change::parse_diff(diff.as_bytes()) {
        Ok(change) => change,
        Err(ChangeError::Diff { line, .. }) => {
            return assert!((1..=diff.split('\n').count()).contains(&line), "there is no line {line}");
        }
        Err(other) => panic!("the error names no line: {other}"),
    };
    let code = change.new_side(Arc::new(MemoryFiles::from([("f", on_disk)])));
    let mut paths = HashSet::new();
    for file in &change.files {
        let is_unique = file.status == FileStatus::Removed || paths.insert(&file.path);
        assert!(!file.path.is_empty() && is_unique, "{:?} is not one file", file.path);
        check_hunks(file);
        // Whether it can be read depends on the disk.
        let _ = code.read(&file.path);
    }
    if !diff.contains(['\r', '\x1b']) && diff.ends_with('\n') && !change.files.is_empty() {
        let saved_on_windows = Change::parse_diff(diff.replace('\n', "\r\n").as_bytes());
        assert_eq!(saved_on_windows.ok(), Some(change));
    }
}

/// Asserts that each hunk has as many lines as its header says, and that the patch parses back unchanged.
fn check_hunks(file: &ChangedFile) {
    let hunks = file.hunks();
    for hunk in &hunks {
        let numbers = |side: fn(&Line) -> Option<u32>| hunk.lines.iter().filter_map(side);
        assert!(numbers(|line| line.old).eq(hunk.old_start..hunk.old_start + hunk.old_lines), "{hunk:?}");
        assert!(numbers(|line| line.new).eq(hunk.new_start..hunk.new_start + hunk.new_lines), "{hunk:?}");
    }
    assert_eq!(file.added_lines().count(), file.additions as usize);
    if let Some(patch) = file.patch.text().filter(|patch| !patch.is_empty()) {
        let again = Change::parse_diff(format!("--- f\n+++ f\n{patch}\n").as_bytes()).unwrap();
        assert_eq!(again.files[0].hunks(), hunks);
    }
}
