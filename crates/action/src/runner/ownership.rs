//! The Action's container runs as root, but the runner's own user must be able to delete the workspace later.
//! This module gives that user the files that the container wrote.

use std::fs;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

/// Gives root's files under `workspace` to the workspace's owner, if changed after `since` (epoch seconds).
///
/// Links are not followed, and other file systems are not entered.
pub(crate) fn restore_ownership(workspace: &Path, since: i64) {
    let Ok(top) = fs::metadata(workspace) else { return };
    if !rustix::process::geteuid().is_root() || top.uid() == 0 {
        return;
    }
    let mut folders = vec![workspace.to_owned()];
    while let Some(folder) = folders.pop() {
        // What vanishes or cannot be read during the walk needs no new owner.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Some(found) = entry.metadata().ok().filter(|found| found.dev() == top.dev()) else {
                continue;
            };
            if found.uid() == 0
                && found.ctime() >= since
                && let Err(error) = lchown(entry.path(), Some(top.uid()), Some(top.gid()))
            {
                tracing::warn!("{} stays root's: {error}", entry.path().display());
            }
            if found.is_dir() {
                folders.push(entry.path());
            }
        }
    }
}
