//! Keeps `.env` files out of what a model's default commands print, as they are kept from its read tools.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use visor_host::is_dotenv;

/// Whether `path`, whose links are resolved, is such a file. A folder called `.env` is Python's.
pub(super) fn is_file(path: &Path) -> bool {
    is_dotenv(&visor_host::slashed(path)) && path.is_file()
}

/// Whether `word` names one in git's index or in a commit, as `:.env` does.
pub(super) fn is_git_object(word: &str) -> bool {
    word.rsplit_once(':').is_some_and(|(_, path)| is_dotenv(path))
}

/// Makes the recursive `grep` in `words` pass over those in `folders`.
pub(super) fn exclude_from_grep(words: &mut Vec<String>, folders: &[PathBuf]) {
    // Of an `--include` and an `--exclude` that both match, the later one counts.
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    words.splice(end..end, name_patterns(folders).iter().map(|name| format!("--exclude={name}")));
}

/// Makes the `git diff` or `git grep` in `words` pass over those in `folders`.
pub(super) fn exclude_from_git(words: &mut Vec<String>, folders: &[PathBuf]) {
    words.extend(name_patterns(folders).iter().map(|name| format!(":(top,exclude,glob)**/{name}")));
}

/// A glob for each name that such a file has below `folders`. Fixed globs would hide `.env.example` too.
fn name_patterns(folders: &[PathBuf]) -> BTreeSet<String> {
    let (mut names, mut pending) = (BTreeSet::new(), folders.to_vec());
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.extend((name != ".git").then(|| entry.path()));
            } else if is_dotenv(&name) {
                names.insert(name.replace(['[', '\\', '*'], "?"));
            }
        }
    }
    names
}
