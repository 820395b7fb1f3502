//! The review pipeline, for `schema: code-review` and `schema: overview`.
//!
//! The change becomes [`material`], which is shared out among [`parts`]. [`requests`] asks about each, and
//! has [`anchor`] and [`verify`] check the findings. Here the parts' results become the step's.

mod anchor;
mod base;
mod earlier;
pub(super) mod enclosing;
mod estimate;
mod material;
mod parts;
mod quote;
mod replacement;
pub(super) mod reply;
mod requests;
mod skip;
mod verify;

use std::collections::HashSet;
use std::sync::Arc;

use visor_ai::{AiError, Cause, Conversation};
use visor_change::Change;
use visor_config::AiStep;
use visor_engine::{Failure, FailureKind, StepError, StepOutput};
use visor_findings::{Coverage, Covered, PriorStep, Shortfall, SkippedFor};

pub(super) use self::earlier::Earlier;
pub use self::estimate::{Estimate, estimate};
use self::material::{Material, Sources};
use self::parts::Piece;
use self::requests::{Answered, Ended, Requests};
use super::asker::{Asker, Reply, Turn};
use super::tags::{Document, escape_code};
use super::{failure, result};

/// Well within the window of every provider's default model.
pub(super) const DEFAULT_MAX_INPUT_TOKENS: u32 = 100_000;

const UPDATE_OVERVIEW: &str = "This answer was given for the change before its latest commits. The diff shows \
    only the files that they touched. Update the answer so that it describes the whole change as it is now.";
const COMBINE_OVERVIEWS: &str = "The change is too large for one request, so each of its parts was summarised. \
    Answer for the whole change from <part_summaries>.\n";

/// One step's review of a change.
pub(super) struct Review<'a> {
    pub asker: &'a Asker<'a>,
    pub change: &'a Arc<Change>,
    pub step: &'a AiStep,
    pub system: &'a str,
    pub request: &'a str,
    pub earlier: &'a Earlier,
}

