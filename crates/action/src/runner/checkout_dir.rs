//! Finds the repository's checkout in the runner's workspace, where `actions/checkout` with `path` puts
//! it in a subfolder, perhaps beside other repositories.

use std::fs;
use std::path::{Path, PathBuf};

use visor_change::Repository;
use visor_github::RepoName;
use visor_host::Environment;

/// How many folders below the workspace a checkout is looked for.
const MAX_DEPTH: usize = 4;

/// The folder that holds `repository`, or else `workspace`.
///
/// A checkout is recognised by its remote, or by being at one of `commits`. If there are several, the one
/// whose commit comes first in `commits` is taken.
pub(crate) fn find(env: &Environment, workspace: &Path, repository: &RepoName, commits: &[&str]) -> PathBuf {
    let name = repository.to_string().to_lowercase();
    let is_ours = |url: &String| {
        let url = url.to_lowercase();
        let start = url.trim_end_matches('/').trim_end_matches(".git").strip_suffix(&name);
        start.is_some_and(|start| start.ends_with(['/', ':']))
    };
    let rank = |dir: &Path| {
        if !is_checkout(dir) {
            return None;
        }
        let checkout = Repository::containing(dir, env).ok()??;
        let head = checkout.head_commit();
        match commits.iter().position(|commit| Some(*commit) == head.as_deref()) {
            None if checkout.remote_urls().iter().any(is_ours) => Some(commits.len()),
            position => position,
        }
    };
    let mut level = vec![workspace.to_owned()];
    for depth in 0..=MAX_DEPTH {
        if let Some((_, dir)) = level.iter().filter_map(|dir| Some((rank(dir)?, dir))).min() {
            return dir.clone();
        }
        level.retain(|dir| depth == 0 || (depth < MAX_DEPTH && !is_checkout(dir)));
        level = level.iter().flat_map(|dir| subfolders(dir)).collect();
    }
    workspace.to_owned()
}

pub(crate) fn is_checkout(dir: &Path) -> bool {
    dir.join(".git").exists()
}

/// The folders in `dir` that could hold a checkout. Links and folders that cannot be read are passed over.
fn subfolders(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .filter(|entry| entry.file_name() != ".git" && entry.file_name() != "node_modules")
        .map(|entry| entry.path())
}
