//! Compares a commit with the working tree or with another commit, using libgit2.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::Path;

use git2::{Delta, Diff, DiffDelta, DiffFile, DiffOptions, Error, ErrorClass, FileMode, Oid, Repository};
use visor_host::{FileError, FileSource, OUTPUT_LIMIT};

use super::renames::{self, Candidate};
use crate::{Change, ChangedFile, FileStatus, Patch, source_file};

pub(super) fn working_tree(git: &Repository, base: Option<Oid>) -> Result<Change, Error> {
    let tree = base.map(|base| git.find_commit(base)?.tree()).transpose()?;
    let mut options = options();
    options.include_untracked(true).recurse_untracked_dirs(true).show_untracked_content(true);
    let diff = git.diff_tree_to_workdir_with_index(tree.as_ref(), Some(&mut options))?;

    let hidden: HashSet<&Path> = diff.deltas().filter_map(|delta| hidden_by_index(git, &delta)).collect();
    let is_hidden = |delta: &DiffDelta| delta.new_file().path().is_some_and(|path| hidden.contains(path));
    let mut files = DiffFiles::default();
    files.add(git, &diff, |delta| !is_hidden(delta))?;
    if !hidden.is_empty() {
        options.disable_pathspec_match(true);
        for path in &hidden {
            options.pathspec(*path)?;
        }
        files.add(git, &git.diff_tree_to_workdir(tree.as_ref(), Some(&mut options))?, is_hidden)?;
    }
    files.into_change()
}

pub(super) fn commits(git: &Repository, base: Option<Oid>, head: Oid) -> Result<Change, Error> {
    let tree_of = |commit| git.find_commit(commit)?.tree();
    let (old, new) = (base.map(tree_of).transpose()?, tree_of(head)?);
    let mut files = DiffFiles::default();
    files.add(git, &git.diff_tree_to_tree(old.as_ref(), Some(&new), Some(&mut options()))?, |_| true)?;
    files.into_change()
}

/// Returns the file's path if a diff through the index would miss its content on disk. That happens to a file
/// with a merge conflict, and to one that was removed from the index but still exists.
fn hidden_by_index<'a>(git: &Repository, delta: &DiffDelta<'a>) -> Option<&'a Path> {
    let path = delta.new_file().path()?;
    let exists = || Some(fs::symlink_metadata(git.workdir()?.join(path)).is_ok_and(|file| !file.is_dir()));
    let is_recreated = delta.status() == Delta::Deleted && exists()? && !git.is_path_ignored(path).ok()?;
    (is_recreated || delta.status() == Delta::Conflicted).then_some(path)
}

fn options() -> DiffOptions {
    let mut options = DiffOptions::new();
    options.indent_heuristic(true).max_size(OUTPUT_LIMIT as i64);
    // By default libgit2 writes refreshed file times back to the user's index.
    options.update_index(false);
    options
}

#[derive(Default)]
struct DiffFiles {
    modified: Vec<ChangedFile>,
    removed: Vec<Candidate>,
    added: Vec<Candidate>,
}

impl DiffFiles {
    fn add(
        &mut self,
        git: &Repository,
        diff: &Diff,
        wanted: impl Fn(&DiffDelta) -> bool,
    ) -> Result<(), Error> {
        for (index, delta) in diff.deltas().enumerate() {
            // libgit2 lists a folder only if it is an untracked repository, and those are left out.
            if !wanted(&delta) || delta.new_file().mode() == FileMode::Tree {
                continue;
            }
            let (old, new) = (delta.old_file(), delta.new_file());
            let path = String::from_utf8_lossy(new.path_bytes().unwrap_or_default()).into_owned();
            let (mut patch, mut content) = match git2::Patch::from_diff(diff, index) {
                Ok(Some(mut patch)) => read_patch(&mut patch)?,
                Ok(None) => continue,
                Err(error) if matches!(error.class(), ErrorClass::Os | ErrorClass::Filesystem) => {
                    (unreadable(git, &new, &error), Vec::new())
                }
                Err(error) => return Err(error),
            };
            let existing_side = if new.exists() { &new } else { &old };
            if patch.may_hide_text() {
                (patch, content) = match content_of(git, &old).zip(content_of(git, &new)) {
                    Some((old, new)) => diff_contents(&path, &old, &new)?,
                    None => (Patch::Unavailable("it cannot be read".to_owned()), Vec::new()),
                };
            } else if patch == Patch::too_large() && starts_as_binary(git, existing_side) {
                patch = Patch::Binary;
            }
            let is_same_object = old.id() == new.id() && old.mode() == new.mode();
            let candidate =
                |status, patch| Candidate { file: ChangedFile::new(&path, status, patch), content };
            match delta.status() {
                Delta::Added | Delta::Untracked => self.added.push(candidate(FileStatus::Added, patch)),
                Delta::Deleted => self.removed.push(candidate(FileStatus::Removed, patch)),
                // The file has a staged change that was undone on disk, so it has not changed.
                _ if is_same_object && patch.text().is_none_or(str::is_empty) => {}
                _ => self.modified.push(ChangedFile::new(path, FileStatus::Modified, patch)),
            }
        }
        Ok(())
    }

    fn into_change(self) -> Result<Change, Error> {
        let mut files = self.modified;
        let (pairs, unpaired) = renames::pair(self.removed, self.added);
        files.extend(unpaired);
        for (old, new) in pairs {
            let patch = match (&old.file.patch, &new.file.patch) {
                (Patch::Text(_), Patch::Text(_)) => diff_as_text(&old.content, &new.content)?.0,
                (Patch::Unavailable(_), _) => old.file.patch,
                (_, Patch::Unavailable(_)) => new.file.patch,
                _ => Patch::Binary,
            };
            let old_path = Some(old.file.path).filter(|path| *path != new.file.path);
            let status = if old_path.is_some() { FileStatus::Renamed } else { FileStatus::Modified };
            files.push(ChangedFile { old_path, ..ChangedFile::new(new.file.path, status, patch) });
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Change { files, omitted: None })
    }
}

