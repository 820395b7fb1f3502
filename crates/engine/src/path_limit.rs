//! The files that a user has limited a run to.

use std::collections::HashSet;
use std::sync::Arc;

use visor_config::PathFilter;

/// Limits a run to some files: the change has only those, and findings in other files are left out. The
/// default limits nothing.
#[derive(Debug, Clone, Default)]
pub struct PathLimit(Vec<Arc<NamedPaths>>);

#[derive(Debug)]
struct NamedPaths {
    paths: HashSet<String>,
    globs: PathFilter,
}

impl PathLimit {
    /// Returns a limit to those of this one's files that are among `paths`, are in a folder among them, or match
    /// `globs`. Paths start at the repository's root, which is itself the empty path.
    #[must_use]
    pub fn narrowed(mut self, paths: HashSet<String>, globs: PathFilter) -> Self {
        self.0.push(Arc::new(NamedPaths { paths, globs }));
        self
    }

    /// True if every file is covered.
    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    /// True if the run is for the file at `path`.
    pub fn covers(&self, path: &str) -> bool {
        self.0.iter().all(|named| {
            let mut ends = path.match_indices('/').map(|(end, _)| end).chain([0, path.len()]);
            ends.any(|end| named.paths.contains(&path[..end]))
                || (!named.globs.is_empty() && named.globs.covers(path, None))
        })
    }
}
