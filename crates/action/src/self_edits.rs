//! Says when a pull request edits what steers its own review, and so could switch that review off.

use std::collections::BTreeSet;

use visor_change::{Change, ChangedFile};
use visor_config::{Config, Loader};
use visor_findings::{adds_marker, markdown};

use crate::conversation;
use crate::occasion::Occasion;
use crate::session::Session;
use crate::trust::Trust;

const COMMENT_ID: &str = "visor-self-edits";
const MAX_NAMED_FILES: usize = 10;

/// What the report must say if `change` adds a marker, or touches a file that `config` was or could have
/// been made from.
pub(crate) fn notice(occasion: &Occasion, config: &Config, change: &Change) -> Option<String> {
    let is_fork = occasion.pull()?.is_from_fork();
    // A fork's markers count for nothing, and neither does its configuration in a job that has secrets.
    let is_config = |path: &&String| {
        occasion.trust != Trust::ForkWithSecrets
            && (config.source_files.contains(path) || Loader::FILE_NAMES.contains(&path.as_str()))
    };
    let paths = change.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
    let has_marker = |file: &&ChangedFile| !is_fork && config.output.suppression_enabled && adds_marker(file);
    let marked = change.files.iter().filter(has_marker).map(|file| &file.path);

    let sentences = [
        names(paths.filter(is_config).collect())
            .map(|it| format!("This change edits the configuration of its own review: {it}.")),
        names(marked.collect()).map(|it| format!("This change adds a visor-disable marker to {it}.")),
    ];
    let sentences: Vec<_> = sentences.into_iter().flatten().collect();
    (!sentences.is_empty()).then(|| sentences.join(" ") + " Read that before you trust the result.")
}

fn names(paths: BTreeSet<&String>) -> Option<String> {
    let mut names: Vec<_> = paths.iter().take(MAX_NAMED_FILES).map(|path| format!("`{path}`")).collect();
    names.extend(
        (paths.len() > MAX_NAMED_FILES).then(|| format!("and {} more", paths.len() - MAX_NAMED_FILES)),
    );
    (!names.is_empty()).then(|| names.join(", "))
}

/// Gives the notice a comment of its own, where no review's comment carries it.
pub(crate) async fn announce(session: &Session<'_>, occasion: &Occasion, notice: &str) {
    let is_wanted = session.inputs.comment_on_pr && occasion.comment().is_none();
    let Some(pull) = occasion.pull().filter(|_| is_wanted) else { return };
    let commit = markdown::code(&pull.head.sha.chars().take(7).collect::<String>());
    let text = format!("### ⚠️ Visor: a note on {commit}\n\n{}", markdown::inline(notice));
    if let Err(error) = conversation::reply(session, &pull.issue, COMMENT_ID, text).await {
        session.host.console.warning(&error.to_string());
    }
}
