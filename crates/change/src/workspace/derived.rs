//! Takes out of a copy of the base the ignored code that may have been generated from the change.
//!
//! If a change deletes an export and a build then rewrites `dist/index.d.ts`, a base that had this file would be
//! just as broken, and the break would pass for an old one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::files::readable_entries;
use super::rebuildable::is_rebuildable;
use crate::Change;
use crate::error::{Result, failed_to};

/// The kinds of file that builds generate and checkers read. Settings and installed programs are not among them.
const EXTENSIONS: &str = "c cjs class cpp cs cts dart go h hpp java js jsx kt mjs mts php py pyi rb rs swift ts \
    tsbuildinfo tsx";

/// Removes such files from `copy`, and returns their paths. `ignored` are its ignored files and folders, and
/// `source` is the working tree that has the `change`.
///
/// A file counts if it is newer than the change's first edit, and the change touches the folder that holds it or,
/// for a file in an ignored folder, the folder that holds that one.
pub(super) fn remove(
    copy: &Path,
    ignored: Vec<PathBuf>,
    source: &Path,
    change: &Change,
) -> Result<Vec<PathBuf>> {
    let paths =
        || change.files.iter().flat_map(|file| [Path::new(&file.path), Path::new(file.path_before())]);
    // The folder of a deleted file tells when that happened.
    let edited_at = |path: &Path| path.ancestors().find_map(|path| modified(&source.join(path)));
    let Some(first_edit) = paths().filter_map(edited_at).min() else { return Ok(Vec::new()) };
    let touched: HashSet<_> = paths().flat_map(Path::ancestors).collect();

    let mut pending = ignored;
    pending.retain(|path| path.parent().is_some_and(|folder| touched.contains(folder)));
    let mut removed = Vec::new();
    while let Some(path) = pending.pop() {
        let file = copy.join(&path);
        let is_hidden = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
        if is_hidden || file.is_symlink() || is_rebuildable(&file) {
            continue;
        }
        if file.is_dir() {
            pending.extend(readable_entries(&file).map(|entry| path.join(entry.file_name())));
        } else if is_code(&path) && modified(&file).is_some_and(|time| time >= first_edit) {
            fs::remove_file(&file).map_err(failed_to("remove", &file))?;
            removed.push(path);
        }
    }
    Ok(removed)
}

fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.split(' ').any(|known| own == known))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|file| file.modified()).ok()
}
