//! Works out which lines of a file's two versions belong together.
//!
//! The change's own diff would not do: in CI, linters see the change merged into a base that has moved on.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::time::Duration;

use similar::{DiffTag, TextDiff};
use visor_host::FileError;

/// If comparing two versions of a file takes longer than this, a less exact diff is used.
const DIFF_TIMEOUT: Duration = Duration::from_secs(5);

/// Names a line so that it has the same name in both versions of its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LineOrigin {
    /// The line is unchanged, and has this number in the base.
    Kept(u32),
    /// The line is in the file's edit of this index, where it takes the place of others or gives way to them.
    Edited(usize),
    /// The line was added where none was removed.
    Inserted,
    /// The line was removed where none was added.
    Removed,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct LinePlace {
    pub origin: LineOrigin,
    /// The line's [`squeezed`] text, if the file has such a line.
    pub text: Option<u64>,
}

pub(super) struct FileVersions {
    /// True if the change creates the file.
    pub is_new: bool,
    before: Vec<LinePlace>,
    after: Vec<LinePlace>,
}

impl FileVersions {
    /// Compares two versions of a file. One that cannot be read counts as empty.
    pub fn new(before: Result<String, FileError>, after: Result<String, FileError>) -> Self {
        let is_new = matches!(before, Err(FileError::NotFound { .. })) && after.is_ok();
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        let (old, new): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        let mut versions = Self { is_new, before: Vec::new(), after: Vec::new() };
        let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
        for (edit, operation) in diff.ops().iter().enumerate() {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            let first_old = old_range.start;
            let place = |(offset, text): (usize, &&str)| {
                let origin = match tag {
                    DiffTag::Equal => LineOrigin::Kept((first_old + offset + 1) as u32),
                    DiffTag::Replace => LineOrigin::Edited(edit),
                    DiffTag::Insert => LineOrigin::Inserted,
                    DiffTag::Delete => LineOrigin::Removed,
                };
                LinePlace { origin, text: Some(squeezed(text)) }
            };
            versions.before.extend(old[old_range].iter().enumerate().map(place));
            versions.after.extend(new[new_range].iter().enumerate().map(place));
        }
        versions
    }

    pub fn before(&self, line: u32) -> LinePlace {
        place_among(&self.before, line)
    }

    pub fn after(&self, line: u32) -> LinePlace {
        place_among(&self.after, line)
    }

    /// True if all of these lines of the new version were added where none was removed.
    pub fn is_inserted(&self, mut lines: RangeInclusive<u32>) -> bool {
        lines.all(|line| self.after(line).origin == LineOrigin::Inserted)
    }
}

fn place_among(places: &[LinePlace], line: u32) -> LinePlace {
    // Line 0 stands for the whole file, and a line past the end for the end. Both exist in every version.
    let missing = match line {
        0 => 0,
        _ if places.is_empty() => line,
        _ => u32::MAX,
    };
    let found = (line as usize).checked_sub(1).and_then(|index| places.get(index));
    found.copied().unwrap_or(LinePlace { origin: LineOrigin::Kept(missing), text: None })
}

/// Returns a hash of a line without its white space, which stays the same if the line is indented anew.
pub(super) fn squeezed(line: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    line.split_whitespace().collect::<String>().hash(&mut hasher);
    hasher.finish()
}
