//! Evaluates `on_init` and the routing blocks. The scheduler decides what follows from the latter.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};
use visor_config::{Event, Route, RunEntry, RunTarget};
use visor_expr::{Context, Data};

use super::conditions::{holds, steer};
use super::invoke;
use crate::graph::StepId;
use crate::scheduler::{Hook, Routes};
use crate::{Failure, Job, LogLevel, StepError, StepOutput, context};

const MOST_ON_INIT_ENTRIES: usize = 50;

/// Runs the step's `on_init` entries in order, and returns their outputs by name.
pub(super) async fn on_init(job: &Job) -> Result<Arc<IndexMap<String, Data>>, Failure> {
    let Some(on_init) = &job.step().on_init else { return Ok(Arc::default()) };
    let entries = match &on_init.run_js {
        Some(code) => {
            let value = job.eval("on_init.run_js", code, &job.context()).await?.unwrap_or_default();
            RunEntry::list_from(&value).map_err(|problem| job.broken("on_init.run_js", &problem))?
        }
        None => on_init.run.clone(),
    };
    if entries.len() > MOST_ON_INIT_ENTRIES {
        let problem = format!("{} entries are more than the limit of {MOST_ON_INIT_ENTRIES}", entries.len());
        return Err(job.broken("on_init", &problem));
    }
    let mut job = job.clone();
    for entry in &entries {
        let args = arguments(&job, entry, &job.context()).await?;
        let output = call(&job, "on_init", &entry.target, args).await?;
        Arc::make_mut(&mut job.private_outputs).insert(entry.output_name().to_owned(), output);
    }
    Ok(job.private_outputs)
}

async fn arguments(job: &Job, entry: &RunEntry, context: &Context) -> Result<Map<String, Value>, Failure> {
    let mut args = entry.with.clone();
    for value in args.values_mut() {
        if let Value::String(text) = value {
            *text = job.render("with", text, context).await?;
        }
    }
    Ok(args)
}

/// Runs a step's provider, a tool or a workflow on the spot, outside the scheduler.
async fn call(job: &Job, key: &str, target: &RunTarget, args: Map<String, Value>) -> Result<Data, Failure> {
    let unknown = |kind: &str| job.broken(key, &format!("there is no {kind} named `{}`", target.name()));
    let output_of = |called: Result<StepOutput, StepError>| {
        job.charge_for(&called);
        called.map(context::yielded_output)
    };
    let called = match target {
        RunTarget::Step(name) => {
            let step = job.config().steps.get_index_of(name).ok_or_else(|| unknown("step"))?;
            output_of(invoke::provider(&job.for_step(step, args)).await)
        }
        RunTarget::Tool(name) => {
            let host = job.session.shared.engine.tools.as_ref().ok_or_else(|| unknown("tool"))?;
            host.call(name, args, job).await.map(Data::from)
        }
        RunTarget::Workflow(id) => {
            let workflow = job.top_config().workflows.get(id).ok_or_else(|| unknown("workflow"))?;
            output_of(job.run_workflow(workflow, args).await)
        }
    };
    called.map_err(|error| {
        let problem = match error {
            StepError::Failed { failure, .. } => format!("`{}` failed: {}", target.name(), failure.message),
            StepError::Skipped(reason) => format!("`{}` cannot run: {reason}", target.name()),
        };
        job.broken(key, &problem)
    })
}

/// What `hook` of the job's step asks for.
pub(crate) async fn route(job: &Job, hook: Hook, jumps: u32) -> Routes {
    let step = job.step();
    let block = match hook {
        Hook::Success => &step.on_success,
        Hook::Fail => &step.on_fail,
        Hook::FinishRun | Hook::FinishJump => &step.on_finish,
    };
    let Some(block) = block else { return Routes::default() };
    let context = context::for_routing(job, jumps);
    let evaluation = async {
        let run =
            if hook == Hook::FinishJump { Vec::new() } else { run_targets(job, block, &context).await? };
        let jump = if hook == Hook::FinishRun { None } else { jump_target(job, block, &context).await? };
        Ok(Routes { run, jump, failure: None })
    };
    let routes = invoke::until_cancelled(job, evaluation).await.unwrap_or_else(|| Ok(Routes::default()));
    routes.unwrap_or_else(|failure| Routes { failure: Some(failure), ..Routes::default() })
}

async fn run_targets(
    job: &Job,
    block: &Route,
    context: &Context,
) -> Result<Vec<(StepId, Option<Arc<Value>>)>, Failure> {
    let mut entries = block.run.clone();
    if let Some(code) = &block.run_js
        && let Ok(evaluated) = steer(job, "run_js", code, context).await?
    {
        let listed = match evaluated.value.unwrap_or_default() {
            Value::Array(listed) => listed,
            single => vec![single],
        };
        for value in listed {
            match RunEntry::list_from(&value) {
                Ok(entry) => entries.extend(entry),
                Err(problem) => {
                    job.log(LogLevel::Warn, &format!("`run_js` gave {value}, which is ignored: {problem}"))
                }
            }
        }
    }
    let mut targets = Vec::new();
    for entry in &entries {
        let args = arguments(job, entry, context).await?;
        let RunTarget::Step(name) = &entry.target else {
            call(job, "run", &entry.target, args).await?;
            continue;
        };
        let args = (!args.is_empty()).then(|| Arc::new(args.into()));
        targets.extend(find(job, name).map(|step| (step, args)).filter(|target| !targets.contains(target)));
    }
    Ok(targets)
}

async fn jump_target(
    job: &Job,
    block: &Route,
    context: &Context,
) -> Result<Option<(StepId, Option<Event>)>, Failure> {
    let to = |name: Option<&str>, event| Some((find(job, name?)?, event));
    for rule in &block.transitions {
        if holds(job, "when", &rule.when, context).await? {
            return Ok(to(rule.to.as_deref(), rule.goto_event.or(block.goto_event)));
        }
    }
    let computed = match &block.goto_js {
        Some(code) => steer(job, "goto_js", code, context).await?.ok().and_then(|evaluated| evaluated.value),
        None => None,
    };
    let computed = computed.as_ref().and_then(Value::as_str).filter(|name| !name.is_empty());
    Ok(to(computed.or(block.goto.as_deref()), block.goto_event))
}

fn find(job: &Job, name: &str) -> Option<StepId> {
    let step = job.config().steps.get_index_of(name);
    if step.is_none() {
        job.log(LogLevel::Warn, &format!("the route to `{name}` is ignored, as there is no such step"));
    }
    step
}
