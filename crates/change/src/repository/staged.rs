//! Reads what the next commit would hold, without writing to the user's repository.
//!
//! The staged files become a commit in a scratch repository that borrows the user's objects. The `git` program
//! builds its tree, because libgit2 cannot read a split or sparse index.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use git2::{Oid, Signature};
use visor_host::{FileError, FileSource, Folder};

use super::{BaseCommit, History, Repository, WorkingTreeChange, base, diff, if_supported, program, resolve};
use crate::error::{Result, failed_to};
use crate::workspace::{copy_file, git_dir};
use crate::{Change, ChangeError, OwnedDir};

const UNTOUCHED_INDEX: &str = ".git/untouched-index";

/// The files in git's index at one moment. Staging more afterwards does not change them.
pub struct StagedFiles {
    pub(crate) repository: Repository,
    scratch: Repository,
    commit: Oid,
    files: Arc<dyn FileSource>,
    _folder: OwnedDir,
}

impl Repository {
    /// Returns the files that `git commit` would commit now.
    pub fn staged_files(&self) -> Result<StagedFiles> {
        let (git, temp_dir) = (self.open()?, self.env.temp_dir());
        OwnedDir::remove_leftovers(temp_dir);
        let folder = OwnedDir::create(temp_dir, "visor-staged", false)?;
        let scratch = Self { root: folder.path().to_owned(), env: self.env.clone() };
        git_dir::create(&git, &scratch.root)?;
        git_dir::copy_index(&git, &scratch.root)?;
        // `git commit --all` and `git commit FILE` commit from a temporary index, which they name for hooks.
        let named = self.env.non_empty("GIT_INDEX_FILE").map(|path| self.root.join(path));
        if let Some(index) = named.or(Some(git.path().join("index")).filter(|index| index.exists())) {
            // Writing the tree rewrites the scratch index, which then no longer tells which files were edited.
            for copy in [".git/index", UNTOUCHED_INDEX] {
                copy_file(&index, &scratch.root.join(copy)).map_err(failed_to("read", &index))?;
            }
        }
        let unmerged = scratch.program().output_blocking(&["ls-files", "--unmerged", "-z"])?;
        if let Some((_, rest)) = visor_host::text(&unmerged).split_once('\t') {
            return Err(ChangeError::Unmerged(rest.split('\0').next().unwrap_or_default().to_owned()));
        }
        let tree = program::write_tree(&scratch.program())?.parse()?;
        let (git, visor) = (scratch.open()?, Signature::now("Visor", "visor@localhost")?);
        let commit = git.commit(None, &visor, &visor, "", &git.find_tree(tree)?, &[])?;
        let files = scratch.files_at(&commit.to_string())?;
        Ok(StagedFiles { repository: self.clone(), scratch, commit, files, _folder: folder })
    }
}

impl StagedFiles {
    /// Compares the files with the last commit, or with its merge base with `base`.
    pub fn change(&self, base: Option<&str>) -> Result<WorkingTreeChange> {
        let git = self.repository.open()?;
        let has_commit = self.repository.head_commit().is_some();
        let base = base::choose(&git, base.or(has_commit.then_some("HEAD")))?;
        let history = History {
            repository: self.repository.clone(),
            head: git.refname_to_id("HEAD").ok(),
            base: base.commit,
            includes_index: false,
        };
        let change = self.difference_from(base.commit)?;
        Ok(WorkingTreeChange { change, base: base.name, head: base::head_name(&git), history })
    }

    fn difference_from(&self, base: Option<Oid>) -> Result<Change> {
        let (git, program) = (self.scratch.open()?, self.scratch.program());
        if let Some(change) = if_supported(&git, diff::commits(&git, base, self.commit))? {
            return Ok(change);
        }
        let change = program::commits(&program, base, self.commit)?;
        Ok(diff::reveal_text(change, &*self.scratch.files_at_or_none(base)?, self)?)
    }

    /// While a merge is being committed, returns the commit that is merged in, and the paths that differ from it.
    pub fn merged_commit(&self) -> Result<Option<(BaseCommit, HashSet<PathBuf>)>> {
        let Ok(id) = resolve(&self.scratch.open()?, "MERGE_HEAD") else { return Ok(None) };
        let merged = BaseCommit { repository: self.repository.clone(), id: id.to_string() };
        let args = ["diff-tree", "-r", "--name-only", "-z", &merged.id, &self.commit.to_string()];
        let paths = program::paths(&self.scratch.program(), &args)?;
        Ok(Some((merged, paths.into_iter().collect())))
    }

    /// Returns the path of our copy of the index.
    pub(crate) fn index(&self) -> PathBuf {
        self.scratch.root.join(UNTOUCHED_INDEX)
    }

    /// Returns the staged files that are not on disk as a checkout would write them.
    pub(crate) fn differing_on_disk(&self) -> Result<Vec<PathBuf>> {
        let (root, objects) = (&self.repository.root, self.scratch.root.join(".git/objects"));
        let places = [("GIT_INDEX_FILE", self.index()), ("GIT_OBJECT_DIRECTORY", objects)];
        let places = places.map(|(name, path)| (name, path.to_string_lossy().into_owned()));
        let mut git = self.repository.program().with_env(places);
        if cfg!(unix) {
            git = git.setting("core.fileMode", "true");
        }
        let mut differing = program::paths(&git, &["diff", "--name-only", "-z", "--no-renames"])?;

        // Git overlooks the edits of a file that is marked `skip-worktree`, and the line endings that it converts.
        let flagged = program::paths(&git, &["ls-files", "-z", "-t"])?;
        let skipped = flagged.iter().filter_map(|entry| entry.to_str()?.strip_prefix("S "));
        let staged = program::paths(&git, &["diff", "--cached", "--name-only", "-z", "--no-renames"])?;
        let differs = |path: &&str| {
            Folder::new(root)
                .read(path)
                .is_ok_and(|on_disk| self.read(path).is_ok_and(|staged| staged != on_disk))
        };
        let suspects = skipped.chain(staged.iter().filter_map(|path| path.to_str()));
        differing.extend(suspects.filter(differs).map(PathBuf::from));
        Ok(differing)
    }
}

impl FileSource for StagedFiles {
    fn read(&self, path: &str) -> Result<Vec<u8>, FileError> {
        self.files.read(path)
    }

    fn list(&self) -> Result<Vec<String>, FileError> {
        self.files.list()
    }

    fn real_path(&self, path: &str) -> Result<String, FileError> {
        self.files.real_path(path)
    }
}
