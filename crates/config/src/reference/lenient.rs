//! Changes the JSON Schema of a Rust type to accept the same loose YAML that the loader does.

use schemars::{Schema, transform::transform_subschemas};
use serde_json::{Value, json};

use crate::{Object, read::SHORTHAND};

/// The keyword under which a field or a variant repeats its serde aliases, which schemars does not read.
const ALIASES: &str = "aliases";

/// Makes `schema`, at every depth, accept the loader's loose forms, such as a single value for a list.
pub(super) fn relax(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keep_user_text(keywords);
    list_variants(keywords);
    unwrap_option(keywords);
    transform_subschemas(&mut relax, schema);
    let Some(keywords) = schema.as_object_mut() else { return };
    widen_type(keywords);
    if let Some(item) = keywords.shift_remove("items") {
        keywords.shift_remove("type");
        keywords.insert("anyOf".into(), json!([{"type": "array", "items": item}, item]));
    }
    close_block(keywords);
}

fn keep_user_text(keywords: &mut Object) {
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        *text = first_paragraph(text);
    }
    keywords.shift_remove("format");
    let is_uninformative =
        |default: &Value| default.is_null() || default.is_object() || *default == json!([]);
    if keywords.get("default").is_some_and(|default| is_uninformative(default) || default == "") {
        keywords.shift_remove("default");
    }
}

/// Returns the first paragraph of a doc comment, which editors show. The later ones are for programmers.
fn first_paragraph(comment: &str) -> String {
    comment.split("\n\n").next().unwrap_or_default().replace('\n', " ")
}

/// Replaces a `oneOf` of constants by an `enum`, for which editors report a wrong value far more clearly.
fn list_variants(keywords: &mut Object) {
    let Some(Value::Array(variants)) = keywords.shift_remove("oneOf") else { return };
    let (mut values, mut meanings) = (Vec::new(), Vec::new());
    for variant in &variants {
        let names = [&variant["const"]].into_iter().chain(variant[ALIASES].as_array().into_iter().flatten());
        for name in names {
            let boolean = name.as_str().and_then(|name| name.parse::<bool>().ok());
            values.push(boolean.map_or_else(|| name.clone(), Value::from));
            meanings.push(first_paragraph(variant["description"].as_str().unwrap_or_default()));
        }
    }
    values.push(Value::Null);
    keywords.insert("enum".into(), values.into());
    keywords.insert("enumDescriptions".into(), meanings.into());
}

/// Removes the null alternative that schemars adds for an `Option`, because every type is made to accept
/// null.
fn unwrap_option(keywords: &mut Object) {
    let Some(Value::Array(mut forms)) = keywords.shift_remove("anyOf") else { return };
    forms.retain(|form| form["type"] != "null");
    match &forms[..] {
        [Value::Object(only)] => keywords.extend(only.clone()),
        _ => _ = keywords.insert("anyOf".into(), forms.into()),
    }
}

/// Lets every type be null, which the reader treats as absent, and lets a string be any scalar.
fn widen_type(keywords: &mut Object) {
    if keywords.contains_key("pattern") {
        return;
    }
    let Some(written) = keywords.get_mut("type") else { return };
    let mut types = written.as_array().cloned().unwrap_or_else(|| vec![written.clone()]);
    types.retain(|name| name != "null");
    if types == ["string"] {
        types.extend(["number".into(), "boolean".into()]);
    }
    types.push("null".into());
    *written = types.into();
}

/// Adds a struct's aliases as keys and forbids all other keys. Also allows a single value in place of the
/// mapping, if the struct has a [`SHORTHAND`] field.
fn close_block(keywords: &mut Object) {
    let Some(Value::Object(fields)) = keywords.shift_remove("properties") else { return };
    let mut keys = Object::new();
    for (name, mut field) in fields {
        let aliases = field.as_object_mut().and_then(|field| field.shift_remove(ALIASES)).unwrap_or_default();
        let aliases = aliases.as_array().into_iter().flatten().filter_map(Value::as_str);
        keys.extend([&*name].into_iter().chain(aliases).map(|name| (name.to_owned(), field.clone())));
    }
    let short = keys.shift_remove(SHORTHAND);
    keywords.insert("properties".into(), keys.into());
    keywords.insert("additionalProperties".into(), false.into());
    if let Some(short) = short {
        let description = keywords.shift_remove("description");
        let block = std::mem::take(keywords);
        keywords.extend(description.map(|text| ("description".to_owned(), text)));
        keywords.insert("anyOf".into(), json!([block, short]));
    }
}
