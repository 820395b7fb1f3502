//! What conditions and routing snippets see beyond the common variables.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use visor_config::ISSUE_COUNTS;
use visor_expr::{Context, Data};
use visor_findings::{Finding, Severity};

use super::outputs::{issue_list, output_of, visible_output};
use super::{lazy_object, subject};
use crate::journal::Items;
use crate::{Job, StepResult};

pub(super) fn counts<'a>(findings: impl Iterator<Item = &'a Finding>) -> Map<String, Value> {
    let severities: Vec<_> = findings.map(|finding| finding.severity).collect();
    let of = |severity: Severity| severities.iter().filter(|&&other| other == severity).count();
    let counts = [severities.len()].into_iter().chain(Severity::DESCENDING.map(of));
    ISSUE_COUNTS.into_iter().map(String::from).zip(counts.map(Value::from)).collect()
}

/// The open findings of every other step: of this run where the step has ended, and else of earlier runs.
pub(super) fn counts_so_far(job: &Job) -> Map<String, Value> {
    let results = job.session.journal.results();
    let others = results.iter().filter(|result| result.name != job.step().name);
    let mut absent = job.session.findings_of_absent_steps();
    // A step that is still to run may yet end its earlier findings.
    absent.retain(|open| {
        job.session.plan.steps().all(|step| open.finding.check_name.as_ref() != Some(&step.name))
    });
    counts(others.flat_map(|result| result.open_findings()).chain(absent.iter().map(|open| &open.finding)))
}

pub(super) fn metadata(job: &Job, mut fields: Map<String, Value>) -> Data {
    let step = job.step();
    let known = json!({
        "checkName": step.name,
        "schema": step.schema_name(),
        "group": step.group(),
        "event": subject::event_name(job),
        "timestamp": subject::now(),
        "executionTime": job.session.shared.started.elapsed().as_millis() as u64,
        "platform": std::env::consts::OS,
        "workingDirectory": job.session.shared.run.programs.start_dir.to_string_lossy(),
    });
    fields.extend(known.as_object().cloned().unwrap_or_default());
    let keys: Vec<_> = fields.keys().cloned().chain(["branch", "hasChanges"].map(String::from)).collect();
    let job = job.clone();
    lazy_object(
        move || keys.clone(),
        move |key| match key {
            "branch" => subject::variable(&job, key),
            "hasChanges" => {
                Some(Value::from(!job.session.shared.run.subject.get().change.files.is_empty()).into())
            }
            _ => fields.get(key).cloned().map(Data::from),
        },
    )
}

fn for_conditions(job: &Job) -> Context {
    job.context_with_secrets().with("memory", super::memory::read_only(job))
}

/// For `if` and `assume`.
pub(crate) fn before_step(job: &Job) -> Context {
    for_conditions(job).with("output", json!({"issues": []})).with("issues", json!([]))
}

/// For `guarantee`, `fail_if` and `failure_conditions`, where counts and `outputs` include `result`.
pub(crate) fn after_step(job: &Job, result: &StepResult, output: Data) -> Context {
    let mut job = job.clone();
    let own_name = result.name.clone();
    Arc::make_mut(&mut job.private_outputs).insert(own_name, visible_output(result));
    let counts = counts(result.issues());
    let context = for_conditions(&job)
        .with("output", output)
        .with("issues", issue_list(result))
        .with("debug", result.extra.get("debug").cloned().unwrap_or_default())
        .with("metadata", metadata(&job, counts.clone()));
    counts.into_iter().fold(context, |context, (name, count)| context.with(name, count))
}

/// The `output` of `fail_if`: always something with `issues`, whatever the step yielded.
pub(crate) fn merged_output(result: &StepResult, output: Option<&Value>) -> Data {
    let mut fields = Map::new();
    fields.insert("issues".into(), issue_list(result).to_json());
    fields.insert("content".into(), result.content.as_str().into());
    match output {
        Some(Value::Object(own)) => fields.extend(own.clone()),
        Some(Value::Array(items)) => {
            let is_error =
                |error: &&Value| !matches!(error, Value::Null | Value::Bool(false)) && *error != "";
            fields.extend(
                items
                    .iter()
                    .filter_map(|item| item.get("error"))
                    .find(is_error)
                    .map(|e| ("error".into(), e.clone())),
            );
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
    Value::Object(fields).into()
}

/// For `goto_js`, `run_js`, `when` and `with`.
pub(crate) fn for_routing(job: &Job, jumps: u32) -> Context {
    let context = job.context().with("loop", json!(jumps));
    let Some(entry) = job.session.journal.latest(job.id.step) else { return context };
    let for_each = match &entry.items {
        Items::Yielded(items) => Data::object([
            ("is_parent", json!(true).into()),
            ("last_wave_size", json!(items.len()).into()),
            ("items", json!(items.len()).into()),
            ("last_items", entry.visible.clone()),
        ]),
        Items::None | Items::Mapped(_) => Value::Null.into(),
    };
    let output = output_of(&entry, None).unwrap_or_else(|| Value::Null.into());
    let error = entry.result.outcome.failure().map(|failure| json!({"message": failure.message}));
    context
        .with("output", output)
        .with("issues", issue_list(&entry.result))
        .with("forEach", for_each)
        .with("error", error.unwrap_or_default())
}
