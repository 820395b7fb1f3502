//! One step of the new configuration, and how names are written into its command and its `paths`.

use std::path::Path;
use std::time::Duration;

use visor::Runtime;
use visor_host::ProcessEnding;

use super::files::join;
use super::linters::{Linter, WhenMissing};

#[derive(Clone)]
pub struct LinterStep {
    /// Until all steps are known, it is empty, or holds a start for the name in place of the linter's.
    pub name: String,
    pub linter: Linter,
    /// The folder that the command runs in, relative to the repository's root.
    pub dir: String,
    /// The folder that the command checks: `dir`, or one below it.
    pub scope: String,
    /// The lines of the shell command.
    pub commands: Vec<String>,
    /// The folders that are searched for the linter before `PATH`, relative to `dir`.
    pub program_dirs: Vec<String>,
    pub paths: Vec<String>,
    /// True if a warning fails the step too.
    pub is_strict: bool,
    pub is_installed: bool,
}

impl LinterStep {
    pub fn new(linter: Linter, dir: &str, command: impl Into<String>, paths: Vec<String>) -> Self {
        Self {
            name: String::new(),
            linter,
            dir: dir.into(),
            scope: dir.into(),
            commands: vec![command.into()],
            program_dirs: Vec::new(),
            paths,
            is_strict: linter.lacks_severities,
            is_installed: true,
        }
    }

    /// True if the run may pass although this linter could not check the change.
    pub fn is_optional(&self) -> bool {
        match self.linter.when_missing {
            WhenMissing::Fails => false,
            WhenMissing::Tolerated => true,
            WhenMissing::DependsOnMachine => !self.is_installed,
        }
    }

    fn path_assignment(&self) -> Option<String> {
        (!self.program_dirs.is_empty()).then(|| format!("PATH={}:$PATH", self.program_dirs.join(":")))
    }

    /// Returns the whole shell command.
    pub fn script(&self) -> String {
        let commands = self.commands.join("\n");
        match self.path_assignment() {
            // npm and Yarn find the linter themselves.
            Some(_) if commands.starts_with("npm run ") || commands.starts_with("yarn run ") => commands,
            // An assignment before a command holds for that command alone.
            Some(path) if commands.contains(['\n', '&']) => format!("{path}\n{commands}"),
            Some(path) => format!("{path} {commands}"),
            None => commands,
        }
    }

    /// Returns a shell command that succeeds if the linter is installed.
    pub fn probe(&self) -> String {
        match self.linter.program {
            // Cargo's subcommands must be run, because rustup's proxy for Clippy is on `PATH` even if Clippy
            // is not installed. The variable stops rustup from downloading a toolchain.
            program if program.contains(' ') => format!("RUSTUP_AUTO_INSTALL=0 {program} --version"),
            // With Plug'n'Play, Yarn installs one file that maps the packages, and no programs.
            _ if self.commands.iter().any(|it| it.contains("yarn run -T ")) => {
                let maps = self.program_dirs.iter().map(|it| it.replace("node_modules/.bin", ".pnp.cjs"));
                maps.map(|map| format!("test -f {map}")).collect::<Vec<_>>().join(" || ")
            }
            program => format!("{}\ncommand -v {program}", self.path_assignment().unwrap_or_default()),
        }
    }

    pub async fn finds_linter(&self, root: &Path, runtime: &Runtime) -> bool {
        let shell =
            visor_host::Process::shell(self.probe()).dir(root.join(&self.dir)).env(runtime.env.clone());
        let probed = shell.timeout(Duration::from_secs(30)).run(&runtime.cancel).await;
        probed.is_ok_and(|output| output.ending == ProcessEnding::Exited(0))
    }
}

/// Quotes `text` as one word for the shell.
pub fn shell_word(text: &str) -> String {
    let is_plain =
        !text.is_empty() && text.chars().all(|it| it.is_alphanumeric() || "/._-@=:,+".contains(it));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Returns a glob for `path`, with a wildcard in place of each character that a glob would misread.
pub fn as_glob(path: &str) -> String {
    path.replace(['*', '[', ']', '{', '}', '(', ')', ',', '!', '\\', '|', '^', '$'], "?")
}

/// Returns an entry of `paths` for the files in `dir` that match `names`, but for none in deeper folders.
pub fn directly_in(dir: &str, names: &str) -> String {
    format!("{}/{names}", as_glob(dir))
}

/// Returns an entry of `paths` for the files that match `names` at any depth of `dir`.
pub fn anywhere_in(dir: &str, names: &str) -> String {
    if dir.is_empty() { names.into() } else { join(&as_glob(dir), &format!("**/{names}")) }
}

/// Returns an entry of `paths` for all that is in `dir`, which is not the root.
pub fn whole_folder(dir: &str) -> String {
    // A name without a slash before its end would match at any depth.
    format!("{}{}/", if dir.contains('/') { "" } else { "/" }, as_glob(dir))
}

pub fn except(dir: &str) -> String {
    format!("!{}", whole_folder(dir))
}
