//! A scratch copy of the code under review, in which steps can do as they like.
//!
//! It is a repository of its own that borrows the user's objects, rather than a `git worktree`, which
//! would share the user's branches and leave an entry in their `.git`.

mod allowance;
mod editable;
mod files;
mod git_dir;
mod links;
mod mirror;
mod owned_dir;
mod rebuildable;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use visor_host::Environment;

pub(crate) use self::files::copy_file;
use self::mirror::{Mirror, Scope};
pub use self::owned_dir::OwnedDir;
use crate::error::failed_to;
use crate::repository::{is_partial, program, resolve};
use crate::{ChangeError, Repository};

/// Where a workspace goes: `<base>/<name>/<project>`.
#[derive(Debug, Clone)]
pub struct WorkspaceOptions {
    pub base: PathBuf,
    /// If a directory of this name exists, a number is added to the name.
    pub name: String,
    /// By default, the name of the repository's directory.
    pub project: Option<String>,
    /// Leave the workspace in place when it is dropped.
    pub keep: bool,
}

/// An isolated copy of a repository, removed when dropped.
#[derive(Debug)]
pub struct Workspace {
    root: OwnedDir,
    project: PathBuf,
    working_dir: PathBuf,
    /// The files as they were made.
    original: Stamps,
    too_large: Vec<PathBuf>,
}

/// Each file's size, mode and time of modification.
type Stamps = HashMap<PathBuf, (u64, fs::Permissions, Option<std::time::SystemTime>)>;

impl Workspace {
    #[deprecated(
        note = "use Workspace::copy_of(start_dir, &options, &env), with the environment that Visor was given"
    )]
    pub fn create(start_dir: impl AsRef<Path>, options: &WorkspaceOptions) -> Result<Self, ChangeError> {
        Self::copy_of(start_dir, options, &Environment::from_process())
    }

    /// Copies the working tree that contains `start_dir`, as it is on disk. Outside a repository, it copies
    /// `start_dir` itself. The `git` program gets `env` if it is needed.
    pub fn copy_of(
        start_dir: impl AsRef<Path>,
        options: &WorkspaceOptions,
        env: &Environment,
    ) -> Result<Self, ChangeError> {
        let start_dir = start_dir.as_ref();
        let start_dir = visor_host::real_path(start_dir).map_err(failed_to("open", start_dir))?;
        let Some(repository) = Repository::containing(&start_dir, env)? else {
            let mut workspace = Self::empty(&start_dir, options)?;
            let mut mirror = Mirror::new(&start_dir, &workspace.project, workspace.root.path(), env);
            mirror.plain_folder()?;
            workspace.too_large = mirror.finish()?;
            workspace.original = stamps(&workspace.project);
            return Ok(workspace);
        };
        let mut workspace = Self::empty(repository.root(), options)?;
        let git = repository.open()?;
        git_dir::create(&git, &workspace.project)?;
        git_dir::copy_index(&git, &workspace.project)?;
        workspace.mirror(&repository, &start_dir, Scope::Everything)?;
        let below = start_dir.strip_prefix(repository.root()).unwrap_or(Path::new(""));
        if workspace.project.join(below).is_dir() {
            workspace.working_dir.extend(below);
        }
        Ok(workspace)
    }

    /// Checks out `revision` instead of the working tree, and adds what git ignores.
    pub fn at_commit(
        repository: &Repository,
        revision: &str,
        options: &WorkspaceOptions,
    ) -> Result<Self, ChangeError> {
        let git = repository.open()?;
        let commit = resolve(&git, revision)?;
        let mut workspace = Self::empty(repository.root(), options)?;
        git_dir::create(&git, &workspace.project)?;
        let copy = git2::Repository::open(&workspace.project)?;
        copy.set_head_detached(commit)?;
        if is_partial(&git) {
            tracing::warn!("this is a partial clone, so git may fetch files for the workspace");
            program::at(&workspace.project, &repository.env)
                .output_blocking(&["reset", "--hard", "--quiet"])?;
        } else {
            copy.checkout_head(Some(git2::build::CheckoutBuilder::new().force()))?;
        }
        workspace.mirror(repository, repository.root(), Scope::Ignored)?;
        Ok(workspace)
    }

    /// Removes the workspaces in `base` whose processes died. Those in use, and those to be kept, stay.
    pub fn remove_leftovers(base: &Path) {
        OwnedDir::remove_leftovers(base);
    }

    fn empty(source: &Path, options: &WorkspaceOptions) -> Result<Self, ChangeError> {
        Self::remove_leftovers(&options.base);
        let root = OwnedDir::create(&options.base, &one_component(&options.name), options.keep)?;
        let own_name = source.file_name().unwrap_or_default().to_string_lossy();
        let project = root.path().join(one_component(options.project.as_deref().unwrap_or(&own_name)));
        Ok(Self {
            root,
            working_dir: project.clone(),
            project,
            original: Stamps::new(),
            too_large: Vec::new(),
        })
    }

    fn mirror(&mut self, repository: &Repository, start_dir: &Path, scope: Scope) -> Result<(), ChangeError> {
        let mut mirror = Mirror::new(repository.root(), &self.project, self.root.path(), &repository.env);
        mirror.working_tree(&repository.open()?, start_dir, scope)?;
        self.too_large = mirror.finish()?;
        self.original = stamps(&self.project);
        Ok(())
    }

    /// The directory that holds the project.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The top of the copy.
    pub fn project(&self) -> &Path {
        &self.project
    }

    /// The directory of the copy that matches the one where the run started.
    pub fn working_dir(&self) -> &Path {
        &self.working_dir
    }

    /// The ignored files and folders, and the links out of the project, that were too large to be copied.
    pub fn too_large(&self) -> &[PathBuf] {
        &self.too_large
    }

    /// The files that were changed, made or deleted in the copy, apart from those that git ignores.
    pub fn edited_files(&self) -> Vec<String> {
        let (original, now) = (&self.original, stamps(&self.project));
        let edited: BTreeSet<_> =
            original.keys().chain(now.keys()).filter(|path| original.get(*path) != now.get(*path)).collect();
        // A step may have deleted the copy's `.git`; then nothing counts as ignored.
        let git = git2::Repository::open(&self.project).ok();
        let ignored =
            |path: &Path| git.as_ref().is_some_and(|git| git.is_path_ignored(path).unwrap_or(false));
        edited
            .into_iter()
            .filter(|path| !ignored(path))
            .map(|path| path.to_string_lossy().into_owned())
            .collect()
    }
}

/// Keeps a name from reaching outside the directory that it is put in.
fn one_component(name: &str) -> String {
    match name {
        "" | "." | ".." => "workspace".to_owned(),
        name => name.replace(std::path::is_separator, "-"),
    }
}

/// What cannot be read is left out, since this only informs a notice.
fn stamps(project: &Path) -> Stamps {
    let mut stamps = Stamps::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        let entries = fs::read_dir(project.join(&dir)).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name() != ".git") {
            let path = dir.join(entry.file_name());
            match entry.metadata() {
                Ok(file) if file.is_dir() => pending.push(path),
                Ok(file) => {
                    stamps.insert(path, (file.len(), file.permissions(), file.modified().ok()));
                }
                Err(_) => {}
            }
        }
    }
    stamps
}
