//! The parts of a page that say how steps ended: the heading, the causes of failures, and the table of steps.

use indexmap::IndexMap;
use serde::Serialize;
use visor_findings::{Completeness, Shortfall, Verdict, count, markdown};

use super::findings::tally;
use super::{MarkdownPage, PageLimits, commit_link};
use crate::ReportTarget;
use crate::history::{SeverityCounts, StepRecord, StepStatus, severity_index, verdict_of};
use crate::text::shorten;

const MAX_NAMES: usize = 10;
const KEY_WITHHELD: &str = "GitHub gives no secrets, and so no model key, to pull requests from forks and \
    from Dependabot. A maintainer can comment `/review` to run it.";

#[derive(Serialize)]
pub(super) struct PageHeading {
    icon: &'static str,
    subject: String,
    headline: String,
}

impl PageHeading {
    pub fn of(page: &MarkdownPage, counts: SeverityCounts) -> Self {
        let (icon, headline) = headline(page.records, counts, page.awaited);
        Self { icon, subject: markdown::text(&capitalise(&shorten(page.subject, 200))), headline }
    }
}

/// Returns the one-line title that GitHub shows beside a check run's name.
pub(crate) fn check_title(records: &[StepRecord]) -> String {
    let mut counts = SeverityCounts::default();
    for (_, finding) in records.iter().flat_map(StepRecord::issues_by_commit) {
        counts[severity_index(finding.severity)] += 1;
    }
    let title = match records {
        [only] if only.finding_count() == 0 && only.status != StepStatus::Passed => {
            let cause = only.detail.lines().next().map(|line| format!(": {line}")).unwrap_or_default();
            shorten(&format!("{}{cause}", describe(only.status).1), 200)
        }
        _ => headline(records, counts, &[]).1,
    };
    capitalise(&title)
}

/// Returns a line that names the steps without a result, and a line for each older commit that has results.
pub(super) fn not_on_this_commit(page: &MarkdownPage, limits: PageLimits) -> impl Iterator<Item = String> {
    let commit = page.history.map_or(&page.target.commit, |state| &state.commit);
    let mut older: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for record in page.records.iter().filter(|record| record.is_outdated_at(commit)) {
        older.entry(&record.commit).or_default().push(&record.step);
    }
    let is_unlisted = |step: &&str| page.records.iter().all(|record| record.step != *step);
    let unlisted: Vec<_> = page.awaited.iter().map(String::as_str).filter(is_unlisted).collect();
    let missing =
        (!unlisted.is_empty()).then(|| format!("{} **did not run** on this commit.", names(&unlisted)));
    let older = older.into_iter().map(|(commit, steps)| {
        format!("{} **last ran on an older commit**, {}.", names(&steps), commit_link(page.target, commit))
    });
    missing.into_iter().chain(older).take(limits.rows)
}

fn names(steps: &[&str]) -> String {
    let mut names: Vec<_> =
        steps.iter().take(MAX_NAMES).map(|it| markdown::code(&shorten(it, 200))).collect();
    if steps.len() > MAX_NAMES {
        names.push(format!("and {} more", steps.len() - MAX_NAMES));
    }
    names.join(", ")
}

