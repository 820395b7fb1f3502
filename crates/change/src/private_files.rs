//! The user's own `.env` files, which lie in the working tree without being part of the project.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use visor_host::{Dotenv, Environment, FileError, FileSource, Folder, is_dotenv, slashed};

use crate::workspace::readable_entries;
use crate::{Change, ChangedFile, FileStatus, Patch, Repository};

/// The `.env` files and similar whose current content is not committed. A staged file is still private,
/// because `git add --all` stages one without the user noticing.
#[derive(Clone)]
pub struct PrivateFiles {
    repository: Option<Repository>,
    /// The staged files, if they are under review in place of those on disk.
    staged: Option<Arc<dyn FileSource>>,
}

impl PrivateFiles {
    /// Returns the private files of `repository`. Without a repository, every `.env` file is private.
    pub fn of(repository: Option<Repository>) -> Self {
        Self { repository, staged: None }
    }

    /// Returns the private files among those that are `staged` in `repository`.
    pub fn among_staged(repository: Repository, staged: Arc<dyn FileSource>) -> Self {
        Self { repository: Some(repository), staged: Some(staged) }
    }

    fn contains(&self, path: &str) -> bool {
        is_dotenv(path) && !(self.is_unedited(path) && self.is_tracked(path))
    }

    /// True if the last commit has the file, and the user has not edited it since.
    fn is_unedited(&self, path: &str) -> bool {
        let Some(repository) = &self.repository else { return false };
        let committed = repository.files_at("HEAD").ok().and_then(|files| files.read_text(path).ok());
        let disk = Folder::new(repository.root());
        let current = self.staged.as_deref().unwrap_or(&disk).read_text(path).ok();
        committed.is_some_and(|committed| current.is_none_or(|text| text.lines().eq(committed.lines())))
    }

    fn is_tracked(&self, path: &str) -> bool {
        self.repository.as_ref().is_some_and(|repository| repository.tracks(path).unwrap_or(false))
    }

    /// Removes the private files from a change that was read from a diff, and returns them.
    pub fn take_from_diff(&self, change: &mut Change) -> Vec<ChangedFile> {
        change.files.extract_if(.., |file| self.contains(&file.path)).collect()
    }

    /// Removes the private files from the working tree's change, and returns them. If one replaces a
    /// committed file that git no longer tracks, the change lists that file as removed, without its lines.
    pub fn take_from(&self, change: &mut Change) -> Vec<ChangedFile> {
        let private = self.take_from_diff(change);
        for file in private.iter().filter(|file| file.status != FileStatus::Added) {
            let path = file.old_path.as_ref().unwrap_or(&file.path);
            if !self.is_tracked(path) {
                change.files.push(ChangedFile::new(path, FileStatus::Removed, Patch::Text(String::new())));
            }
        }
        private
    }

    /// Returns the variables that each private file sets. Outside a repository, only `dir` is searched.
    pub fn variables(&self, dir: &Path) -> Vec<Environment> {
        let root = self.repository.as_ref().map_or(dir, Repository::root);
        let git = self.repository.as_ref().and_then(|repository| repository.open().ok());
        let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = pending.pop() {
            // An ignored folder may hold a million dependencies, so its subfolders are not searched.
            let goes_deeper = git.as_ref().is_some_and(|git| {
                folder.as_os_str().is_empty()
                    || is_dotenv(&slashed(&folder.join("file")))
                    || !git.is_path_ignored(&folder).unwrap_or(true)
            });
            for entry in readable_entries(&root.join(&folder)) {
                let path = folder.join(entry.file_name());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    if goes_deeper && entry.file_name() != ".git" {
                        pending.push(path);
                    }
                } else if self.contains(&slashed(&path)) {
                    found.extend(read_variables(&entry.path()));
                }
            }
        }
        found
    }

    pub fn hide_in(self, files: Arc<dyn FileSource>) -> Arc<dyn FileSource> {
        Arc::new(WithoutPrivate { private: self, files })
    }
}

/// Reads a `.env` file. It skips a pipe, which may never end, and a file too large to be settings.
fn read_variables(path: &Path) -> Option<Environment> {
    const LARGEST: u64 = 1024 * 1024;
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST)?;
    let text = visor_host::text(&fs::read(path).ok()?);
    Some(Dotenv::parse(&text, &Environment::default()).variables.into_iter().collect())
}

struct WithoutPrivate {
    private: PrivateFiles,
    files: Arc<dyn FileSource>,
}

impl FileSource for WithoutPrivate {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.real_path(path)?;
        self.files.read(path)
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        Ok(self.files.list()?.into_iter().filter(|path| !self.private.contains(path)).collect())
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        let real = self.files.real_path(path)?;
        if self.private.contains(&real) {
            return Err(FileError::NotFound { path: path.to_owned() });
        }
        Ok(real)
    }
}
