//! Paths, links and the owners of files, in the ways that differ between Unix and Windows.

use std::borrow::Cow;
use std::fs::Metadata;
use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// Returns the absolute path with all links resolved. On Windows it omits the prefix `\\?\`, which git and
/// shells do not understand.
pub fn real_path(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// Returns `path` with `/` as its separator, as git, configurations and findings spell paths.
pub fn slashed(path: &Path) -> String {
    path.to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// Converts a path from the bytes that git stores.
pub fn path_from_git(bytes: &[u8]) -> Cow<'_, Path> {
    cfg_select! {
        unix => { Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes)).into() }
        windows => { PathBuf::from(&*String::from_utf8_lossy(bytes)).into() }
    }
}

/// Converts a path to the bytes that git stores.
pub fn path_to_git(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    bytes.map(|&byte| if char::from(byte) == MAIN_SEPARATOR { b'/' } else { byte }).collect()
}

/// Creates a symbolic link to `target`. That needs a privilege on Windows, so there a folder gets a junction
/// and a file is copied.
pub fn link(target: &Path, link: &Path) -> io::Result<()> {
    cfg_select! {
        unix => { std::os::unix::fs::symlink(target, link) }
        windows => {
            let target = link.with_file_name("").join(target);
            if target.is_dir() { junction::create(target, link) } else { std::fs::copy(target, link).map(drop) }
        }
    }
}

/// Returns the current user's id if `file` belongs to another user. On Windows it always returns `None`,
/// because each user has their own temporary folder there.
pub fn own_id_if_foreign(file: &Metadata) -> Option<u32> {
    cfg_select! {
        unix => {
            let own = rustix::process::geteuid().as_raw();
            (std::os::unix::fs::MetadataExt::uid(file) != own).then_some(own)
        }
        windows => {
            _ = file;
            None
        }
    }
}