impl Review<'_> {
    /// The step's result, and its conversation if one held the whole change.
    pub async fn run(&self) -> Result<(StepOutput, Option<Conversation>), StepError> {
        let since = self.prior().and_then(|prior| prior.since.as_deref());
        let touched =
            since.map(|since| touched_paths(since).chain(self.earlier.files()).collect::<HashSet<_>>());
        let is_incremental = touched.is_some();
        let material = self.material(touched).await?;
        let is_code_review = self.asker.job.step().role == visor_config::Role::Reviewer;
        let is_unchanged = is_incremental && material.pieces.is_empty();
        let has_nothing_to_ask = is_unchanged || (is_code_review && !material.has_code());
        let Material { pieces, statuses, guidance } = material;
        let requests = self.requests(guidance).await;
        let mut tally = Tally { statuses, ..Tally::default() };
        let mut output = StepOutput::default();

        let mut answers = Vec::new();
        if !has_nothing_to_ask {
            let request = self.with_earlier_answer();
            answers = tally.add(requests.ask(requests.pack(pieces, &request)?, &request).await);
        }
        let conversation = answers.first_mut().and_then(|answered| answered.conversation.take());
        if is_code_review {
            output = findings_of(answers);
        } else if let Some(whole) = self.combine(&requests, answers, &mut tally).await? {
            output = result::output(self.asker.job, whole.answer, self.asker.question.schema);
        } else if let Some(earlier) = self.prior().and_then(|prior| prior.output.clone()) {
            let answer = visor_ai::Answer { text: earlier.to_string(), json: Some(earlier) };
            output = result::output(self.asker.job, answer, self.asker.question.schema);
        }
        (output.reviewer, output.is_incremental) = (Some(self.asker.reviewer()), is_incremental);
        Ok((self.conclude(output, tally)?, conversation))
    }

    /// The result of a review that had one request, because it continued a conversation or goes without
    /// the change.
    pub async fn of_reply(&self, reply: Reply, context: Option<&Arc<str>>) -> Result<StepOutput, StepError> {
        let job = self.asker.job;
        let requests = self.requests(base::Guidance::default()).await;
        let turn = Turn { context, request: self.request, schema: None };
        let files = (0..self.change.files.len()).collect();
        let mut output = findings_of(vec![requests.check(reply, turn, files).await]);
        if !job.has_code_context() && context.is_some() {
            return Ok(output);
        }
        if context.is_some() && !self.change.files.is_empty() {
            let statuses = self.material(None).await?.statuses;
            return self.conclude(output, Tally { statuses, ..Tally::default() });
        }
        if context.is_none() && !self.request_holds(&job.subject().await.change) {
            let cause = "`ai.skip_code_context` is set, and the prompt does not hold the change";
            output.completeness.add(Shortfall::OwnPrompt, cause);
        }
        output.resolved = Some(self.earlier.resolved(&Change::default(), &[]));
        Ok(output)
    }

    /// Whether the prompt itself shows some file's added lines. A change that adds none has nothing to show.
    fn request_holds(&self, change: &Change) -> bool {
        let longest_lines = change.files.iter().filter_map(|file| {
            file.added_lines()
                .map(|(_, line)| line.trim())
                .filter(|line| !line.is_empty())
                .max_by_key(|line| line.len())
        });
        let longest_lines: Vec<_> = longest_lines.collect();
        longest_lines.is_empty() || longest_lines.iter().any(|line| self.request.contains(line))
    }

    /// The step's last result, if only what changed since then is to be reviewed. A retry, an item and a
    /// conversation that goes on all need the whole change.
    fn prior(&self) -> Option<&PriorStep> {
        let job = self.asker.job;
        let is_plain_run =
            job.attempt() == 1 && job.item().is_none() && !job.step().shares_session(job.config());
        job.prior().steps.get(&job.full_name()).filter(|prior| {
            let is_known = prior.since.as_ref().is_some_and(|since| since.omitted.is_none());
            let is_same_reviewer = prior.reviewer == Some(self.asker.reviewer());
            let has_result = job.step().role == visor_config::Role::Reviewer || prior.output.is_some();
            self.step.review.incremental && is_plain_run && is_known && is_same_reviewer && has_result
        })
    }

    async fn material(&self, only: Option<HashSet<String>>) -> Result<Material, Failure> {
        let job = self.asker.job;
        let sources = Sources {
            change: self.change.clone(),
            from_fork: job.subject().await.from_fork,
            code: job.code().clone(),
            base: job.base().cloned(),
            settings: self.step.review.clone(),
            redact: self.asker.redact.clone(),
            only,
        };
        blocking(move || sources.prepare()).await.map_err(|error| job.broken("review.ignore", &error))
    }

    async fn requests(&self, guidance: base::Guidance) -> Requests<'_> {
        let Self { asker, change, step, system, earlier, .. } = *self;
        let (subject, settings) = (asker.job.subject().await, &step.review);
        Requests {
            asker,
            subject,
            change,
            settings,
            system,
            guidance,
            earlier,
            failures_in_a_row: Default::default(),
        }
    }

    fn with_earlier_answer(&self) -> String {
        let earlier = self.prior().and_then(|prior| prior.output.as_ref());
        let Some(earlier) = earlier.filter(|_| self.asker.job.step().role != visor_config::Role::Reviewer)
        else {
            return self.request.to_owned();
        };
        let mut document = Document::new(&self.asker.redact);
        document.line(UPDATE_OVERVIEW);
        document.field("earlier_answer", earlier);
        format!("{}{}", self.request, document.finish())
    }

    /// One overview from those of the parts, in as many rounds as it takes for them to fit.
    async fn combine(
        &self,
        requests: &Requests<'_>,
        mut answers: Vec<Answered>,
        tally: &mut Tally,
    ) -> Result<Option<Answered>, Failure> {
        let request = format!("{}{COMBINE_OVERVIEWS}", self.request);
        while answers.len() > 1 {
            let summary = |(answered, number): (&Answered, usize)| {
                let text = answered.answer.json.as_ref().unwrap_or_default().to_string();
                Piece::summary(
                    format!("=== Part {number}"),
                    escape_code(&(self.asker.redact)(&text)).into_owned() + "\n",
                )
            };
            let parts = requests.pack(answers.iter().zip(1..).map(summary).collect(), &request)?;
            let combined = tally.add(requests.ask(parts, &request).await);
            if combined.len() >= answers.len() {
                let problem =
                    "the summaries of the change's parts do not fit in one request. Raise the limit";
                return Err(self.asker.job.broken("ai.max_input_tokens", &problem));
            }
            answers = combined;
        }
        Ok(answers.pop())
    }

    /// Adds the coverage. A review with gaps fails, and keeps what it found.
    fn conclude(&self, mut output: StepOutput, tally: Tally) -> Result<StepOutput, StepError> {
        if self.asker.job.step().role == visor_config::Role::Reviewer {
            output.resolved = Some(self.earlier.resolved(self.change, &tally.statuses));
            if tally
                .statuses
                .iter()
                .all(|status| matches!(status, Covered::Skipped { .. }) && !status.is_gap())
            {
                output
                    .completeness
                    .add(Shortfall::NothingToRead, "every changed file is of a kind that is left out");
            }
        }
        let coverage: Coverage =
            self.change.files.iter().map(|file| &file.path).zip(tally.statuses).collect();
        let gap = coverage.files.iter().find_map(|file| match &file.status {
            Covered::Failed { cause } => Some(format!("{}: {cause}.", file.file)),
            _ => None,
        });
        let gap = gap
            .or(self.change.omitted.clone())
            .filter(|_| self.asker.job.step().role == visor_config::Role::Reviewer);
        let incomplete = format!("The review is incomplete. {}", coverage.summary());
        let failure = match (tally.first_error.as_deref().map(failure), gap) {
            (Some(failure), _) if !tally.has_answer => Some(failure),
            (Some(failure), _) => {
                Some(Failure { message: format!("{incomplete} {}", failure.message), ..failure })
            }
            (None, Some(gap)) => {
                Some(Failure::new(FailureKind::Execution, "ai/incomplete", format!("{incomplete} {gap}")))
            }
            (None, None) => None,
        };
        output.coverage = Some(coverage);
        match failure {
            Some(failure) => Err(StepError::with_output(failure, output)),
            None => Ok(output),
        }
    }
}

