//! The lock that lets only one run at a time change a memory file.
//!
//! A save replaces the memory file, so the lock is taken on a second file beside it. That file is removed
//! afterwards, because it would otherwise be left untracked in the user's repository.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(5);

/// A held lock. It is released when it is dropped, or when the process ends in any way.
pub(super) struct FileLock {
    path: PathBuf,
    _file: File,
}

impl FileLock {
    /// Waits for the lock on `memory_file`. It polls, because a blocking wait could not be cancelled.
    pub(super) async fn acquire(memory_file: &Path) -> io::Result<Self> {
        let real = visor_host::real_path(memory_file).unwrap_or_else(|_| memory_file.to_owned());
        let path = real.with_added_extension("visor-lock");
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        loop {
            let file = File::options().create(true).append(true).open(&path)?;
            match file.try_lock() {
                Ok(()) if is_still_at(&file, &path) => return Ok(Self { path, _file: file }),
                Ok(()) | Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // On Windows a waiting run cannot detect that the lock file it opened was removed, so it is kept.
        if cfg!(unix) {
            // If removing fails, the next run simply reuses the lock file.
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// True if the open `file` is still the one at `path`. The lock's previous holder may have removed it.
fn is_still_at(file: &File, path: &Path) -> bool {
    cfg_select! {
        unix => {
            use std::os::unix::fs::MetadataExt;
            matches!((file.metadata(), path.metadata()), (Ok(held), Ok(named)) if held.ino() == named.ino())
        }
        windows => {
            _ = (file, path);
            true
        }
    }
}
