//! The variables that read the journal: `outputs`, `outputs_raw`, `outputs_history` and `dependencies`.

use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use visor_expr::{Data, List};

use super::{data, lazy_object};
use crate::graph::StepId;
use crate::journal::{JournalRecord, RecordedItems};
use crate::{Job, StepOutput, StepResult};

/// Returns what dependents see of a result: its output or, if it has none, its issues and content.
pub(crate) fn visible_output(result: &StepResult) -> Data {
    match &result.output {
        Some(output) => output.clone().into(),
        None => without_output(issues_json(result), &result.content),
    }
}

/// Returns the output of a step or workflow called directly, as by `on_init`, or else its issues and content.
pub(crate) fn yielded_output(StepOutput { output, findings, content, .. }: StepOutput) -> Data {
    output.map_or_else(|| without_output(json!(findings), &content.unwrap_or_default()), data)
}

fn without_output(issues: Value, content: &str) -> Data {
    data(if content.is_empty() {
        json!({"issues": issues})
    } else {
        json!({"issues": issues, "content": content})
    })
}

pub(crate) fn issues_json(result: &StepResult) -> Value {
    json!(result.issues().collect::<Vec<_>>())
}

fn record_of(job: &Job, name: &str) -> Option<Arc<JournalRecord>> {
    job.workflow.journal.latest(job.config().steps.get_index_of(name)?)
}

fn names_where(job: &Job, keep: impl Fn(&JournalRecord) -> bool) -> Vec<String> {
    let names = job.config().steps.keys();
    names.filter(|name| record_of(job, name).is_some_and(|record| keep(&record))).cloned().collect()
}

/// Returns an object whose keys and members are computed from `job` when they are read.
fn job_object(job: &Job, keys: fn(&Job) -> Vec<String>, get: fn(&Job, &str) -> Option<Data>) -> Data {
    let (for_keys, job) = (job.clone(), job.clone());
    lazy_object(move || keys(&for_keys), move |name| get(&job, name))
}

/// Returns `outputs`, which has each step's latest output. A job for one item of a list sees that item in
/// place of the whole list.
pub(super) fn latest(job: &Job) -> Data {
    let keys = |job: &Job| {
        let mut names = names_where(job, |_| true);
        names.retain(|name| !job.private_outputs.contains_key(name));
        names.into_iter().chain(job.private_outputs.keys().cloned()).collect()
    };
    job_object(job, keys, latest_output)
}

fn latest_output(job: &Job, name: &str) -> Option<Data> {
    if let Some(private) = job.private_outputs.get(name) {
        return Some(private.clone());
    }
    match record_of(job, name) {
        Some(record) => output_of(&record, job.item()),
        None if name == "history" => Some(history(job)),
        None => {
            let (step, inner) = name.split_once('.')?;
            record_of(job, step)?.inner_outputs.get(inner).cloned()
        }
    }
}

pub(super) fn output_of(record: &Arc<JournalRecord>, item: Option<usize>) -> Option<Data> {
    match (&record.items, item) {
        (RecordedItems::Yielded(items), Some(index)) => items.get(index).cloned(),
        (RecordedItems::Mapped(items), Some(index)) => items.get(index).map(|item| visible_output(item)),
        (RecordedItems::Mapped(_), None) => Some(mapped_step_output(record.clone())),
        _ => Some(record.visible.clone()),
    }
}

/// Returns the output of a step that ran once per item, as a step that runs only once sees it.
fn mapped_step_output(record: Arc<JournalRecord>) -> Data {
    const KEYS: [&str; 5] = ["issues", "isForEach", "forEachItems", "forEachItemResults", "content"];
    let get = move |key: &str| match (key, &record.items) {
        ("issues", _) => Some(data(issues_json(&record.result))),
        ("isForEach", _) => Some(data(true)),
        ("forEachItems", _) => Some(record.visible.clone()),
        ("forEachItemResults", RecordedItems::Mapped(items)) => Some(Data::list(items.iter().map(|item| {
            data(json!({"issues": issues_json(item), "output": item.output, "content": item.content}))
        }))),
        ("content", _) => Some(data(record.result.content.as_str())),
        _ => None,
    };
    lazy_object(|| KEYS.map(String::from).into(), get)
}

impl Job {
    /// Returns an object with each finished step's `issues`, `output` and `content`, by step name. The fields
    /// of the output can be read directly too.
    pub fn results(&self) -> Data {
        job_object(self, |job| names_where(job, |_| true), whole_result)
    }
}

fn whole_result(job: &Job, name: &str) -> Option<Data> {
    let visible = latest_output(job, name)?;
    let Some(record) = record_of(job, name) else { return Some(visible) };
    let result = match (&record.items, job.item()) {
        (RecordedItems::Mapped(items), Some(index)) => items.get(index)?.clone(),
        _ => record.result.clone(),
    };
    let is_list_item = matches!(record.items, RecordedItems::Yielded(_)) && job.item().is_some();
    let get = move |key: &str| match key {
        "issues" => Some(data(issues_json(&result))),
        "output" if is_list_item => Some(visible.clone()),
        "output" => result.output.clone().map(Data::from),
        "content" => member(&visible, key).or_else(|| Some(data(result.content.as_str()))),
        _ => member(&visible, key),
    };
    Some(lazy_object(|| ["issues", "output", "content"].map(String::from).into(), get))
}

fn member(object: &Data, key: &str) -> Option<Data> {
    match object {
        Data::Json(json) => json.get(key).cloned().map(data),
        Data::Object(object) => object.get(key),
        _ => None,
    }
}

/// Returns `outputs_raw`, which has the whole list of each `forEach` step.
pub(super) fn raw(job: &Job) -> Data {
    let keys = |job: &Job| names_where(job, |record| matches!(record.items, RecordedItems::Yielded(_)));
    job_object(job, keys, |job, name| {
        let record = record_of(job, name)?;
        match (&record.items, job.item()) {
            _ if !job.config().steps[name].for_each => None,
            (RecordedItems::None, _) => None,
            (RecordedItems::Mapped(_), Some(_)) => output_of(&record, job.item()),
            _ => Some(record.visible.clone()),
        }
    })
}

/// Returns `outputs_history`, which has every output of each step, oldest first.
pub(super) fn history(job: &Job) -> Data {
    let keys = |job: &Job| job.config().steps.keys().cloned().collect();
    job_object(job, keys, |job, name| {
        let step = job.config().steps.get_index_of(name)?;
        let range = job.workflow.journal.history_range(step);
        Some(Data::List(Arc::new(OutputHistory { job: job.clone(), step, range })))
    })
}

/// One step's earlier outputs, each of which is fetched from the journal when it is read.
struct OutputHistory {
    job: Job,
    step: StepId,
    range: Range<usize>,
}

impl List for OutputHistory {
    fn len(&self) -> usize {
        self.range.len()
    }

    fn get(&self, index: usize) -> Option<Data> {
        self.job.workflow.journal.history_item(self.step, self.range.clone().nth(index)?)
    }
}

/// Returns `dependencies`, which has the issues of each step in `depends_on`.
pub(super) fn dependencies(job: &Job) -> Data {
    Data::object(job.step().dependencies().filter_map(|name| {
        let result = &record_of(job, name)?.result;
        Some((name, data(json!({"issueCount": result.issues().count(), "issues": issues_json(result)}))))
    }))
}
