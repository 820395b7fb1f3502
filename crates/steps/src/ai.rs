//! The `ai` step: asks a model about the subject of the run, and turns its answer into a result.

mod agent;
mod asker;
mod cache;
mod diff;
mod prompt;
mod result;
mod review;
mod sessions;
mod settings;
mod subject;
mod tags;
mod tools;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use visor_ai::{AiError, Cause, Conversation, Models, Question, Redactor, Route, ToolHost};
use visor_change::Change;
use visor_config::{AiStep, SessionMode, StepKind};
use visor_engine::{Failure, FailureKind, Job, MissingKey, Provider, SkipReason, StepError, StepOutput};
use visor_findings::{Shortfall, credentials};

use self::asker::{Asker, RunState, Turn};
use self::cache::Cache;
use self::review::{Earlier, Review};
pub use self::review::{Estimate, estimate};
use self::settings::Settings;
use self::tools::Tools;
use crate::lock;

/// Lets our own timeout, whose message names the model, come before the engine's.
const TIMEOUT_MARGIN: Duration = Duration::from_secs(2);

const NO_CODE_CONTEXT: &str = "the model saw the names of the changed files and not their diff, since code \
 context is off. Leave out --disable-code-context";

/// Runs `ai` and `claude-code` steps.
#[derive(Default)]
pub struct Ai {
    /// By `max_ai_concurrency`, so that runs under one limit share it.
    models: Mutex<HashMap<Option<usize>, Models>>,
    runs: Mutex<HashMap<u64, Arc<RunState>>>,
}

#[async_trait]
impl Provider for Ai {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let (StepKind::Ai(step) | StepKind::ClaudeCode(step)) = &job.step().kind else {
            return Err(crate::wrong_type(job));
        };
        let settings = Settings::of(job, step).await?;
        let started = Instant::now();
        let is_review = job.step().role.is_about_change() && settings.shows_subject;
        let change = if is_review { job.change_to_review().await? } else { Arc::default() };
        let uses_pipeline = is_review && job.has_code_context() && settings.schema.is_some();
        let route = agent::route(job, step, &settings).await?.map_or_else(|| route(job, &settings), Ok)?;
        let redact = redactor(job);
        let tools = if route.is_program() { None } else { Tools::of(job, step, &settings, &redact).await? };
        let follow_up =
            step.ai.completion_prompt.as_deref().filter(|text| !text.trim().is_empty()).map(&*redact);
        let question = Question {
            route: &route,
            schema: settings.schema.as_ref(),
            tools: tools.as_ref().map(|tools| tools as &dyn ToolHost),
            max_rounds: settings.max_rounds,
            max_tokens: settings.max_tokens,
            follow_up: follow_up.as_deref(),
            timeout: settings.timeout,
            started: settings.is_timeout_asked.then_some(started),
            max_input_tokens: (settings.max_input_tokens)
                .or((uses_pipeline && step.review.split).then_some(review::DEFAULT_MAX_INPUT_TOKENS)),
            price: step.ai.price,
        };
        let may_cache = uses_pipeline
            && step.review.cache
            && tools.as_ref().is_none_or(Tools::only_read_the_code)
            && !job.step().shares_session(job.config());
        let asker = Asker::new(job, question, redact, self.run_state(job), may_cache);
        let task = Task { asker: &asker, step, settings: &settings, change: &change, uses_pipeline };
        let mut result = task.perform().await;
        let output = match &mut result {
            Ok(output) => output,
            Err(StepError::Failed { partial, .. }) => partial,
            Err(StepError::Skipped(_)) => return result,
        };
        asker.finish(output);
        if is_review && job.step().role == visor_config::Role::Reviewer && !job.has_code_context() {
            output.completeness.add(Shortfall::Unseen, NO_CODE_CONTEXT);
        }
        if job.step().role == visor_config::Role::Reviewer {
            // Whatever went wrong, nothing shows that an earlier finding is fixed unless the review says so.
            output.resolved.get_or_insert_default();
        }
        result
    }

    async fn run_ended(&self, run: u64) {
        let cache = lock(&self.runs).remove(&run).and_then(|state| state.cache.clone());
        if let Some(cache) = cache {
            _ = tokio::task::spawn_blocking(move || cache.prune()).await;
        }
    }

    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        asked.map(|limit| limit.saturating_add(TIMEOUT_MARGIN))
    }
}

