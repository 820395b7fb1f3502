//! The files that a user has limited a run to.

use std::collections::HashSet;

use visor_config::PathFilter;

/// Limits a run to some files: the change has only those, and findings in other files are left out.
#[derive(Debug, Clone)]
pub struct PathLimit {
    /// Files and folders. They start at the repository's root, which is itself the empty path.
    pub paths: HashSet<String>,
    /// Globs of further files.
    pub globs: PathFilter,
}

impl PathLimit {
    /// True if the run is for the file at `path`.
    pub fn covers(&self, path: &str) -> bool {
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([0, path.len()]);
        ends.any(|end| self.paths.contains(&path[..end]))
            || (!self.globs.is_empty() && self.globs.covers(path, None))
    }
}
