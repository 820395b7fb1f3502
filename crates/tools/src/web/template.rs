//! Fills in the texts of the configuration that may hold both `${VARIABLE}` and Liquid.

use indexmap::IndexMap;
use serde_json::Value;
use visor_engine::{Failure, Job, LogLevel};
use visor_expr::{Context, Data};
use visor_host::Environment;

use crate::json::strings_in;

/// Expands the environment variables in `text` and renders its Liquid. Neither evaluates the other's output.
pub async fn fill(job: &Job, key: &str, text: &str, context: &Context) -> Result<String, Failure> {
    let env = job.env();
    if !text.contains("{{") && !text.contains("{%") {
        return Ok(env.expand(text));
    }
    // A variable whose value could be mistaken for Liquid is passed to the template as data instead.
    let with_braces = || env.iter().filter(|(name, value)| value.contains('{') && text.contains(name));
    let lookups = env.with(with_braces().map(|(name, _)| (name, format!("{{{{ expanded['{name}'] }}}}"))));
    let values = Data::object(with_braces().map(|(name, value)| (name, Value::from(value).into())));
    job.render(key, &lookups.expand(text), &context.clone().with("expanded", values)).await
}

/// Returns a copy of `value` in which [`fill`] has been applied to every string.
pub async fn fill_json(job: &Job, key: &str, value: &Value, context: &Context) -> Result<Value, Failure> {
    let mut filled = value.clone();
    for text in strings_in(&mut filled) {
        *text = fill(job, key, text, context).await?;
    }
    Ok(filled)
}

pub async fn fill_headers(
    job: &Job,
    headers: &IndexMap<String, String>,
    context: &Context,
) -> Result<Vec<(String, String)>, Failure> {
    let mut filled = Vec::new();
    for (name, value) in headers {
        warn_if_left_empty(job, name, value);
        filled.push((name.clone(), fill(job, "headers", value, context).await?));
    }
    Ok(filled)
}

/// Warns if an unset variable leaves a header empty, or with only a scheme such as `Bearer`.
pub(crate) fn warn_if_left_empty(job: &Job, header: &str, written: &str) {
    let left = job.env().expand(written).trim().to_ascii_lowercase();
    let unset = Environment::references(written).find(|name| job.env().non_empty(name).is_none());
    if let (Some(variable), "" | "bearer" | "basic" | "token") = (unset, left.as_str()) {
        job.log(LogLevel::Warn, &format!("the header `{header}` has no value, as {variable} is not set"));
    }
}