impl Ai {
    /// What the step would say in a fresh conversation, with the whole subject in one request. Nobody is asked.
    pub async fn message(job: &Job) -> Result<String, StepError> {
        let step = job.step().kind.ai().ok_or_else(|| crate::wrong_type(job))?;
        let (settings, redact) = (Settings::of(job, step).await?, redactor(job));
        let rendered = prompt::rendered(job, step, &redact).await?;
        let context = match settings.shows_subject {
            true => subject::context(job, job.subject().await, &redact),
            false => String::new(),
        };
        Ok(context + &prompt::framed(job, step, &settings, &rendered, &redact))
    }

    fn run_state(&self, job: &Job) -> Arc<RunState> {
        let start = || {
            let limit = job.top_config().max_ai_concurrency;
            let mut models = lock(&self.models);
            Arc::new(RunState {
                models: models.entry(limit).or_insert_with(|| Models::new(limit)).for_run(job.top_config()),
                workflows: Mutex::default(),
                sessions: Default::default(),
                cache: job.cache().map(Cache::within),
                asked: Mutex::default(),
            })
        };
        lock(&self.runs).entry(job.top_run_id()).or_insert_with(start).clone()
    }
}

/// A step whose model and tools are settled.
struct Task<'a> {
    asker: &'a Asker<'a>,
    step: &'a AiStep,
    settings: &'a Settings,
    change: &'a Arc<Change>,
    /// Whether the review pipeline shows the change, unless a conversation already holds it.
    uses_pipeline: bool,
}

impl Task<'_> {
    async fn perform(&self) -> Result<StepOutput, StepError> {
        let Self { asker, step, settings, change, .. } = *self;
        let (job, kept) = (asker.job, &asker.run.sessions);
        let source = sessions::source(kept, job);
        let (mut conversation, appending) = match &source {
            Some(session) => {
                let held = session.lock().await;
                (held.clone(), (step.session_mode == SessionMode::Append).then_some((session, held)))
            }
            None => (Conversation::default(), None),
        };
        let request = &prompt::request(job, step, settings, &asker.redact).await?;
        if let Some(system) = prompt::system(job, step, source.is_some(), &asker.redact) {
            conversation.set_system(&system);
        }
        let system = &conversation.system().to_owned();
        let earlier = &Earlier::of(asker);
        let review = Review { asker, change, step, system, request, earlier };
        if self.uses_pipeline && source.is_none() {
            let (output, conversation) = review.run().await?;
            if let Some(conversation) = conversation {
                sessions::keep(kept, job, Arc::new(conversation.into()));
            }
            return Ok(output);
        }

        let mut context = None;
        if source.is_none() && settings.shows_subject {
            context = Some(subject::context(job, job.subject().await, &asker.redact).into());
        }
        let with_earlier = &format!("{request}{}", earlier.section(asker, |_| true));
        let turn = Turn { context: context.as_ref(), request: with_earlier, schema: None };
        let reply = asker.ask(&mut conversation, turn).await.map_err(|error| failure(&error))?;
        let context = conversation.shared().cloned();
        let session = match appending {
            Some((session, mut held)) => {
                *held = conversation;
                session.clone()
            }
            None => Arc::new(conversation.into()),
        };
        sessions::keep(kept, job, session);
        if job.step().role == visor_config::Role::Reviewer {
            return review.of_reply(reply, context.as_ref()).await;
        }
        Ok(result::output(job, reply.answer, settings.schema.as_ref()))
    }
}

fn route(job: &Job, settings: &Settings) -> Result<Route, StepError> {
    // Whoever names a provider means it to be used, but GitHub withholds even its key from forks.
    let skips_all = job.missing_key() == MissingKey::SkipAll;
    let route = Route::resolve(&settings.choice, job.env()).map_err(|error| {
        let is_excused =
            matches!(error, AiError::NoKey) || (skips_all && matches!(error, AiError::MissingKey { .. }));
        if is_excused && job.may_skip_without_key() {
            SkipReason::NoModelKey.into()
        } else {
            StepError::from(failure(&error))
        }
    })?;
    route.secrets().for_each(|secret| job.masker().add(secret.expose()));
    Ok(route)
}

fn redactor(job: &Job) -> Redactor {
    let masker = job.masker().clone();
    Arc::new(move |text| masker.mask(&credentials::redact(text)).into_owned())
}

fn failure(error: &AiError) -> Failure {
    let rule =
        if matches!(error.cause(), Some(Cause::Timeout(_))) { "ai/timeout" } else { "ai/execution_error" };
    Failure::new(FailureKind::Model, rule, error.to_string())
}
