//! The output of a review: its findings, which files it covered, and why it is incomplete if it is.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use visor_ai::{AiError, Conversation, ModelAnswer, ModelFailure};
use visor_findings::{Completeness, Coverage, Covered, Dropped, Finding, Resolution, Shortfall, SkippedFor};

use crate::ask::PartResult;
use crate::candidates::Candidates;
use crate::{ReviewKind, ReviewTask};

/// The result of a review. Even one with a `failure` has the findings of the requests that succeeded.
#[derive(Default)]
pub struct ReviewOutcome {
    pub findings: Vec<Finding>,
    /// The findings that the model reported but that failed a check.
    pub dropped: Vec<Dropped>,
    /// The answer for the whole change, if an overview was asked for.
    pub overview: Option<ModelAnswer>,
    /// The status of each changed file. It is `None` if the model was not shown the diff.
    pub coverage: Option<Coverage>,
    pub completeness: Completeness,
    /// The earlier findings, by id, that are resolved unless they are among `findings`.
    pub resolved: BTreeMap<String, Resolution>,
    /// The conversation, if a single one held the whole change.
    pub conversation: Option<Conversation>,
    /// True if the model was shown only what changed since the previous review.
    pub is_incremental: bool,
    pub failure: Option<ReviewFailure>,
}

/// Why a review did not cover the whole change. Each `summary` counts the files that it did cover.
#[derive(Debug, thiserror::Error)]
pub enum ReviewFailure {
    #[error("{0}")]
    AllRequestsFailed(Arc<AiError>),
    #[error("The review is incomplete. {summary} {error}")]
    SomeRequestsFailed { summary: String, error: Arc<AiError> },
    /// Every request succeeded, but part of the change could not be shown to the model.
    #[error("The review is incomplete. {summary} {gap}")]
    NotShown { summary: String, gap: String },
}

/// Collects the results of a review's requests.
#[derive(Default)]
pub(crate) struct OutcomeBuilder {
    /// The status of each changed file so far.
    pub statuses: Vec<Covered>,
    outcome: ReviewOutcome,
    first_error: Option<Arc<AiError>>,
    has_answer: bool,
}

impl OutcomeBuilder {
    pub fn new(statuses: Vec<Covered>) -> Self {
        Self { statuses, ..Self::default() }
    }

    /// Records the findings and failures in `results`, and returns the answers of the requests that
    /// succeeded.
    pub fn add_results(&mut self, results: Vec<PartResult>) -> Vec<ModelAnswer> {
        let mut answers = Vec::new();
        for PartResult { files, result } in results {
            match result {
                Ok(part) => {
                    // A later round only combines summaries, so its conversation does not hold the change.
                    if !self.has_answer {
                        self.outcome.conversation = part.conversation;
                    }
                    self.has_answer = true;
                    self.add_candidates(part.candidates);
                    answers.push(part.answer);
                }
                Err(error) => self.add_failure(&files, error),
            }
        }
        answers
    }

    pub fn add_candidates(&mut self, Candidates { kept, dropped }: Candidates) {
        self.outcome.findings.extend(kept);
        let dropped =
            dropped.into_iter().map(|(finding, reason)| Dropped::rejected(finding, reason.to_string()));
        self.outcome.dropped.extend(dropped);
    }

    fn add_failure(&mut self, files: &[usize], error: Arc<AiError>) {
        let status = match error.cause() {
            Some(ModelFailure::Budget(_)) => Covered::Skipped { reason: SkippedFor::Budget },
            Some(cause) => Covered::Failed { cause: cause.to_string() },
            None => Covered::Failed { cause: error.to_string() },
        };
        for &file in files {
            if self.statuses[file] == Covered::Reviewed {
                self.statuses[file] = status.clone();
            }
        }
        self.first_error.get_or_insert(error);
    }

    /// Returns the findings alone. One that several parts reported is kept once.
    pub fn without_coverage(mut self) -> ReviewOutcome {
        let mut seen = HashSet::new();
        self.outcome
            .findings
            .retain(|it| seen.insert((it.location(), it.rule_id.clone(), it.message.clone())));
        self.outcome
    }

    /// Returns the findings with the coverage, and with a failure if the review has a gap.
    pub fn finish(mut self, task: &ReviewTask) -> ReviewOutcome {
        let change = &task.subject.change;
        let coverage: Coverage =
            change.files.iter().map(|file| &file.path).zip(self.statuses.clone()).collect();
        let mut gap = None;
        if task.kind == ReviewKind::Findings {
            self.outcome.resolved = task.earlier.resolved(change, &self.statuses);
            if self
                .statuses
                .iter()
                .all(|status| matches!(status, Covered::Skipped { .. }) && !status.is_gap())
            {
                let cause = "every changed file is of a kind that is left out";
                self.outcome.completeness.add(Shortfall::NothingToRead, cause);
            }
            let failed_file = coverage.files.iter().find_map(|file| match &file.status {
                Covered::Failed { cause } => Some(format!("{}: {cause}.", file.file)),
                _ => None,
            });
            gap = failed_file.or(change.omitted.clone());
        }
        let summary = coverage.summary();
        let failure = match self.first_error.take() {
            Some(error) if self.has_answer => Some(ReviewFailure::SomeRequestsFailed { summary, error }),
            Some(error) => Some(ReviewFailure::AllRequestsFailed(error)),
            None => gap.map(|gap| ReviewFailure::NotShown { summary, gap }),
        };
        ReviewOutcome { coverage: Some(coverage), failure, ..self.without_coverage() }
    }
}
