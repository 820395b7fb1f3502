//! The one builder of what JavaScript and templates see. Each variable is computed when it is read.

mod afterwards;
mod chat;
mod memory;
mod outputs;
mod permissions;
mod subject;
mod verdict;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use visor_config::ISSUE_COUNTS;
use visor_expr::{Context, Data, Filter, Object};
use visor_host::Environment;

pub use self::afterwards::passes_conditions;
pub(crate) use self::memory::functions as memory_functions;
pub(crate) use self::outputs::{issue_list, visible_output, whole_results, yielded_output};

pub(crate) use self::subject::SubjectData;
pub(crate) use self::verdict::{after_step, before_step, for_routing, merged_output};
use crate::{Job, LogLevel};

const LOG_LIMIT: usize = 4 * 1024 * 1024;
/// Makes a flood of short lines reach the limit too.
const LOG_LINE_COST: usize = 100;

/// The variables that every snippet and template of `job` has.
pub(crate) fn for_job(job: &Job) -> Context {
    let run = &job.session.shared.run;
    let for_filters = job.clone();
    let built_in = Context::new(Arc::new(Variables(job.clone())));
    (run.variables.iter().fold(built_in, |context, (name, value)| context.with(name, value.clone())))
        .with_files(run.files.clone(), &run.dir)
        .with_filters(Arc::new(move |name| filter(&for_filters, name)))
}

fn filter(job: &Job, name: &str) -> Option<Filter> {
    memory::filter(job, name).or_else(|| permissions::filter(job, name)).or_else(|| chat::filter(job, name))
}

pub(crate) fn environment(env: &Environment) -> Data {
    Data::Object(Arc::new(Env(env.clone())))
}

struct Env(Environment);

impl Object for Env {
    fn keys(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.to_owned()).collect()
    }

    fn get(&self, name: &str) -> Option<Data> {
        self.0.get(name).map(|value| Value::from(value).into())
    }
}

struct Variables(Job);

const OWN_NAMES: [&str; 20] = [
    "outputs",
    "outputs_raw",
    "outputs_history",
    "outputs_history_stage",
    "dependencies",
    "dependencyCount",
    "memory",
    "env",
    "inputs",
    "args",
    "log",
    "console",
    "checkName",
    "group",
    "schema",
    "step",
    "attempt",
    "conversation",
    "metadata",
    "debug",
];

fn variable_names() -> Vec<String> {
    let names = OWN_NAMES.into_iter().chain(subject::NAMES).chain(permissions::NAMES).chain(ISSUE_COUNTS);
    names.map(str::to_owned).collect()
}

impl Object for Variables {
    fn keys(&self) -> Vec<String> {
        variable_names()
    }

    fn get(&self, name: &str) -> Option<Data> {
        let job = &self.0;
        let step = job.step();
        let json = |value: Value| Some(Data::from(value));
        match name {
            "outputs" => Some(outputs::latest(job)),
            "outputs_raw" => Some(outputs::raw(job)),
            "outputs_history" | "outputs_history_stage" => Some(outputs::history(job)),
            "dependencies" => Some(outputs::dependencies(job)),
            "dependencyCount" => json(step.dependencies().count().into()),
            "memory" => Some(memory::functions(job, None)),
            "env" => Some(environment(&job.env().filtered())),
            "inputs" => Some(job.session.inputs.clone().into()),
            "args" => Some(job.invocation.args.clone().map_or_else(|| json!({}).into(), Data::from)),
            "log" => Some(logger(job, LogLevel::Info)),
            "console" => Some(console(job)),
            "checkName" => json(step.name.as_str().into()),
            "group" => json(step.group().into()),
            "schema" => json(step.schema_name().into()),
            "step" => json(json!({"id": step.name, "tags": step.tags, "group": step.group})),
            "attempt" => json(job.attempt().into()),
            "conversation" => {
                json(job.trigger().message.as_ref().map_or(Value::Null, |text| conversation(text)))
            }
            "metadata" => Some(verdict::metadata(job, verdict::counts_so_far(job))),
            "debug" => json(Value::Null),
            _ if ISSUE_COUNTS.contains(&name) => verdict::counts_so_far(job).remove(name).map(Data::from),
            _ => permissions::helper(job, name).or_else(|| subject::variable(job, name)),
        }
    }
}

fn conversation(text: &str) -> Value {
    let message = json!({"role": "user", "text": text});
    json!({"transport": "cli", "current": message, "messages": [message]})
}

fn logger(job: &Job, level: LogLevel) -> Data {
    let job = job.clone();
    Data::function(move |arguments| {
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let text = arguments.iter().map(word).collect::<Vec<_>>().join(" ");
        if job.logged.fetch_add(text.len() + LOG_LINE_COST, Ordering::Relaxed) > LOG_LIMIT {
            return Err("log() has reached its limit of 4 MB for one run of a step".to_owned());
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

/// An object whose members `get` computes when they are read.
fn lazy_object(
    keys: impl Fn() -> Vec<String> + Send + Sync + 'static,
    get: impl Fn(&str) -> Option<Data> + Send + Sync + 'static,
) -> Data {
    struct Lazy<K, G>(K, G);
    impl<K: Fn() -> Vec<String> + Send + Sync, G: Fn(&str) -> Option<Data> + Send + Sync> Object for Lazy<K, G> {
        fn keys(&self) -> Vec<String> {
            self.0()
        }

        fn get(&self, key: &str) -> Option<Data> {
            self.1(key)
        }
    }
    Data::Object(Arc::new(Lazy(keys, get)))
}

/// A list whose items `get` computes when they are read.
fn lazy_list(length: usize, get: impl Fn(usize) -> Option<Data> + Send + Sync + 'static) -> Data {
    struct Lazy<G>(usize, G);
    impl<G: Fn(usize) -> Option<Data> + Send + Sync> visor_expr::List for Lazy<G> {
        fn len(&self) -> usize {
            self.0
        }

        fn get(&self, index: usize) -> Option<Data> {
            (index < self.0).then(|| self.1(index))?
        }
    }
    Data::List(Arc::new(Lazy(length, get)))
}
