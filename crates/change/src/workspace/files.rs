//! Lists folders and copies files for a workspace.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Result, failed_to};

/// A smaller file is simply copied, without checking whether it is sparse or can be cloned.
pub(super) const LARGE_FILE: u64 = 1 << 20;
#[cfg(windows)]
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;

/// Copies a file with its modification time, which git and build tools use to detect changes.
///
/// Where the file system supports it, `fs::copy` makes a copy-on-write clone.
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let original = fs::metadata(from)?;
    if size_on_disk(&original) < original.len() {
        // Only Linux and macOS report a file as sparse, so no other system gets here.
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        copy_with_holes(from, to, &original)?;
    } else {
        fs::copy(from, to)?;
    }
    let mut options = File::options();
    // Ask only for the right to set attributes, which Windows grants even on a read-only file.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, FILE_WRITE_ATTRIBUTES);
    options.read(true).open(to)?.set_modified(original.modified()?)
}

/// Returns the disk space that a copy of the file takes. For a sparse file, such as a disk image or a
/// database, that is far less than its length.
pub(super) fn size_on_disk(file: &Metadata) -> u64 {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if file.len() > LARGE_FILE {
        return file.len().min(std::os::unix::fs::MetadataExt::blocks(file).saturating_mul(512));
    }
    file.len()
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn copy_with_holes(from: &Path, to: &Path, original: &Metadata) -> io::Result<()> {
    use rustix::fs::{SeekFrom, seek};
    let (source, mut copy) = (File::open(from)?, File::create(to)?);
    let mut end = 0;
    loop {
        let start = match seek(&source, SeekFrom::Data(end)) {
            Err(rustix::io::Errno::NXIO) => break,
            start => start?,
        };
        end = seek(&source, SeekFrom::Hole(start))?;
        seek(&source, SeekFrom::Start(start))?;
        seek(&copy, SeekFrom::Start(start))?;
        io::copy(&mut io::Read::take(&source, end - start), &mut copy)?;
    }
    copy.set_len(original.len())?;
    copy.set_permissions(original.permissions())
}

/// True if a copy of `file` in `dir` would be a copy-on-write clone, which takes no time or space.
pub(super) fn can_share_blocks(file: &Path, dir: &Path) -> bool {
    let attempt = || -> io::Result<()> {
        let (source, scratch) = (File::open(file)?, tempfile::tempdir_in(dir)?);
        let copy = scratch.path().join("copy");
        cfg_select! {
            target_os = "linux" => { Ok(rustix::fs::ioctl_ficlone(File::create(copy)?, source)?) }
            target_os = "macos" => {
                Ok(rustix::fs::fclonefileat(source, rustix::fs::CWD, &copy, rustix::fs::CloneFlags::empty())?)
            }
            _ => {
                _ = (source, copy);
                Err(ErrorKind::Unsupported.into())
            }
        }
    };
    attempt().is_ok()
}

/// Lists `dir`, and silently skips whatever cannot be read.
pub(crate) fn readable_entries(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

/// Returns the name and metadata of each entry in `dir` except `.git`. Links are not followed.
pub(super) fn entries(dir: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let listing = match fs::read_dir(dir) {
        Ok(listing) => listing,
        Err(error) => return tolerate_unreadable(dir, error).map(|()| Vec::new()),
    };
    let mut entries = Vec::new();
    for entry in listing {
        let entry = entry.map_err(failed_to("read", dir))?;
        match entry.metadata() {
            Ok(_) if entry.file_name() == ".git" => {}
            Ok(file) => entries.push((entry.file_name().into(), file)),
            Err(error) => tolerate_unreadable(&entry.path(), error)?,
        }
    }
    Ok(entries)
}

/// Turns the error for a vanished or forbidden file into a warning. Steps could not have read the original
/// either, so the workspace is still usable.
pub(super) fn tolerate_unreadable(path: &Path, error: io::Error) -> Result<()> {
    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) {
        return Err(failed_to("copy", path)(error));
    }
    tracing::warn!("{} is left out of the workspace: {error}", path.display());
    Ok(())
}
