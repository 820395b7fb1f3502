//! Lists folders and copies files for a workspace.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::ChangeError;
use crate::error::failed_to;

/// Below this size it is not worth asking whether a file has holes or can share its blocks.
pub(super) const LARGE_FILE: u64 = 1 << 20;
#[cfg(windows)]
const FILE_WRITE_ATTRIBUTES: u32 = 0x100;

/// Copies a file with its time of modification, which git and build tools go by.
///
/// `fs::copy` shares the file's blocks where the file system can.
pub(crate) fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let original = fs::metadata(from)?;
    match size_on_disk(&original) < original.len() {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        true => copy_with_holes(from, to, &original)?,
        _ => _ = fs::copy(from, to)?,
    }
    let mut options = File::options();
    // Unlike opening it for writing, this right is granted on a read-only file too.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, FILE_WRITE_ATTRIBUTES);
    options.read(true).open(to)?.set_modified(original.modified()?)
}

/// The room that a copy of the file takes. Disk images and databases are often mostly holes.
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

/// Whether a copy of `file` in `dir` would share its blocks, and so cost neither time nor room.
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

/// The names in `dir` other than `.git`, each with what it is itself, even if it is a link.
pub(super) fn entries(dir: &Path) -> Result<Vec<(PathBuf, Metadata)>, ChangeError> {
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

/// A file that has just vanished, or that steps could not have read either, costs nobody their workspace.
pub(super) fn tolerate_unreadable(path: &Path, error: io::Error) -> Result<(), ChangeError> {
    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) {
        return Err(failed_to("copy", path)(error));
    }
    tracing::warn!("{} is left out of the workspace: {error}", path.display());
    Ok(())
}
