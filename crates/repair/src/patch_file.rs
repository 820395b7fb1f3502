//! Saves a patch under a name that Visor chose, without overwriting the patch of an earlier run.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// Writes `patch` to `NAME.patch` or, if that holds something else, to `NAME-2.patch` and so on.
pub(crate) fn save_without_overwriting(wanted: &Path, patch: &[u8]) -> io::Result<PathBuf> {
    let stem = wanted.file_stem().unwrap_or_default().to_string_lossy();
    let (mut path, mut number) = (wanted.to_owned(), 1);
    loop {
        match File::create_new(&path) {
            Ok(mut file) => return file.write_all(patch).map(|()| path),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            Err(_) if fs::read(&path).is_ok_and(|earlier| earlier == patch) => return Ok(path),
            Err(_) => number += 1,
        }
        path.set_file_name(format!("{stem}-{number}.patch"));
    }
}
