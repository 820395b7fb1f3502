//! Filters that select or group a list's items by a property or an expression.

use indexmap::IndexMap;
use minijinja::Value;
use serde_json::Value as Json;

use super::FilterCall;
use crate::ExprErrorKind;
use crate::error::Result;
use crate::liquid::value::{self, items, list};

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    if call.name == "where_exp" {
        return where_javascript(call).map(Some);
    }
    let name = call.name.strip_suffix("_exp").unwrap_or(call.name);
    Ok(Some(match name {
        "where" | "reject" => {
            let mut kept = Vec::new();
            for item in items(call.input) {
                if matches(call, &item)? == (name == "where") {
                    kept.push(item);
                }
            }
            list(kept)?
        }
        "has" => find(call)?.is_some().into(),
        "find" => find(call)?.map(|(_, item)| item).unwrap_or_default(),
        "find_index" => find(call)?.map(|(index, _)| index.into()).unwrap_or_default(),
        "group_by" => group(call)?,
        _ => return Ok(None),
    }))
}

/// Returns what an item is tested or grouped by: a property, or for an `_exp` filter an expression's value.
fn key(call: &FilterCall<'_>, item: &Value) -> Result<Value> {
    call.run.check_time()?;
    if call.name.ends_with("_exp") {
        call.run.evaluate(&call.text_argument(1)?, &call.text_argument(0)?, item)
    } else {
        Ok(value::at_path(item, &call.text_argument(0)?))
    }
}

fn matches(call: &FilterCall<'_>, item: &Value) -> Result<bool> {
    let (key, expected) = (key(call, item)?, call.argument(1));
    let is_test = call.name.ends_with("_exp") || expected.is_undefined();
    Ok(if is_test { value::is_truthy(&key) } else { value::equals(&key, expected) })
}

fn find(call: &FilterCall<'_>) -> Result<Option<(usize, Value)>> {
    for (index, item) in items(call.input).enumerate() {
        if matches(call, &item)? {
            return Ok(Some((index, item)));
        }
    }
    Ok(None)
}

fn group(call: &FilterCall<'_>) -> Result<Value> {
    let mut groups: IndexMap<String, (Value, Vec<Value>)> = IndexMap::new();
    for item in items(&value::to_enumerable(call.input)?) {
        let key = key(call, &item)?;
        groups.entry(value::to_json(&key)?.to_string()).or_insert((key, Vec::new())).1.push(item);
    }
    let groups =
        groups.into_values().map(|(name, items)| value::record(&["name", "items"], [name, list(items)?]));
    list(groups.collect::<Result<Vec<_>>>()?)
}

/// Runs `where_exp`, whose test is JavaScript. For speed, one evaluation tests the whole list.
fn where_javascript(call: &FilterCall<'_>) -> Result<Value> {
    if !value::is_list(call.input) || value::length(call.input) == 0 {
        return list([]);
    }
    let (variable, predicate) = (call.text_argument(0)?, call.text_argument(1)?);
    let predicate = predicate.trim().trim_end_matches(';');
    let code = format!(
        "arr.flatMap((item, idx) => {{
            try {{ return ({variable} => ({predicate}\n))(item) ? [idx] : [] }} catch {{ return [] }}
        }})"
    );
    let mut job = call.run.job.clone();
    job.context = job.context.with("arr", value::to_json(call.input)?);
    let indexes = job.evaluate(&code).map_err(|error| match error.kind {
        ExprErrorKind::Syntax => call.error(format!("`{predicate}` is not JavaScript: {}", error.message)),
        _ => error.at(None),
    })?;
    let indexes = indexes.value.iter().filter_map(Json::as_array).flatten().filter_map(Json::as_u64);
    list(indexes.map(|index| value::item(call.input, index as usize)))
}
