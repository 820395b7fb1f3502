//! A temporary copy of the code under review, which steps may change freely.
//!
//! The copy is a separate repository that borrows the user's git objects. A `git worktree` would share the
//! user's branches and leave an entry in their `.git`.

mod allowance;
mod build_output;
mod derived;
mod editable;
mod files;
pub(crate) mod git_dir;
mod links;
mod mirror;
mod other_version;
mod owned_dir;
mod rebuildable;
mod reset;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use visor_host::Environment;

pub(crate) use self::files::{copy_file, readable_entries};
use self::mirror::{Mirror, MirrorScope};
pub use self::owned_dir::OwnedDir;
pub use self::rebuildable::is_rebuildable;
use crate::Repository;
use crate::error::{Result, failed_to};
use crate::repository::{is_partial, program, resolve};

/// Where a workspace goes: `<base>/<name>/<project>`.
#[derive(Debug, Clone)]
pub struct WorkspaceOptions {
    pub base: PathBuf,
    /// If a directory of this name exists, a number is added to the name.
    pub name: String,
    /// The name of the copy's folder. By default it is that of the repository's folder.
    pub project: Option<String>,
    /// True to leave the workspace on disk when it is dropped.
    pub keep: bool,
}

/// An isolated copy of a repository, removed when dropped.
#[derive(Debug)]
pub struct Workspace {
    root: OwnedDir,
    project: PathBuf,
    working_dir: PathBuf,
    /// The state of the files when the workspace was created, for detecting edits.
    original: Stamps,
    too_large: Vec<PathBuf>,
    /// The environment variables that keep build tools from writing to the user's folders.
    variables: Vec<(&'static str, String)>,
}

/// Each file's size, mode and time of modification.
type Stamps = HashMap<PathBuf, (u64, fs::Permissions, Option<std::time::SystemTime>)>;

impl Workspace {
    /// Copies the working tree that contains `start_dir`, as it is on disk. Outside a repository, it copies
    /// `start_dir` itself. The `git` program gets `env` if it is needed.
    pub fn copy_of(
        start_dir: impl AsRef<Path>,
        options: &WorkspaceOptions,
        env: &Environment,
    ) -> Result<Self> {
        let start_dir = start_dir.as_ref();
        let start_dir = visor_host::real_path(start_dir).map_err(failed_to("open", start_dir))?;
        let Some(repository) = Repository::containing(&start_dir, env)? else {
            let mut workspace = Self::empty(&start_dir, options)?;
            workspace.too_large = Mirror::new(&start_dir, &workspace, env).plain_folder()?;
            workspace.finish(&start_dir)?;
            return Ok(workspace);
        };
        let mut workspace = Self::with_history_of(&repository, options)?;
        workspace.copy_working_tree(&repository, &start_dir, MirrorScope::Everything)?;
        workspace.finish(repository.root())?;
        Ok(workspace)
    }

    /// Creates a workspace that has the history and the index of `repository`, and no files yet.
    fn with_history_of(repository: &Repository, options: &WorkspaceOptions) -> Result<Self> {
        let (workspace, git) = (Self::empty(repository.root(), options)?, repository.open()?);
        git_dir::create(&git, &workspace.project)?;
        git_dir::copy_index(&git, &workspace.project)?;
        Ok(workspace)
    }

    fn copy_working_tree(
        &mut self,
        repository: &Repository,
        start_dir: &Path,
        scope: MirrorScope,
    ) -> Result<()> {
        let start_dir = visor_host::real_path(start_dir).map_err(failed_to("open", start_dir))?;
        self.mirror(repository, &start_dir, scope)?;
        let below = start_dir.strip_prefix(repository.root()).unwrap_or(Path::new(""));
        if self.project.join(below).is_dir() {
            self.working_dir.extend(below);
        }
        Ok(())
    }

    /// Creates a workspace that holds the files of `revision`, and a copy of the user's ignored files.
    pub fn at_commit(repository: &Repository, revision: &str, options: &WorkspaceOptions) -> Result<Self> {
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
        workspace.add_ignored_files(repository)?;
        Ok(workspace)
    }

    /// Adds the files that git ignores in `repository`, such as its installed dependencies. That may be
    /// another checkout than the one which the workspace was made from.
    pub fn add_ignored_files(&mut self, repository: &Repository) -> Result<()> {
        self.mirror(repository, repository.root(), MirrorScope::Ignored)?;
        self.finish(repository.root())
    }

