//! The `memory` object of snippets, and the `memory_*` filters of templates.

use std::sync::Arc;

use serde_json::Value;
use visor_expr::{Data, Filter};

use super::lazy_object;
use crate::{Job, Memory, MemoryError};

/// The methods of the `memory` object. The first four only read.
const METHODS: [&str; 9] = ["get", "has", "list", "getAll", "set", "append", "increment", "delete", "clear"];

impl Job {
    /// Returns a `memory` variable whose methods use `namespace` when a call names none.
    pub fn memory_in(&self, namespace: Option<String>) -> Data {
        object(self, &METHODS, namespace)
    }
}

/// Returns the `memory` object without the methods that change it.
pub(super) fn read_only_object(job: &Job) -> Data {
    object(job, &METHODS[..4], None)
}

fn object(job: &Job, methods: &'static [&'static str], namespace: Option<String>) -> Data {
    let job = job.clone();
    let get = move |name: &str| {
        let method = *methods.iter().find(|known| **known == name)?;
        let (job, namespace) = (job.clone(), namespace.clone());
        Some(Data::function(move |arguments| {
            call(job.memory(), method, arguments, namespace.as_deref()).map_err(|error| error.to_string())
        }))
    };
    lazy_object(|| methods.iter().map(ToString::to_string).collect(), get)
}

fn call(
    memory: &Memory,
    method: &'static str,
    arguments: &[Value],
    default: Option<&str>,
) -> Result<Option<Value>, MemoryError> {
    let namespace = |position: usize| arguments.get(position).and_then(Value::as_str).or(default);
    let key = || match arguments.first() {
        Some(Value::String(key)) => Ok(key.clone()),
        Some(Value::Number(key)) => Ok(key.to_string()),
        _ => Err(MemoryError::MissingKey { method }),
    };
    let value = || arguments.get(1).cloned().unwrap_or_default();
    Ok(match method {
        "get" => memory.get(&key()?, namespace(1)),
        "has" => Some(memory.has(&key()?, namespace(1)).into()),
        "list" => Some(memory.keys(namespace(0)).into()),
        "getAll" => Some(memory.all(namespace(0)).into()),
        "set" => {
            memory.set(&key()?, value(), namespace(2));
            Some(value())
        }
        "append" => {
            memory.append(&key()?, value(), namespace(2));
            memory.get(&key()?, namespace(2))
        }
        "increment" => Some(memory.increment(&key()?, &value(), namespace(2))?),
        "delete" => Some(memory.delete(&key()?, namespace(1)).into()),
        _ => {
            memory.clear(namespace(0));
            None
        }
    })
}

pub(super) fn filter(job: &Job, name: &str) -> Option<Filter> {
    let asked = name.strip_prefix("memory_")?;
    let method = ["get", "has", "list"].into_iter().find(|method| *method == asked)?;
    let job = job.clone();
    Some(Arc::new(move |input, arguments, _| {
        let arguments: Vec<_> = [input].into_iter().chain(arguments).cloned().collect();
        // Templates are lenient, so a call without a key renders as nothing instead of failing.
        Ok(call(job.memory(), method, &arguments, None).ok().flatten().unwrap_or_default())
    }))
}
