//! Turns a copy of the working tree into another version of the code, such as the staged one or the base.
//!
//! Unlike a fresh checkout, this keeps the submodules, and the modification times of the files that do not
//! differ. Build tools then redo only what they must.

use std::fs;
use std::path::{Path, PathBuf};

use visor_host::{Environment, Git, path_from_git};

use crate::error::{Result, failed_to};
use crate::repository::program;

/// Removes the untracked files. Installed packages stay, even if the project forgot to ignore them.
const CLEAN: [&str; 5] = ["clean", "--force", "-d", "--quiet", "--exclude=node_modules"];
const SUBMODULE_MODE: &[u8] = b"160000 ";

/// Makes the copy at `project` hold just the files in its index, and the ignored ones. The `differing` files are
/// known not to be as a checkout would write them.
pub(super) fn to_index(project: &Path, differing: &[PathBuf], env: &Environment) -> Result<()> {
    /// More paths than this could make a command line too long for Windows.
    const PATHS_PER_CALL: usize = 100;

    let git = git_of_copy(project, env);
    // Git may take such a file for unchanged, but it always restores a missing one.
    let mut removed = Vec::new();
    for path in differing.iter().filter(|path| is_plain_file(&project.join(path), project)) {
        fs::remove_file(project.join(path)).map_err(failed_to("remove", path))?;
        removed.extend(path.to_str());
    }
    for paths in removed.chunks(PATHS_PER_CALL) {
        git.output_blocking(&[&["update-index", "--no-skip-worktree", "--"], paths].concat())?;
    }
    // The second `--force` also removes untracked repositories.
    git.output_blocking(&[&CLEAN[..], &["--force"]].concat())?;
    to_revision(project, &program::write_tree(&git)?, env)
}

/// Returns the ignored files of the copy, and the folders that are ignored whole.
pub(super) fn ignored(project: &Path, env: &Environment) -> Result<Vec<PathBuf>> {
    let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    program::paths(&git_of_copy(project, env), &args)
}

/// Makes the copy at `project` hold just the files of `revision`, and the ignored ones.
pub(super) fn to_revision(project: &Path, revision: &str, env: &Environment) -> Result<()> {
    let git = git_of_copy(project, env);
    git.output_blocking(&CLEAN)?;
    git.output_blocking(&["read-tree", "--reset", "-u", "--no-recurse-submodules", revision])?;
    if !project.join(".gitmodules").exists() {
        return Ok(());
    }
    let entries = git.output_blocking(&["ls-files", "--stage", "-z"])?;
    for entry in entries.split(|byte| *byte == 0).filter_map(|entry| entry.strip_prefix(SUBMODULE_MODE)) {
        // The rest of an entry is `<commit> <stage>\t<path>`.
        let mut fields = entry.splitn(3, |byte| b" \t".contains(byte));
        let (Some(commit), Some(path)) = (fields.next(), fields.nth(1)) else { continue };
        let submodule = project.join(path_from_git(path));
        if submodule.join(".git").is_dir()
            && let Err(error) = to_revision(&submodule, &visor_host::text(commit), env)
        {
            tracing::warn!("the submodule {} stays as it is on disk: {error}", visor_host::text(path));
        }
    }
    Ok(())
}

/// True if `file` is a regular file that no link leads to, and so is certainly the copy's own.
fn is_plain_file(file: &Path, project: &Path) -> bool {
    file.is_file() && !file.ancestors().take_while(|path| *path != project).any(Path::is_symlink)
}

/// Returns a `git` that is told where the copy is. If it searched, a damaged copy inside the user's repository
/// would lead it to the user's own files.
fn git_of_copy(project: &Path, env: &Environment) -> Git {
    let path = |path: &Path| path.to_string_lossy().into_owned();
    program::at(project, env).with_env([
        ("GIT_DIR", path(&project.join(".git"))),
        ("GIT_WORK_TREE", path(project)),
        // Git LFS would download each large file that differs, since the copy has no store of them.
        ("GIT_LFS_SKIP_SMUDGE", "1".to_owned()),
    ])
}
