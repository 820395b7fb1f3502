//! Copies the agent's edits from the clone into a separate repository, which the agent has never had access
//! to.
//!
//! Only files and objects are read from the clone. Its hooks and its configuration are not, so nothing
//! that the agent wrote there runs when we commit and push.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::TempDir;
use visor::Runtime;
use visor_host::{Git, Secret, text};

use crate::Error;
use crate::submodules::{self, Edits};

/// The mode with which git records a submodule's commit.
const SUBMODULE_MODE: &str = "160000";

pub struct CommitAuthor {
    pub name: String,
    pub email: String,
}

/// The agent's edits, ready to become a patch or a commit.
pub struct AgentWork {
    /// The separate repository. It borrows the clone's objects.
    store: TempDir,
    clone: PathBuf,
    /// Runs git in `store`, without the GitHub token. Its index holds what will be committed.
    git: Git,
    /// Like `git`, but with a second index, which records the clone's files as they are on disk.
    files: Git,
    /// The commit that the agent started from.
    start: String,
    /// The tree of the clone before the agent started. It differs from the tree of `start` if
    /// `.gitattributes` converts a file, for instance its line endings.
    untouched: String,
    /// What `--verify` wrote inside submodules, where it cannot be undone.
    written_by_verify: Mutex<Edits>,
}

impl AgentWork {
    /// Notes how the clone of `start` looks before the agent gets it.
    pub(crate) async fn begin(
        clone: &Path,
        start: &str,
        token: Option<&Secret>,
        runtime: &Runtime,
    ) -> Result<Self, Error> {
        let store = tempfile::tempdir_in(clone.parent().unwrap_or(clone))?;
        let git =
            Git::new(clone, &visor::without_github_token(&runtime.env, token)).cancel_on(&runtime.cancel);
        git.at(store.path()).run(&["init", "--quiet", "--bare", "--template="]).await?;
        let objects = format!("{}/.git/objects\n", clone.display());
        fs::write(store.path().join("objects/info/alternates"), objects)?;
        fs::create_dir_all(store.path().join("info"))?;
        let git = git.with_env([
            ("GIT_DIR", store.path().to_string_lossy()),
            ("GIT_WORK_TREE", clone.to_string_lossy()),
        ]);
        git.run(&["update-ref", "HEAD", start]).await?;
        let files = git.with_env([("GIT_INDEX_FILE", store.path().join("files").to_string_lossy())]);
        files.run(&["read-tree", start]).await?;
        files.run(&["add", "--update"]).await?;
        let untouched = files.run(&["write-tree"]).await?;
        Ok(Self {
            store,
            clone: clone.to_owned(),
            git,
            files,
            start: start.to_owned(),
            untouched,
            written_by_verify: Mutex::default(),
        })
    }

    /// Stages everything that has changed in the clone, committed or not. Ignored files are left out unless
    /// the agent added them to git.
    async fn collect(&self) -> Result<(), Error> {
        let Self { git, files, untouched, .. } = self;
        let excluded = fs::read(self.clone.join(".git/info/exclude")).unwrap_or_default();
        fs::write(self.store.path().join("info/exclude"), excluded)?;
        files.run(&["read-tree", "--reset", untouched]).await?;
        files.run(&["add", "--all"]).await?;
        let forced = self
            .with_clone_index()
            .output(&["ls-files", "--cached", "--ignored", "--exclude-standard"])
            .await?;
        files.feed(&["update-index", "--add", "--remove", "--replace", "--stdin"], forced).await?;

        let changes = text(&files.output(&["diff-index", "--cached", untouched, "--"]).await?);
        git.run(&["read-tree", &self.start]).await?;
        git.feed(
            &["update-index", "--index-info"],
            changes.lines().filter_map(index_entry).collect::<String>(),
        )
        .await?;
        Ok(())
    }

    /// Stages all changes. Fails if a commit or a patch would miss some of them, such as the content of Git
    /// LFS files or edits inside submodules.
    pub(crate) async fn collect_whole(&self) -> Result<(), Error> {
        self.collect().await?;
        let [before, now] = [
            entries(&self.git, &["ls-tree", "-r", "-z", &self.start], 2).await?,
            entries(&self.git, &["ls-files", "--stage", "-z"], 1).await?,
        ];
        let mut parts = self.new_lfs_files(&before, &now).await?;
        parts.extend(self.unpublished_submodules(&before, &now).await?);
        for path in self.submodule_edits().await?.keys() {
            let path = path.strip_prefix(&self.clone).unwrap_or(path);
            parts.push(format!("{} is inside a submodule", path.display()));
        }
        if parts.is_empty() { Ok(()) } else { Err(Error::IncompletePatch { parts }) }
    }

    /// Describes the Git LFS files whose content is new. A commit holds only a pointer to that content.
    async fn new_lfs_files(&self, before: &GitObjects, now: &GitObjects) -> Result<Vec<String>, Error> {
        let known: BTreeSet<_> = before.values().map(|entry| &entry.id).collect();
        let new = now.iter().filter(|(_, entry)| !known.contains(&entry.id));
        let paths: String = new.map(|(path, _)| format!("{path}\0")).collect();
        let answer = text(&self.git.feed(&["check-attr", "-z", "--stdin", "filter"], paths).await?);
        let fields: Vec<_> = answer.split('\0').collect();
        let in_lfs = fields.chunks(3).filter(|answer| answer.get(2) == Some(&"lfs"));
        Ok(in_lfs.map(|answer| format!("{} is stored in Git LFS", answer[0])).collect())
    }

