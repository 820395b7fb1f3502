//! The sources from which a local run reads files other than those on disk.

use std::sync::{Arc, LazyLock};

use visor_host::{FileError, FileSource};

/// Files that are looked for on first use, so that a run with no review pays nothing for them.
pub(super) struct LazyFiles<Find>(pub LazyLock<Arc<dyn FileSource>, Find>);

impl<Find: FnOnce() -> Arc<dyn FileSource> + Send> FileSource for LazyFiles<Find> {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.0.read(path)
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        self.0.list()
    }
}

/// The staged files, which templates read in place of those on disk. A file that is not staged at all, such as
/// a new prompt of the configuration, still comes from disk.
pub(super) struct StagedThenDisk {
    pub staged: Arc<dyn FileSource>,
    pub disk: Arc<dyn FileSource>,
}

impl FileSource for StagedThenDisk {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        match self.staged.read(path) {
            Err(FileError::NotFound { .. }) => self.disk.read(path),
            found => found,
        }
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        self.staged.list()
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        self.staged.real_path(path).or_else(|_| self.disk.real_path(path))
    }
}
