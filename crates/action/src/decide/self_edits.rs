//! Detects a pull request that edits the settings of its own review, and so could switch that review off.

use std::collections::BTreeSet;

use visor_change::Change;
use visor_config::{Config, Loader};
use visor_findings::adds_marker;
use visor_github::PullRequest;

use super::trust::Trust;

const MAX_NAMED_FILES: usize = 10;

/// Returns the notice for the report if `change` adds a `visor-disable` marker, or touches a file that
/// `config` was loaded from or could have been.
pub(crate) fn notice(pull: &PullRequest, trust: Trust, config: &Config, change: &Change) -> Option<String> {
    let mut sentences = Vec::new();
    // A job that has secrets never reads a fork's configuration, so edits to it are harmless.
    if trust != Trust::ForkWithSecrets {
        let is_config = |path: &&String| {
            config.source_files.contains(path) || Loader::FILE_NAMES.contains(&path.as_str())
        };
        let paths = change.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        if let Some(files) = names(paths.filter(is_config).collect()) {
            sentences.push(format!("This change edits the configuration of its own review: {files}."));
        }
    }
    // A fork's `visor-disable` markers are always ignored, so they need no notice.
    if config.output.suppression_enabled && !pull.is_from_fork() {
        let marked = change.files.iter().filter(|file| adds_marker(file)).map(|file| &file.path);
        if let Some(files) = names(marked.collect()) {
            sentences.push(format!("This change adds a visor-disable marker to {files}."));
        }
    }
    (!sentences.is_empty()).then(|| sentences.join(" ") + " Read that before you trust the result.")
}

fn names(paths: BTreeSet<&String>) -> Option<String> {
    let mut names: Vec<_> = paths.iter().take(MAX_NAMED_FILES).map(|path| format!("`{path}`")).collect();
    if paths.len() > MAX_NAMED_FILES {
        names.push(format!("and {} more", paths.len() - MAX_NAMED_FILES));
    }
    (!names.is_empty()).then(|| names.join(", "))
}