    /// Describes the submodules that were moved to a commit which only this clone is known to have.
    async fn unpublished_submodules(
        &self,
        before: &GitObjects,
        now: &GitObjects,
    ) -> Result<Vec<String>, Error> {
        let staged = entries(&self.with_clone_index(), &["ls-files", "--stage", "-z"], 1).await?;
        let mut paths = BTreeSet::new();
        for (path, entry) in now.iter().chain(&staged) {
            let is_moved = entry.is_submodule && before.get(path) != Some(entry);
            let is_taken = now.get(path) == Some(entry);
            if is_moved && !(is_taken && submodules::is_published(&self.clone, path, &entry.id)) {
                paths.insert(format!(
                    "{path} is a repository of its own, at a commit that others may not have"
                ));
            }
        }
        Ok(paths.into_iter().collect())
    }

    /// The agent's uncommitted edits inside the submodules of the next commit.
    async fn submodule_edits(&self) -> Result<Edits, Error> {
        let now = entries(&self.git, &["ls-files", "--stage", "-z"], 1).await?;
        let paths = now.iter().filter(|(_, entry)| entry.is_submodule).map(|(path, _)| self.clone.join(path));
        let by_verify = self.written_by_verify.lock();
        let edits = paths.flat_map(|dir| submodules::edits(&dir));
        Ok(edits.filter(|(path, stamp)| by_verify.get(path) != Some(stamp)).collect())
    }

    /// Runs `command`, then undoes what it did to the clone. Ignored files stay, since they are caches.
    pub(crate) async fn undoing<T>(&self, command: impl Future<Output = T>) -> Result<T, Error> {
        self.collect().await?;
        let index = fs::read(self.clone_index());
        let by_agent = self.submodule_edits().await?;
        let result = command.await;
        let mut by_verify = self.submodule_edits().await?;
        by_verify.retain(|path, _| !by_agent.contains_key(path));
        self.written_by_verify.lock().extend(by_verify);
        if let Ok(index) = index {
            fs::write(self.clone_index(), index)?;
        }
        self.files.run(&["checkout-index", "--all", "--force", "--index"]).await?;
        // Cleans twice, because the first pass may remove a .gitignore that hid other leftovers.
        for _ in 0..2 {
            self.files.run(&["clean", "-d", "--force", "--force", "--quiet"]).await?;
        }
        Ok(result)
    }

    fn with_clone_index(&self) -> Git {
        self.git.with_env([("GIT_INDEX_FILE", self.clone_index().to_string_lossy())])
    }

    fn clone_index(&self) -> PathBuf {
        self.clone.join(".git/index")
    }

    /// The files that differ from `commit`.
    pub async fn files_since(&self, commit: &str) -> Result<Vec<String>, Error> {
        let names = self.git.run(&["diff-index", "--cached", "--name-only", "-z", commit, "--"]).await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The work as a patch, which need not be valid UTF-8.
    pub async fn patch(&self) -> Result<Vec<u8>, Error> {
        Ok(self
            .git
            .clone()
            .unlimited_output()
            .output(&["diff-index", "--cached", "--binary", &self.start, "--"])
            .await?)
    }

    /// Commits the work, and returns the commit's id.
    pub async fn commit(
        &self,
        message: &str,
        CommitAuthor { name, email }: &CommitAuthor,
    ) -> Result<String, Error> {
        let git = self.git.with_env([
            ("GIT_AUTHOR_NAME", name),
            ("GIT_AUTHOR_EMAIL", email),
            ("GIT_COMMITTER_NAME", name),
            ("GIT_COMMITTER_EMAIL", email),
        ]);
        git.run(&["commit", "--quiet", "--cleanup=whitespace", "--message", message]).await?;
        Ok(git.run(&["rev-parse", "HEAD"]).await?)
    }

    /// True if a commit that Visor made since `base` has this subject.
    pub async fn has_subject(&self, base: &str, subject: &str) -> Result<bool, Error> {
        let subjects = self
            .git
            .run(&["log", "--format=%s", "--grep=^Revisor-Run: ", &format!("{base}..HEAD"), "--"])
            .await?;
        Ok(subjects.lines().any(|line| line == subject))
    }

    /// Pushes the commit. Git has the token here, so it runs in `store` and never looks at the agent's files.
    pub async fn push(&self, signed_in: &Git, url: &str, reference: &str) -> Result<(), Error> {
        let git =
            signed_in.at(self.store.path()).with_env([("GIT_DIR", self.store.path().to_string_lossy())]);
        git.run(&["push", "--quiet", "--no-recurse-submodules", "--", url, &format!("HEAD:{reference}")])
            .await?;
        Ok(())
    }
}

/// What a tree or an index holds, by path.
type GitObjects = BTreeMap<String, GitObject>;

#[derive(PartialEq)]
struct GitObject {
    id: String,
    is_submodule: bool,
}

/// Reads the listing that `command` prints, in which each object's id is the field at `id_position`.
async fn entries(git: &Git, command: &[&str], id_position: usize) -> Result<GitObjects, Error> {
    let entry = |line: &str| {
        let (fields, path) = line.split_once('\t')?;
        let id = fields.split(' ').nth(id_position)?.to_owned();
        Some((path.to_owned(), GitObject { id, is_submodule: fields.starts_with(SUBMODULE_MODE) }))
    };
    Ok(text(&git.output(command).await?).split('\0').filter_map(entry).collect())
}

/// Turns a line of `git diff-index` into the line that makes `git update-index --index-info` apply that
/// change.
fn index_entry(change: &str) -> Option<String> {
    let (fields, path) = change.split_once('\t')?;
    let mut fields = fields.split(' ');
    Some(format!("{} {}\t{path}\n", fields.nth(1)?, fields.nth(1)?))
}
