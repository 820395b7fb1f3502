//! A change: the files that it touches, each with its patch.

use std::fmt::Write;

use visor_host::{FileError, FileSource};

use crate::ChangeError;
use crate::hunk::{self, Hunk, LineKind};

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileStatus {
    /// The file is new.
    Added,
    /// The file is gone.
    Removed,
    /// The file changed under the same name.
    Modified,
    /// The file moved, and may have changed too.
    Renamed,
}

impl FileStatus {
    /// GitHub's name for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Modified => "modified",
            Self::Renamed => "renamed",
        }
    }
}

/// The lines that changed in a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Patch {
    /// The hunks from the first `@@` on, like GitHub's `patch`. Empty when only the name or mode changed.
    Text(String),
    /// The file has no lines.
    Binary,
    /// The lines are not known, for the reason given.
    Unavailable(String),
}

impl Patch {
    /// The hunks, unless the file is binary or they are unavailable.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Binary | Self::Unavailable(_) => None,
        }
    }

    /// Whether git gave no readable lines for what may still be text. Attributes can make it call any file
    /// binary, and can make it print UTF-16 byte by byte.
    pub fn may_hide_text(&self) -> bool {
        *self == Self::Binary || self.text().is_some_and(|text| text.contains('\0'))
    }

    pub(crate) fn too_large() -> Self {
        Self::Unavailable(format!("the file is larger than {} MB", visor_host::OUTPUT_LIMIT >> 20))
    }
}

/// One file of a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedFile {
    /// Relative to the top of the repository.
    pub path: String,
    /// The name that a renamed file had.
    pub old_path: Option<String>,
    /// What happened to it.
    pub status: FileStatus,
    /// How many lines were added.
    pub additions: u32,
    /// How many lines were removed.
    pub deletions: u32,
    /// Those lines.
    pub patch: Patch,
}

impl ChangedFile {
    /// A file whose line counts are those of its patch.
    pub fn new(path: impl Into<String>, status: FileStatus, patch: Patch) -> Self {
        let (mut additions, mut deletions) = (0, 0);
        for line in hunk::lines(patch.text().unwrap_or_default()) {
            additions += u32::from(line.kind == LineKind::Added);
            deletions += u32::from(line.kind == LineKind::Removed);
        }
        Self { path: path.into(), old_path: None, status, additions, deletions, patch }
    }

    /// A new file with this content.
    pub fn added(path: impl Into<String>, content: &[u8]) -> Self {
        let path = path.into();
        let Some(text) = crate::source_file::text(&path, content) else {
            return Self::new(path, FileStatus::Added, Patch::Binary);
        };
        let mut patch = String::new();
        if !text.is_empty() {
            // Writing to a string cannot fail.
            let _ = write!(patch, "@@ -0,0 +1,{} @@", text.split_terminator('\n').count());
            patch.extend(text.split_terminator('\n').flat_map(|line| ["\n+", line]));
        }
        Self::new(path, FileStatus::Added, Patch::Text(patch))
    }

    /// The hunks of its patch; none if it has no text.
    pub fn hunks(&self) -> Vec<Hunk<'_>> {
        hunk::hunks(self.patch.text().unwrap_or_default())
    }

    /// Each added line with its number in the new file.
    pub fn added_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        hunk::lines(self.patch.text().unwrap_or_default())
            .filter(|line| line.kind == LineKind::Added)
            .filter_map(|line| Some((line.new?, line.text)))
    }
}

/// The change under review.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Change {
    /// The files that differ.
    pub files: Vec<ChangedFile>,
    /// A sentence on what belongs to the change but could not be listed.
    pub omitted: Option<String>,
}

impl Change {
    /// The number of lines added.
    pub fn additions(&self) -> u64 {
        self.files.iter().map(|file| u64::from(file.additions)).sum()
    }

    /// The number of lines removed.
    pub fn deletions(&self) -> u64 {
        self.files.iter().map(|file| u64::from(file.deletions)).sum()
    }

    /// Every file of `code` as added: the subject of an audit.
    pub fn whole_tree(code: &dyn FileSource) -> Result<Self, ChangeError> {
        let read = |path: String| match code.read(&path) {
            Ok(content) => Some(ChangedFile::added(path, &content)),
            // A link that dangles or leaves the tree has no content of the tree's own.
            Err(FileError::NotFound { .. } | FileError::Outside { .. }) => None,
            Err(error) => {
                Some(ChangedFile::new(path, FileStatus::Added, Patch::Unavailable(error.to_string())))
            }
        };
        Ok(Self { files: code.list()?.into_iter().filter_map(read).collect(), omitted: None })
    }
}
