//! Converts between JSON values and the text that steps and tools send and read.

use serde_json::Value;

/// Returns a string without quotes, and any other value as JSON text.
pub fn plain_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Returns each item of a list, or else the single value, as [`plain_text`]. Nulls are left out.
pub fn plain_texts(value: &Value) -> impl Iterator<Item = String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter(|item| !item.is_null()).map(plain_text)
}

/// Returns every string nested in `value`, so that it can be changed. Object keys are not included.
pub fn strings_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings_in).collect(),
        Value::Object(members) => members.values_mut().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// Parses `text` if it is a JSON object or list. Anything else, even `42` or `true`, stays a string.
pub fn structure_or_text(text: &str) -> Value {
    if text.trim_start().starts_with(['{', '[']) { value_or_text(text) } else { text.into() }
}

/// Parses `text` if it is JSON of any type. Otherwise it stays a string.
pub fn value_or_text(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}
