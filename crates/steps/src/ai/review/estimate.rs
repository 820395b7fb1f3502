//! What a run's AI steps will ask of their models, worked out without running any.

use std::sync::Arc;

use visor_ai::{BYTES_PER_TOKEN, Choice, Route, Usage, list_price};
use visor_config::{AiStep, Price, Step, Templated};
use visor_engine::Run;
use visor_findings::UsageTotal;

use super::DEFAULT_MAX_INPUT_TOKENS;
use super::material::Sources;
use super::parts::{self, Piece};

/// Typical sizes of what cannot be known beforehand: the system prompt, tools, schema and description.
const OVERHEAD_BYTES: usize = 8_000;
const REPLY_TOKENS: u64 = 500;

/// One AI step's first requests: tool rounds, verification and retries come on top, and caches take off.
#[derive(Debug, Clone)]
pub struct Estimate {
    /// `None` if no key is set.
    pub model: Option<String>,
    pub usage: UsageTotal,
}

/// The estimate for `step`, if it is an AI step. Blocks while it reads the change.
pub fn estimate(run: &Run, step: &Step) -> Result<Option<Estimate>, String> {
    let Some(ai) = step.kind.ai() else { return Ok(None) };
    let overhead = OVERHEAD_BYTES + ai.prompt.text.as_ref().map_or(0, |text| text.len());
    let contexts = contexts(run, step, ai, overhead)?;
    let requests = contexts.len() as u64;
    let tokens = Usage {
        input_tokens: contexts.iter().map(|bytes| ((bytes + overhead) / BYTES_PER_TOKEN) as u64).sum(),
        output_tokens: requests * REPLY_TOKENS,
        ..Usage::default()
    };
    let (model, price) = model(run, step, ai).unzip();
    let (Usage { input_tokens, output_tokens, .. }, cost_usd) =
        (tokens, price.flatten().map(|it| tokens.cost_at(it)));
    let usage = UsageTotal { requests, input_tokens, cached_tokens: 0, output_tokens, cost_usd };
    Ok(Some(Estimate { model, usage }))
}

/// The size of each request's context.
fn contexts(run: &Run, step: &Step, ai: &AiStep, overhead: usize) -> Result<Vec<usize>, String> {
    if !run.code_context || literal(&ai.ai.skip_code_context) == Some(true) {
        return Ok(vec![0]);
    }
    let subject = run.subject.get();
    if !step.role.is_about_change() {
        return Ok(vec![
            subject.change.files.iter().filter_map(|file| file.patch.text()).map(str::len).sum(),
        ]);
    }
    subject.unreadable.clone().map_or(Ok(()), Err)?;
    let sources = Sources {
        change: subject.change.clone(),
        from_fork: subject.from_fork,
        code: run.code.clone(),
        base: run.base.clone(),
        settings: ai.review.clone(),
        redact: Arc::new(str::to_owned),
        only: None,
    };
    let material = sources.prepare().map_err(|error| format!("`review.ignore`: {error}"))?;
    if subject.change.files.is_empty() || (step.role == visor_config::Role::Reviewer && !material.has_code())
    {
        return Ok(Vec::new());
    }
    let limit =
        literal(&ai.ai.max_input_tokens).unwrap_or(DEFAULT_MAX_INPUT_TOKENS) as usize * BYTES_PER_TOKEN;
    let room = parts::context_room(limit, overhead).filter(|_| ai.review.split).unwrap_or(usize::MAX);
    let guidance = material.guidance.size_in(room);
    let parts = parts::pack(material.pieces, room, guidance);
    let mut sizes: Vec<_> =
        parts.iter().map(|part| guidance + part.pieces.iter().map(Piece::size).sum::<usize>()).collect();
    if step.role != visor_config::Role::Reviewer && sizes.len() > 1 {
        sizes.push(sizes.len() * REPLY_TOKENS as usize * BYTES_PER_TOKEN);
    }
    Ok(sizes)
}

fn model(run: &Run, step: &Step, AiStep { ai, .. }: &AiStep) -> Option<(String, Option<Price>)> {
    let config = run.plan.config();
    let choice = Choice {
        provider: literal(&ai.provider).or(config.ai_provider.clone()),
        model: literal(&ai.model).or(config.ai_model.clone()),
        api_key: ai.api_key.clone(),
        fallback: ai.fallback.clone(),
        ..Choice::default()
    };
    let own = config.env.iter().chain(&step.env).map(|(name, value)| (name.clone(), run.env.expand(value)));
    let route = Route::resolve(&choice, &run.env.with(own)).ok()?;
    let model = route.model().unwrap_or("mock");
    Some((model.to_owned(), ai.price.or(config.prices.get(model).copied()).or(list_price(model))))
}

/// Liquid cannot be rendered before the run, so it counts as absent.
fn literal<T: Clone>(setting: &Option<Templated<T>>) -> Option<T> {
    match setting {
        Some(Templated::Value(value)) => Some(value.clone()),
        _ => None,
    }
}
