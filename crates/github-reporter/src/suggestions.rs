//! Fixes as one-click suggestions: one review for a run, and never the same fix twice.

use std::cmp::Reverse;
use std::collections::HashSet;

use visor_change::Change;
use visor_findings::{Finding, digest_of_lines, markdown};
use visor_github::{Client, Comment, Error, LineComment};

use crate::Target;
use crate::entry::{Entry, shorten};
use crate::problems::{Problem, problems};

/// The most suggestions for one commit.
const MAX_SUGGESTIONS: usize = 10;
const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_CODE_BYTES: usize = 20_000;
/// Followed by the commit and the ids of the problem, with spaces between them.
const MARKER_PREFIX: &str = "<!-- visor:suggestion:v1 ";
/// What stands for a secret. Applying it would put that in the code.
const MASKS: [&str; 2] = ["***", "[redacted "];
const REVIEW_BODY: &str = "Visor suggests these fixes. Its comment in the conversation has all findings.";

struct Suggestion<'a> {
    ids: Vec<&'a str>,
    comment: LineComment,
}

/// Posts the fixes of `entries` that have not been posted before.
pub(crate) async fn publish(
    client: &Client,
    target: &Target,
    number: u64,
    entries: &[Entry],
) -> Result<(), Error> {
    let mut problems = problems(entries, target);
    problems.sort_by_key(|problem| Reverse(problem.reports.finding.severity));
    let drafts: Vec<_> = problems.iter().filter_map(|problem| draft(problem, &target.change)).collect();
    if drafts.is_empty() {
        return Ok(());
    }
    let listed = client.line_comments(number).await?;
    let posted = client.written_by_us(listed.iter().filter(|it| marker(it).is_some()).collect()).await?;
    let (mut posted_ids, mut room) = (HashSet::new(), MAX_SUGGESTIONS);
    for (commit, ids) in posted.into_iter().filter_map(marker) {
        posted_ids.extend(ids.split(' '));
        room = room.saturating_sub(usize::from(commit == target.commit));
    }

    let (mut taken, mut comments) = (Vec::<&LineComment>::new(), Vec::new());
    for Suggestion { ids, comment } in &drafts {
        // Of two fixes for the same lines, only one could be applied.
        let overlaps = |other: &&LineComment| {
            other.path == comment.path
                && other.first_line <= comment.last_line
                && comment.first_line <= other.last_line
        };
        if comments.len() < room && !taken.iter().any(overlaps) {
            taken.push(comment);
            comments.extend(ids.iter().all(|id| !posted_ids.contains(id)).then(|| comment.clone()));
        }
    }
    match comments.is_empty() {
        true => Ok(()),
        false => client.create_review(number, &target.commit, REVIEW_BODY, &comments).await,
    }
}

/// The commit and the ids that open a suggestion of ours.
fn marker(comment: &Comment) -> Option<(&str, &str)> {
    comment.body.strip_prefix(MARKER_PREFIX)?.split_once(" -->")?.0.split_once(' ')
}

fn draft<'a>(problem: &Problem<'a>, change: &Change) -> Option<Suggestion<'a>> {
    let (finding, block) = problem.reports.all().find_map(|it| Some((it, suggestion_block(it, change)?)))?;
    let (ids, id) = (problem.ids().collect::<Vec<_>>(), markdown::code(finding.id.as_deref()?));
    let message = markdown::inline(&shorten(&finding.message, MAX_MESSAGE_BYTES));
    let step = markdown::text(finding.check_name.as_deref().unwrap_or_default());
    let doubt = if finding.unverified { " · unverified" } else { "" };
    let body = format!(
        "{MARKER_PREFIX}{} {} -->\n\n**{}**: {message}\n\n{block}\n\n<sub>{step} · {id}{doubt}</sub>",
        problem.commit,
        ids.join(" "),
        finding.severity,
    );
    let (path, first_line, last_line) = (finding.file.clone(), finding.line, finding.last_line());
    Some(Suggestion { ids, comment: LineComment { path, first_line, last_line, body } })
}

/// The fenced fix, if GitHub will take it and a click would write exactly what the step proposed.
fn suggestion_block(finding: &Finding, change: &Change) -> Option<String> {
    let code = finding.replacement.as_deref()?.replace("\r\n", "\n");
    let current = lines_in_one_hunk(finding, change)?;
    // A linter sees GitHub's trial merge, in which the base may have changed these very lines.
    let is_elsewhere = finding.replaces != Some(digest_of_lines(current.iter().copied()));
    let is_masked = MASKS.iter().any(|mask| code.contains(mask));
    if is_elsewhere || is_masked || code.len() > MAX_CODE_BYTES || code.lines().eq(current) {
        return None;
    }
    // A block with one empty line would leave a blank line behind.
    if code.is_empty() {
        return Some("```suggestion\n```".to_owned());
    }
    Some(markdown::fenced(&code, "suggestion")).filter(|block| block.contains(&code))
}

fn lines_in_one_hunk<'a>(finding: &Finding, change: &'a Change) -> Option<Vec<&'a str>> {
    let wanted = finding.line..=finding.last_line();
    let hunks = change.files.iter().find(|file| file.path == finding.file)?.hunks();
    let within = hunks.iter().map(|hunk| {
        let lines = hunk.lines.iter().filter(|line| line.new.is_some_and(|number| wanted.contains(&number)));
        lines.map(|line| line.text).collect::<Vec<_>>()
    });
    within
        .into_iter()
        .find(|lines| lines.len().checked_sub(1) == Some((wanted.end() - wanted.start()) as usize))
}
