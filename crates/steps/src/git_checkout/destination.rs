//! The directory of a checkout. Visor only changes one that is empty or has Visor's marker file.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use super::CheckoutError;
use super::cache::CloneCache;

/// The name of the marker file. It lies in the checkout's git directory, where no commit can create one.
const MARK: &str = "visor-checkout";
const MARK_VERSION: u32 = 1;

/// A directory for a checkout. It is locked against other steps and runs for as long as this value lives.
pub(super) struct CheckoutDir {
    pub path: PathBuf,
    /// The name of the cached clone that this is a checkout of.
    pub key: String,
    /// True if the directory already existed. Cleaning up then empties it, but does not remove it.
    was_empty: bool,
    link: OnceLock<PathBuf>,
    _lock: fs::File,
}

impl CheckoutDir {
    /// Locks `path` for a checkout of the clone `key`. Fails if it is in use or holds other files.
    pub fn claim(path: &Path, key: &str, cache: &CloneCache) -> Result<Self, CheckoutError> {
        let was_empty = fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none());
        let path = fs::create_dir_all(path)
            .and_then(|()| visor_host::real_path(path))
            .map_err(CheckoutError::at(path))?;
        let lock = cache.try_lock(&path)?.ok_or_else(|| CheckoutError::InUse(path.clone()))?;
        let destination = Self { path, key: key.to_owned(), was_empty, link: OnceLock::new(), _lock: lock };
        destination.is_new()?;
        Ok(destination)
    }

    /// True if the directory is empty, and false if it holds this checkout. Fails if it holds anything else.
    pub fn is_new(&self) -> Result<bool, CheckoutError> {
        let entries = fs::create_dir_all(&self.path).and_then(|()| fs::read_dir(&self.path));
        if entries.map_err(CheckoutError::at(&self.path))?.next().is_none() {
            Ok(true)
        } else if fs::read_to_string(self.mark_path()).is_ok_and(|mark| mark == self.mark_text()) {
            Ok(false)
        } else {
            Err(CheckoutError::OtherFiles(self.path.clone()))
        }
    }

    /// Writes the marker file, which records that Visor made this checkout.
    pub fn mark(&self) -> Result<(), CheckoutError> {
        fs::write(self.mark_path(), self.mark_text()).map_err(CheckoutError::at(&self.path))
    }

    fn mark_text(&self) -> String {
        format!("version {MARK_VERSION}\n{}\n{}\n", self.key, self.path.display())
    }

    fn mark_path(&self) -> PathBuf {
        let dot_git = self.path.join(".git");
        // A worktree's `.git` is a file that names the real directory.
        let pointer = fs::read_to_string(&dot_git).unwrap_or_default();
        pointer.trim_end().strip_prefix("gitdir: ").map_or(dot_git, |dir| self.path.join(dir)).join(MARK)
    }

    /// Links the checkout into `workspace` as `name`, or under its directory's name if `name` is taken.
    pub fn link_into(&self, workspace: &Path, name: &str) -> Option<&PathBuf> {
        if self.link.get().is_none() {
            let names = [workspace.join(name), workspace.join(self.path.file_name()?)];
            self.link.set(names.into_iter().find(|link| visor_host::link(&self.path, link).is_ok())?).ok()?;
        }
        self.link.get()
    }

    /// Deletes the checkout. Fails if something else has replaced it in the meantime.
    pub fn remove(&self) -> Result<(), CheckoutError> {
        self.is_new()?;
        let remove = || -> io::Result<()> {
            for entry in fs::read_dir(&self.path)? {
                let entry = entry?;
                let remove = if entry.file_type()?.is_dir() { fs::remove_dir_all } else { fs::remove_file };
                remove(entry.path())?;
            }
            if self.was_empty { Ok(()) } else { fs::remove_dir(&self.path) }
        };
        remove().map_err(CheckoutError::at(&self.path))
    }
}
