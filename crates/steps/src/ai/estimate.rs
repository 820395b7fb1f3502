//! Estimates what an AI step will cost, for `--dry-run`, without running it.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::sync::Arc;

use visor_ai::{
    BYTES_PER_TOKEN, Model, ModelActivity, ModelChoice, ModelKind, ModelPool, Usage, list_price, sent_size,
    stated_price,
};
use visor_config::{AiEffort, AiStep, Pass, Role, Step, Templated, ValueError};
use visor_engine::Run;
use visor_findings::UsageTotal;
use visor_host::Environment;
use visor_review::{PlanningError, ReviewTask, plan};

use super::input::prompt_subject;
use super::output::usage_total;
use super::settings::{effort_to_send, fixed_choice, token_price};
use super::team::need_of;

/// The usual size of the system prompt, the rules, the tools and the schema, which are known only in a run.
const OVERHEAD_BYTES: usize = 8_000;
const REPLY_TOKENS: u64 = 500;

/// The cost of an AI step's first requests. Tool calls, verification and retries add to it.
#[derive(Debug, Clone)]
pub struct Estimate {
    /// The model that would be asked, or `None` if no key is set.
    pub model: Option<String>,
    pub usage: UsageTotal,
}

/// Why a step's cost cannot be estimated.
#[derive(Debug, thiserror::Error)]
pub enum EstimateError {
    #[error("{0}")]
    UnreadableChange(String),
    #[error("`{key}`: {0}", key = .0.key())]
    Planning(PlanningError),
    #[error("{0}")]
    Setting(ValueError),
}

/// Estimates the steps of a run in turn. A step may read from the vendor's cache what an earlier one wrote.
pub struct CostEstimator<'a> {
    run: &'a Run,
    /// The hashes of the requests' beginnings that are in a vendor's cache by now.
    cached: HashSet<u64>,
}

impl<'a> CostEstimator<'a> {
    /// Returns an estimator for the steps of `run`.
    pub fn new(run: &'a Run) -> Self {
        Self { run, cached: HashSet::new() }
    }

    /// Returns the estimate for `step`, or `None` if it asks no model. It blocks while it reads the change.
    pub fn estimate(&mut self, step: &Step) -> Result<Option<Estimate>, EstimateError> {
        let Some(keys) = step.kind.ai().filter(|_| self.run.options.not_reviewed.is_none()) else {
            return Ok(None);
        };
        let (run, config) = (self.run, self.run.plan.config());
        let overhead = OVERHEAD_BYTES + keys.prompt.text.as_ref().map_or(0, |text| text.len());
        let own =
            config.env.iter().chain(&step.env).map(|(name, value)| (name.clone(), run.env.expand(value)));
        let env = run.env.with(own);
        config.default_api(&env).map_err(EstimateError::Setting)?;
        let of_run = config.default_effort(&env).map_err(EstimateError::Setting)?;
        let effort = literal(&keys.ai.effort).or(of_run).or(keys.usual_effort);
        let effort = effort_to_send(effort.unwrap_or(AiEffort::usual_for(step.role)));
        let tools = (literal(&keys.ai.disable_tools) == Some(true), &keys.ai.allowed_tools);
        let connected = connect(run, keys, &env);
        let is_mock = connected.as_ref().is_some_and(|model| model.kind() == ModelKind::Mock);
        let model = connected.map(|model| model.name().to_owned());
        let price = model.as_ref().and_then(|model| {
            let stated = keys.ai.price.or(stated_price(model, &config.prices).copied());
            stated.map(token_price).or(list_price(model, None))
        });
        // Only a vendor that charges for writes lets a request say what is cached. Hits at others are luck.
        let has_cache = price.is_some_and(|price| price.cache_write.is_some_and(|write| write > price.input));
        let mut activity = ModelActivity::default();
        for EstimatedContext { bytes, shared } in contexts(run, step, keys, overhead)? {
            let input_tokens = ((bytes + overhead) / BYTES_PER_TOKEN) as u64;
            let mut usage =
                Usage { requests: 1, input_tokens, output_tokens: REPLY_TOKENS, ..Usage::default() };
            if let Some(text) = shared.filter(|_| has_cache) {
                let prefix = (&model, effort, tools, step.schema.as_ref().map(|schema| &schema.name), text);
                let is_first = self.cached.insert(self.cached.hasher().hash_one(prefix));
                let tokens = if is_first { &mut usage.cache_write_tokens } else { &mut usage.cached_tokens };
                *tokens = (bytes / BYTES_PER_TOKEN) as u64;
            }
            activity.usage += Usage { cost_usd: price.map(|price| usage.cost_at(price)), ..usage };
            activity.unpriced_models.extend(model.clone().filter(|_| price.is_none() && !is_mock));
        }
        if activity.usage.requests == 0 {
            activity.usage.cost_usd = price.map(|_| 0.0);
        }
        Ok(Some(Estimate { model, usage: usage_total(&activity, config.budget.usd.is_some()) }))
    }
}