/// Returns the patch and the bytes of its changed lines. For a new or deleted file, those bytes are its whole
/// content as git would store it.
fn read_patch(patch: &mut git2::Patch) -> Result<(Patch, Vec<u8>), Error> {
    let (mut text, mut changed) = (Vec::new(), Vec::new());
    let delta = patch.delta();
    if delta.old_file().size().max(delta.new_file().size()) > OUTPUT_LIMIT as u64 {
        return Ok((Patch::too_large(), changed));
    }
    if delta.flags().is_binary() {
        return Ok((Patch::Binary, changed));
    }
    for hunk in 0..patch.num_hunks() {
        let (header, lines) = patch.hunk(hunk)?;
        text.extend(header.header());
        for line in 0..lines {
            let line = patch.line_in_hunk(hunk, line)?;
            if let sign @ (' ' | '+' | '-') = line.origin() {
                text.push(sign as u8);
                changed.extend(if sign == ' ' { &[] } else { line.content() });
            }
            text.extend(line.content());
        }
    }
    Ok((Patch::Text(visor_host::text(text.strip_suffix(b"\n").unwrap_or(&text))), changed))
}

/// Like [`read_patch`], but compares two contents and ignores git's attributes. For a binary file, the
/// returned bytes are its content.
fn diff_contents(path: &str, old: &[u8], new: &[u8]) -> Result<(Patch, Vec<u8>), Error> {
    let Some(new_text) = source_file::text(path, new) else { return Ok((Patch::Binary, new.to_vec())) };
    let old_text = match source_file::text(path, old) {
        Some(text) => text,
        None if new.is_empty() => return Ok((Patch::Binary, old.to_vec())),
        // When text replaces a binary file, every line counts as added.
        None => String::new(),
    };
    diff_as_text(old_text.as_bytes(), new_text.as_bytes())
}

fn diff_as_text(old: &[u8], new: &[u8]) -> Result<(Patch, Vec<u8>), Error> {
    read_patch(&mut git2::Patch::from_buffers(old, None, new, None, Some(options().force_text(true)))?)
}

/// Fills in the lines of the text files in `change` that the `git` program took for binary.
pub(super) fn reveal_text(
    mut change: Change,
    old: &dyn FileSource,
    new: &dyn FileSource,
) -> Result<Change, Error> {
    for file in change.files.iter_mut().filter(|file| file.patch.may_hide_text()) {
        let content = |files: &dyn FileSource, path: &str, status_if_absent| {
            if file.status == status_if_absent { Ok(Vec::new()) } else { files.read(path) }
        };
        let before = content(old, file.old_path.as_ref().unwrap_or(&file.path), FileStatus::Added);
        let patch = match (before, content(new, &file.path, FileStatus::Removed)) {
            (Ok(before), Ok(after)) => diff_contents(&file.path, &before, &after)?.0,
            // Git calls the file binary and it is too large to check, so git is believed.
            (Err(FileError::TooLarge { .. }), _) | (_, Err(FileError::TooLarge { .. })) => Patch::Binary,
            (Err(error), _) | (_, Err(error)) => Patch::Unavailable(error.to_string()),
        };
        let old_path = file.old_path.take();
        *file = ChangedFile { old_path, ..ChangedFile::new(&file.path, file.status, patch) };
    }
    Ok(change)
}

/// Returns the patch for a file that cannot be read, as when it is locked or still being written. One such
/// file must not stop the review of the others.
fn unreadable(git: &Repository, side: &DiffFile, error: &Error) -> Patch {
    // libgit2 stores sizes in 32 bits, so it reports a file of 4 GB as having changed while being read.
    let file = git.workdir().zip(side.path()).and_then(|(root, path)| fs::metadata(root.join(path)).ok());
    if file.is_some_and(|file| file.len() > OUTPUT_LIMIT as u64) {
        return Patch::too_large();
    }
    Patch::Unavailable(error.message().to_owned())
}

/// Returns the old or new content of a file, from git's objects or else from the working tree. The content of
/// a symbolic link is the target's path, never the target's content.
fn content_of(git: &Repository, side: &DiffFile) -> Option<Vec<u8>> {
    if !side.exists() {
        return Some(Vec::new());
    }
    if let Ok(blob) = git.find_blob(side.id()) {
        return Some(blob.content().to_vec());
    }
    let path = || Some(git.workdir()?.join(side.path()?));
    match side.mode() {
        FileMode::Commit => Some(format!("Subproject commit {}\n", side.id()).into_bytes()),
        FileMode::Link => Some(visor_host::path_to_git(&fs::read_link(path()?).ok()?)),
        _ => fs::read(path()?).ok(),
    }
}

fn starts_as_binary(git: &Repository, side: &DiffFile) -> bool {
    let on_disk = || {
        let (file, mut start) = (fs::File::open(git.workdir()?.join(side.path()?)).ok()?, Vec::new());
        file.take(source_file::SNIFFED_BYTES as u64).read_to_end(&mut start).ok()?;
        Some(source_file::starts_as_binary(&start))
    };
    let stored = git.find_blob(side.id()).ok().map(|blob| source_file::starts_as_binary(blob.content()));
    stored.or_else(on_disk).unwrap_or(false)
}