    fn empty(source: &Path, options: &WorkspaceOptions) -> Result<Self> {
        OwnedDir::remove_leftovers(&options.base);
        let root = OwnedDir::create(&options.base, &one_component(&options.name), options.keep)?;
        let own_name = source.file_name().unwrap_or_default().to_string_lossy();
        let project = root.path().join(one_component(options.project.as_deref().unwrap_or(&own_name)));
        let working_dir = project.clone();
        Ok(Self {
            root,
            project,
            working_dir,
            original: Stamps::new(),
            too_large: Vec::new(),
            variables: Vec::new(),
        })
    }

    fn mirror(&mut self, repository: &Repository, start_dir: &Path, scope: MirrorScope) -> Result<()> {
        let mirror = Mirror::new(repository.root(), self, &repository.env);
        self.too_large = mirror.working_tree(&repository.open()?, start_dir, scope)?;
        Ok(())
    }

    /// Completes the workspace once the files of the project at `source` are in it.
    fn finish(&mut self, source: &Path) -> Result<()> {
        self.original = stamps(&self.project);
        if self.original.keys().any(|file| editable::is_manifest(file)) {
            editable::write_startup_script(
                &self.root().join(editable::STARTUP_FOLDER),
                source,
                &self.project,
            )?;
        }
        Ok(())
    }

    /// Returns `env` with the variables that keep Python and build tools within the workspace.
    pub fn adjust(&self, env: &Environment) -> Environment {
        let python = self.python_path(env.get("PYTHONPATH")).map(|paths| ("PYTHONPATH", paths));
        env.with(python).with(self.variables.clone())
    }

    /// Returns the value for `PYTHONPATH` with which an editable install of the project leads into the copy.
    /// `usual` is the variable's value so far. Returns `None` if the project has no Python package.
    pub fn python_path(&self, usual: Option<&str>) -> Option<String> {
        let folder = Some(self.root().join(editable::STARTUP_FOLDER)).filter(|folder| folder.is_dir())?;
        let usual = usual.filter(|paths| !paths.is_empty()).into_iter().flat_map(std::env::split_paths);
        std::env::join_paths([folder].into_iter().chain(usual)).ok()?.into_string().ok()
    }

    /// Returns the workspace's own folder, which contains the copy of the project.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    /// Returns the folder in the copy that corresponds to the one where Visor was started.
    pub fn working_dir(&self) -> &Path {
        &self.working_dir
    }

    /// Returns what was too large to copy: ignored files and folders, and links that lead out of the project.
    pub fn too_large(&self) -> &[PathBuf] {
        &self.too_large
    }

    /// Returns the files that were changed, created or deleted in the copy, apart from ignored ones.
    pub fn edited_files(&self) -> Vec<String> {
        let (original, now) = (&self.original, stamps(&self.project));
        let edited: BTreeSet<_> =
            original.keys().chain(now.keys()).filter(|path| original.get(*path) != now.get(*path)).collect();
        // A step may have deleted the copy's `.git`; then nothing counts as ignored.
        let git = git2::Repository::open(&self.project).ok();
        let ignored =
            |path: &Path| git.as_ref().is_some_and(|git| git.is_path_ignored(path).unwrap_or(false));
        let edited = edited.into_iter().filter(|path| !ignored(path));
        edited.map(|path| path.to_string_lossy().into_owned()).collect()
    }
}

/// Turns `name` into one path component, so that it cannot lead outside its parent folder.
fn one_component(name: &str) -> String {
    match name {
        "" | "." | ".." => "workspace".to_owned(),
        name => name.replace(std::path::is_separator, "-"),
    }
}

/// Records the state of every file in `project`. Unreadable files are skipped, since the result is used only
/// to tell the user that edits were discarded.
fn stamps(project: &Path) -> Stamps {
    let mut stamps = Stamps::new();
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        let entries = readable_entries(&project.join(&dir));
        for entry in entries.filter(|entry| entry.file_name() != ".git") {
            let path = dir.join(entry.file_name());
            match entry.metadata() {
                Ok(file) if file.is_dir() => pending.push(path),
                Ok(file) => _ = stamps.insert(path, (file.len(), file.permissions(), file.modified().ok())),
                Err(_) => {}
            }
        }
    }
    stamps
}
