//! A step's `ai` settings, with their Liquid rendered and their defaults applied.

use std::time::Duration;

use serde::de::DeserializeOwned;
use visor_ai::{AnswerSchema, Choice};
use visor_config::{AiStep, SchemaDefinition, Templated};
use visor_engine::{Failure, Job};

use super::review;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const DEFAULT_MAX_ROUNDS: u32 = 100;

pub(super) struct Settings {
    pub choice: Choice,
    pub schema: Option<AnswerSchema>,
    pub timeout: Duration,
    /// Whether the user set it. Then it is for the whole step; the default is for each part of a review.
    pub is_timeout_asked: bool,
    pub max_rounds: u32,
    pub max_tokens: Option<u32>,
    pub max_input_tokens: Option<u32>,
    pub shows_subject: bool,
    pub has_tools: bool,
}

impl Settings {
    pub async fn of(job: &Job, step: &AiStep) -> Result<Self, Failure> {
        let (ai, configs) = (&step.ai, [job.config(), job.top_config()]);
        let first_given = |own: Option<String>, defaults: [&Option<String>; 2]| {
            own.into_iter()
                .chain(defaults.into_iter().flatten().cloned())
                .find(|name| !name.trim().is_empty())
        };
        let provider = value(job, "ai.provider", &ai.provider).await?;
        let model = value(job, "ai.model", &ai.model).await?;
        let choice = Choice {
            provider: first_given(provider, configs.map(|config| &config.ai_provider)),
            model: first_given(model, configs.map(|config| &config.ai_model)),
            api_key: ai.api_key.clone(),
            api: ai.api,
            retry: ai.retry.clone(),
            fallback: ai.fallback.clone(),
        };
        let own_timeout = value(job, "ai.timeout", &ai.timeout).await?;
        let own_timeout = own_timeout.filter(|&millis| millis > 0 && job.step().timeout.is_none());
        let limits = own_timeout.map(Duration::from_millis).into_iter().chain(job.asked_time_limit());
        let limit = limits.min();
        Ok(Self {
            choice,
            timeout: limit.unwrap_or(DEFAULT_TIMEOUT),
            is_timeout_asked: limit.is_some(),
            schema: schema(job).await?,
            max_rounds: value(job, "ai.max_iterations", &ai.max_iterations)
                .await?
                .unwrap_or(DEFAULT_MAX_ROUNDS),
            max_tokens: value(job, "ai.max_tokens", &ai.max_tokens).await?,
            max_input_tokens: value(job, "ai.max_input_tokens", &ai.max_input_tokens).await?,
            shows_subject: value(job, "ai.skip_code_context", &ai.skip_code_context).await? != Some(true),
            has_tools: value(job, "ai.disableTools", &ai.disable_tools).await? != Some(true),
        })
    }
}

pub(super) async fn value<T: DeserializeOwned + Clone>(
    job: &Job,
    key: &str,
    setting: &Option<Templated<T>>,
) -> Result<Option<T>, Failure> {
    match setting {
        None => Ok(None),
        Some(Templated::Value(value)) => Ok(Some(value.clone())),
        Some(Templated::Liquid(liquid)) => {
            let rendered = job.render(key, liquid, &job.context()).await?;
            Templated::parse(&rendered).map_err(|problem| job.broken(key, &problem))
        }
    }
}

/// The schema of the answer; `None` for free text.
async fn schema(job: &Job) -> Result<Option<AnswerSchema>, Failure> {
    let Some(schema) = job.step().schema.as_ref().filter(|schema| schema.name != "plain") else {
        return Ok(None);
    };
    let json = match &schema.definition {
        SchemaDefinition::None => return Ok(None),
        SchemaDefinition::Unavailable(problem) => return Err(job.broken("schema", problem)),
        SchemaDefinition::Json(json) => json.as_ref().clone(),
        SchemaDefinition::Liquid(liquid) => {
            let rendered = job.render("schema", liquid, &job.context()).await?;
            let not_json = |error| job.broken("schema", &format!("it does not render to JSON: {error}"));
            serde_json::from_str(&rendered).map_err(not_json)?
        }
    };
    let compiled = AnswerSchema::new(json)
        .map_err(|error| Failure::execution("ai/execution_error", error.to_string()))?;
    Ok(Some(if job.step().role == visor_config::Role::Reviewer {
        compiled.tidied_by(review::reply::tidy)
    } else {
        compiled
    }))
}