fn capitalise(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Returns the icon and the words that sum up `records`, such as `failed, with 1 error`.
fn headline(records: &[StepRecord], counts: SeverityCounts, awaited: &[String]) -> (&'static str, String) {
    let any = |test: fn(StepStatus) -> bool| records.iter().any(|record| test(record.status));
    let found = counts.iter().any(|number| *number > 0).then(|| tally(counts));
    let with_findings = |state: &str| match &found {
        Some(found) => format!("{state}, with {found}"),
        None => state.to_owned(),
    };
    let mut completeness: Completeness = records.iter().map(|record| &record.completeness).collect();
    // The lines below the heading tell of a tolerated failure.
    completeness.remove(Shortfall::Tolerated);
    let reservations = completeness.reservations();

    let (icon, headline) = match (verdict_of(records, awaited), found.clone()) {
        (Verdict::Failed, _) => return ("❌", with_findings("failed")),
        (Verdict::Incomplete, _) => return ("⚠️", with_findings("incomplete")),
        (_, Some(found)) => (if counts[0] + counts[1] + counts[2] > 0 { "⚠️" } else { "✅" }, found),
        _ if any(|status| status == StepStatus::Tolerated) => {
            ("⚠️", "passed, with failures that the config allows".to_owned())
        }
        _ if any(|status| status == StepStatus::Unknown) => ("ℹ️", "no new findings".to_owned()),
        _ if records.iter().any(|record| record.searches_change && record.status == StepStatus::Passed) => {
            ("✅", "no findings".to_owned())
        }
        (Verdict::Passed, None) => ("✅", "passed".to_owned()),
        (Verdict::Skipped, None) => ("ℹ️", "nothing to report".to_owned()),
    };
    (if icon == "✅" && !reservations.is_empty() { "ℹ️" } else { icon }, headline + &reservations)
}

fn describe(status: StepStatus) -> (&'static str, &'static str) {
    match status {
        StepStatus::Passed => ("✅", "passed"),
        StepStatus::Failed => ("❌", "failed"),
        StepStatus::Incomplete => ("⚠️", "is incomplete"),
        StepStatus::Tolerated => ("⚠️", "failed, which the config allows"),
        StepStatus::Skipped => ("➖", "skipped"),
        StepStatus::Blocked | StepStatus::NeedsKey | StepStatus::KeyWithheld | StepStatus::Unavailable => {
            ("⚠️", "did not run")
        }
        StepStatus::Cancelled => ("⚠️", "did not finish"),
        StepStatus::Unknown => ("➖", "did not run again"),
    }
}

/// True if the reason why the step did not pass is routine, and is shown in the table of steps instead of
/// below the heading.
fn is_explained_in_table(record: &StepRecord) -> bool {
    record.status == StepStatus::Skipped || record.failed_by_findings
}

/// A note below the heading, about the steps that did not pass for one and the same cause.
#[derive(Serialize)]
pub(super) struct FailureNote {
    steps: String,
    what: &'static str,
    cause: String,
    /// The further lines of a long cause, such as a program's error output, as a code block.
    output: Option<String>,
}

impl FailureNote {
    pub fn all(page: &MarkdownPage, limits: PageLimits) -> Vec<Self> {
        let has_table = page.records.len() > 1;
        let mut by_cause: IndexMap<_, Vec<&StepRecord>> = IndexMap::new();
        for record in page.records.iter().filter(|record| record.status != StepStatus::Passed) {
            if !(has_table && is_explained_in_table(record)) {
                by_cause.entry((record.status, &record.detail)).or_default().push(record);
            }
        }
        let mut groups: Vec<_> = by_cause.into_values().collect();
        groups.sort_by_key(|group| group[0].status != StepStatus::Failed);
        groups.iter().take(limits.rows).map(|group| Self::of(group, limits)).collect()
    }

    fn of(group: &[&StepRecord], limits: PageLimits) -> Self {
        let steps: Vec<_> = group.iter().map(|record| record.step.as_str()).collect();
        let detail = match group[0].status {
            StepStatus::KeyWithheld => KEY_WITHHELD.to_owned(),
            StepStatus::Unknown => "the earlier result is below.".to_owned(),
            _ => shorten(&group[0].detail, limits.text_bytes),
        };
        let (cause, output) = match detail.split_once('\n') {
            // In `exit 3: output`, the output starts on the first line, and all of it belongs in the code
            // block.
            Some((first, _)) if first.contains(": ") => detail.split_once(": ").unwrap_or_default(),
            lines => lines.unwrap_or((&detail, "")),
        };
        Self {
            steps: names(&steps),
            what: describe(group[0].status).1,
            cause: markdown::inline(cause),
            output: (!output.trim().is_empty()).then(|| markdown::fenced(output.trim_matches('\n'), "text")),
        }
    }
}

#[derive(Serialize)]
pub(super) struct StepRow {
    step: String,
    result: String,
}

impl StepRow {
    pub fn of(record: &StepRecord, target: &ReportTarget) -> Self {
        let name = markdown::cell(&shorten(&record.step, 200));
        let (icon, what) = match (record.verdict(), record.status) {
            (Verdict::Failed, StepStatus::Passed) => describe(StepStatus::Failed),
            (Verdict::Failed, status) => ("❌", describe(status).1),
            (_, status) => describe(status),
        };
        let mut result = format!("{icon} {what}");
        if record.finding_count() > 0 {
            result += &format!(", {}", count(record.finding_count(), "finding"));
        }
        if is_explained_in_table(record) && !record.detail.is_empty() {
            result += &format!(": {}", markdown::cell(&shorten(&record.detail, 200).replace('`', "")));
        }
        if record.commit != target.commit && !record.commit.is_empty() {
            result += &format!(" (at {})", commit_link(target, &record.commit));
        }
        let step = record.check_url.as_ref().map_or_else(|| name.clone(), |url| format!("[{name}]({url})"));
        Self { step, result }
    }
}
