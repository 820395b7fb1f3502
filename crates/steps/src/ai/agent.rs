//! Prepares the `claude` or `codex` program for a step that is answered by one.

use std::path::Path;

use serde_json::{Value, json};
use visor_ai::{AgentModel, AgentProgram, ClaudeOptions, ModelPool};
use visor_config::{AiStep, McpEndpoint, McpServer, ServerKind, StepKind};
use visor_engine::{Failure, LogLevel, SkipReason, StepError};
use visor_host::{Environment, GIT_LOCATION_VARIABLES};

use super::settings::AiJob;

const DEFAULT_MAX_TURNS: u32 = 5;

/// Returns the program that answers the step, or `None` if Visor calls a model itself.
pub(super) fn program_for(ai: &AiJob) -> Option<AgentProgram> {
    if ai.choice.is_mock(ai.job.env()) {
        None
    } else if is_claude_step(ai) {
        Some(AgentProgram::Claude)
    } else {
        ai.choice.program(ai.job.env())
    }
}

fn is_claude_step(ai: &AiJob) -> bool {
    matches!(ai.job.step().kind, StepKind::ClaudeCode(_))
}

pub(super) async fn model(
    ai: &AiJob<'_>,
    program: AgentProgram,
    pool: ModelPool,
) -> Result<AgentModel, StepError> {
    let AiJob { job, choice, .. } = ai;
    if job.may_skip_without_key() && choice.api_key.is_none() && program.is_key_withheld(job.env()) {
        return Err(SkipReason::NoModelKey { remedy: visor_ai::NO_KEY_REMEDY }.into());
    }
    let (dir, env) = job.program_setting().await?;
    let mut env = env.without(|name| GIT_LOCATION_VARIABLES.contains(&name));
    // The key is passed on only if the step says which vendor it is for, or it could reach the wrong one.
    if let Some(key) = &choice.api_key
        && (is_claude_step(ai) || choice.provider.is_some())
    {
        job.redactor().add(key.expose());
        env = env.with([(program.key_variables()[0], key.expose())]);
    }
    // A `claude-code` step ignores the run's default model, which may be another vendor's.
    let model = if is_claude_step(ai) && ai.keys.ai.model.is_none() {
        None
    } else {
        choice.model_name(&env).map(str::to_owned)
    };
    let claude = claude_options(ai, program, &dir, &env)?;
    let cancel = job.cancellation().clone();
    Ok(AgentModel { program, model, dir, env, cancel, claude, settings: choice.agent.clone(), pool })
}

/// Converts the step's keys to the options of `claude`, and warns about tools that `program` cannot be given.
fn claude_options(
    ai: &AiJob,
    program: AgentProgram,
    dir: &Path,
    env: &Environment,
) -> Result<ClaudeOptions, Failure> {
    let (job, step) = (ai.job, ai.keys);
    let default_turns = if is_claude_step(ai) && step.ai.max_iterations.is_none() {
        DEFAULT_MAX_TURNS
    } else {
        ai.max_rounds.saturating_add(1)
    };
    let own = &step.claude_code;
    let has_no_tools = !ai.has_tools || step.ai.allowed_tools.as_ref().is_some_and(Vec::is_empty);
    let mut claude = ClaudeOptions {
        allowed_tools: if has_no_tools { Some(Vec::new()) } else { own.allowed_tools.clone() },
        max_turns: own.max_turns.unwrap_or(default_turns),
        system_prompt: own.system_prompt.as_deref().map(|text| job.redactor().redact(text)),
        subagent: own.subagent.clone(),
        ..ClaudeOptions::default()
    };
    let mut left_out = visors_own_tools(step);
    if claude.allowed_tools.as_ref().is_none_or(|tools| !tools.is_empty()) {
        for (name, server) in step.ai.mcp_servers.iter().chain(&own.mcp_servers) {
            match &server.kind {
                ServerKind::Endpoint(endpoint) if program == AgentProgram::Claude => {
                    if let Some(command) = missing_program(endpoint, dir, env) {
                        let advice = visor_tools::mcp::install_hint(command);
                        let problem =
                            format!("`{command}`, the program of `{name}`, was not found; {advice}");
                        return Err(job.invalid_key("mcpServers", &problem));
                    }
                    claude.mcp_servers.insert(name.clone(), server_entry(endpoint, env));
                    permit(&mut claude, name, server);
                }
                _ => left_out.push(format!("the server `{name}`")),
            }
        }
    }
    if !left_out.is_empty() {
        job.log(LogLevel::Warn, &format!("the program runs its own tools, without {}", left_out.join(", ")));
    }
    Ok(claude)
}

/// Returns the command of an MCP server if it cannot be found. `claude` would silently carry on without it.
fn missing_program<'a>(endpoint: &'a McpEndpoint, dir: &Path, env: &Environment) -> Option<&'a str> {
    let McpEndpoint::Stdio { command, env: own, working_directory, .. } = endpoint else { return None };
    let dir = dir.join(env.expand(working_directory.as_deref().unwrap_or_default()));
    let seen = env.with(own.get("PATH").map(|path| ("PATH", env.expand(path))));
    seen.find_program(env.expand(command), &dir).is_none().then_some(command)
}

/// Returns the step's settings that grant tools which only Visor can run, and not `claude` or `codex`.
fn visors_own_tools(step: &AiStep) -> Vec<String> {
    let keys = [
        ("ai.allowEdit", step.ai.allow_edit.is_some()),
        ("ai.allowBash", step.ai.allow_bash.is_some()),
        ("ai.allowedTools", step.ai.allowed_tools.as_ref().is_some_and(|tools| !tools.is_empty())),
        ("ai_custom_tools", !step.ai_custom_tools.is_empty() || step.ai_custom_tools_js.is_some()),
        ("ai_mcp_servers_js", step.ai_mcp_servers_js.is_some()),
    ];
    keys.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| format!("`{key}`")).collect()
}

fn server_entry(endpoint: &McpEndpoint, env: &Environment) -> Value {
    let expanded = |pairs: &indexmap::IndexMap<String, String>| -> Value {
        pairs.iter().map(|(name, value)| (name.clone(), env.expand(value))).collect()
    };
    match endpoint {
        McpEndpoint::Stdio { command, args, env, working_directory: None } => {
            json!({"command": command, "args": args, "env": expanded(env)})
        }
        // `claude` cannot set the directory of a server, so a shell changes to it first.
        McpEndpoint::Stdio { command, args, env, working_directory: Some(dir) } => {
            let start = ["-c", r#"cd -- "$0" && exec "$@""#, dir, command];
            let args: Vec<_> = start.into_iter().chain(args.iter().map(String::as_str)).collect();
            json!({"command": visor_host::SHELL, "args": args, "env": expanded(env)})
        }
        McpEndpoint::Remote { url, is_sse, headers, .. } => {
            json!({"type": if *is_sse { "sse" } else { "http" }, "url": env.expand(url), "headers": expanded(headers)})
        }
    }
}

/// Allows `claude` to use the tools of an MCP server, unless `allowedTools` already lists MCP tools.
fn permit(claude: &mut ClaudeOptions, name: &str, server: &McpServer) {
    let prefix = format!("mcp__{name}");
    let rule = |method: &String| format!("{prefix}__{method}");
    claude.denied_tools.extend(server.blocked_methods.iter().map(rule));
    if !claude.allowed_tools.iter().flatten().any(|tool| tool.starts_with("mcp__")) {
        match &server.allowed_methods {
            Some(methods) => claude.allowed_mcp_tools.extend(methods.iter().map(rule)),
            None => claude.allowed_mcp_tools.push(prefix.clone()),
        }
    }
}
