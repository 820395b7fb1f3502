//! The cache of bare clones and worktrees, and the locks by which steps and runs share it.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use visor_host::Environment;

use super::CheckoutError;

/// The version of the cache's layout, which is also the name of its folder.
const LAYOUT: &str = "v1";
const POLL: Duration = Duration::from_millis(50);

pub(super) struct CloneCache(PathBuf);

impl CloneCache {
    /// Opens the cache in `dir`, or else at `VISOR_WORKTREE_PATH`, or else in the user's cache folder.
    pub fn open(dir: Option<&Path>, env: &Environment, start_dir: &Path) -> Result<Self, CheckoutError> {
        let named = dir.or(env.non_empty("VISOR_WORKTREE_PATH").map(Path::new)).map(PathBuf::from);
        let base = named.or_else(|| Some(env.cache_dir()?.join("git"))).ok_or(CheckoutError::NoCache)?;
        let root = start_dir.join(base).join(LAYOUT);
        let create = || {
            ["clones", "worktrees", "locks"].iter().try_for_each(|dir| fs::create_dir_all(root.join(dir)))?;
            // This keeps the cache out of `git status` if the user has put it inside a repository.
            fs::write(root.join(".gitignore"), "*\n")?;
            visor_host::real_path(&root)
        };
        create().map(Self).map_err(CheckoutError::at(&root))
    }

    pub fn clone_path(&self, key: &str) -> PathBuf {
        self.0.join("clones").join(format!("{key}.git"))
    }

    pub fn worktree_path(&self, name: &str) -> PathBuf {
        self.0.join("worktrees").join(name)
    }

    /// Takes the lock on `path`, or returns `None` if another step or process holds it. The lock is released
    /// when the file is dropped, or when the process ends in any way.
    pub fn try_lock(&self, path: &Path) -> Result<Option<File>, CheckoutError> {
        let name = self.0.join("locks").join(digest(&[&path.to_string_lossy()]));
        let file = File::options().create(true).append(true).open(&name).map_err(CheckoutError::at(&name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(CheckoutError::Io { path: name, cause }),
        }
    }

    /// Waits for the lock on `path`. It polls, because a blocking wait could not be cancelled.
    pub async fn lock(&self, path: &Path) -> Result<File, CheckoutError> {
        loop {
            if let Some(lock) = self.try_lock(path)? {
                return Ok(lock);
            }
            tokio::time::sleep(POLL).await;
        }
    }
}

/// Returns a short hash of `parts`, for use in file names.
pub(super) fn digest(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\0"))[..8])
}
