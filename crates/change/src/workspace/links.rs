//! Works out where the user's symbolic links lead.

use std::path::{Component, Path, PathBuf};

use super::rebuildable::is_rebuildable;

/// Installed programs and the system's own files, which a link names in order to use them where they are.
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

/// Whether the relative `target` of `link` never leaves `root`, so that it means the same in a copy of `root`.
pub(super) fn stays_inside(link: &Path, target: &Path, root: &Path) -> bool {
    let mut reached = link.parent().unwrap_or(link).to_owned();
    target.is_relative()
        && target.components().all(|component| {
            advance(&mut reached, component);
            reached.starts_with(root)
        })
}

/// The path without links that `target` names, even if its end does not exist.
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

/// Whether a link may lead to this place outside the project, since no work of the user's is there.
pub(super) fn is_shared(place: &Path) -> bool {
    let Ok(file) = place.metadata() else { return true };
    // A program finds its libraries by its own path, so a copy of it would not run.
    let is_program = file.is_file() && place.parent().is_some_and(|dir| dir.ends_with("bin"));
    is_program
        || !(file.is_file() || file.is_dir())
        || is_system_path(place)
        || place.ancestors().any(is_rebuildable)
}

/// Whether `path` is the system's. People keep their own files in `/dev/shm`.
pub(super) fn is_system_path(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm")
}
