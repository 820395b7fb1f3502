//! Says when a pull request edits the configuration of its own review, which could switch that review off.

use std::collections::BTreeSet;

use visor_change::Change;
use visor_config::{Config, Loader};
use visor_findings::markdown;

use crate::conversation;
use crate::occasion::Occasion;
use crate::session::Session;
use crate::trust::Trust;

const COMMENT_ID: &str = "visor-own-config";
const MAX_NAMED_FILES: usize = 10;

/// The sentence for the report, if `change` touches a file that `config` was, or could have been, made from.
pub(crate) fn notice(occasion: &Occasion, config: &Config, change: &Change) -> Option<String> {
    // A fork's files are only data in a job that has secrets.
    occasion.pull().filter(|_| occasion.trust != Trust::ForkWithSecrets)?;
    let is_config =
        |path: &&String| config.source_files.contains(path) || Loader::FILE_NAMES.contains(&path.as_str());
    let paths = change.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
    let edited: BTreeSet<_> = paths.filter(is_config).collect();
    let names: Vec<_> = edited.iter().take(MAX_NAMED_FILES).map(|path| format!("`{path}`")).collect();
    (!names.is_empty()).then(|| {
        format!("This change edits the configuration of its own review: {}. Read that edit before you trust the result.", names.join(", "))
    })
}

/// Gives the notice a comment of its own, since the edited configuration has left no review to carry it.
pub(crate) async fn announce(session: &Session<'_>, occasion: &Occasion, notice: &str) {
    let is_wanted = session.inputs.comment_on_pr && occasion.comment().is_none();
    let Some(thread) = occasion.thread().filter(|_| is_wanted) else { return };
    let text = format!("### ⚠️ Visor: no review to show\n\n{}", markdown::inline(notice));
    if let Err(error) = conversation::reply(session, thread, COMMENT_ID, text).await {
        session.host.console.warning(&error.to_string());
    }
}
