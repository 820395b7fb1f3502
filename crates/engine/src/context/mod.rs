//! Builds the variables that JavaScript and templates see. Each variable is computed only when it is read.

mod chat;
mod conditions;
mod memory;
mod outputs;
mod permissions;
mod subject;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use visor_config::ISSUE_COUNTS;
use visor_expr::{Context, Data, Filter, Object};
use visor_host::Environment;

pub(crate) use self::conditions::{after_run, after_step, before_step, for_routing, output_for_rules};
pub(crate) use self::outputs::{issues_json, visible_output, yielded_output};
pub(crate) use self::subject::FileVariables;
use crate::{Job, LogLevel};

/// The number of bytes that the snippets of one job may log.
const LOG_LIMIT: usize = 4 * 1024 * 1024;
/// Each logged line counts as this many extra bytes, so that a flood of short lines reaches the limit too.
const LOG_LINE_COST: usize = 100;

/// A variable's name, and the function that computes its value for a job.
type Variable = (&'static str, fn(&Job) -> Data);

const VARIABLES: &[Variable] = &[
    ("outputs", outputs::latest),
    ("outputs_raw", outputs::raw),
    ("outputs_history", outputs::history),
    ("outputs_history_stage", outputs::history),
    ("dependencies", outputs::dependencies),
    ("dependencyCount", |job| data(job.step().dependencies().count())),
    ("memory", |job| job.memory_in(None)),
    ("env", |job| environment(&job.env().filtered())),
    ("inputs", |job| job.workflow.inputs.clone().into()),
    ("args", |job| job.params.args.clone().map_or_else(|| data(json!({})), Data::from)),
    ("log", |job| logger(job, LogLevel::Info)),
    ("console", console),
    ("checkName", |job| data(job.step().name.as_str())),
    ("group", |job| data(job.step().group())),
    ("schema", |job| data(job.step().schema_name())),
    ("step", |job| data(json!({"id": job.step().name, "tags": job.step().tags, "group": job.step().group}))),
    ("attempt", |job| data(job.attempt())),
    ("conversation", |job| data(job.trigger().message.as_deref().map(conversation))),
    ("metadata", |job| conditions::metadata(job, conditions::counts_so_far(job))),
    ("debug", |_| data(Value::Null)),
];

impl Job {
    /// Returns the variables of templates and snippets. Their `env` has no credentials.
    pub fn context(&self) -> Context {
        let (for_variables, for_filters) = (self.clone(), self.clone());
        let variables = LazyObject(variable_names, move |name: &str| variable(&for_variables, name));
        let mut context = Context::new(Arc::new(variables))
            .with_files(self.run().files.clone(), &self.run().dir)
            .with_filters(Arc::new(move |name| filter(&for_filters, name)));
        for (name, value) in &self.run().options.variables {
            context = context.with(name, value.clone());
        }
        context
    }

    /// Like [`Job::context`], but `env` has every environment variable, including credentials.
    pub fn context_with_secrets(&self) -> Context {
        self.context().with("env", environment(self.env()))
    }
}

fn variable_names() -> Vec<String> {
    let names = VARIABLES.iter().chain(subject::VARIABLES).map(|(name, _)| *name);
    names.chain(permissions::HELPERS.map(|(name, ..)| name)).chain(ISSUE_COUNTS).map(String::from).collect()
}

fn variable(job: &Job, name: &str) -> Option<Data> {
    match VARIABLES.iter().chain(subject::VARIABLES).find(|(known, _)| *known == name) {
        Some((_, compute)) => Some(compute(job)),
        None if ISSUE_COUNTS.contains(&name) => conditions::counts_so_far(job).remove(name).map(data),
        None => permissions::helper(job, name),
    }
}

fn filter(job: &Job, name: &str) -> Option<Filter> {
    memory::filter(job, name).or_else(|| permissions::filter(job, name)).or_else(|| chat::filter(job, name))
}

fn environment(env: &Environment) -> Data {
    let (for_keys, env) = (env.clone(), env.clone());
    let keys = move || for_keys.iter().map(|(name, _)| name.to_owned()).collect();
    lazy_object(keys, move |name| env.get(name).map(data))
}

fn conversation(text: &str) -> Value {
    let message = json!({"role": "user", "text": text});
    json!({"transport": "cli", "current": message, "messages": [message]})
}

fn logger(job: &Job, level: LogLevel) -> Data {
    let job = job.clone();
    Data::function(move |arguments| {
        let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let text = arguments.iter().map(as_text).collect::<Vec<_>>().join(" ");
        if job.signals.bytes_logged.fetch_add(text.len() + LOG_LINE_COST, Ordering::Relaxed) > LOG_LIMIT {
            return Err("log() has reached its limit of 4 MB for one run of a step".into());
        }
        job.log(level, &text);
        Ok(None)
    })
}

fn console(job: &Job) -> Data {
    use LogLevel::{Debug, Error, Info, Warn};
    let levels = [("log", Info), ("info", Info), ("debug", Debug), ("warn", Warn), ("error", Error)];
    Data::object(levels.map(|(name, level)| (name, logger(job, level))))
}

fn data(value: impl Into<Value>) -> Data {
    value.into().into()
}

/// An object made of two functions: one lists its keys, and the other computes a member when it is read.
struct LazyObject<K, G>(K, G);

impl<K: Fn() -> Vec<String> + Send + Sync, G: Fn(&str) -> Option<Data> + Send + Sync> Object
    for LazyObject<K, G>
{
    fn keys(&self) -> Vec<String> {
        self.0()
    }

    fn get(&self, key: &str) -> Option<Data> {
        self.1(key)
    }
}

fn lazy_object(
    keys: impl Fn() -> Vec<String> + Send + Sync + 'static,
    get: impl Fn(&str) -> Option<Data> + Send + Sync + 'static,
) -> Data {
    Data::Object(Arc::new(LazyObject(keys, get)))
}
