//! What the agent left in the clone, taken into a repository that it has never seen.
//!
//! Only files and objects are read from the clone. Its hooks and its configuration are not, so nothing
//! that the agent wrote there runs when we commit and push.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::access::{self, Access};
use crate::git::Git;
use crate::identity::Identity;
use crate::submodules::{self, Edits};
use crate::{Error, Host};

/// The mode with which git records a submodule's commit.
const SUBMODULE_MODE: &str = "160000";

pub(crate) struct Work {
    store: TempDir,
    clone: PathBuf,
    /// Has no token. Its index is the next commit.
    git: Git,
    /// The same, with an index that follows the clone's files.
    files: Git,
    /// The commit that the agent started from.
    start: String,
    /// The tree of the untouched clone. It differs from `start` where attributes convert a file.
    untouched: String,
    /// What `--verify` wrote inside submodules, where it cannot be undone.
    written_by_verify: Mutex<Edits>,
}

impl Work {
    /// Notes how the clone of `start` looks before the agent gets it.
    pub async fn begin(clone: &Path, start: &str, access: &Access, host: &Host) -> Result<Self, Error> {
        let store = tempfile::tempdir_in(clone.parent().unwrap_or(clone)).map_err(unwritable)?;
        let git = Git::new(access::without_tokens(&host.env, access.token.as_ref()), host);
        git.at(store.path()).run(&["init", "--quiet", "--bare", "--template="]).await?;
        let objects = format!("{}/.git/objects\n", clone.display());
        fs::write(store.path().join("objects/info/alternates"), objects).map_err(unwritable)?;
        fs::create_dir_all(store.path().join("info")).map_err(unwritable)?;
        let git = git.at(clone).with([
            ("GIT_DIR", &store.path().to_string_lossy()),
            ("GIT_WORK_TREE", &clone.to_string_lossy()),
        ]);
        git.run(&["update-ref", "HEAD", start]).await?;
        let files = git.with([("GIT_INDEX_FILE", &store.path().join("files").to_string_lossy())]);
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

    /// Takes all that has changed, committed or not, but for what the clone ignores and does not track.
    async fn collect(&self) -> Result<(), Error> {
        let Self { git, files, untouched, .. } = self;
        let excluded = fs::read(self.clone.join(".git/info/exclude")).unwrap_or_default();
        fs::write(self.store.path().join("info/exclude"), excluded).map_err(unwritable)?;
        files.run(&["read-tree", "--reset", untouched]).await?;
        files.run(&["add", "--all"]).await?;
        let theirs = self.with_clone_index();
        let forced =
            theirs.feed(&["ls-files", "--cached", "--ignored", "--exclude-standard"], String::new()).await?;
        files.feed(&["update-index", "--add", "--remove", "--replace", "--stdin"], forced).await?;

        let changes = files.feed(&["diff-index", "--cached", untouched, "--"], String::new()).await?;
        git.run(&["read-tree", &self.start]).await?;
        git.feed(&["update-index", "--index-info"], changes.lines().filter_map(index_entry).collect())
            .await
            .map(drop)
    }

    /// Takes all that has changed, and fails if a commit or a patch would hold only part of it.
    pub async fn collect_whole(&self) -> Result<(), Error> {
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
        if parts.is_empty() {
            return Ok(());
        }
        Err(Error::Failed(format!(
            "nothing was pushed and no patch was written, since either would lack part of the fix; \
             commit and push it yourself from the clone, submodules first:\n  {}",
            parts.join("\n  ")
        )))
    }

    /// Describes the Git LFS files whose content is new. A commit holds only a pointer to that content.
    async fn new_lfs_files(&self, before: &Entries, now: &Entries) -> Result<Vec<String>, Error> {
        let known: BTreeSet<_> = before.values().map(|entry| &entry.id).collect();
        let new = now.iter().filter(|(_, entry)| !known.contains(&entry.id));
        let paths = new.map(|(path, _)| format!("{path}\0")).collect();
        let answer = self.git.feed(&["check-attr", "-z", "--stdin", "filter"], paths).await?;
        let fields: Vec<_> = answer.split('\0').collect();
        let in_lfs = fields.chunks(3).filter(|answer| answer.get(2) == Some(&"lfs"));
        Ok(in_lfs.map(|answer| format!("{} is stored in Git LFS", answer[0])).collect())
    }

    /// Describes the submodules that were moved to a commit which only this clone is known to have.
    async fn unpublished_submodules(&self, before: &Entries, now: &Entries) -> Result<Vec<String>, Error> {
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
        let by_verify = self.written_by_verify.lock().unwrap_or_else(PoisonError::into_inner);
        let edits = paths.flat_map(|dir| submodules::edits(&dir));
        Ok(edits.filter(|(path, stamp)| by_verify.get(path) != Some(stamp)).collect())
    }

    /// Runs `command`, then undoes what it did to the clone. Ignored files stay, since they are caches.
    pub async fn undoing<T>(&self, command: impl Future<Output = T>) -> Result<T, Error> {
        self.collect().await?;
        let index = fs::read(self.clone_index());
        let by_agent = self.submodule_edits().await?;
        let result = command.await;
        let mut by_verify = self.submodule_edits().await?;
        by_verify.retain(|path, _| !by_agent.contains_key(path));
        self.written_by_verify.lock().unwrap_or_else(PoisonError::into_inner).extend(by_verify);
        if let Ok(index) = index {
            fs::write(self.clone_index(), index).map_err(unwritable)?;
        }
        self.files.run(&["checkout-index", "--all", "--force", "--index"]).await?;
        // The first pass may remove a .gitignore that hid other leftovers.
        for _ in 0..2 {
            self.files.run(&["clean", "-d", "--force", "--force", "--quiet"]).await?;
        }
        Ok(result)
    }

    fn with_clone_index(&self) -> Git {
        self.git.with([("GIT_INDEX_FILE", &self.clone_index().to_string_lossy())])
    }

    fn clone_index(&self) -> PathBuf {
        self.clone.join(".git/index")
    }

    /// The files that differ from `commit`.
    pub async fn files_since(&self, commit: &str) -> Result<Vec<String>, Error> {
        let names = self.git.run(&["diff-index", "--cached", "--name-only", "-z", commit, "--"]).await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The work as a patch. It passes through a file, since it need not be UTF-8.
    pub async fn patch(&self) -> Result<Vec<u8>, Error> {
        let path = self.store.path().join("patch");
        let output = format!("--output={}", path.display());
        self.git.run(&["diff-index", "--cached", "--binary", &output, &self.start, "--"]).await?;
        fs::read(path).map_err(unwritable)
    }

    /// Returns the commit's id.
    pub async fn commit(&self, message: &str, Identity { name, email }: &Identity) -> Result<String, Error> {
        let git = self.git.with([
            ("GIT_AUTHOR_NAME", name),
            ("GIT_AUTHOR_EMAIL", email),
            ("GIT_COMMITTER_NAME", name),
            ("GIT_COMMITTER_EMAIL", email),
        ]);
        git.run(&["commit", "--quiet", "--cleanup=whitespace", "--message", message]).await?;
        git.run(&["rev-parse", "HEAD"]).await
    }

    /// Whether a commit of ours since `base` has this subject.
    pub async fn has_subject(&self, base: &str, subject: &str) -> Result<bool, Error> {
        let subjects = self
            .git
            .run(&["log", "--format=%s", "--grep=^Revisor-Run: ", &format!("{base}..HEAD"), "--"])
            .await?;
        Ok(subjects.lines().any(|line| line == subject))
    }

    /// Pushes from the store alone: with the token at hand, git never looks at the agent's files.
    pub async fn push(&self, signed_in: &Git, url: &str, reference: &str) -> Result<(), Error> {
        let git = signed_in.at(self.store.path()).with([("GIT_DIR", &self.store.path().to_string_lossy())]);
        git.run(&["push", "--quiet", "--no-recurse-submodules", "--", url, &format!("HEAD:{reference}")])
            .await
            .map(drop)
    }
}

/// What a tree or an index holds, by path.
type Entries = BTreeMap<String, Entry>;

#[derive(PartialEq)]
struct Entry {
    id: String,
    is_submodule: bool,
}

/// Reads the listing that `command` prints, in which each object's id is the field at `id_position`.
async fn entries(git: &Git, command: &[&str], id_position: usize) -> Result<Entries, Error> {
    let entry = |line: &str| {
        let (fields, path) = line.split_once('\t')?;
        let id = fields.split(' ').nth(id_position)?.to_owned();
        Some((path.to_owned(), Entry { id, is_submodule: fields.starts_with(SUBMODULE_MODE) }))
    };
    Ok(git.feed(command, String::new()).await?.split('\0').filter_map(entry).collect())
}

/// From a line of a raw diff, the one that `update-index --index-info` takes for its new side.
fn index_entry(change: &str) -> Option<String> {
    let (fields, path) = change.split_once('\t')?;
    let mut fields = fields.split(' ');
    Some(format!("{} {}\t{path}\n", fields.nth(1)?, fields.nth(1)?))
}

fn unwritable(error: std::io::Error) -> Error {
    Error::Failed(format!("cannot write in the temporary folder: {error}"))
}
