//! Turns a copy of the working tree into another version of the code, such as the staged one or the base.
//!
//! Unlike a fresh checkout, this keeps the submodules, and the modification times of the files that do not
//! differ. Build tools then redo only what they must.

use std::fs;
use std::path::{Path, PathBuf};

use visor_host::{Environment, Git, path_from_git};

use crate::error::{Result, failed_to};
use crate::repository::program;

const SUBMODULE_MODE: &[u8] = b"160000 ";

/// Makes the copy at `project` hold just the files in its index, and the ignored ones. The `edited` files
/// are known to differ from the index.
pub(super) fn to_index(project: &Path, edited: &[PathBuf], env: &Environment) -> Result<()> {
    // Git compares the copy's files only by their size and the second of their last edit. A missing file is
    // always restored.
    for file in edited.iter().map(|path| project.join(path)).filter(|file| is_plain_file(file, project)) {
        fs::remove_file(&file).map_err(failed_to("remove", &file))?;
    }
    to_revision(project, &program::write_tree(&git_of_copy(project, env))?, env)
}

/// Makes the copy at `project` hold just the files of `revision`, and the ignored ones.
pub(super) fn to_revision(project: &Path, revision: &str, env: &Environment) -> Result<()> {
    let git = git_of_copy(project, env);
    // Installed packages stay even if the project forgot to ignore them.
    git.output_blocking(&["clean", "--force", "-d", "--quiet", "--exclude=node_modules"])?;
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
