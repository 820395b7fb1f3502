//! Says what reached GitHub, and what did not and why.

use std::collections::HashSet;

use visor_findings::Verdict;
use visor_github::{Annotation, Conclusion, Error};

use crate::Target;
use crate::annotations::annotations;
use crate::checks::Check;
use crate::comments::Posted;
use crate::entry::Entry;

/// What reached GitHub, and what is left for the job itself to show.
#[derive(Debug, Default)]
pub struct Publication {
    /// What the run and the comments together say about the change.
    pub verdict: Verdict,
    /// Whether a comment shows a review, and so the caveats of the run.
    pub has_review_comment: bool,
    /// The comment with the review, else any that was written.
    pub comment_url: Option<String>,
    /// The address of each check run.
    pub check_urls: Vec<String>,
    /// The annotations that no check run carries.
    pub unsent_annotations: Vec<Annotation>,
    /// What could not be published and why, as plain text.
    pub problems: Vec<String>,
    /// The failed steps whose verdict no check run carries.
    pub unreported_failures: Vec<String>,
    /// The steps outside this run whose earlier findings still block the change, although no check run says so.
    pub unchecked_blockers: Vec<String>,
    /// Whether a result that was meant for GitHub is in neither a check run nor a comment, for any
    /// cause but a token that may not write.
    pub results_lost: bool,
    /// Whether anything at all failed for such a cause.
    pub had_outage: bool,
    /// The whole run as Markdown, for the step summary.
    pub summary: String,
}

/// Works out which results arrived by which way.
pub(crate) fn account(entries: &[Entry], checks: &[Check], posted: &[Posted]) -> Publication {
    let steps_of = |test: &dyn Fn(&Check) -> bool| -> HashSet<&String> {
        checks.iter().filter(|check| test(check)).flat_map(|check| &check.steps).collect()
    };
    let (planned, checked) = (steps_of(&|_| true), steps_of(&|check| check.run.is_some()));
    let check_broke = steps_of(&|check| check.error.as_ref().is_some_and(|error| !error.is_refusal()));
    let is_lost = |entry: &Entry| {
        let comment = posted.iter().find(|posted| posted.steps.contains(&entry.step));
        match comment.map(|posted| (&posted.outcome, &posted.group)) {
            _ if checked.contains(&entry.step) => false,
            Some((Ok(Some(_)), _)) => false,
            Some((Err(error), group)) if entry.is_news() && (group.is_none() || !error.is_refusal()) => true,
            _ => check_broke.contains(&entry.step),
        }
    };
    let unreported = |entry: &&Entry| {
        let conclusion = entry.conclusion();
        (conclusion == Conclusion::Failure || (conclusion == Conclusion::ActionRequired && entry.reviews))
            && entry.is_worth_listing()
            && !checked.contains(&entry.step)
    };
    let without_check: Vec<_> =
        entries.iter().filter(|entry| !planned.contains(&entry.step)).cloned().collect();
    let written = posted.iter().filter_map(|it| Some((it.is_review, it.outcome.as_ref().ok()?.as_ref()?)));
    Publication {
        has_review_comment: written.clone().any(|(is_review, _)| is_review),
        comment_url: written.min_by_key(|(is_review, _)| !is_review).map(|(_, it)| it.html_url.clone()),
        check_urls: checks.iter().filter_map(|check| Some(check.run.as_ref()?.html_url.clone())).collect(),
        unreported_failures: entries.iter().filter(unreported).map(|entry| entry.step.clone()).collect(),
        had_outage: !check_broke.is_empty()
            || posted.iter().any(|it| it.outcome.as_ref().is_err_and(|error| !error.is_refusal())),
        results_lost: entries.iter().any(is_lost),
        unsent_annotations: (checks.iter().flat_map(|check| check.unsent.clone()))
            .chain(annotations(&without_check))
            .collect(),
        ..Publication::default()
    }
}

pub(crate) fn check_problems(checks: &[Check], target: &Target) -> Vec<String> {
    let describe = |check: &Check| {
        let (error, steps) = (check.error.as_ref()?, check.steps.join("`, `"));
        Some(match (error.is_refusal(), &check.run) {
            (true, _) => refused("Check runs", "`checks: write`, which personal tokens cannot have", target),
            (false, None) => format!("The check run for `{steps}` could not be written ({error})."),
            (false, Some(_)) => {
                format!("{} annotations of `{steps}` were not sent ({error}).", check.unsent.len())
            }
        })
    };
    without_repeats(checks.iter().filter_map(describe))
}

pub(crate) fn comment_problems(posted: &[Posted], target: &Target) -> Vec<String> {
    let describe = |posted: &Posted| {
        let error: &Error = posted.outcome.as_ref().err()?;
        Some(match &posted.group {
            _ if error.is_refusal() => {
                refused("Comments", "`pull-requests: write` and `issues: write`", target)
            }
            Some(group) => format!("The `{group}` comment could not be written ({error})."),
            None => format!("The reply could not be written ({error})."),
        })
    };
    without_repeats(posted.iter().filter_map(describe))
}

fn refused(what: &str, permission: &str, target: &Target) -> String {
    match target.secrets_withheld {
        true => {
            format!("{what} were not published: GitHub restricts the token for forks and for Dependabot.")
        }
        false => format!("{what} were not published: the token needs {permission}."),
    }
}

fn without_repeats(lines: impl Iterator<Item = String>) -> Vec<String> {
    lines.collect::<indexmap::IndexSet<_>>().into_iter().collect()
}
