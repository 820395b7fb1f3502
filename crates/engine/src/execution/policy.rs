//! Applies the settings that leave a step or a finding out: `review.skip`, `paths`, `review.min_severity`,
//! and the paths that the user has limited the run to.

use std::collections::HashSet;

use visor_findings::{Finding, OpenFinding, Resolution, count};

use crate::{Job, SkipReason, StepOutput};

/// Skips a step that asks a model, if the front end has decided that the pull request is not reviewed.
pub(super) fn check_reviewed(job: &Job) -> Result<(), SkipReason> {
    match &job.run().options.not_reviewed {
        Some(reason) if job.step().traits.asks_model => Err(SkipReason::NotReviewed(reason.clone())),
        _ => Ok(()),
    }
}

/// Skips a step if it is certain that no changed file matches its `paths`.
pub(super) async fn check_paths(job: &Job) -> Result<(), SkipReason> {
    if job.step().path_filter.is_empty() {
        return Ok(());
    }
    let (subject, paths) = (job.subject().await, job.paths());
    let is_known = !subject.has_no_change && subject.unreadable.is_none() && subject.change.omitted.is_none();
    if !is_known || subject.change.files.iter().any(|file| paths.covers(&file.path, file.old_path.as_deref()))
    {
        return Ok(());
    }
    Err(SkipReason::Paths(job.step().paths.clone()))
}

/// Removes the findings in the files that the run is not for, and says how many those were.
pub(super) fn leave_out_other_files(job: &Job, yielded: &mut StepOutput) {
    if let Some(limit) = job.run().subject.loaded().and_then(|subject| subject.path_limit.as_ref()) {
        let is_outside = |finding: &mut Finding| finding.path().is_some_and(|path| !limit.covers(path));
        let left_out = yielded.findings.extract_if(.., is_outside).count();
        if left_out > 0 {
            job.note(&format!(
                "`{}` also has {} outside the given paths.",
                job.full_name(),
                count(left_out, "finding")
            ));
        }
    }
}

/// Removes and counts the findings below the step's `min_severity`. One that was open from an `earlier` run is
/// closed as waived, since it has not been fixed.
pub(super) fn leave_out_lesser_findings(job: &Job, yielded: &mut StepOutput, earlier: &[OpenFinding]) {
    let earlier: HashSet<_> = earlier.iter().map(OpenFinding::id).collect();
    for finding in yielded.findings.extract_if(.., |finding| finding.severity < job.step().min_severity) {
        yielded.below_min_severity += 1;
        if let Some(id) = finding.id.filter(|id| earlier.contains(id.as_str())) {
            yielded.resolved.get_or_insert_default().insert(id, Resolution::Waived);
        }
    }
}

/// Returns the sentence that tells how many findings `review.min_severity` left out, if it left out any.
pub fn min_severity_note(left_out: usize) -> Option<String> {
    let rest = match left_out {
        0 => return None,
        1 => "is not shown",
        _ => "are not shown; a problem counts once for each step that reports it",
    };
    Some(format!("{} below `review.min_severity` {rest}.", count(left_out, "finding")))
}
