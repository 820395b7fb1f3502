//! Limits what a workspace copies besides the code, so that a folder of data cannot stall every run.

use std::fs;
use std::path::Path;

use super::files::{LARGE_FILE, can_share_blocks, readable_entries, size_on_disk};
use super::rebuildable::is_rebuildable;

const MAX_BYTES: u64 = 1 << 30;
const MAX_FILES: u64 = 50_000;
/// `MAX_BYTES` and `MAX_FILES` in words, for messages.
pub(super) const LIMITS: &str = "1 GB or 50,000 files";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    bytes: u64,
    files: u64,
}

/// How many more bytes and files may be copied into a workspace.
pub(super) struct Allowance<'a> {
    left: Cost,
    workspace: &'a Path,
}

impl<'a> Allowance<'a> {
    /// Returns the allowance for a new workspace, which leaves half of the free disk space to steps.
    pub(super) fn new(workspace: &'a Path) -> Self {
        let free = cfg_select! {
            unix => { rustix::fs::statvfs(workspace).map_or(u64::MAX, |it| it.f_bavail.saturating_mul(it.f_frsize)) }
            windows => { u64::MAX }
        };
        Self { left: Cost { bytes: MAX_BYTES.min(free / 2), files: MAX_FILES }, workspace }
    }

    /// Returns what a copy of `source` would cost, or `None` as soon as that exceeds the allowance.
    pub(super) fn measure(&self, source: &Path) -> Option<Cost> {
        let (mut cost, mut shares_blocks) = (Cost::default(), None);
        let mut pending = vec![source.to_owned()];
        while let Some(path) = pending.pop() {
            // An unreadable file costs nothing, since it will not be copied either.
            let Ok(file) = fs::symlink_metadata(&path) else { continue };
            cost.files += 1;
            if file.is_file() {
                let is_free = file.len() > LARGE_FILE
                    && *shares_blocks.get_or_insert_with(|| can_share_blocks(&path, self.workspace));
                cost.bytes += if is_free { 0 } else { size_on_disk(&file) };
            } else if file.is_dir() && (path == source || self.is_copied(&path)) {
                let entries = readable_entries(&path).filter(|entry| entry.file_name() != ".git");
                pending.extend(entries.map(|entry| entry.path()).take(MAX_FILES as usize));
            }
            if !self.covers(Cost { files: cost.files + pending.len() as u64, ..cost }) {
                return None;
            }
        }
        Some(cost)
    }

    /// Deducts `cost` and returns true, or returns false if less than that is left.
    pub(super) fn spend(&mut self, cost: Cost) -> bool {
        let is_covered = self.covers(cost);
        if is_covered {
            self.left = Cost { bytes: self.left.bytes - cost.bytes, files: self.left.files - cost.files };
        }
        is_covered
    }

    fn is_copied(&self, dir: &Path) -> bool {
        !holds_workspaces(dir, self.workspace) && !is_rebuildable(dir)
    }

    fn covers(&self, cost: Cost) -> bool {
        cost.bytes <= self.left.bytes && cost.files <= self.left.files
    }
}

/// True if `dir` is the workspace or the folder of all workspaces. Either may be inside the project, and must
/// not be copied into itself.
pub(super) fn holds_workspaces(dir: &Path, workspace: &Path) -> bool {
    dir == workspace || Some(dir) == workspace.parent()
}
