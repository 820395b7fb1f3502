//! Decides which commands a model may run.

use std::path::{Path, PathBuf};

use super::dotenv;
use crate::toolbox::matches_wildcard;

/// A command that is allowed by default.
struct Inspection {
    /// Its name, or names, a space apart; for git, the subcommands.
    names: &'static str,
    /// The options with which it would run a program, write a file or read past the allowed folders.
    unsafe_options: &'static [&'static str],
}

const INSPECTIONS: [Inspection; 6] = [
    Inspection { names: "basename cat cut dirname echo head nl pwd stat tail tr true", unsafe_options: &[] },
    Inspection { names: "ls", unsafe_options: &["-L", "--dereference"] },
    Inspection { names: "wc", unsafe_options: &["--files0-from"] },
    Inspection { names: "grep", unsafe_options: &["-R", "--dereference-recursive"] },
    Inspection {
        names: "sort",
        unsafe_options: &[
            "-o",
            "--output",
            "-T",
            "--temporary-directory",
            "--compress-program",
            "--files0-from",
        ],
    },
    Inspection {
        names: "find",
        unsafe_options: &["-exec*", "-ok*", "-delete", "-fprint*", "-fls", "-files0-from", "-follow", "-L"],
    },
];

const GIT_INSPECTIONS: Inspection = Inspection {
    names: "blame cat-file diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status",
    unsafe_options: &[
        "--output",
        "--ext-diff",
        "-O",
        "--open-files-in-pager",
        "--no-index",
        "--show-signature",
        "--help",
    ],
};

/// Keeps git from refreshing the index, and from obeying a bare repository that lies among the files.
const GIT_PRECAUTIONS: [&str; 3] = ["--no-optional-locks", "-c", "safe.bareRepository=explicit"];

/// A step's `bashConfig`, with the folders that its model may read.
#[derive(Default)]
pub(crate) struct Policy {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub disable_default_allow: bool,
    pub disable_default_deny: bool,
    /// Where commands run.
    pub dir: PathBuf,
    /// With links resolved.
    pub folders: Vec<PathBuf>,
}

impl Policy {
    /// Checks one command, and adds the options that keep a default one harmless.
    pub(super) fn admit(&self, words: &mut Vec<String>) -> Result<(), String> {
        let shown = words.join(" ");
        if let Some(pattern) = self.deny.iter().find(|pattern| denies(pattern, words)) {
            return Err(format!("`{shown}` is denied by the pattern `{pattern}`"));
        }
        if self.allow.iter().any(|pattern| allows(pattern, words)) {
            return Ok(());
        }
        let Some(inspection) = inspection_of(words).filter(|_| !self.disable_default_allow) else {
            return Err(format!("`{shown}` is not allowed. {}", self.summary()));
        };
        if self.disable_default_deny {
            return Ok(());
        }
        for word in &words[1..] {
            if inspection.unsafe_options.iter().any(|option| is_option(word, option)) {
                return Err(format!("`{shown}` is not allowed with `{word}`"));
            }
            let paths = self.paths_named_by(word);
            if paths.iter().any(|path| self.is_outside(path)) {
                return Err(format!("`{shown}` is not allowed: `{word}` is outside the project"));
            }
            if paths.iter().any(|path| dotenv::is_file(path))
                || (words[0] == "git" && dotenv::is_git_object(word))
            {
                return Err(format!("`{shown}` is not allowed: `{word}` may hold the user's secrets"));
            }
        }
        match &words[..] {
            [git, subcommand, ..] if git == "git" && matches!(subcommand.as_str(), "diff" | "grep") => {
                dotenv::exclude_from_git(words, &self.folders);
            }
            [grep, rest @ ..] if grep == "grep" && rest.iter().any(|word| makes_grep_recurse(word)) => {
                dotenv::exclude_from_grep(words, &self.folders);
            }
            _ => {}
        }
        let precautions: &[&str] = match words[0].as_str() {
            "git" => &GIT_PRECAUTIONS,
            "grep" => &["--exclude-dir=.git"],
            _ => &[],
        };
        words.splice(1..1, precautions.iter().map(|option| option.to_string()));
        Ok(())
    }

    /// What is allowed, for the model.
    pub(super) fn summary(&self) -> String {
        let mut allowed = self.allow.clone();
        if !self.disable_default_allow {
            allowed.extend(INSPECTIONS.iter().map(|inspection| inspection.names.replace(' ', ", ")));
            allowed.push(format!("git {}", GIT_INSPECTIONS.names.replace(' ', "/")));
        }
        format!("The allowed commands are: {}.", allowed.join(", "))
    }

    /// Whether `real` is outside the folders, or in `.git`.
    fn is_outside(&self, real: &Path) -> bool {
        let mut inside = self.folders.iter().filter_map(|folder| real.strip_prefix(folder).ok());
        !inside.any(|path| !path.iter().any(|part| part.eq_ignore_ascii_case(".git")))
    }

    /// The existing paths, with links resolved, that `word` is or, if it is an option, has attached to it.
    fn paths_named_by(&self, word: &str) -> Vec<PathBuf> {
        const LONGEST_OPTION: usize = 64;
        let real = |path: &str| visor_host::real_path(self.dir.join(path)).ok();
        let attached = word.char_indices().take(if word.starts_with('-') { LONGEST_OPTION } else { 0 });
        let attached_files = attached.filter_map(|(at, _)| real(&word[at..])).filter(|path| !path.is_dir());
        real(word).into_iter().chain(attached_files).collect()
    }
}

fn inspection_of(words: &[String]) -> Option<&'static Inspection> {
    let (name, candidates) = match words {
        [git, subcommand, ..] if git == "git" => (subcommand, std::slice::from_ref(&GIT_INSPECTIONS)),
        _ => (words.first()?, &INSPECTIONS[..]),
    };
    candidates.iter().find(|inspection| inspection.names.split(' ').any(|known| known == name))
}

fn makes_grep_recurse(word: &str) -> bool {
    ["-r", "--recursive", "-d", "--directories"].iter().any(|option| is_option(word, option))
}

/// Whether `word` gives `option`: a long one may be cut short, and a short one may be among others.
fn is_option(word: &str, option: &str) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    match (option.starts_with("--"), option.len()) {
        (true, _) => name.len() > 2 && option.starts_with(name),
        (false, 2) => word.starts_with('-') && !word.starts_with("--") && word.contains(&option[1..]),
        (false, _) => matches_wildcard(option, word),
    }
}

/// The words of `git:log:*` or `git log *`. A pattern matches a prefix, so a final `*` adds nothing.
fn parts(pattern: &str) -> Vec<&str> {
    let pattern = pattern.trim().trim_end_matches(":*").trim_end_matches(" *");
    if pattern.contains(' ') { pattern.split_whitespace().collect() } else { pattern.split(':').collect() }
}

fn allows(pattern: &str, words: &[String]) -> bool {
    let parts = parts(pattern);
    parts.len() <= words.len() && parts.iter().zip(words).all(|(part, word)| matches_wildcard(part, word))
}

/// Wider than [`allows`], so that `git:push` also stops `/usr/bin/git -C . push`.
fn denies(pattern: &str, words: &[String]) -> bool {
    let (parts, mut words) = (parts(pattern), words.iter());
    let program = words.next().map_or("", String::as_str);
    let names = [program, program.rsplit('/').next().unwrap_or(program)];
    names.iter().any(|name| matches_wildcard(parts[0], name))
        && parts[1..].iter().all(|part| words.any(|word| matches_wildcard(part, word)))
}
