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

/// The kinds of file that code of any name is generated from.
const SCHEMAS: &str = "avsc fbs gql graphql idl json prisma proto sql thrift xsd yaml yml";

/// Removes such files from `copy`, and returns their paths. `ignored` are its ignored files and folders, and
/// `source` is the working tree that has the `change`.
///
/// A file counts if it is newer than the change's first edit, lies in a package that the change touches, and may be
/// made from one of the changed files.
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

    let inputs = ChangedInputs::of(paths());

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
        } else if inputs.may_yield(&path) && modified(&file).is_some_and(|time| time >= first_edit) {
            fs::remove_file(&file).map_err(failed_to("remove", &file))?;
            removed.push(path);
        }
    }
    Ok(removed)
}

/// What the names of the changed files say about the code that a build may have made from them.
#[derive(Default)]
struct ChangedInputs {
    stems: HashSet<String>,
    has_scripts: bool,
    /// True if a schema or a generator has changed, which may affect any generated file.
    has_generator_input: bool,
}

impl ChangedInputs {
    fn of<'a>(paths: impl Iterator<Item = &'a Path>) -> Self {
        let mut inputs = Self::default();
        for path in paths.filter(|path| !path.to_string_lossy().starts_with('.')) {
            let stem = stem(path);
            inputs.has_scripts |= has_extension(path, "cts js jsx mjs mts svelte ts tsx vue");
            inputs.has_generator_input |=
                stem.contains("gen") || (has_extension(path, SCHEMAS) && !stem.starts_with("package"));
            inputs.stems.insert(stem);
        }
        inputs
    }

    fn may_yield(&self, file: &Path) -> bool {
        // TypeScript's declarations are often bundled, so any script may have gone into any of them.
        let name = file.to_string_lossy();
        let is_about_types =
            [".d.ts", ".d.mts", ".d.cts", ".tsbuildinfo"].iter().any(|end| name.ends_with(end));
        has_extension(file, EXTENSIONS)
            && (self.has_generator_input
                || (is_about_types && self.has_scripts)
                || self.stems.contains(&stem(file)))
    }
}

/// Returns a file's name up to its first dot.
fn stem(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}

fn has_extension(path: &Path, list: &str) -> bool {
    path.extension().is_some_and(|own| list.split(' ').any(|known| own == known))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|file| file.modified()).ok()
}
