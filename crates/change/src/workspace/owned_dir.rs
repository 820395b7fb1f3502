//! A temporary directory that Visor created, and so may delete.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Result, failed_to};

/// Only the owner may enter the directory, since it holds the user's code and is often under `/tmp`.
#[cfg(unix)]
const OWNER_ONLY: u32 = 0o700;

/// The name of the file that marks a directory for removal. The process that uses the directory holds a lock
/// on the file, so an unlocked mark shows that the process has died.
const MARK: &str = ".visor-run";
const MARK_VERSION: u32 = 1;

/// A private directory that is removed when it is dropped. If the process is killed first, a later call of
/// [`Self::remove_leftovers`] removes it.
#[derive(Debug)]
pub struct OwnedDir {
    path: PathBuf,
    /// The parent directories that had to be created too, innermost first.
    made_parents: Vec<PathBuf>,
    keep: bool,
    mark: Option<File>,
}

impl OwnedDir {
    /// Creates `base/name`, or `base/name-2` and so on if that exists.
    pub fn create(base: &Path, name: &str, keep: bool) -> Result<Self> {
        let base = std::path::absolute(base).map_err(failed_to("create", base))?;
        let made_parents = base.ancestors().take_while(|dir| !dir.exists()).map(Path::to_owned).collect();
        let mut attempt = 1;
        loop {
            fs::create_dir_all(&base).map_err(failed_to("create", &base))?;
            let path = base.join(if attempt == 1 { name.to_owned() } else { format!("{name}-{attempt}") });
            match create_private(&path).and_then(|()| visor_host::real_path(&path)) {
                Ok(path) => {
                    // Without file locks the marker file stays empty, so no other run removes the directory.
                    let mark = if keep { None } else { mark(&path).ok() };
                    return Ok(Self { path, made_parents, keep, mark });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                // Another run, which had created `base`, has just removed it. Try again.
                Err(error) if error.kind() == ErrorKind::NotFound && attempt < 3 => {}
                Err(error) => return Err(failed_to("create", &path)(error)),
            }
            attempt += 1;
        }
    }

    /// Removes the directories in `base` that were marked for removal by processes that have died.
    pub fn remove_leftovers(base: &Path) {
        // An unreadable `base` is not reported here, since creating a directory in it will fail next.
        let entries = visor_host::real_path(base).and_then(fs::read_dir).into_iter().flatten().flatten();
        let is_own_dir = |it: fs::Metadata| it.is_dir() && visor_host::own_id_if_foreign(&it).is_none();
        for path in entries.filter(|entry| entry.metadata().is_ok_and(is_own_dir)).map(|entry| entry.path()) {
            if let Some(mark) = abandoned_mark(&path) {
                drop(Self { path, made_parents: Vec::new(), keep: false, mark: Some(mark) });
            }
        }
    }

    /// Cancels the removal of the directory, both by this run and by later ones.
    pub fn keep(&mut self) {
        self.keep = true;
        let mark = self.path.join(MARK);
        if self.mark.is_some()
            && let Err(error) = fs::remove_file(&mark)
        {
            tracing::warn!("delete {}, or the next run will remove its folder: {error}", mark.display());
        }
        self.mark = None;
    }

    /// Returns the directory's absolute path, with links resolved.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for OwnedDir {
    fn drop(&mut self) {
        if self.keep {
            return;
        }
        let removed =
            remove(&self.path).or_else(|_| make_writable(&self.path).and_then(|()| remove(&self.path)));
        match removed {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                tracing::warn!("cannot remove the temporary folder {}: {error}", self.path.display());
            }
            // This stops at the first parent that is not empty, which another run is using.
            _ => drop(self.made_parents.iter().try_for_each(fs::remove_dir)),
        }
    }
}

/// Marks `dir` for removal. The file is locked before it is written, so another run never sees a complete
/// mark that is unlocked while this process lives.
fn mark(dir: &Path) -> io::Result<File> {
    let mut file = File::create_new(dir.join(MARK))?;
    file.lock()?;
    file.write_all(mark_text(dir).as_bytes())?;
    Ok(file)
}

/// The marker file holds the directory's path, so that one which the user moved or copied is not removed.
fn mark_text(dir: &Path) -> String {
    format!("version {MARK_VERSION}\n{}\n", dir.display())
}

fn abandoned_mark(dir: &Path) -> Option<File> {
    let path = dir.join(MARK);
    let file = File::options().read(true).write(true).open(&path).ok()?;
    file.try_lock().ok()?;
    // The locked file may be stale: its directory may have been removed, and the name reused by another run.
    let is_current = file.metadata().ok()?.modified().ok() == path.metadata().ok()?.modified().ok();
    (is_current && io::read_to_string(&file).ok()? == mark_text(dir)).then_some(file)
}

/// Removes `dir`, subfolders first, so that if interrupted it leaves the marker file for the next run.
fn remove(dir: &Path) -> io::Result<()> {
    if fs::symlink_metadata(dir)?.is_dir() {
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            }
        }
    }
    fs::remove_dir_all(dir)
}

fn create_private(dir: &Path) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    builder.mode(OWNER_ONLY);
    builder.create(dir)
}

/// Makes every folder in `dir` writable. Some tools, such as Go, leave read-only folders behind.
fn make_writable(dir: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(dir)?.is_dir() {
        return Ok(());
    }
    #[cfg(unix)]
    fs::set_permissions(dir, fs::Permissions::from_mode(OWNER_ONLY))?;
    fs::read_dir(dir)?.try_for_each(|entry| make_writable(&entry?.path()))
}
