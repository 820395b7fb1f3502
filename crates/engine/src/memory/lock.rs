//! The lock by which runs take turns at a memory file.
//!
//! A save replaces the file itself, so the lock is on a file beside it. That is removed afterwards, since it
//! would otherwise be an untracked file of the user's repository.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

const POLL: Duration = Duration::from_millis(5);

/// Released when dropped, or when the process ends in any way.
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
                Ok(()) if is_at(&file, &path) => return Ok(Self { path, _file: file }),
                Ok(()) | Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Windows cannot tell a waiting run that the file it opened was removed, so there the file stays.
        if cfg!(unix) {
            // A file that stays behind is used again by the next run.
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// False if the lock's last holder removed `file` after it was opened here.
fn is_at(file: &File, path: &Path) -> bool {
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
