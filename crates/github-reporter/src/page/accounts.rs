//! The figures on a page: what changed since the last commit, what was covered, and what it cost.

use indexmap::IndexMap;
use visor_findings::{UsageTotal, count, markdown};

use super::Room;
use crate::Target;
use crate::entry::{Entry, shorten};
use crate::problems::{Problem, problems};
use crate::stored::State;

/// Such as `1 new, 2 still open, 1 fixed`; nothing when there never was a finding to count.
pub(super) fn progress(state: &State, target: &Target) -> Option<String> {
    let mut problems = problems(&state.steps, target);
    problems.retain(|problem| problem.ids().next().is_some());
    let is_new = |problem: &&Problem| problem.ids().all(|id| state.new.contains(id));
    let new = problems.iter().filter(is_new).count();
    let open = problems.len() - new + state.steps.iter().flat_map(|entry| entry.omitted).sum::<usize>();
    // The reports of one problem were dismissed together, and follow each other.
    let places = state.dismissed.chunk_by(|a, b| {
        let (a, b) = (&a.finding, &b.finding);
        (&a.file, a.line) == (&b.file, b.line) && a.check_name != b.check_name
    });
    let counts = format!("{new} new, {open} still open, {} fixed", state.fixed);
    match places.count() {
        0 => (new + open + state.fixed > 0).then_some(counts),
        dismissed => Some(format!("{counts}, {dismissed} dismissed")),
    }
}

/// A sentence for each distinct coverage, then what was dropped and what models were asked. Safe Markdown.
pub(super) fn coverage_and_usage(entries: &[Entry], room: Room) -> Vec<String> {
    let mut steps_by_coverage: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for entry in entries {
        if let Some(coverage) = &entry.coverage {
            steps_by_coverage.entry(coverage).or_default().push(&entry.step);
        }
    }
    let sentence = |(coverage, steps): (&&str, &Vec<&str>)| {
        let coverage = markdown::inline(&shorten(coverage, room.text_bytes));
        match steps_by_coverage.len() {
            1 => coverage,
            _ => format!("{}: {coverage}", markdown::text(&shorten(&steps.join(", "), 200))),
        }
    };
    let usage = UsageTotal::sum(entries.iter().filter_map(|entry| entry.usage));
    let dropped: usize = entries.iter().map(|entry| entry.dropped).sum();
    let dropped = (dropped > 0).then(|| {
        format!(
            "Dropped {} that the code does not bear out; the job's JSON report says why.",
            count(dropped, "finding")
        )
    });
    steps_by_coverage
        .iter()
        .take(room.rows)
        .map(sentence)
        .chain(dropped)
        .chain(usage.map(|it| it.summary()))
        .collect()
}
