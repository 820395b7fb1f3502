//! Real git repositories in temporary directories, untouched by the user's git configuration.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A repository that is deleted when dropped. Its methods panic on failure, as a test should.
pub struct Repo {
    root: PathBuf,
    _holder: TempDir,
}

impl Repo {
    /// Creates a repository on the branch `main`, with no commits.
    pub fn new() -> Self {
        let repo = Self::empty_directory();
        repo.git(&["init", "--quiet", "--initial-branch=main"]);
        repo.with_identity()
    }

    /// Clones this repository, with flags such as `--depth=1`.
    pub fn clone_with(&self, flags: &[&str]) -> Self {
        self.git(&["config", "uploadpack.allowFilter", "true"]);
        let clone = Self::empty_directory();
        let url = format!("file://{}", self.root.display());
        clone.git(&[&["clone", "--quiet"], flags, &[&url, "."]].concat());
        clone.with_identity()
    }

    fn empty_directory() -> Self {
        let holder = tempfile::tempdir().expect("a temporary directory");
        let root = holder.path().canonicalize().expect("its real path").join("project");
        fs::create_dir(&root).expect("the repository's directory");
        Self { root, _holder: holder }
    }

    fn with_identity(self) -> Self {
        self.git(&["config", "user.name", "Test Author"]);
        self.git(&["config", "user.email", "author@example.com"]);
        self
    }

    /// Returns the root of the working tree.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Writes a file, making its directories.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().expect("a file has a directory")).expect("the file's directory");
        fs::write(path, content).expect("writing the file");
        self
    }

    /// Reads a file as text.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).expect("reading the file")
    }

    /// Deletes a file.
    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        fs::remove_file(self.root.join(path)).expect("deleting the file");
        self
    }

    /// Commits the whole working tree, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Makes a branch and switches to it.
    pub fn branch(&self, name: &str) -> &Self {
        self.git(&["switch", "--quiet", "--create", name]);
        self
    }

    /// Runs git, and returns what it printed, without the final line break.
    pub fn git(&self, args: &[&str]) -> String {
        Self::git_in(&self.root, args)
    }

    /// Like [`Repo::git`], but runs in `dir`.
    pub fn git_in(dir: &Path, args: &[&str]) -> String {
        let output = Self::command(dir).args(args).output().expect("running git");
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        let printed = String::from_utf8_lossy(&output.stdout);
        printed.strip_suffix('\n').unwrap_or(&printed).to_owned()
    }

    /// Returns a `git` command in `dir`, for a test that expects it to fail or needs its raw output.
    pub fn command(dir: &Path) -> Command {
        let mut git = Command::new("git");
        git.current_dir(dir).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
        git
    }
}

impl Default for Repo {
    fn default() -> Self {
        Self::new()
    }
}
