//! Corrects those slips in a model's JSON that leave no doubt about what was meant.

use serde_json::Value;

use super::{has_type, resolve};

/// Corrects `value` to suit `schema`: drops nulls that stand for absent fields, turns quoted numbers into
/// numbers, and gives `enum` values the schema's spelling.
pub(super) fn fit(value: &mut Value, schema: &Value, root: &Value) {
    let schema = resolve(schema, root);
    match value {
        Value::Object(fields) => {
            let is_required = |name: &str| {
                schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name))
            };
            let property = |name: &str| resolve(&schema["properties"][name], root);
            fields.retain(|name, field| !field.is_null() || is_required(name) || allows_null(property(name)));
            for (name, field) in fields {
                fit(field, property(name), root);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fit(item, &schema["items"], root)),
        Value::String(text) => {
            if let Some(meant) = meaning(text, schema) {
                *value = meant;
            }
        }
        _ => {}
    }
}

fn allows_null(schema: &Value) -> bool {
    let branches = ["anyOf", "oneOf"].into_iter().filter_map(|keyword| schema[keyword].as_array());
    has_type(schema, "null") || branches.flatten().any(allows_null)
}

fn meaning(text: &str, schema: &Value) -> Option<Value> {
    if let Some(members) = schema["enum"].as_array().filter(|members| members.iter().any(Value::is_string)) {
        let letters = |text: &str| text.to_lowercase().replace([' ', '-', '_'], "");
        let mut alike =
            members.iter().filter(|member| member.as_str().is_some_and(|m| letters(m) == letters(text)));
        return alike.next().filter(|_| alike.next().is_none()).cloned();
    }
    let wants_number =
        (has_type(schema, "integer") || has_type(schema, "number")) && !has_type(schema, "string");
    wants_number.then(|| text.trim().parse().ok().map(Value::Number))?
}
