//! Works out which lines of a file's two versions belong together.
//!
//! The change's own diff would not do: in CI, linters see the change merged into a base that has moved on.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use visor_host::FileError;

/// If comparing two versions of a file takes longer than this, a less exact diff is used.
const DIFF_TIMEOUT: Duration = Duration::from_secs(5);

/// How many runs of three lines contain any one line.
pub(super) const WINDOWS: usize = 3;
/// A line with this many characters besides white space is unlikely to be written twice by chance.
const LONG_LINE: usize = 30;

/// Names a line so that it has the same name in both versions of its file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LineOrigin {
    /// The line is unchanged but for its layout, and has this number in the base.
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
    /// Hashes of the line together with the two above it, its two neighbours, and the two below it.
    pub windows: Option<[u64; WINDOWS]>,
    pub is_long: bool,
    pub is_indented: bool,
}

impl LinePlace {
    /// Describes `lines[at]`. `texts` are the squeezed `lines`.
    fn of(lines: &[&str], texts: &[u64], at: usize, origin: LineOrigin) -> Self {
        let window =
            |above: usize| hash_of(&texts[at.saturating_sub(above)..texts.len().min(at + WINDOWS - above)]);
        Self {
            origin,
            text: Some(texts[at]),
            windows: Some([2, 1, 0].map(window)),
            is_long: lines[at].split_whitespace().map(str::len).sum::<usize>() >= LONG_LINE,
            is_indented: lines[at].starts_with(char::is_whitespace),
        }
    }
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
        let [old_texts, new_texts] =
            [&old, &new].map(|lines| lines.iter().map(|it| squeezed(it)).collect::<Vec<_>>());
        let mut versions = Self { is_new, before: Vec::new(), after: Vec::new() };
        let deadline = Some(Instant::now() + DIFF_TIMEOUT);
        let diff = capture_diff_slices_deadline(Algorithm::Myers, &old_texts, &new_texts, deadline);
        for (edit, operation) in diff.iter().enumerate() {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            let first_old = old_range.start;
            let origin = |offset: usize| match tag {
                DiffTag::Equal => LineOrigin::Kept((first_old + offset + 1) as u32),
                DiffTag::Replace => LineOrigin::Edited(edit),
                DiffTag::Insert => LineOrigin::Inserted,
                DiffTag::Delete => LineOrigin::Removed,
            };
            let (before, after) = (old_range.enumerate(), new_range.enumerate());
            versions
                .before
                .extend(before.map(|(offset, at)| LinePlace::of(&old, &old_texts, at, origin(offset))));
            versions
                .after
                .extend(after.map(|(offset, at)| LinePlace::of(&new, &new_texts, at, origin(offset))));
        }
        versions
    }

    /// Stands for a file whose old version cannot be read. All of its lines then count as one place.
    pub fn unknown() -> Self {
        Self { is_new: false, before: Vec::new(), after: Vec::new() }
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
    let origin = LineOrigin::Kept(if line == 0 { 0 } else { u32::MAX });
    let found = (line as usize).checked_sub(1).and_then(|index| places.get(index));
    found.copied().unwrap_or(LinePlace {
        origin,
        text: None,
        windows: None,
        is_long: false,
        is_indented: false,
    })
}

/// Returns a hash of a line that stays the same if a formatter changes its white space or its quotes.
pub(super) fn squeezed(line: &str) -> u64 {
    hash_of(line.split_whitespace().collect::<String>().replace('\'', "\""))
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
