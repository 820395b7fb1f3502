//! Tells a job where to start programs, and how the paths that they print relate to the repository.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use visor_change::{BaseCommit, Change, Workspace, is_rebuildable};
use visor_host::{Environment, GIT_LOCATION_VARIABLES};

use crate::{Job, StepError};

impl Job {
    /// Returns this job as it would be without the change: its programs run in a copy of `base`, and `files` lists
    /// the changed files that exist there.
    #[must_use]
    pub fn at_base(&self, base: BaseCommit) -> Self {
        Self { base: Some(Arc::new(base)), ..self.clone() }
    }

    async fn workspace(&self) -> Result<Option<Arc<Workspace>>, StepError> {
        match &self.base {
            Some(base) => self.shared().base_workspace(base).await.map(Some),
            None => self.shared().workspace().await,
        }
    }

    /// Returns the working directory and the environment for a program that this step starts.
    pub async fn program_setting(&self) -> Result<(PathBuf, Environment), StepError> {
        let workspace = self.workspace().await?;
        let working_dir = workspace.as_deref().map_or(self.start_dir(), Workspace::working_dir);
        let mut env = match &self.run().program_env {
            Some(restricted) => self.workflow.with_configured_env(restricted, self.id.step),
            None => self.env().clone(),
        };
        let mut paths = vec![("PWD", working_dir), ("VISOR_ORIGINAL_WORKDIR", self.start_dir())];
        if let Some(workspace) = &workspace {
            // In a git hook, git's environment variables would point at the user's repository, not the copy.
            env = env.without(|name| GIT_LOCATION_VARIABLES.contains(&name));
            env = workspace.adjust(&env);
            let name = workspace.project().file_name().unwrap_or_default();
            paths.extend([
                ("VISOR_WORKSPACE_ROOT", workspace.root()),
                ("VISOR_WORKSPACE_MAIN_PROJECT", workspace.project()),
                ("VISOR_WORKSPACE_MAIN_PROJECT_NAME", Path::new(name)),
            ]);
        }
        let variables = paths.into_iter().map(|(name, path)| (name, path.to_string_lossy().into_owned()));
        let mut env = env.with(variables);
        if self.base.is_some() {
            // Otherwise `cd "$GITHUB_WORKSPACE"` would lead back to the change, and all its findings would look old.
            let roots = self.roots().await;
            let moved = env
                .iter()
                .filter_map(|(name, value)| Some((name.to_owned(), folder_in_copy(value, &roots)?)));
            env = env.with(moved.collect::<Vec<_>>());
        }
        Ok((working_dir.to_owned(), env))
    }

    /// Returns `command` with each absolute path of a folder of the project replaced by that of the workspace's.
    pub async fn with_workspace_folders(&self, command: &str) -> Result<String, StepError> {
        self.workspace().await?;
        let roots = self.roots().await;
        let is_separator = |c: char| c.is_whitespace() || "\"';&|()=".contains(c);
        let moved = command.split_inclusive(is_separator).map(|piece| {
            let word = piece.trim_end_matches(is_separator);
            folder_in_copy(word, &roots).map_or(piece.to_owned(), |folder| folder + &piece[word.len()..])
        });
        Ok(moved.collect())
    }

    /// The directory in which the run was started. To start a program, use [`Job::program_setting`] instead.
    pub fn start_dir(&self) -> &Path {
        &self.run().start_dir
    }

    /// Returns the folder that holds the project's copy and other checkouts, or `None` without a workspace.
    pub async fn workspace_root(&self) -> Result<Option<PathBuf>, StepError> {
        Ok(self.workspace().await?.map(|workspace| workspace.root().to_owned()))
    }

    /// Returns the top directory of the project in which programs run, with links resolved.
    pub async fn project_root(&self) -> Result<PathBuf, StepError> {
        let workspace = self.workspace().await?;
        let working_dir = workspace.as_deref().map_or(self.start_dir(), Workspace::working_dir);
        let root = working_dir.ancestors().nth(self.run().depth()).unwrap_or(working_dir);
        visor_host::real_path(root)
            .map_err(|error| StepError::execution("workspace/error", error.to_string()))
    }

    /// Returns every path that a program may print for the repository's root: the workspace's and then the
    /// original's, each with and without links resolved.
    pub async fn roots(&self) -> Vec<PathBuf> {
        let original = self.start_dir().ancestors().nth(self.run().depth()).map(Path::to_owned);
        let workspace = match &self.base {
            Some(base) => self.shared().base_workspaces.lock().await.get(&base.id).cloned(),
            None => self.shared().workspace.lock().await.clone(),
        };
        let workspace = workspace.and_then(Result::ok);
        let roots = workspace.map(|workspace| workspace.project().to_owned()).into_iter().chain(original);
        roots.flat_map(|root| visor_host::real_path(&root).into_iter().chain([root])).collect()
    }

    /// Returns `change` with the paths and line numbers of the files that programs see. Those differ from the
    /// pull request's own when CI has checked out the pull request merged into its base.
    pub async fn as_programs_see(&self, change: Arc<Change>) -> Arc<Change> {
        let Some(merge) = self.run().trial_merge.clone() else { return change };
        tokio::task::spawn_blocking(move || merge.merged_change()).await.unwrap_or(change)
    }
}

/// If `path` is a folder below one of `roots`, returns that folder below the first, which is the workspace's. The
/// folders of installed dependencies stay where they are.
fn folder_in_copy(path: &str, roots: &[PathBuf]) -> Option<String> {
    let inside = roots.iter().find_map(|root| Path::new(path).strip_prefix(root).ok())?;
    let copy: PathBuf = roots[0].join(inside).components().collect();
    let is_installed = Path::new(path).ancestors().take(inside.components().count()).any(is_rebuildable);
    (copy.is_dir() && !is_installed).then(|| copy.to_string_lossy().into_owned())
}
