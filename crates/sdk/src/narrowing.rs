//! Narrows a local change: to the paths that the user named, to a merge's own edits, and to files other
//! than Visor's own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use visor_change::{BaseCommit, Change, ChangedFile};
use visor_config::PathFilter;
use visor_engine::{LazySubject, PathLimit, Subject};
use visor_findings::count;
use visor_host::{FileError, FileSource, join_path, real_path, slashed};

use crate::{LocalChangeError, RunInput};

/// Limits `input` to `paths`: files, folders or globs, as the user typed them in the start directory.
pub(crate) fn to_paths(input: &mut RunInput, root: &Path, paths: &[PathBuf]) -> Result<(), LocalChangeError> {
    let mut subject = input.subject.get().clone();
    let (mut named, mut globs) = (HashSet::new(), Vec::new());
    for typed in paths {
        let path = from_root(typed, &input.subdirectory, root)
            .ok_or_else(|| LocalChangeError::OutsideProject(typed.clone()))?;
        let is_at_or_below = |file: &ChangedFile| {
            [&*file.path, file.path_before()].iter().any(|changed| Path::new(changed).starts_with(&path))
        };
        if root.join(&path).symlink_metadata().is_ok() || subject.change.files.iter().any(is_at_or_below) {
            // Git knows a file only by the path that has no link in it.
            let real = real_path(root.join(&path)).ok();
            named.extend(real.and_then(|real| from_root(&real, "", root)));
            named.insert(path);
        } else if path.contains(['*', '?']) {
            // As in git, a pattern without a folder matches at any depth below the start directory.
            let name = slashed(typed);
            globs.push(if name.contains('/') {
                format!("/{path}")
            } else {
                format!("{}/**/{name}", input.subdirectory)
            });
        } else {
            return Err(LocalChangeError::NoSuchPath(typed.clone()));
        }
    }
    let globs = PathFilter::new(&globs).map_err(|error| LocalChangeError::Glob(error.to_string()))?;
    let mut limit = PathLimit { paths: named, globs };
    // A renamed file may be named by its old path, and its findings have the new one.
    let moved = subject.change.files.iter().filter(|file| limit.covers(file.path_before()));
    let moved: Vec<_> = moved.map(|file| file.path.clone()).collect();
    limit.paths.extend(moved);

    subject.private_files.retain(|file| limit.covers(&file.path));
    let left_out = retain_files(&mut subject, |file| limit.covers(&file.path));
    if subject.change.files.is_empty() && subject.private_files.is_empty() {
        subject.notes.push("No file at the given paths has changed, or git ignores them.".to_owned());
    }
    if left_out > 0 {
        let files = count(left_out, "changed file");
        subject.notes.push(format!("The run was limited to some paths, which left out {files}."));
    }
    subject.path_limit = Some(Arc::new(limit));
    input.subject = LazySubject::ready(subject);
    Ok(())
}

/// Limits the change that a merge commits to the paths that differ from the `merged` commit too. The other files are
/// that branch's work, which was committed before.
pub(crate) fn to_own_edits(subject: &mut Subject, merged: BaseCommit, differing: &HashSet<PathBuf>) {
    let is_own = |file: &ChangedFile| differing.contains(Path::new(&file.path));
    subject.private_files.retain(is_own);
    let left_out = retain_files(subject, is_own);
    if left_out > 0 {
        let files = count(left_out, "file");
        subject.notes.push(format!(
            "A merge is judged by its own edits, which left out {files} of the merged branch."
        ));
    }
    subject.merged_commit = Some(merged);
}

/// Returns `typed` as a path from the repository's root, or `None` if it leads outside.
fn from_root(typed: &Path, subdirectory: &str, root: &Path) -> Option<String> {
    if typed.is_relative() {
        return join_path(subdirectory, &slashed(typed)).ok();
    }
    // The path may lead to the root through a link, and its end need not exist any more.
    let root = real_path(root).ok()?;
    let top = typed.ancestors().filter(|dir| real_path(dir).is_ok_and(|real| real == root)).last()?;
    join_path("", &slashed(typed.strip_prefix(top).ok()?)).ok()
}

/// Keeps `file`, which Visor itself uses, out of the change and away from models, if it lies in the project.
pub(crate) fn without_own_file(input: &mut RunInput, root: &Path, file: &Path) {
    let inside = || Some(slashed(real_path(file).ok()?.strip_prefix(real_path(root).ok()?).ok()?));
    let Some(path) = inside() else { return };
    input.code = Arc::new(WithoutFile { files: input.code.clone(), hidden: path.clone() });
    let whole = input.subject.clone();
    let is_loaded = whole.loaded().is_some();
    let without = move || {
        let mut subject = whole.get().clone();
        retain_files(&mut subject, |file| file.path != path);
        subject
    };
    input.subject = if is_loaded { LazySubject::ready(without()) } else { LazySubject::new(without) };
}

/// Removes from the change the files that are not `wanted`, and returns how many those were.
fn retain_files(subject: &mut Subject, wanted: impl Fn(&ChangedFile) -> bool) -> usize {
    let (old_count, old_size) = (subject.change.files.len(), size(&subject.change));
    Arc::make_mut(&mut subject.change).files.retain(wanted);
    // The title and the description of a local change are generated, and state its size.
    for text in [&mut subject.title, &mut subject.body] {
        *text = text.replace(&old_size, &size(&subject.change));
    }
    old_count - subject.change.files.len()
}

pub(crate) fn size(change: &Change) -> String {
    format!("{}, +{} -{}", count(change.files.len(), "file"), change.additions(), change.deletions())
}

struct WithoutFile {
    files: Arc<dyn FileSource>,
    hidden: String,
}

impl FileSource for WithoutFile {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        if self.real_path(path).is_ok_and(|real| real == self.hidden) {
            return Err(FileError::NotFound { path: path.to_owned() });
        }
        self.files.read(path)
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        Ok(self.files.list()?.into_iter().filter(|path| *path != self.hidden).collect())
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        self.files.real_path(path)
    }
}
