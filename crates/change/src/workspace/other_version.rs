//! Makes the workspaces that hold another version of the code than the user's files: the staged one, or the base.

use std::fs;
use std::path::Path;

use super::mirror::MirrorScope;
use super::{Workspace, WorkspaceOptions, build_output, copy_file, derived, git_dir, reset, stamps};
use crate::error::{Result, failed_to};
use crate::{BaseCommit, Change, Repository, StagedFiles};

/// The variable that moves Cargo's build output.
const CARGO_TARGET_DIR: &str = "CARGO_TARGET_DIR";
/// The workspace's folder for its own copy of that output.
const CARGO_TARGET_COPY: &str = ".cargo-target";

impl Workspace {
    /// Creates a workspace that holds the `staged` files, and a copy of the user's ignored files.
    pub fn of_staged(staged: &StagedFiles, start_dir: &Path, options: &WorkspaceOptions) -> Result<Self> {
        let (repository, differing) = (&staged.repository, staged.differing_on_disk()?);
        let mut workspace = Self::with_history_of(repository, options)?;
        if staged.index().exists() {
            let index = workspace.project.join(".git/index");
            copy_file(&staged.index(), &index).map_err(failed_to("create", &index))?;
        }
        if differing.is_empty() {
            workspace.copy_working_tree(repository, start_dir, MirrorScope::Everything)?;
        } else {
            workspace.copy_for_other_version(repository, start_dir)?;
        }
        reset::to_index(&workspace.project, &differing, &repository.env)?;
        // The start directory is gone if nothing in it is staged.
        fs::create_dir_all(&workspace.working_dir).map_err(failed_to("create", &workspace.working_dir))?;
        workspace.finish(repository.root())?;
        workspace.protect_python_environment();
        Ok(workspace)
    }

    /// Creates a workspace that holds the files of `base`, and the ignored files of the working tree that contains
    /// `start_dir` and has the `change`. That may be another workspace, in which a step has installed the project's
    /// dependencies.
    pub fn of_base(
        base: &BaseCommit,
        change: &Change,
        start_dir: &Path,
        options: &WorkspaceOptions,
    ) -> Result<Self> {
        let env = &base.repository.env;
        let source = Repository::containing(start_dir, env)?.unwrap_or_else(|| base.repository.clone());
        let mut workspace = Self::with_history_of(&source, options)?;
        workspace.copy_for_other_version(&source, start_dir)?;
        let project = &workspace.project;
        git_dir::borrow_objects(&base.repository.open()?, &project.join(".git/objects"))?;
        reset::to_revision(project, &base.id, env)?;
        let head = project.join(".git/HEAD");
        fs::write(&head, format!("{}\n", base.id)).map_err(failed_to("write", &head))?;
        let removed = derived::remove(project, reset::ignored(project, env)?, source.root(), change)?;
        if let Some(example) =
            removed.iter().filter(|path| path.extension() != Some("tsbuildinfo".as_ref())).min()
        {
            tracing::warn!(
                "the base is linted without ignored code that may be built from the change, such as {}, so old \
                 findings may be shown; to avoid that, build it in the linter's own command",
                example.display()
            );
        }
        workspace.finish(base.repository.root())?;
        workspace.protect_python_environment();
        Ok(workspace)
    }

    /// Keeps `uv run` from installing this version of the project into the virtual environment that it shares with
    /// the user.
    fn protect_python_environment(&mut self) {
        if self.original.keys().any(|file| file.ends_with(".venv/pyvenv.cfg")) {
            self.variables.push(("UV_NO_SYNC", "1".to_owned()));
        }
    }

    fn copy_for_other_version(&mut self, repository: &Repository, start_dir: &Path) -> Result<()> {
        self.copy_working_tree(repository, start_dir, MirrorScope::ForOtherVersion)?;
        match repository.env.non_empty(CARGO_TARGET_DIR).map(Path::new) {
            Some(shared)
                if shared.is_absolute()
                    && stamps(&self.project).keys().any(|file| file.ends_with("Cargo.toml")) =>
            {
                let copy = self.root().join(CARGO_TARGET_COPY);
                self.variables.push((CARGO_TARGET_DIR, copy.to_string_lossy().into_owned()));
                build_output::copy(shared, &copy)
            }
            _ => Ok(()),
        }
    }
}
