//! Tells the paths that limit a review from a subcommand, and from the pull request of `visor review`.
//!
//! clap cannot do this. It would take a misspelt subcommand for a path, and no longer suggest the right one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Command;

/// Removes the paths from `argv`, and returns them. `operands` are the positions of the words that are neither
/// a flag nor the value of one.
pub(super) fn take(argv: &mut Vec<OsString>, operands: &[usize], visor: &Command) -> Vec<PathBuf> {
    let dashes = argv.iter().position(|word| word == "--").unwrap_or(argv.len());
    let before_dashes = operands.iter().copied().filter(|&position| position < dashes);
    let mut positions: Vec<_> = before_dashes.chain(dashes + 1..argv.len()).collect();
    let command_at = |position: usize| visor.find_subcommand(&argv[position]).filter(|_| position < dashes);
    match positions.first().and_then(|&first| command_at(first)) {
        Some(command) if command.get_name() == "review" => _ = positions.remove(0),
        Some(_) => return Vec::new(),
        None => {}
    }
    if !positions.first().is_some_and(|&first| looks_like_path(Path::new(&argv[first]))) {
        return Vec::new();
    }
    let paths = positions.iter().map(|&position| PathBuf::from(&argv[position])).collect();
    let is_kept = |position: usize| position < dashes && positions.binary_search(&position).is_err();
    *argv = std::mem::take(argv)
        .into_iter()
        .enumerate()
        .filter(|(at, _)| is_kept(*at))
        .map(|(_, it)| it)
        .collect();
    paths
}

/// True if `word` is a file or a folder, or has the form of a deleted one or of a glob.
fn looks_like_path(word: &Path) -> bool {
    let text = word.to_string_lossy();
    let is_address = text.contains('#') || text.contains("://") || text.contains("/pull/");
    let has_form = text.contains(['*', '.']) || text.ends_with('/');
    word.symlink_metadata().is_ok() || (has_form && !is_address)
}