/// The `<context>` of one request.
struct EstimatedContext {
    bytes: usize,
    /// Its text, if another step may send the same.
    shared: Option<Arc<str>>,
}

impl EstimatedContext {
    fn of_size(bytes: usize) -> Self {
        Self { bytes, shared: None }
    }
}

/// Returns the context of each request that the step would send.
fn contexts(
    run: &Run,
    step: &Step,
    keys: &AiStep,
    overhead_bytes: usize,
) -> Result<Vec<EstimatedContext>, EstimateError> {
    if !run.code_context || literal(&keys.ai.skip_code_context) == Some(true) {
        return Ok(vec![EstimatedContext::of_size(0)]);
    }
    let subject = run.subject.get();
    let mut files: Vec<_> = subject.change.files.iter().collect();
    files.retain(|file| step.path_filter.covers(&file.path, file.old_path.as_deref()));
    if !step.role.is_about_change() {
        let is_skipped = files.is_empty() && !step.path_filter.is_empty();
        let size = files.iter().filter_map(|file| file.patch.text()).map(str::len).sum();
        return Ok(if is_skipped { Vec::new() } else { vec![EstimatedContext::of_size(size)] });
    }
    if let Some(problem) = &subject.unreadable {
        return Err(EstimateError::UnreadableChange(problem.clone()));
    }
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let has_lead = run.plan.steps().any(|step| step.pass == Pass::Lead);
    let mut task = ReviewTask {
        need: need_of(step, keys, run.plan.is_named_by_user(step), has_lead),
        base: run.base.clone(),
        settings: keys.review.clone(),
        paths: step.path_filter.clone(),
        overhead_bytes,
        ..ReviewTask::new(step.role, prompt_subject(subject, &run.trigger, true), run.code.clone())
    };
    if let Some(tokens) = literal(&keys.ai.max_input_tokens) {
        task.max_input_bytes = tokens as usize * BYTES_PER_TOKEN;
    }
    let mut planned = plan(&task);
    if let Err(PlanningError::NoRoomForChange { .. }) = planned {
        // The overhead is only a guess, so the real run may have room. Estimate one unsplit request.
        task.settings.split = false;
        planned = plan(&task);
    }
    let mut planned = planned.map_err(EstimateError::Planning)?;
    if planned.keep_needed(&task).is_err() {
        return Ok(Vec::new());
    }
    let texts = planned.requests.into_iter().map(|request| request.context);
    let mut contexts: Vec<_> =
        texts.map(|text| EstimatedContext { bytes: sent_size(&text), shared: Some(text) }).collect();
    if step.role == Role::Overview && contexts.len() > 1 {
        // One more request combines the overviews of the parts.
        contexts.push(EstimatedContext::of_size(contexts.len() * REPLY_TOKENS as usize * BYTES_PER_TOKEN));
    }
    Ok(contexts)
}

fn connect(run: &Run, keys: &AiStep, env: &Environment) -> Option<Box<dyn Model>> {
    let config = run.plan.config();
    let choice = ModelChoice {
        provider: literal(&keys.ai.provider).or(config.ai_provider.clone()),
        model: literal(&keys.ai.model).or(config.ai_model.clone()),
        ..fixed_choice(keys)
    };
    choice.connect(env, &ModelPool::new(None)).ok()
}

/// Returns the value of `setting` unless it is Liquid, which cannot be rendered before the run.
fn literal<T: Clone>(setting: &Option<Templated<T>>) -> Option<T> {
    match setting {
        Some(Templated::Value(value)) => Some(value.clone()),
        _ => None,
    }
}
