//! What other runs of Visor have said in check runs of the same name on the same commit.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use indexmap::IndexMap;
use visor_github::{Annotation, CheckRun, Conclusion, PlacedAnnotation};

use crate::ending::Ending;
use crate::entry::Entry;

use crate::{Target, stored};

const EXTERNAL_ID_PREFIX: &str = "visor:";

pub(crate) fn external_id(target: &Target, subject: &str) -> String {
    format!("{EXTERNAL_ID_PREFIX}{}:{subject}", target.run_id)
}

pub(crate) fn is_ours(run: &CheckRun) -> bool {
    run.external_id.starts_with(EXTERNAL_ID_PREFIX)
}

/// Whether a run that began after `target`'s wrote it.
pub(crate) fn is_newer(run: &CheckRun, target: &Target) -> bool {
    let started = || {
        let (run_id, _) = run.external_id.strip_prefix(EXTERNAL_ID_PREFIX)?.split_once(':')?;
        run_id.rsplit_once('-')?.1.parse::<u64>().ok()
    };
    started().is_some_and(|started| started > target.started)
}

/// Whether `run` stands although its step has since ended as `entry`. See [`Entry::yields_to`].
pub(crate) fn outlasts(run: &CheckRun, entry: &Entry) -> bool {
    let Some(result) = run.result() else { return false };
    let is_verdict = matches!(result.conclusion, Conclusion::Success | Conclusion::Failure);
    // A check run that stores no result is known by its conclusion alone.
    let by_conclusion = || {
        let ending = if is_verdict { Ending::Passed } else { Ending::Unknown };
        Entry { commit: entry.commit.clone(), ending, ..Entry::default() }
    };
    entry.yields_to(&stored_results(run).into_iter().next().unwrap_or_else(by_conclusion))
}

/// The results that the summary of `run` stores.
pub(crate) fn stored_results(run: &CheckRun) -> Vec<Entry> {
    let mut entries = run.result().map(|result| stored::read(result.summary).steps).unwrap_or_default();
    entries.retain(|entry| !entry.commit.is_empty());
    entries
}

/// A hidden last line for a summary, which saves an identical run from listing the annotations.
pub(crate) fn digest_line(annotations: &[Annotation]) -> String {
    let placed: Vec<_> = annotations.iter().map(PlacedAnnotation::from).collect();
    let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one(&placed);
    if placed.is_empty() { String::new() } else { format!("\n\n<!-- visor:annotations:v1:{digest:x} -->") }
}

/// Whether it is known to have these annotations and no others.
pub(crate) fn has_just(run: &CheckRun, annotations: &[Annotation]) -> bool {
    run.annotation_count() == annotations.len()
        && run.result().is_some_and(|result| result.summary.ends_with(&digest_line(annotations)))
}

/// The result that counts for each step, of `own` and of those that the summaries of `runs` store.
pub(crate) fn combine(runs: &[CheckRun], own: &[Entry]) -> Vec<Entry> {
    let mut runs: Vec<_> = runs.iter().filter(|run| is_ours(run)).collect();
    runs.sort_by_key(|run| run.id);
    let mut all: Vec<_> = runs.into_iter().flat_map(stored_results).chain(own.iter().cloned()).collect();
    all.sort_by_key(|entry| entry.started);
    let mut by_step: IndexMap<String, Entry> = IndexMap::new();
    for entry in all {
        if !by_step.get(&entry.step).is_some_and(|earlier| entry.yields_to(earlier)) {
            by_step.insert(entry.step.clone(), entry);
        }
    }
    by_step.into_values().collect()
}
