//! The figures on a page: how many findings are new or fixed, which files were reviewed, and what it cost.

use indexmap::IndexMap;
use visor_findings::{UsageTotal, count, markdown};

use super::PageLimits;
use crate::history::{DistinctProblem, StepRecord, distinct_problems};
use crate::text::shorten;
use crate::{ReportTarget, ReviewState};

/// Returns a line such as `1 new, 2 still open, 1 fixed`, or `None` if there is nothing to count.
pub(super) fn progress(state: &ReviewState, target: &ReportTarget) -> Option<String> {
    let problems = distinct_problems(state.steps.iter().flat_map(StepRecord::findings_by_commit), target);
    let is_new = |problem: &&DistinctProblem| problem.ids().all(|id| state.new.contains(id));
    let new = problems.iter().filter(is_new).count();
    let open = problems.len() - new + state.steps.iter().flat_map(|record| record.omitted).sum::<usize>();
    // Several steps' reports of one problem are dismissed together and stored in a row. They count once.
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

/// Returns sentences of safe Markdown about the files reviewed, the findings dropped and the tokens used.
pub(super) fn coverage_and_usage(records: &[StepRecord], limits: PageLimits) -> Vec<String> {
    let mut steps_by_coverage: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for record in records {
        if let Some(coverage) = &record.coverage {
            steps_by_coverage.entry(coverage).or_default().push(&record.step);
        }
    }
    let sentence = |(coverage, steps): (&&str, &Vec<&str>)| {
        let coverage = markdown::inline(&shorten(coverage, limits.text_bytes));
        match steps_by_coverage.len() {
            1 => coverage,
            _ => format!("{}: {coverage}", markdown::text(&shorten(&steps.join(", "), 200))),
        }
    };
    let mut sentences: Vec<_> = steps_by_coverage.iter().take(limits.rows).map(sentence).collect();
    let dropped: usize = records.iter().map(|record| record.dropped).sum();
    if dropped > 0 {
        let dropped = count(dropped, "finding");
        sentences.push(format!(
            "Dropped {dropped} that the code does not bear out; the job's JSON report says why."
        ));
    }
    let usage = UsageTotal::sum(records.iter().filter_map(|record| record.usage));
    sentences.extend(usage.map(|usage| usage.summary()));
    sentences
}
