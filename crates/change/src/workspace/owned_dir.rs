//! A directory that we made, and so may delete.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::ChangeError;
use crate::error::failed_to;

/// It holds the user's code and git settings, often under `/tmp`.
#[cfg(unix)]
const OWNER_ONLY: u32 = 0o700;

/// A file in each directory that is to be removed. Its process holds a lock on it, which ends with the process.
const MARK: &str = ".visor-run";
const MARK_VERSION: u32 = 1;

/// A private directory that is removed when dropped or, if its process is killed, by [`Self::remove_leftovers`].
#[derive(Debug)]
pub struct OwnedDir {
    path: PathBuf,
    /// The directories above it that had to be made, innermost first.
    made_parents: Vec<PathBuf>,
    keep: bool,
    mark: Option<File>,
}

impl OwnedDir {
    /// Makes `base/name`, or `base/name-2` and so on if that is taken.
    pub fn create(base: &Path, name: &str, keep: bool) -> Result<Self, ChangeError> {
        let base = std::path::absolute(base).map_err(failed_to("create", base))?;
        let made_parents = base.ancestors().take_while(|dir| !dir.exists()).map(Path::to_owned).collect();
        let mut attempt = 1;
        loop {
            fs::create_dir_all(&base).map_err(failed_to("create", &base))?;
            let path = base.join(if attempt == 1 { name.to_owned() } else { format!("{name}-{attempt}") });
            match create_private(&path).and_then(|()| visor_host::real_path(&path)) {
                Ok(path) => {
                    // Where files cannot be locked there is no mark, so no other run takes this one for dead.
                    let mark = if keep { None } else { mark(&path).ok() };
                    return Ok(Self { path, made_parents, keep, mark });
                }
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                // Another run that had made `base` has just removed it.
                Err(error) if error.kind() == ErrorKind::NotFound && attempt < 3 => {}
                Err(error) => return Err(failed_to("create", &path)(error)),
            }
            attempt += 1;
        }
    }

    /// Removes the directories in `base` whose mark no process holds.
    pub fn remove_leftovers(base: &Path) {
        // If `base` cannot be read, making a directory in it says why.
        let entries = visor_host::real_path(base).and_then(fs::read_dir).into_iter().flatten().flatten();
        let is_own_dir = |it: fs::Metadata| it.is_dir() && visor_host::own_id_if_foreign(&it).is_none();
        for path in entries.filter(|entry| entry.metadata().is_ok_and(is_own_dir)).map(|entry| entry.path()) {
            if let Some(mark) = abandoned_mark(&path) {
                drop(Self { path, made_parents: Vec::new(), keep: false, mark: Some(mark) });
            }
        }
    }

    /// Leaves the directory in place, for this run and for later ones.
    pub fn keep(&mut self) {
        self.keep = true;
        let mark = self.path.join(MARK);
        if let Some(Err(error)) = self.mark.as_ref().map(|_| fs::remove_file(&mark)) {
            tracing::warn!("delete {}, or the next run will remove its folder: {error}", mark.display());
        }
        self.mark = None;
    }

    /// Its absolute path, with links resolved.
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
            // This stops at the first that is not empty, which another run is using.
            _ => drop(self.made_parents.iter().try_for_each(fs::remove_dir)),
        }
    }
}

/// The text comes after the lock, so a mark that is complete and not locked is a dead process's.
fn mark(dir: &Path) -> io::Result<File> {
    let mut file = File::create_new(dir.join(MARK))?;
    file.lock()?;
    file.write_all(mark_text(dir).as_bytes())?;
    Ok(file)
}

/// It names the directory, so that one which the user has moved or copied in order to save it is left alone.
fn mark_text(dir: &Path) -> String {
    format!("version {MARK_VERSION}\n{}\n", dir.display())
}

fn abandoned_mark(dir: &Path) -> Option<File> {
    let path = dir.join(MARK);
    let file = File::options().read(true).write(true).open(&path).ok()?;
    file.try_lock().ok()?;
    // Its owner may have removed it meanwhile, and another run may have taken the name.
    let is_current = file.metadata().ok()?.modified().ok() == path.metadata().ok()?.modified().ok();
    (is_current && io::read_to_string(&file).ok()? == mark_text(dir)).then_some(file)
}

/// The mark goes last, so that the next run finishes a removal that was cut short.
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

/// Some tools, Go among them, leave read-only directories behind.
fn make_writable(dir: &Path) -> io::Result<()> {
    if !fs::symlink_metadata(dir)?.is_dir() {
        return Ok(());
    }
    #[cfg(unix)]
    fs::set_permissions(dir, fs::Permissions::from_mode(OWNER_ONLY))?;
    fs::read_dir(dir)?.try_for_each(|entry| make_writable(&entry?.path()))
}
