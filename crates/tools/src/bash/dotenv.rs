//! Keeps the contents of `.env` files, which hold secrets, out of what the default commands print.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use visor_host::is_dotenv;

/// True if `path`, with links resolved, is a `.env` file. A folder of that name is a Python environment.
pub(super) fn is_file(path: &Path) -> bool {
    is_dotenv(&visor_host::slashed(path)) && path.is_file()
}

/// True if `word` names a `.env` file in git's index or in a commit, as `:.env` does.
pub(super) fn is_git_object(word: &str) -> bool {
    word.rsplit_once(':').is_some_and(|(_, path)| is_dotenv(path))
}

/// Adds options to the recursive `grep` command in `words`, so that it skips the `.env` files in `folders`.
pub(super) fn exclude_from_grep(words: &mut Vec<String>, folders: &[PathBuf]) {
    // The options go last, because grep obeys the later of a matching `--include` and `--exclude`.
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, name_patterns(folders).iter().map(|name| format!("--exclude={name}")));
}

/// Adds pathspecs to a `git diff` or `git grep` command, so that it skips the `.env` files in `folders`.
pub(super) fn exclude_from_git(words: &mut Vec<String>, folders: &[PathBuf]) {
    words.extend(name_patterns(folders).iter().map(|name| format!(":(top,exclude,glob)**/{name}")));
}

/// Returns a glob for each `.env` file name below `folders`. A fixed `.env*` would hide `.env.example` too.
fn name_patterns(folders: &[PathBuf]) -> BTreeSet<String> {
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
