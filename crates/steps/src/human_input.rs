//! The `human-input` step: takes an answer from `--message`, from a person, or from the step's default.

use std::io;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::json;
use visor_config::{HumanInputStep, StepKind};
use visor_engine::{Failure, FailureKind, Job, LogLevel, Provider, StepError, StepOutput};

/// The size limit of an answer, in bytes.
pub const LONGEST_ANSWER: usize = 100 * 1024;
const RULE: &str = "human-input-error";

/// What a `human-input` step asks, with its templates rendered and secrets masked.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Inquiry {
    /// The step's name.
    pub step: String,
    /// The question.
    pub prompt: String,
    /// A hint at the kind of answer.
    pub placeholder: Option<String>,
    /// The answer to use if an empty one is given.
    pub default: Option<String>,
    /// True if an empty answer is accepted.
    pub allow_empty: bool,
    /// True if the answer may have several lines.
    pub multiline: bool,
    /// How long the step waits for the answer.
    pub timeout: Option<Duration>,
    /// True if the run asks no other question, so that all of the piped input is the answer to this one.
    pub is_only_question: bool,
}

/// Answers the questions of `human-input` steps, for example by asking on the terminal.
#[async_trait]
pub trait Respondent: Send + Sync {
    /// Returns the answer, which may be empty. On a timeout or cancellation the future is dropped.
    async fn answer(&self, inquiry: &Inquiry) -> io::Result<String>;
}

/// Runs `human-input` steps. By default it has no [`Respondent`] to ask, so the steps take their `default`.
#[derive(Default)]
pub struct HumanInput(Option<Box<dyn Respondent>>);

impl HumanInput {
    /// Creates a provider that puts its questions to `respondent`.
    pub fn new(respondent: impl Respondent + 'static) -> Self {
        Self(Some(Box::new(respondent)))
    }
}

#[async_trait]
impl Provider for HumanInput {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, HumanInput)?;
        let given = match (&job.trigger().message, &self.0) {
            (Some(message), _) => message.clone(),
            (None, Some(respondent)) => ask(&**respondent, job, step).await?,
            (None, None) => {
                if step.default.is_none() && !step.allow_empty {
                    job.log(LogLevel::Warn, "nobody is there to ask, so the answer is empty; set `default`");
                }
                return Ok(StepOutput::data(json!({"text": step.default.as_deref().unwrap_or_default()})));
            }
        };
        Ok(StepOutput::data(json!({"text": accept(&given, step)?})))
    }

    /// The step enforces its time limit itself, because a timeout selects the default answer if there is one.
    fn time_limit(&self, _asked: Option<Duration>) -> Option<Duration> {
        None
    }
}

async fn ask(respondent: &dyn Respondent, job: &Job, step: &HumanInputStep) -> Result<String, Failure> {
    let context = job.context();
    let shown = async |key, liquid| crate::render_masked(job, key, liquid, &context).await;
    let questions = job.config().steps.values().filter(|step| matches!(step.kind, StepKind::HumanInput(_)));
    let inquiry = Inquiry {
        step: job.full_name(),
        prompt: shown("prompt", &step.prompt).await?,
        placeholder: match &step.placeholder {
            Some(liquid) => Some(shown("placeholder", liquid).await?),
            None => None,
        },
        default: step.default.as_ref().map(|default| job.redactor().mask(default).into_owned()),
        allow_empty: step.allow_empty,
        multiline: step.multiline,
        timeout: job.asked_time_limit(),
        is_only_question: questions.count() == 1
            && job.item().is_none()
            && std::ptr::eq(job.config(), job.top_config()),
    };
    let limit = inquiry.timeout.unwrap_or(Duration::MAX);
    match tokio::time::timeout(limit, respondent.answer(&inquiry)).await {
        Ok(answer) => {
            answer.map_err(|error| Failure::execution(RULE, format!("cannot read the answer: {error}")))
        }
        Err(_) if step.default.is_some() => {
            job.log(LogLevel::Warn, &format!("no answer came within {limit:?}, so the default is taken"));
            Ok(String::new())
        }
        Err(_) => {
            let message =
                format!("no answer came within {limit:?}; raise `timeout` (seconds) or set `default`");
            Err(Failure::new(FailureKind::Timeout, RULE, message))
        }
    }
}

/// Cleans up the `given` answer, and applies the step's `default` and `allow_empty`.
fn accept(given: &str, step: &HumanInputStep) -> Result<String, Failure> {
    if given.len() > LONGEST_ANSWER {
        return Err(Failure::execution(RULE, "the answer is longer than the limit of 100 KiB"));
    }
    let text = given.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
    match (text.trim(), &step.default) {
        ("", Some(default)) => Ok(default.clone()),
        ("", None) if !step.allow_empty => Err(Failure::execution(
            RULE,
            "no answer was given; type one, pipe one in or pass --message, or set `default` or `allow_empty`",
        )),
        (text, _) => Ok(text.to_owned()),
    }
}
