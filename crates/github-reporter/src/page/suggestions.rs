//! Turns fixes into GitHub's one-click suggestions, and chooses which of them to post.

use std::cmp::Reverse;
use std::collections::HashSet;

use visor_change::Change;
use visor_findings::{Finding, digest_of_lines, markdown};
use visor_github::{GithubComment, LineComment};
use visor_host::Redactor;

use crate::ReportTarget;
use crate::history::{DistinctProblem, StepRecord, distinct_problems, stored};
use crate::text::shorten;

/// The most suggestions that all runs together post on one commit.
const MAX_SUGGESTIONS: usize = 10;
const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_CODE_BYTES: usize = 20_000;

/// A suggestion that could be posted, with the ids of the problem that it fixes.
pub(crate) struct DraftSuggestion<'a> {
    ids: Vec<&'a str>,
    comment: LineComment,
}

/// Returns a suggestion for each problem in `records` that has a usable fix, the most severe first.
pub(crate) fn drafts<'a>(records: &'a [StepRecord], target: &ReportTarget) -> Vec<DraftSuggestion<'a>> {
    let mut problems = distinct_problems(records.iter().flat_map(StepRecord::findings_by_commit), target);
    problems.sort_by_key(|problem| Reverse(problem.reports.finding.severity));
    problems.iter().filter_map(|problem| draft(problem, &target.change)).collect()
}

/// Returns the `drafts` to post on `commit`, given the suggestions that Visor has already `posted`.
pub(crate) fn choose(
    drafts: &[DraftSuggestion],
    posted: &[&GithubComment],
    commit: &str,
) -> Vec<LineComment> {
    let mut posted_ids = HashSet::new();
    let mut room = MAX_SUGGESTIONS;
    for (posted_on, ids) in posted.iter().filter_map(|comment| stored::read_suggestion_line(&comment.body)) {
        posted_ids.extend(ids);
        if posted_on == commit {
            room = room.saturating_sub(1);
        }
    }

    let mut taken: Vec<&LineComment> = Vec::new();
    let mut chosen = Vec::new();
    for DraftSuggestion { ids, comment } in drafts {
        // Of two fixes for the same lines, only one could be applied.
        let overlaps = |other: &&LineComment| {
            other.path == comment.path
                && other.first_line <= comment.last_line
                && comment.first_line <= other.last_line
        };
        if chosen.len() < room && !taken.iter().any(overlaps) {
            taken.push(comment);
            if ids.iter().all(|id| !posted_ids.contains(id)) {
                chosen.push(comment.clone());
            }
        }
    }
    chosen
}

fn draft<'a>(problem: &DistinctProblem<'a>, change: &Change) -> Option<DraftSuggestion<'a>> {
    let (finding, block) = problem.reports.all().find_map(|it| Some((it, suggestion_block(it, change)?)))?;
    let ids: Vec<_> = problem.ids().collect();
    let marker = stored::suggestion_line(problem.commit, &ids);
    let id = markdown::code(finding.id.as_deref()?);
    let message = markdown::inline(&shorten(&finding.message, MAX_MESSAGE_BYTES));
    let step = markdown::text(finding.check_name.as_deref().unwrap_or_default());
    let doubt = if finding.unverified { " · unverified" } else { "" };
    let comment = LineComment {
        path: finding.file.clone(),
        first_line: finding.line,
        last_line: finding.last_line(),
        body: format!(
            "{marker}\n\n**{}**: {message}\n\n{block}\n\n<sub>{step} · {id}{doubt}</sub>",
            finding.severity
        ),
    };
    Some(DraftSuggestion { ids, comment })
}

/// Returns the fix as a `suggestion` block, if GitHub will accept it and applying it would write exactly what
/// the step proposed.
fn suggestion_block(finding: &Finding, change: &Change) -> Option<String> {
    let code = finding.replacement.as_deref()?.replace("\r\n", "\n");
    let current = lines_in_one_hunk(finding, change)?;
    // A linter sees the pull request merged into its base, where the lines that it fixes may be different.
    let is_for_other_code = finding.replaces != Some(digest_of_lines(current.iter().copied()));
    // Applying a fix in which a secret was hidden would write the mask into the code.
    let is_masked = Redactor::has_marker(&code);
    if is_for_other_code || is_masked || code.len() > MAX_CODE_BYTES || code.lines().eq(current) {
        return None;
    }
    // To delete lines, the block must have no line at all. One empty line would leave a blank line behind.
    if code.is_empty() {
        return Some("```suggestion\n```".to_owned());
    }
    Some(markdown::fenced(&code, "suggestion")).filter(|block| block.contains(&code))
}

/// Returns the text of the finding's lines, if they all lie in one hunk of the diff, as GitHub requires.
fn lines_in_one_hunk<'a>(finding: &Finding, change: &'a Change) -> Option<Vec<&'a str>> {
    let wanted = finding.line..=finding.last_line();
    let wanted_count = (finding.last_line() - finding.line) as usize + 1;
    let hunks = change.files.iter().find(|file| file.path == finding.file)?.hunks();
    hunks.iter().find_map(|hunk| {
        let lines = hunk.lines.iter().filter(|line| line.new.is_some_and(|number| wanted.contains(&number)));
        let texts: Vec<_> = lines.map(|line| line.text).collect();
        (texts.len() == wanted_count).then_some(texts)
    })
}
