//! Prepares a provider's findings for the step's conditions: normalizes their paths, applies `visor-disable`
//! markers, gives them ids, adds the earlier findings that are still open, and removes those that are dismissed
//! or not severe enough.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use visor_config::Step;
use visor_findings::{
    Finding, FindingOrigin, OpenFinding, Resolution, Shortfall, Suppressor, digest_of_lines, identify,
    mixing_indentation,
};
use visor_host::{FileSource, Folder, join_path};

use super::policy;
use crate::{Job, StepOutput};

/// Returns `yielded` with its findings in their final form, and with the earlier findings that it resolves.
pub(super) async fn process(job: &Job, mut yielded: StepOutput, provider_succeeded: bool) -> StepOutput {
    let prefix = format!("{}/", job.step().name);
    for finding in all_findings(&mut yielded) {
        // A model's rule starts with its category, which is often the name of its step too.
        if !(job.step().traits.asks_model && finding.rule_id.starts_with(&prefix)) {
            finding.rule_id.insert_str(0, &prefix);
        }
    }
    if job.step().traits.reads_diff {
        note_unseen_input(job, &mut yielded);
    }
    let mut earlier = job.earlier_findings();
    // A finding that the step has shown to be fixed elsewhere is not carried over, though its code is as it was.
    for open in &mut earlier {
        open.is_unchanged &= yielded.resolved.as_ref().is_none_or(|ended| !ended.contains_key(open.id()));
    }
    if yielded.findings.is_empty() && earlier.is_empty() {
        yielded.resolved = None;
    } else {
        // If the step checked the whole change, an earlier finding that it no longer reports counts as fixed.
        // A leaked secret does not.
        if yielded.resolved.is_none() && provider_succeeded && !yielded.completeness.has_gap() {
            let fixed = earlier.iter().filter(|open| open.finding.secret.is_none());
            yielded.resolved = Some(fixed.map(|open| (open.id().to_owned(), Resolution::Fixed)).collect());
        }
        let (roots, job) = (job.roots().await, job.clone());
        let task = tokio::task::spawn_blocking(move || {
            locate(&job, &roots, &mut yielded);
            policy::leave_out_other_files(&job, &mut yielded);
            let mut yielded = merge_with_earlier(&job, yielded, &earlier);
            policy::leave_out_lesser_findings(&job, &mut yielded, &earlier);
            yielded
        });
        yielded = task.await.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)));
    }
    all_findings(&mut yielded).for_each(|finding| label(finding, job.step()));
    yielded
}

fn all_findings(yielded: &mut StepOutput) -> impl Iterator<Item = &mut Finding> {
    yielded.findings.iter_mut().chain(yielded.dropped.iter_mut().map(|dropped| &mut dropped.finding))
}

/// Fills in the fields of a finding that say which step reported it, and when.
pub(super) fn label(finding: &mut Finding, step: &Step) {
    finding.check_name = Some(step.name.clone());
    finding.group.clone_from(&step.group);
    finding.schema = step.schema.as_ref().map(|schema| schema.name.clone());
    finding.template = step.template.as_ref().map(|template| template.as_written());
    finding.timestamp = Some(chrono::Utc::now().timestamp_millis());
}

/// Marks a step as incomplete if part of the diff, or the step's earlier findings, could not be loaded.
fn note_unseen_input(job: &Job, StepOutput { completeness, .. }: &mut StepOutput) {
    if let Some(omitted) = job.run().subject.loaded().and_then(|subject| subject.change.omitted.as_ref()) {
        completeness.add(Shortfall::Unseen, format!("part of the change was not reviewed. {omitted}"));
    }
    if let Some(cause) = &job.prior().unreadable {
        completeness.add(Shortfall::Unseen, format!("its earlier findings could not be read: {cause}"));
    }
}

/// Makes findings' paths relative to the repository's root, and their lines match the head commit. It blocks.
fn locate(job: &Job, roots: &[PathBuf], StepOutput { findings, paths_from_root, .. }: &mut StepOutput) {
    let run = job.run();
    let runs_programs = job.workflow.provider(job.id.step).is_some_and(|provider| provider.runs_programs());
    let dir = if runs_programs && !*paths_from_root { run.dir.as_str() } else { "" };
    findings.iter_mut().for_each(|finding| finding.resolve_placeholder(&*run.code));
    let mut paths: HashMap<String, String> = HashMap::new();
    for finding in findings.iter_mut().filter(|finding| finding.path().is_some()) {
        let path = paths.entry(finding.file.clone());
        finding.file.clone_from(path.or_insert_with_key(|file| path_from_root(file, roots, dir, &*run.code)));
    }
    record_replaced_text(job, findings, if runs_programs { roots.first() } else { None });
    if runs_programs && let Some(merge) = &run.trial_merge {
        findings.iter_mut().for_each(|finding| merge.move_to_head(finding));
    }
}

