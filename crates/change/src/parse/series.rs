//! Joins successive patches to one file, so that line numbers are those after the last patch.

use std::collections::{HashMap, VecDeque};

use crate::{ChangedFile, FileStatus, LineKind, Patch};

/// Joining patches takes quadratic time, so their number is limited.
const MAX_PATCHES_TO_A_FILE: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub(super) enum SeriesError {
    #[error("cannot tell the file's name from its header")]
    NoName,
    #[error(
        "{0} has more patches than the limit of {MAX_PATCHES_TO_A_FILE}; \
         use `git diff` between the first commit and the last"
    )]
    TooManyPatches(String),
    #[error("this patch to {0} does not follow from the one before it; `git log -p` needs `--reverse`")]
    OutOfOrder(String),
}

/// Git's ids for a file's content before and after a patch.
pub(super) type BlobIds<'a> = (&'a str, &'a str);

#[derive(Default)]
pub(super) struct Series<'a> {
    /// The files in the order of the diff. An entry is `None` once it has been joined to a later patch.
    files: Vec<Option<ChangedFile>>,
    histories: HashMap<String, PatchHistory<'a>>,
}

#[derive(Default)]
struct PatchHistory<'a> {
    index: usize,
    patches: usize,
    latest_blobs: Option<BlobIds<'a>>,
}

impl<'a> Series<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub(super) fn push(&mut self, file: ChangedFile, blobs: Option<BlobIds<'a>>) -> Result<(), SeriesError> {
        if file.path.is_empty() {
            return Err(SeriesError::NoName);
        }
        let history = self.histories.remove(file.old_path.as_ref().unwrap_or(&file.path));
        let earlier = history.as_ref().and_then(|history| self.files[history.index].take());
        let PatchHistory { patches, latest_blobs, .. } = history.unwrap_or_default();
        if patches == MAX_PATCHES_TO_A_FILE {
            return Err(SeriesError::TooManyPatches(file.path));
        }
        // Patches to lines far apart would join even in the wrong order, and give wrong line numbers. Git's
        // ids for the file's content reveal that the newer patch came first.
        let is_reversed = latest_blobs
            .zip(blobs)
            .is_some_and(|(earlier, later)| later.1 == earlier.0 && later.0 != earlier.1);
        let occupant = self.histories.get(&file.path).and_then(|history| self.files[history.index].as_ref());
        if is_reversed || occupant.is_some_and(|other| other.status != FileStatus::Removed) {
            return Err(SeriesError::OutOfOrder(file.path));
        }
        let joined = match earlier {
            Some(earlier) => join(earlier, file)?,
            None => Some(file),
        };
        // A file renamed and then removed is listed under its first name, which another file may now have.
        if let Some(file) = &joined
            && !(file.status == FileStatus::Removed && self.histories.contains_key(&file.path))
        {
            let history = PatchHistory { index: self.files.len(), patches: patches + 1, latest_blobs: blobs };
            self.histories.insert(file.path.clone(), history);
        }
        self.files.push(joined);
        Ok(())
    }

    pub(super) fn into_files(self) -> Vec<ChangedFile> {
        self.files.into_iter().flatten().collect()
    }
}

fn join(first: ChangedFile, second: ChangedFile) -> Result<Option<ChangedFile>, SeriesError> {
    let out_of_order = || SeriesError::OutOfOrder(second.path.clone());
    if second.status == FileStatus::Added && first.status != FileStatus::Removed {
        return Err(out_of_order());
    }
    let patch = match (&first.patch, &second.patch) {
        (Patch::Text(_), Patch::Text(_)) => {
            Patch::Text(to_hunks(&compose(edits(&first), edits(&second)).ok_or_else(out_of_order)?))
        }
        _ => Patch::Binary,
    };
    let origin = first.old_path.unwrap_or(first.path);
    Ok(match (first.status, second.status) {
        (FileStatus::Added, FileStatus::Removed) => None,
        (FileStatus::Added, _) => Some(ChangedFile::new(second.path, FileStatus::Added, patch)),
        (_, FileStatus::Removed) => Some(ChangedFile::new(origin, FileStatus::Removed, patch)),
        _ if origin == second.path => Some(ChangedFile::new(origin, FileStatus::Modified, patch)),
        _ => Some(ChangedFile {
            old_path: Some(origin),
            ..ChangedFile::new(second.path, FileStatus::Renamed, patch)
        }),
    })
}

