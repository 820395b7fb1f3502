//! Decides for each changed file whether the model reads it, and writes out its diff.

use std::collections::HashSet;

use visor_change::{ChangedFile, FileStatus, Patch};
use visor_findings::{Covered, SkippedFor};

use super::guidance::BaseFiles;
use super::parts::DiffPiece;
use super::skip::SkipRules;
use crate::ReviewTask;
use crate::prompt::{diff, escape_code};

/// The bytes for showing the code around hunks, such as the enclosing function, shared equally among the
/// files. Each file also gets half the size of its own patch.
const SHARED_ENCLOSING_BYTES: usize = 16_000;
/// The largest share of `SHARED_ENCLOSING_BYTES` for one file.
const FILE_ENCLOSING_BYTES: usize = 2_000;
/// The most files that are fetched for their enclosing code, if each read is a network request.
const MAX_REMOTE_READS: usize = 50;

/// Returns the diffs to show, and the status of every changed file. If `only` is given, other files are not
/// shown, because an earlier review covered them. It blocks while it reads files.
pub(super) fn prepare(
    task: &ReviewTask,
    base: &BaseFiles,
    only: Option<&HashSet<&str>>,
) -> Result<(Vec<DiffPiece>, Vec<Covered>), globset::Error> {
    let files = &task.subject.change.files;
    let rules = SkipRules::new(task, base)?;
    let shown_count = only.map_or(files.len(), HashSet::len).max(1);
    let enclosing_share = (SHARED_ENCLOSING_BYTES / shown_count).min(FILE_ENCLOSING_BYTES);
    let mut reads_left = if task.code.is_remote() { MAX_REMOTE_READS } else { usize::MAX };
    let (mut pieces, mut statuses) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        let is_shown = only.is_none_or(|only| only.contains(file.path.as_str()));
        let patch = file.patch.text().unwrap_or_default();
        let is_edited =
            matches!(file.status, FileStatus::Modified | FileStatus::Renamed) && !patch.is_empty();
        let mut skipped = rules.reason(file);
        let mut text = None;
        if is_edited && skipped.is_none() && reads_left > 0 && (is_shown || !task.code.is_remote()) {
            reads_left -= 1;
            text = task.code.read_text(&file.path).ok();
        }
        if text.as_ref().is_some_and(|text| rules.has_old_header(file, text)) {
            skipped = Some(SkippedFor::Generated);
        }
        statuses.push(status(file, skipped));
        if !is_shown {
            continue;
        }
        let body = match skipped {
            Some(SkippedFor::Ignored) => continue,
            None | Some(SkippedFor::Binary) => {
                let allowance = patch.len() / 2 + enclosing_share;
                diff::numbered(file, text.as_deref().unwrap_or_default(), allowance, &task.redactor)
            }
            Some(reason) => format!("Its content is not shown ({}).\n", reason.label()),
        };
        let heading = escape_code(&task.redactor.redact(&diff::heading(file))).into_owned();
        pieces.push(DiffPiece::of_file(index, &file.path, heading, escape_code(&body).into_owned()));
    }
    Ok((pieces, statuses))
}

fn status(file: &ChangedFile, skipped: Option<SkippedFor>) -> Covered {
    match (skipped, &file.patch) {
        (Some(reason), _) => Covered::Skipped { reason },
        (None, Patch::Unavailable(why)) => Covered::Failed { cause: format!("its patch is missing: {why}") },
        (None, Patch::Binary) => {
            Covered::Failed { cause: "it is named like source code, and is not text".to_owned() }
        }
        (None, Patch::Text(_)) => Covered::Reviewed,
    }
}
