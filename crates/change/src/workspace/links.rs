//! Works out where the user's symbolic links lead.

use std::path::{Component, Path, PathBuf};

use super::rebuildable::is_rebuildable;

/// Folders of installed programs and system files. A link to them is kept, and its target is not copied.
const SYSTEM_FOLDERS: [&str; 11] = [
    "/bin",
    "/dev",
    "/etc",
    "/lib",
    "/nix",
    "/opt/homebrew",
    "/proc",
    "/sbin",
    "/sys",
    "/usr/lib",
    "/usr/share",
];

/// True if `target` is relative and never leaves `root`, so the link also works in a copy of `root`.
pub(super) fn stays_inside(link: &Path, target: &Path, root: &Path) -> bool {
    let mut reached = link.parent().unwrap_or(link).to_owned();
    target.is_relative()
        && target.components().all(|component| {
            advance(&mut reached, component);
            reached.starts_with(root)
        })
}

/// Returns the path that `link` finally leads to, even if nothing exists there.
pub(super) fn destination(link: &Path, target: &Path) -> PathBuf {
    let mut reached = link.parent().unwrap_or(link).to_owned();
    for component in target.components() {
        advance(&mut reached, component);
        reached = visor_host::real_path(&reached).unwrap_or(reached);
    }
    reached
}

fn advance(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => _ = path.pop(),
        other => path.push(other),
    }
}

/// True if a link in the workspace may point straight at `place`, which is outside the project. That is safe
/// when `place` cannot hold the user's own work.
pub(super) fn is_shared(place: &Path) -> bool {
    let Ok(file) = place.metadata() else { return true };
    // A program in a `bin` folder looks for its libraries relative to itself, so a copy would not run.
    let is_program = file.is_file() && place.parent().is_some_and(|dir| dir.ends_with("bin"));
    is_program
        || !(file.is_file() || file.is_dir())
        || is_system_path(place)
        || place.ancestors().any(is_rebuildable)
}

/// True if `path` is in a system folder. `/dev/shm` does not count, as people keep their own files there.
pub(super) fn is_system_path(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}
