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
    let Some(&first) = positions.first() else { return Vec::new() };
    // `--staged` belongs to no subcommand but `review`, so a word after it is a path, whatever its name.
    let follows_staged = argv[..first].iter().any(|word| word == "--staged");
    match visor.find_subcommand(&argv[first]).filter(|_| first < dashes) {
        Some(command) if command.get_name() == "review" => _ = positions.remove(0),
        Some(_) if !follows_staged => return Vec::new(),
        _ => {}
    }
    let Some(&first) = positions.first() else { return Vec::new() };
    // No subcommand may follow a flag either, so such a word is at worst a misspelt path.
    let must_be_path = (2..dashes).contains(&first) && operands.first() == Some(&first);
    if !must_be_path && !looks_like_path(Path::new(&argv[first])) {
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