/// How the requests have gone so far.
#[derive(Default)]
struct Tally {
    statuses: Vec<Covered>,
    first_error: Option<Arc<AiError>>,
    has_answer: bool,
}

impl Tally {
    /// Notes the parts that failed, and returns the answers of the others.
    fn add(&mut self, parts: Vec<Ended>) -> Vec<Answered> {
        let mut answers = Vec::new();
        for Ended { files, result } in parts {
            let error = match result {
                Ok(answered) => {
                    answers.push(answered);
                    continue;
                }
                Err(error) => error,
            };
            let status = match error.cause() {
                Some(Cause::Budget(_)) => Covered::Skipped { reason: SkippedFor::Budget },
                Some(cause) => Covered::Failed { cause: cause.to_string() },
                None => Covered::Failed { cause: error.to_string() },
            };
            for file in files {
                if self.statuses[file] == Covered::Reviewed {
                    self.statuses[file] = status.clone();
                }
            }
            self.first_error.get_or_insert(error);
        }
        self.has_answer |= !answers.is_empty();
        answers
    }
}

/// The findings of all parts. Several may have come upon the same one.
fn findings_of(answers: Vec<Answered>) -> StepOutput {
    let (mut output, mut seen) = (StepOutput::default(), HashSet::new());
    for Answered { findings, dropped, .. } in answers {
        let findings = findings.into_iter();
        output.findings.extend(
            findings.filter(|it| seen.insert((it.location(), it.rule_id.clone(), it.message.clone()))),
        );
        output.dropped.extend(dropped);
    }
    output
}

fn touched_paths(change: &Change) -> impl Iterator<Item = String> {
    change.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path])).cloned()
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