#[derive(Clone, Copy)]
enum PatchEdit<'a> {
    /// This many lines are neither shown nor changed by the patch.
    Skip(u64),
    Line(LineKind, &'a str),
}

fn edits(file: &ChangedFile) -> VecDeque<PatchEdit<'_>> {
    let mut edits = VecDeque::new();
    let mut previous_end = 0;
    for hunk in file.hunks() {
        let unseen = hunk.old_lines_before().saturating_sub(previous_end);
        if unseen > 0 {
            edits.push_back(PatchEdit::Skip(unseen.into()));
        }
        edits.extend(hunk.lines.iter().map(|line| PatchEdit::Line(line.kind, line.text)));
        previous_end = hunk.old_lines_before() + hunk.old_lines;
    }
    edits
}

/// Combines two successive patches. Returns `None` if the second does not apply after the first.
fn compose<'a>(
    mut first: VecDeque<PatchEdit<'a>>,
    mut second: VecDeque<PatchEdit<'a>>,
) -> Option<Vec<PatchEdit<'a>>> {
    use LineKind::{Added, Context, Removed};
    let mut joined = Vec::new();
    while let (Some(&a), Some(&b)) = (first.front(), second.front()) {
        let (edit, from_first, from_second) = match (a, b) {
            (PatchEdit::Line(Removed, _), _) => (Some(a), 1, 0),
            (_, PatchEdit::Line(Added, _)) => (Some(b), 0, 1),
            (PatchEdit::Skip(m), PatchEdit::Skip(n)) => (Some(PatchEdit::Skip(m.min(n))), m.min(n), m.min(n)),
            (PatchEdit::Line(_, x), PatchEdit::Line(_, y)) if x != y => return None,
            (PatchEdit::Line(Added, _), PatchEdit::Line(Removed, _)) => (None, 1, 1),
            (PatchEdit::Skip(_) | PatchEdit::Line(Context, _), PatchEdit::Line(..)) => (Some(b), 1, 1),
            (PatchEdit::Line(..), _) => (Some(a), 1, 1),
        };
        joined.extend(edit);
        advance(&mut first, from_first);
        advance(&mut second, from_second);
    }
    joined.extend(first.into_iter().chain(second));
    Some(joined)
}

fn advance(edits: &mut VecDeque<PatchEdit>, lines: u64) {
    match edits.front_mut() {
        Some(PatchEdit::Skip(left)) if *left > lines => *left -= lines,
        _ if lines > 0 => drop(edits.pop_front()),
        _ => {}
    }
}

fn to_hunks(edits: &[PatchEdit]) -> String {
    let mut hunks = Vec::new();
    let (mut old, mut new) = (0, 0);
    for run in edits.chunk_by(|a, b| matches!((a, b), (PatchEdit::Line(..), PatchEdit::Line(..)))) {
        let (old_before, new_before) = (old, new);
        let mut body = String::new();
        for edit in run {
            match *edit {
                PatchEdit::Skip(lines) => {
                    old += lines;
                    new += lines;
                }
                PatchEdit::Line(kind, text) => {
                    old += u64::from(kind != LineKind::Added);
                    new += u64::from(kind != LineKind::Removed);
                    body.extend(['\n', kind.sign()]);
                    body.push_str(text);
                }
            }
        }
        if run.iter().any(|edit| matches!(edit, PatchEdit::Line(LineKind::Added | LineKind::Removed, _))) {
            let range =
                |before: u64, end: u64| format!("{},{}", before + u64::from(end > before), end - before);
            hunks.push(format!("@@ -{} +{} @@{body}", range(old_before, old), range(new_before, new)));
        }
    }
    hunks.join("\n")
}
