//! Decides which commands a model may run, and keeps `.env` files out of what the default commands print.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use visor_config::BashConfig;
use visor_host::{Environment, is_dotenv};

use super::BashRefusal;
use crate::toolbox::matches_wildcard;

/// The read-only commands that are allowed by default, separated by spaces. Beside them are the options with
/// which they would run a program, write a file or read outside the allowed folders.
const READ_ONLY_COMMANDS: [(&str, &str); 6] = [
    ("basename cat cut dirname echo head nl pwd stat tail tr true", ""),
    ("ls", "-L --dereference"),
    ("wc", "--files0-from"),
    ("grep", "-R --dereference-recursive"),
    ("sort", "-o --output -T --temporary-directory --compress-program --files0-from"),
    ("find", "-exec* -ok* -delete -fprint* -fls -files0-from -follow -L"),
];

/// The read-only subcommands of git that are allowed by default, and the options that are refused with them.
const READ_ONLY_GIT: (&str, &str) = (
    "blame cat-file diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status",
    "--output --ext-diff -O --open-files-in-pager --no-index --show-signature --help",
);

/// Options that stop git from writing the index, or obeying a bare repository planted among the files.
const GIT_PRECAUTIONS: [&str; 3] = ["--no-optional-locks", "-c", "safe.bareRepository=explicit"];

/// A step's `bashConfig`, with the directory and environment of its commands, and what they may read.
#[derive(Default)]
pub(super) struct BashPolicy {
    pub config: BashConfig,
    pub dir: PathBuf,
    pub env: Environment,
    /// The folders that the default commands may read, with links resolved.
    pub folders: Vec<PathBuf>,
}

impl BashPolicy {
    /// Fails if the command may not run. To one that only the built-in list allows, adds safety options.
    pub(super) fn admit(&self, words: &mut Vec<String>) -> Result<(), BashRefusal> {
        let command = words.join(" ");
        if let Some(pattern) = self.config.deny.iter().find(|pattern| denies(pattern, words)) {
            return Err(BashRefusal::Denied { command, pattern: pattern.clone() });
        }
        if self.config.allow.iter().any(|pattern| allows(pattern, words)) {
            return Ok(());
        }
        let by_default = if self.config.disable_default_allow { None } else { unsafe_options_of(words) };
        let Some(unsafe_options) = by_default else {
            return Err(BashRefusal::NotAllowed { command, allowed: self.summary() });
        };
        if self.config.disable_default_deny {
            return Ok(());
        }
        let is_git = words[0] == "git";
        for word in words[1..].iter().cloned() {
            if unsafe_options.split_whitespace().any(|option| is_option(&word, option)) {
                return Err(BashRefusal::UnsafeOption { command, word });
            }
            let paths = self.paths_named_by(&word);
            if paths.iter().any(|path| self.is_outside(path)) {
                return Err(BashRefusal::OutsideProject { command, word });
            }
            if paths.iter().any(|path| is_dotenv_file(path)) || (is_git && is_dotenv_in_git(&word)) {
                return Err(BashRefusal::SecretFile { command, word });
            }
        }
        if is_git {
            if matches!(words[1].as_str(), "diff" | "grep") {
                let secret_files = dotenv_patterns(&self.folders);
                words.extend(secret_files.iter().map(|name| format!(":(top,exclude,glob)**/{name}")));
            }
            words.splice(1..1, GIT_PRECAUTIONS.map(String::from));
        } else if words[0] == "grep" {
            if words[1..].iter().any(|word| makes_grep_recurse(word)) {
                // The exclusions go last, because of `--include` and `--exclude` grep obeys the later one.
                let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
                let secret_files = dotenv_patterns(&self.folders);
                words.splice(end..end, secret_files.iter().map(|name| format!("--exclude={name}")));
            }
            words.insert(1, "--exclude-dir=.git".to_owned());
        }
        Ok(())
    }

    /// Returns a sentence that tells the model which commands are allowed.
    pub(super) fn summary(&self) -> String {
        let mut allowed = self.config.allow.clone();
        if !self.config.disable_default_allow {
            allowed.extend(READ_ONLY_COMMANDS.map(|(names, _)| names.replace(' ', ", ")));
            allowed.push(format!("git {}", READ_ONLY_GIT.0.replace(' ', "/")));
        }
        format!("The allowed commands are: {}.", allowed.join(", "))
    }

