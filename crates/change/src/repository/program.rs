//! Runs the `git` program where libgit2 cannot read the repository: in partial and sparse clones.

use std::path::{Path, PathBuf};

use git2::{Oid, Repository};
use visor_host::{Environment, Git, path_from_git};

use super::if_supported;
use crate::Change;
use crate::error::{Result, failed_to};
use crate::workspace::{copy_file, git_dir};

pub(crate) fn at(root: &Path, env: &Environment) -> Git {
    // Git's check of the repository's owner is skipped, since libgit2 made it when opening the repository.
    Git::new(root, env).setting("safe.directory", &root.to_string_lossy()).unlimited_output()
}

/// Compares the working tree with `base`. Git compares only the files that an index lists, so untracked
/// files are added to a temporary copy of the index. Nothing is written to the user's repository.
pub(super) fn working_tree(program: &Git, git: &Repository, base: Option<Oid>) -> Result<Change> {
    let scratch = tempfile::tempdir().map_err(failed_to("create", Path::new("a temporary directory")))?;
    let (index, objects) = (scratch.path().join("index"), scratch.path().join("objects"));
    let real_index = git.path().join("index");
    if real_index.exists() {
        copy_file(&real_index, &index).map_err(failed_to("copy", &real_index))?;
    }
    git_dir::borrow_objects(git, &objects)?;
    let program = program.with_env([("GIT_INDEX_FILE", index.to_string_lossy())]);
    let with_scratch_objects = program.with_env([("GIT_OBJECT_DIRECTORY", objects.to_string_lossy())]);
    with_scratch_objects.output_blocking(&["add", "--all", "--intent-to-add", "--sparse"])?;
    let base = tree_name(&program, base)?;
    let args = ["diff-index", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", &base, "--"];
    Change::parse_diff(&program.output_blocking(&args)?)
}

pub(super) fn commits(program: &Git, base: Option<Oid>, head: Oid) -> Result<Change> {
    let (base, head) = (tree_name(program, base)?, head.to_string());
    let args =
        ["diff-tree", "-r", "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", &base, &head];
    Change::parse_diff(&program.output_blocking(&args)?)
}

/// Runs a command that prints paths, each of which ends in a NUL.
pub(crate) fn paths(program: &Git, args: &[&str]) -> Result<Vec<PathBuf>> {
    let printed = program.output_blocking(args)?;
    let paths = printed.split(|byte| *byte == 0).filter(|path| !path.is_empty());
    Ok(paths.map(|path| path_from_git(path).into_owned()).collect())
}

/// Stores the index as a tree, and returns the tree's id. A partial clone need not have all of its files.
pub(crate) fn write_tree(program: &Git) -> Result<String> {
    Ok(visor_host::text(&program.output_blocking(&["write-tree", "--missing-ok"])?).trim().to_owned())
}

/// Returns `id` as text, or the id of the empty tree if `id` is `None`.
pub(super) fn tree_name(program: &Git, id: Option<Oid>) -> Result<String> {
    if let Some(id) = id {
        return Ok(id.to_string());
    }
    let printed = program.output_blocking(&["hash-object", "-t", "tree", "--stdin"])?;
    Ok(visor_host::text(&printed).trim().to_owned())
}

/// Returns the content of a file object. In a partial clone, git downloads it if it is missing.
pub(super) fn blob(program: &Git, git: &Repository, id: Oid) -> Result<Vec<u8>> {
    match if_supported(git, git.find_blob(id))? {
        Some(blob) => Ok(blob.content().to_vec()),
        None => Ok(program.output_blocking(&["cat-file", "blob", &id.to_string()])?),
    }
}

/// In a partial clone, downloads the missing files of the commits after `base` in a few large requests.
/// Failures are ignored, because reading a missing file later downloads it again and reports the error.
pub(super) fn fetch_missing(program: &Git, git: &Repository, head: Oid, base: Option<Oid>) {
    /// More ids than this would make a command line too long for Windows.
    const IDS_PER_FETCH: usize = 500;
    const FETCH: &str =
        "fetch --quiet --no-tags --no-write-fetch-head --no-recurse-submodules --filter=blob:none origin";

    if !git.config().and_then(|config| config.get_bool("remote.origin.promisor")).unwrap_or(false) {
        return;
    }
    let range = base.map_or(head.to_string(), |base| format!("{base}..{head}"));
    let objects = program.output_blocking(&["rev-list", "--objects", "--missing=print", &range]);
    let objects = visor_host::text(&objects.unwrap_or_default());
    let missing: Vec<_> = objects.lines().filter_map(|line| line.strip_prefix('?')).collect();
    let program = program.clone().setting("fetch.negotiationAlgorithm", "noop");
    for ids in missing.chunks(IDS_PER_FETCH) {
        let _ = program.output_blocking(&FETCH.split(' ').chain(ids.iter().copied()).collect::<Vec<_>>());
    }
}
