//! Asks the `git` program where libgit2 cannot read the repository: partial and sparse clones.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use git2::{Oid, Repository};

use crate::error::failed_to;
use crate::{Change, ChangeError};

/// Variables that point git at a repository, whatever the current directory. Git sets them for hooks.
///
/// A program that runs in a workspace must not inherit them.
pub const GIT_LOCATION_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"];

const PATCH_FLAGS: [&str; 4] = ["--patch", "--find-renames", "--no-ext-diff", "--no-textconv"];

pub(crate) fn run(root: &Path, args: &[&str], env: &[(&str, &Path)]) -> Result<Vec<u8>, ChangeError> {
    let mut git = Command::new("git");
    for name in GIT_LOCATION_VARIABLES {
        git.env_remove(name);
    }
    // libgit2 has already opened this repository, and so has judged its owner.
    git.arg("-c").arg(format!("safe.directory={}", root.display()));
    git.args(["-c", "core.splitIndex=false", "-c", "core.fsmonitor=false", "--no-optional-locks"]).args(args);
    git.current_dir(root).envs(env.iter().copied()).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    let failed = |cause: String| ChangeError::Program { command: args[0].to_owned(), cause };
    let output = git.output().map_err(|error| failed(format!("{error}; is git installed?")))?;
    if !output.status.success() {
        return Err(failed(visor_host::text(&output.stderr).trim().to_owned()));
    }
    Ok(output.stdout)
}

pub(super) fn commits(root: &Path, from: Oid, to: Oid) -> Result<Change, ChangeError> {
    let (from, to) = (from.to_string(), to.to_string());
    Change::parse_diff(&run(root, &[&["diff-tree", "-r"], &PATCH_FLAGS[..], &[&from, &to]].concat(), &[])?)
}

/// Untracked files are announced to a copy of the index, so that git diffs them and finds their renames.
pub(super) fn working_tree(git: &Repository, root: &Path, base: Option<Oid>) -> Result<Change, ChangeError> {
    let scratch = tempfile::tempdir().map_err(failed_to("create", Path::new("a temporary directory")))?;
    let (index, objects) = (scratch.path().join("index"), scratch.path().join("objects"));
    let real_index = git.path().join("index");
    if real_index.exists() {
        crate::workspace::copy_file(&real_index, &index).map_err(failed_to("copy", &real_index))?;
    }
    fs::create_dir(&objects).map_err(failed_to("create", &objects))?;
    let real_objects = git.commondir().join("objects");
    let env: [(&str, &Path); 3] = [
        ("GIT_INDEX_FILE", &index),
        ("GIT_OBJECT_DIRECTORY", &objects),
        ("GIT_ALTERNATE_OBJECT_DIRECTORIES", &real_objects),
    ];
    run(root, &["add", "--all", "--intent-to-add", "--sparse"], &env)?;
    let base = tree_name(root, base)?;
    Change::parse_diff(&run(root, &[&["diff-index"], &PATCH_FLAGS[..], &[&base, "--"]].concat(), &env[..1])?)
}

/// The id of a commit or a tree; without one, that of the empty tree.
pub(super) fn tree_name(root: &Path, id: Option<Oid>) -> Result<String, ChangeError> {
    let empty = || run(root, &["hash-object", "-t", "tree", "--stdin"], &[]);
    Ok(match id {
        Some(id) => id.to_string(),
        None => visor_host::text(&empty()?).trim().to_owned(),
    })
}

/// In a partial clone, fetches the files of the commits after `base` together. Reading them would fetch
/// them one by one, and also reports any failure, so none is reported here.
pub(super) fn fetch_missing(git: &Repository, root: &Path, head: Oid, base: Option<Oid>) {
    /// Keeps a command line within the limit on Windows.
    const IDS_PER_FETCH: usize = 500;
    const FETCH: &str = "-c fetch.negotiationAlgorithm=noop fetch --quiet --no-tags --no-write-fetch-head \
        --no-recurse-submodules --no-auto-gc --filter=blob:none origin";

    if !git.config().and_then(|config| config.get_bool("remote.origin.promisor")).unwrap_or(false) {
        return;
    }
    let range = base.map_or(head.to_string(), |base| format!("{base}..{head}"));
    let objects = run(root, &["rev-list", "--objects", "--missing=print", &range], &[]).unwrap_or_default();
    let objects = visor_host::text(&objects);
    let missing: Vec<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
    for ids in missing.chunks(IDS_PER_FETCH) {
        let _ = run(root, &FETCH.split(' ').chain(ids.iter().copied()).collect::<Vec<_>>(), &[]);
    }
}