    /// True if the path `real` is outside the readable folders, or inside a `.git` folder.
    fn is_outside(&self, real: &Path) -> bool {
        let mut inside = self.folders.iter().filter_map(|folder| real.strip_prefix(folder).ok());
        !inside.any(|path| !path.iter().any(|part| part.eq_ignore_ascii_case(".git")))
    }

    /// Returns the real paths of the existing files that `word` names, also within an option like `-fFILE`.
    fn paths_named_by(&self, word: &str) -> Vec<PathBuf> {
        const LONGEST_OPTION: usize = 64;
        let real = |path: &str| visor_host::real_path(self.dir.join(path)).ok();
        let attached = word.char_indices().take(if word.starts_with('-') { LONGEST_OPTION } else { 0 });
        let attached_files = attached.filter_map(|(at, _)| real(&word[at..])).filter(|path| !path.is_dir());
        real(word).into_iter().chain(attached_files).collect()
    }
}

/// Returns the options that are refused with the command, or `None` if it is not allowed by default.
fn unsafe_options_of(words: &[String]) -> Option<&'static str> {
    let (name, candidates) = match words {
        [git, subcommand, ..] if git == "git" => (subcommand, &[READ_ONLY_GIT][..]),
        _ => (words.first()?, &READ_ONLY_COMMANDS[..]),
    };
    let (_, options) = candidates.iter().find(|(names, _)| names.split(' ').any(|known| known == name))?;
    Some(options)
}

fn makes_grep_recurse(word: &str) -> bool {
    ["-r", "--recursive", "-d", "--directories"].iter().any(|option| is_option(word, option))
}

/// True if `word` sets `option`, also in an abbreviated form or among short options, as in `-ro`.
fn is_option(word: &str, option: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    match (option.starts_with("--"), option.len()) {
        (true, _) => name.len() > 2 && option.starts_with(name),
        (false, 2) => word.starts_with('-') && !word.starts_with("--") && word.contains(&option[1..]),
        (false, _) => matches_wildcard(option, word),
    }
}

/// Splits a pattern such as `git:log:*` or `git log *` into words. Patterns match a prefix of the command, so
/// a final `*` is dropped.
fn parts(pattern: &str) -> Vec<&str> {
    let pattern = pattern.trim().trim_end_matches(":*").trim_end_matches(" *");
    if pattern.contains(' ') { pattern.split_whitespace().collect() } else { pattern.split(':').collect() }
}

fn allows(pattern: &str, words: &[String]) -> bool {
    let parts = parts(pattern);
    parts.len() <= words.len() && parts.iter().zip(words).all(|(part, word)| matches_wildcard(part, word))
}

/// True if the deny `pattern` matches. Matching is loose, so `git:push` also stops `/usr/bin/git -C . push`.
fn denies(pattern: &str, words: &[String]) -> bool {
    let (parts, mut words) = (parts(pattern), words.iter());
    let program = words.next().map_or("", String::as_str);
    let names = [program, program.rsplit('/').next().unwrap_or(program)];
    names.iter().any(|name| matches_wildcard(parts[0], name))
        && parts[1..].iter().all(|part| words.any(|word| matches_wildcard(part, word)))
}

/// True if `path`, with links resolved, is a `.env` file. A folder of that name is a Python environment.
fn is_dotenv_file(path: &Path) -> bool {
    is_dotenv(&visor_host::slashed(path)) && path.is_file()
}

/// True if `word` names a `.env` file in git's index or in a commit, as `:.env` does.
fn is_dotenv_in_git(word: &str) -> bool {
    word.rsplit_once(':').is_some_and(|(_, path)| is_dotenv(path))
}

/// Returns a glob for each `.env` file name below `folders`. A fixed `.env*` would hide `.env.example` too.
fn dotenv_patterns(folders: &[PathBuf]) -> BTreeSet<String> {
    let (mut names, mut pending) = (BTreeSet::new(), folders.to_vec());
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if name != ".git" {
                    pending.push(entry.path());
                }
            } else if is_dotenv(&name) {
                names.insert(name.replace(['[', '\\', '*'], "?"));
            }
        }
    }
    names
}
