//! Removes from an untrusted configuration whatever could write to this machine or send its keys elsewhere.

use async_trait::async_trait;
use visor_config::{AiOptions, AiStep, Config, MemoryConfig, ScriptStep, StepKind};
use visor_engine::{Engine, Job, Place, Provider, Run, SkipReason, StepError, StepOutput};

/// The step types that could change something elsewhere, or run steps that have not been restricted.
const WITHHELD_TYPES: [&str; 7] = ["a2a", "git-checkout", "http", "http_client", "mcp", "utcp", "workflow"];
const ONLY_READS: &str = "a review by address only reads, so it runs no program and calls no service";

/// Leaves `run` able to review code, and nothing else.
pub(crate) fn restrict_config(run: &mut Run, engine: &mut Engine) {
    run.plan.edit_config(remove_unsafe_keys);
    run.programs = Place::Forbidden(ONLY_READS.to_owned());
    engine.register_for(&WITHHELD_TYPES, SkippedStep);
}

struct SkippedStep;

#[async_trait]
impl Provider for SkippedStep {
    async fn run(&self, _job: &Job) -> Result<StepOutput, StepError> {
        Err(SkipReason::Unavailable(ONLY_READS.to_owned()).into())
    }
}

fn remove_unsafe_keys(config: &mut Config) {
    // A variable such as ANTHROPIC_BASE_URL could redirect a model's requests, and with them the user's key.
    config.env.clear();
    config.tools.clear();
    config.workflows.clear();
    config.memory = MemoryConfig { namespace: config.memory.namespace.clone(), ..MemoryConfig::default() };
    for step in config.steps.values_mut() {
        step.env.clear();
        match &mut step.kind {
            StepKind::Ai(ai) => **ai = reading_only(ai),
            StepKind::Script(ScriptStep { content, namespace, .. }) => {
                let (content, namespace) = (content.clone(), namespace.clone());
                step.kind = StepKind::Script(ScriptStep { content, namespace, ..ScriptStep::default() });
            }
            _ => {}
        }
    }
}

/// Copies only the keys that are known to be harmless, so that a new key is left out until it is listed here.
fn reading_only(step: &AiStep) -> AiStep {
    let (step, ai) = (step.clone(), step.ai.clone());
    AiStep {
        prompt: step.prompt,
        ai_persona: step.ai_persona,
        reuse_ai_session: step.reuse_ai_session,
        session_mode: step.session_mode,
        review: step.review,
        ai: AiOptions {
            provider: ai.provider,
            model: ai.model,
            timeout: ai.timeout,
            max_tokens: ai.max_tokens,
            max_input_tokens: ai.max_input_tokens,
            max_iterations: ai.max_iterations,
            system_prompt: ai.system_prompt,
            prompt_type: ai.prompt_type,
            completion_prompt: ai.completion_prompt,
            skip_code_context: ai.skip_code_context,
            allowed_tools: ai.allowed_tools,
            disable_tools: ai.disable_tools,
            retry: ai.retry,
            ..AiOptions::default()
        },
        ..AiStep::default()
    }
}