/// Applies suppression markers, assigns ids, carries over `earlier` findings, and applies dismissals.
fn merge_with_earlier(job: &Job, mut yielded: StepOutput, earlier: &[OpenFinding]) -> StepOutput {
    let run = job.run();
    let mut carried = carried_findings(job, earlier);
    record_replaced_text(job, &mut carried, None);
    if job.top_config().output.suppression_enabled {
        suppress(job, &mut yielded, &mut carried);
    }

    let mut findings = yielded.findings;
    let (step, is_model) = (job.full_name(), job.step().traits.asks_model);
    let change = run.subject.loaded().map(|subject| &*subject.change);
    let origin = FindingOrigin {
        step: &step,
        is_model,
        code: &*run.code,
        change,
        redactor: job.redactor(),
        prior: &run.prior,
    };
    identify(&mut findings, &origin);
    for earlier in carried {
        match findings.iter_mut().find(|finding| finding.id == earlier.id) {
            // The code has not changed, so a model's milder opinion is no reason to lower the severity.
            Some(again) if is_model && again.severity < earlier.severity => *again = earlier,
            // GitHub code scanning opens a new alert if a finding's rule changes, and that follows the category.
            Some(again) if is_model => (again.rule_id, again.category) = (earlier.rule_id, earlier.category),
            Some(_) => {}
            None => findings.push(earlier),
        }
    }
    for id in findings.iter().filter_map(|finding| finding.id.as_ref()) {
        yielded.resolved.get_or_insert_default().remove(id);
    }
    let (findings, dismissed) = run.prior.dismiss(findings);
    yielded.dropped.extend(dismissed);
    StepOutput { findings, ..yielded }
}

/// Returns the earlier findings that count even if the step does not report them again: every leaked secret,
/// and a model's findings on unchanged code. It returns none for a job on one item of a list, or for a step
/// that calls a workflow, whose inner steps carry their own.
fn carried_findings(job: &Job, earlier: &[OpenFinding]) -> Vec<Finding> {
    let traits = job.step().traits;
    if job.item().is_some() || traits.runs_workflow {
        return Vec::new();
    }
    let mut carried = Vec::new();
    for open in earlier {
        if open.finding.secret.is_some() || (traits.asks_model && open.is_unchanged) {
            let finding = carried.push_mut(open.finding.clone());
            if !open.is_unchanged
                && let Some(secret) = &mut finding.secret
            {
                secret.found_in.get_or_insert_with(|| open.commit.clone());
            }
        }
    }
    carried
}

/// Removes the new and the earlier (`carried`) findings that `visor-disable` markers hide, and counts them.
fn suppress(job: &Job, yielded: &mut StepOutput, carried: &mut Vec<Finding>) {
    let run = job.run();
    let change = || &*run.subject.get().change;
    let is_fork = || run.subject.get().from_fork;
    let mut markers = Suppressor::new(&*run.code, &change, &is_fork);
    let hidden: Vec<_> = yielded.findings.extract_if(.., |finding| markers.hides(finding)).collect();
    yielded.suppressed += hidden.len();

    carried.retain(|earlier| {
        // Adding a marker to a secret's own line changes that line, so secrets are compared by their digests.
        let is_counted = hidden.iter().any(|new| match &earlier.secret {
            Some(secret) => new.secret.as_ref().is_some_and(|it| it.digest == secret.digest),
            None => new.file == earlier.file && new.line == earlier.line,
        });
        let is_hidden = is_counted || markers.hides(earlier);
        if is_hidden {
            yielded.suppressed += usize::from(!is_counted);
            let resolved = yielded.resolved.get_or_insert_default();
            resolved.extend(earlier.id.clone().map(|id| (id, Resolution::Waived)));
        }
        !is_hidden
    });
}

/// Stores a digest of the lines that each suggested fix replaces, as the step saw them. A program saw the
/// files in `program_root`. Any other step saw the diff, even if a file has been edited since. A fix that
/// would mix tabs with spaces is removed.
fn record_replaced_text(job: &Job, findings: &mut [Finding], program_root: Option<&PathBuf>) {
    let mut by_file: HashMap<String, Vec<&mut Finding>> = HashMap::new();
    for finding in findings {
        if finding.is_located() && finding.replacement.is_some() && finding.replaces.is_none() {
            by_file.entry(finding.file.clone()).or_default().push(finding);
        }
    }
    let mut changed = HashMap::new();
    if program_root.is_none()
        && !by_file.is_empty()
        && let Some(subject) = job.run().subject.loaded()
    {
        changed.extend(subject.change.files.iter().map(|file| (&file.path, file)));
    }
    for (path, mut findings) in by_file {
        let text = match program_root {
            Some(root) => Folder::new(root).read_text(&path).unwrap_or_default(),
            None => job.code().read_text(&path).unwrap_or_default(),
        };
        for index in mixing_indentation(&text, findings.iter().map(|finding| &**finding)) {
            findings[index].replacement = None;
        }
        let mut lines: HashMap<u32, &str> = (1..).zip(text.lines()).collect();
        let hunks = changed.get(&path).into_iter().flat_map(|file| file.hunks());
        lines.extend(hunks.flat_map(|hunk| hunk.lines).filter_map(|line| Some((line.new?, line.text))));
        for finding in findings {
            let replaced = (finding.line..=finding.last_line()).map(|number| lines.get(&number).copied());
            finding.replaces = replaced.collect::<Option<Vec<_>>>().map(digest_of_lines);
        }
    }
}

fn path_from_root(file: &str, roots: &[PathBuf], dir: &str, code: &dyn FileSource) -> String {
    if let Some(inside) = roots.iter().find_map(|root| Path::new(file).strip_prefix(root).ok()) {
        return visor_host::slashed(inside);
    }
    // Linters print paths relative to the directory they ran in, but git prints them relative to the root.
    let from_dir = join_path(dir, file).ok().filter(|path| dir.is_empty() || code.read(path).is_ok());
    from_dir.or_else(|| join_path("", file).ok()).unwrap_or_else(|| file.to_owned())
}
