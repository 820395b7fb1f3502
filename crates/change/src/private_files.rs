//! The user's own `.env` files, which lie in the working tree without being part of the project.

use std::sync::Arc;

use visor_host::{FileError, FileSource, Folder, is_dotenv};

use crate::{Change, ChangedFile, FileStatus, Patch, Repository};

/// The `.env` files, and the like, that are not committed as they stand. Staging one does not count,
/// since `git add --all` takes it along unnoticed.
#[derive(Debug, Clone)]
pub struct PrivateFiles(Option<Repository>);

impl PrivateFiles {
    /// Those in the working tree of `repository`. Without a repository, all are private.
    pub fn of(repository: Option<Repository>) -> Self {
        Self(repository)
    }

    fn contains(&self, path: &str) -> bool {
        is_dotenv(path) && !self.0.as_ref().is_some_and(|repository| is_as_committed(repository, path))
    }

    fn is_tracked(&self, path: &str) -> bool {
        self.0.as_ref().is_some_and(|repository| repository.tracks(path).unwrap_or(false))
    }

    /// Takes them out of `change`. The committed file that one replaces stays as removed, without its lines.
    pub fn take_from(&self, change: &mut Change) -> Vec<ChangedFile> {
        let private: Vec<_> = change.files.extract_if(.., |file| self.contains(&file.path)).collect();
        for file in private.iter().filter(|file| file.status != FileStatus::Added) {
            let path = file.old_path.as_ref().unwrap_or(&file.path);
            if !self.is_tracked(path) {
                change.files.push(ChangedFile::new(path, FileStatus::Removed, Patch::Text(String::new())));
            }
        }
        private
    }

    /// `files` without them.
    pub fn hide_in(self, files: Arc<dyn FileSource>) -> Arc<dyn FileSource> {
        Arc::new(Without { private: self, files })
    }
}

/// Whether git tracks the file, and the user has typed nothing into it since the last commit.
fn is_as_committed(repository: &Repository, path: &str) -> bool {
    let committed = repository.files_at("HEAD").ok().and_then(|files| files.read_text(path).ok());
    let on_disk = Folder::new(repository.root()).read_text(path).ok();
    let is_unedited =
        committed.is_some_and(|committed| on_disk.is_none_or(|text| text.lines().eq(committed.lines())));
    is_unedited && repository.tracks(path).unwrap_or(false)
}

struct Without {
    private: PrivateFiles,
    files: Arc<dyn FileSource>,
}

impl FileSource for Without {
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
            Err(FileError::NotFound { path: path.to_owned() })
        } else {
            Ok(real)
        }
    }
}
