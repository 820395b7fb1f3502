//! The extra variables that conditions and routing snippets see, such as `output`, `issues` and the counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value, json};
use visor_config::{ISSUE_COUNTS, Step};
use visor_expr::{Context, Data};
use visor_findings::{Finding, Severity};

use super::outputs::{issues_json, output_of, visible_output};
use super::{LazyObject, data, lazy_object, memory, subject, variable_names};
use crate::journal::RecordedItems;
use crate::{Job, StepResult};

/// Returns the variables for `if` and `assume`.
pub(crate) fn before_step(job: &Job) -> Context {
    for_conditions(job).with("output", json!({"issues": []})).with("issues", json!([]))
}

/// Returns the variables for `guarantee`, `fail_if` and `failure_conditions`. Issue counts cover only
/// `result`, and `outputs` already includes it although it is not in the journal yet.
pub(crate) fn after_step(job: &Job, result: &StepResult, output: Data) -> Context {
    let mut job = job.clone();
    Arc::make_mut(&mut job.private_outputs).insert(result.name.clone(), visible_output(result));
    with_result(for_conditions(&job), result, output)
        .with("debug", result.extra.get("debug").cloned().unwrap_or_default())
        .with("metadata", metadata(&job, counts(result.issues())))
}

/// Returns those variables of [`after_step`] that can still be known when the run is over. Reading any other
/// variable sets `read_unknown`.
pub(crate) fn after_run(step: &Step, result: &StepResult, read_unknown: &Arc<AtomicBool>) -> Context {
    let known = with_step_fields(counts(result.issues()), step);
    let watched = |names: Vec<String>| {
        let (known, read_unknown) = (known.clone(), read_unknown.clone());
        let get = move |name: &str| {
            read_unknown.fetch_or(!known.contains_key(name), Ordering::Relaxed);
            known.get(name).cloned().map(data)
        };
        Arc::new(LazyObject(move || names.clone(), get))
    };
    let output = output_for_rules(result, result.output.as_deref());
    with_result(Context::new(watched(variable_names())), result, output)
        .with("metadata", Data::Object(watched(known.keys().cloned().collect())))
        .with("log", Data::function(|_| Ok(None)))
}

/// Returns the variables for `goto_js`, `run_js`, `when` and `with`.
pub(crate) fn for_routing(job: &Job, jumps: u32) -> Context {
    let context = job.context().with("loop", json!(jumps));
    let Some(record) = job.workflow.journal.latest(job.id.step) else { return context };
    let for_each = match &record.items {
        RecordedItems::Yielded(items) => Data::object([
            ("is_parent", data(true)),
            ("last_wave_size", data(items.len())),
            ("items", data(items.len())),
            ("last_items", record.visible.clone()),
        ]),
        RecordedItems::None | RecordedItems::Mapped(_) => data(Value::Null),
    };
    context
        .with("output", output_of(&record, None).unwrap_or_else(|| data(Value::Null)))
        .with("issues", issues_json(&record.result))
        .with("forEach", for_each)
        .with("error", data(record.result.outcome.failure().map(|it| json!({"message": it.message}))))
}

fn for_conditions(job: &Job) -> Context {
    job.context_with_secrets().with("memory", memory::read_only_object(job))
}

fn with_result(mut context: Context, result: &StepResult, output: Data) -> Context {
    for (name, count) in counts(result.issues()) {
        context = context.with(name, count);
    }
    context.with("output", output).with("issues", issues_json(result))
}

/// Returns the `output` that `fail_if` and `failure_conditions` see. It always has `issues` and `content`.
pub(crate) fn output_for_rules(result: &StepResult, output: Option<&Value>) -> Data {
    let mut fields = Map::new();
    fields.insert("issues".into(), issues_json(result));
    fields.insert("content".into(), result.content.as_str().into());
    match output {
        Some(Value::Object(own)) => fields.extend(own.clone()),
        Some(Value::Array(items)) => {
            let is_error =
                |error: &&Value| !matches!(error, Value::Null | Value::Bool(false)) && *error != "";
            if let Some(error) = items.iter().filter_map(|item| item.get("error")).find(is_error) {
                fields.insert("error".into(), error.clone());
            }
            fields.insert("items".into(), items.clone().into());
            fields.insert("length".into(), items.len().into());
        }
        Some(Value::String(text)) => {
            if let Some(Value::Object(own)) = crate::embedded_json(text) {
                fields.extend(own);
            }
            return Data::Hybrid { text: text.as_str().into(), json: Arc::new(fields.into()) };
        }
        Some(scalar @ (Value::Number(_) | Value::Bool(_))) => {
            return Data::Hybrid { text: scalar.to_string().into(), json: Arc::new(fields.into()) };
        }
        Some(Value::Null) | None => {}
    }
    data(fields)
}

/// Returns `totalIssues`, and the count for each severity, such as `errorIssues`.
fn counts<'a>(findings: impl Iterator<Item = &'a Finding>) -> Map<String, Value> {
    let severities: Vec<_> = findings.map(|finding| finding.severity).collect();
    let count_of = |severity: Severity| severities.iter().filter(|&&other| other == severity).count();
    let counts = [severities.len()].into_iter().chain(Severity::DESCENDING.map(count_of));
    ISSUE_COUNTS.into_iter().map(String::from).zip(counts.map(Value::from)).collect()
}

/// Counts the open findings of every other step. For a step that is not part of this run, those are the
/// findings that earlier runs left open.
pub(super) fn counts_so_far(job: &Job) -> Map<String, Value> {
    let results = job.workflow.journal.results();
    let others = results.iter().filter(|result| result.name != job.step().name);
    let mut absent = job.workflow.findings_of_absent_steps();
    // A step that has yet to run may resolve its earlier findings, so they are not counted.
    absent.retain(|open| {
        job.workflow.plan.steps().all(|it| open.finding.check_name.as_ref() != Some(&it.name))
    });
    counts(others.flat_map(|result| result.open_findings()).chain(absent.iter().map(|open| &open.finding)))
}

fn with_step_fields(mut fields: Map<String, Value>, step: &Step) -> Map<String, Value> {
    let texts = [("checkName", step.name.as_str()), ("schema", step.schema_name()), ("group", step.group())];
    fields.extend(texts.map(|(key, text)| (key.to_owned(), text.into())));
    fields
}

/// Returns the `metadata` variable: the issue `counts`, and facts about the step and the run.
pub(super) fn metadata(job: &Job, counts: Map<String, Value>) -> Data {
    let mut fields = with_step_fields(counts, job.step());
    fields.insert("event".into(), subject::event_name(job).into());
    fields.insert("timestamp".into(), subject::now().into());
    fields.insert("executionTime".into(), (job.shared().started.elapsed().as_millis() as u64).into());
    fields.insert("platform".into(), std::env::consts::OS.into());
    fields.insert("workingDirectory".into(), job.start_dir().to_string_lossy().into());
    let keys: Vec<_> = fields.keys().cloned().chain(["branch", "hasChanges"].map(String::from)).collect();
    let job = job.clone();
    // `branch` and `hasChanges` need the change to be loaded, so they are computed only when they are read.
    let get = move |key: &str| match key {
        "branch" => Some(data(subject::subject(&job).head.as_str())),
        "hasChanges" => Some(data(!job.run().subject.get().change.files.is_empty())),
        _ => fields.get(key).cloned().map(data),
    };
    lazy_object(move || keys.clone(), get)
}
