//! Filters that reshape lists.

use std::cmp::Ordering;
use std::collections::HashSet;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::FilterCall;
use crate::error::Result;
use crate::liquid::value::{self, items, list};

pub fn apply(call: &FilterCall<'_>) -> Result<Option<Value>> {
    let (input, argument) = (call.input, call.argument(0));
    Ok(Some(match call.name {
        "join" if value::is_nil(argument) => value::join(input, " ", ",")?.into(),
        "join" => value::join(input, &call.text_argument(0)?, ",")?.into(),
        "first" | "last" => first_or_last(input, call.name == "first"),
        "reverse" => list(items(input).rev())?,
        "compact" => list(items(input).filter(|item| !value::is_nil(item)))?,
        "concat" => list(items(input).chain(items(argument)))?,
        "push" => list(items(input).chain([argument.clone()]))?,
        "unshift" => list([argument.clone()].into_iter().chain(items(input)))?,
        "pop" => list(items(input).take(items(input).len().saturating_sub(1)))?,
        "shift" => list(items(input).skip(1))?,
        "map" => {
            let path = call.text_argument(0)?;
            list(items(input).map(|item| value::at_path(&item, &path)))?
        }
        "sum" => {
            let path = call.text_argument(0)?;
            let numbers = items(input).map(|item| value::to_number(&key(&item, &path)));
            numbers.filter(|number| !number.is_nan()).sum::<f64>().into()
        }
        "sort" | "sort_natural" => sort(call)?,
        "uniq" => uniq(call)?,
        "slice" => slice(call)?,
        "sample" => sample(call)?,
        "array_to_sentence_string" => sentence(call)?.into(),
        _ => return Ok(None),
    }))
}

fn key(item: &Value, path: &str) -> Value {
    if path.is_empty() { item.clone() } else { value::at_path(item, path) }
}

fn first_or_last(input: &Value, is_first: bool) -> Value {
    if value::is_list(input) {
        let item = if is_first { items(input).next() } else { items(input).next_back() };
        return item.unwrap_or_default();
    }
    let mut letters = value::as_text(input).unwrap_or_default().chars();
    let letter = if is_first { letters.next() } else { letters.next_back() };
    letter.map_or("".into(), Value::from)
}

/// Sorts a list: first numbers, then strings, then other values in their original order, then nil.
fn sort(call: &FilterCall<'_>) -> Result<Value> {
    let path = call.text_argument(0)?;
    let mut keyed = Vec::new();
    for item in items(call.input) {
        let key = key(&item, &path);
        let is_folded = call.name == "sort_natural" && !value::is_nil(&key);
        keyed.push((if is_folded { value::to_text(&key)?.to_lowercase().into() } else { key }, item));
    }
    keyed.sort_by(|(left, _), (right, _)| sort_order(left, right));
    list(keyed.into_iter().map(|(_, item)| item))
}

fn sort_order(left: &Value, right: &Value) -> Ordering {
    let is_numeric = |key: &Value| matches!(key.kind(), ValueKind::Number | ValueKind::Bool);
    if is_numeric(left) && is_numeric(right) {
        return value::to_number(left).total_cmp(&value::to_number(right));
    }
    let rank = |key: &Value| (value::is_nil(key), !is_numeric(key), value::as_text(key).is_none());
    (rank(left), value::as_text(left)).cmp(&(rank(right), value::as_text(right)))
}

fn uniq(call: &FilterCall<'_>) -> Result<Value> {
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in items(call.input) {
        call.run.check_time()?;
        if seen.insert(value::to_json(&item)?.to_string()) {
            kept.push(item);
        }
    }
    list(kept)
}

fn slice(call: &FilterCall<'_>) -> Result<Value> {
    let window = |total: usize| {
        let start = call.integer_argument_or(0, 0);
        let start =
            usize::try_from(if start < 0 { start + total as i64 } else { start }).unwrap_or(total).min(total);
        start..start + (call.integer_argument_or(1, 1).max(0) as usize).min(total - start)
    };
    if value::is_list(call.input) || value::is_nil(call.input) {
        return list(window(value::length(call.input)).map(|index| value::item(call.input, index)));
    }
    let text = call.text()?;
    let window = window(text.chars().count());
    Ok(text.chars().skip(window.start).take(window.len()).collect::<String>().into())
}

fn sample(call: &FilterCall<'_>) -> Result<Value> {
    let population = match value::as_text(call.input) {
        Some(text) => list(text.chars().map(Value::from))?,
        None => call.input.clone(),
    };
    let mut shuffled: Vec<Value> = items(&population).collect();
    fastrand::shuffle(&mut shuffled);
    match call.integer_argument_or(0, 1) {
        1 => Ok(shuffled.pop().unwrap_or_default()),
        count => list(shuffled.into_iter().take(count.max(0) as usize)),
    }
}

fn sentence(call: &FilterCall<'_>) -> Result<String> {
    let mut items = items(call.input);
    let last = items.next_back().unwrap_or_default();
    let (last, connector) = (value::to_text(&last)?, call.text_argument_or(0, "and")?);
    let comma = match items.len() {
        0 => return Ok(last.into_owned()),
        1 => "",
        _ => ",",
    };
    Ok(format!("{}{comma} {connector} {last}", value::join(&list(items)?, ", ", ",")?))
}
