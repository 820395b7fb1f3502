//! Translates between protocol 1.0 and the older form, whose keys and values are in snake case.

use ::a2a::{SendMessageResponse, TRANSPORT_PROTOCOL_HTTP_JSON, TRANSPORT_PROTOCOL_JSONRPC, Task};
use serde_json::{Value, json};
use visor_tools::web::ApiDocument;

/// Keys whose values are the user's or the agent's own, and are never translated.
const OPAQUE: [&str; 2] = ["data", "metadata"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    JsonRpc,
    Rest,
    /// The paths of `Rest`, with bodies in the older form.
    SnakeCase,
}

/// One way to reach an agent.
pub(super) struct Interface {
    pub(super) url: String,
    pub(super) binding: Binding,
    pub(super) tenant: Option<String>,
}

/// The first interface on a card that we can use.
pub(super) fn interface(card: &ApiDocument) -> Option<Interface> {
    let is_older = card.json.get("supported_interfaces").is_some();
    let current = with_keys(Value::clone(&card.json), camel_case);
    current["supportedInterfaces"].as_array()?.iter().find_map(|entry| {
        let is_draft = entry["protocolVersion"].as_str().is_some_and(|version| version.starts_with("0."));
        let binding = match entry["protocolBinding"].as_str().map(str::to_uppercase).as_deref() {
            _ if is_older => Binding::SnakeCase,
            _ if is_draft => return None,
            Some(TRANSPORT_PROTOCOL_JSONRPC) => Binding::JsonRpc,
            Some(TRANSPORT_PROTOCOL_HTTP_JSON) | None => Binding::Rest,
            Some(_) => return None,
        };
        let url = card.url.as_ref()?.join(entry["url"].as_str()?).ok()?.into();
        let tenant = entry["tenant"].as_str().filter(|tenant| !tenant.is_empty()).map(str::to_owned);
        Some(Interface { url, binding, tenant })
    })
}

/// A request of protocol 1.0 in the older form.
pub(super) fn in_snake_case(request: Value) -> Value {
    let mut request = with_keys(request, snake_case);
    if let Some(configuration) = request.get_mut("configuration").and_then(Value::as_object_mut) {
        let blocking = configuration.shift_remove("return_immediately") != Some(true.into());
        configuration.insert("blocking".into(), blocking.into());
        request["message"]["role"] = "user".into();
    }
    request
}

/// Reads the answer to a message, in either form.
pub(super) fn response(answer: Value) -> Result<SendMessageResponse, serde_json::Error> {
    if answer["message"].is_object() && answer["task"].is_null() && answer["status"].is_null() {
        let mut message = with_keys(answer, camel_case)["message"].take();
        complete_message(&mut message);
        return serde_json::from_value(message).map(SendMessageResponse::Message);
    }
    task(answer).map(SendMessageResponse::Task)
}

/// Reads a task in either form, bare or under `task`. Protobuf leaves out fields that are empty.
pub(super) fn task(mut answer: Value) -> Result<Task, serde_json::Error> {
    let mut task = with_keys(answer.get_mut("task").map(Value::take).unwrap_or(answer), camel_case);
    fill_in(&mut task, json!({"contextId": ""}));
    if let Some(status) = task.get_mut("status").and_then(Value::as_object_mut) {
        // Nothing reads it, and agents differ in how they write it.
        status.shift_remove("timestamp");
        status.get_mut("state").into_iter().for_each(|state| spell_out(state, "TASK_STATE_"));
        status.get_mut("message").into_iter().for_each(complete_message);
    }
    items(&mut task, "history").for_each(complete_message);
    items(&mut task, "artifacts")
        .for_each(|artifact| fill_in(artifact, json!({"artifactId": "", "parts": []})));
    serde_json::from_value(task)
}

fn items<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> {
    value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

fn complete_message(message: &mut Value) {
    fill_in(message, json!({"messageId": "", "role": "agent", "parts": []}));
    message.get_mut("role").into_iter().for_each(|role| spell_out(role, "ROLE_"));
}

fn fill_in(value: &mut Value, defaults: Value) {
    if let (Value::Object(members), Value::Object(defaults)) = (value, defaults) {
        defaults.into_iter().for_each(|(key, default)| _ = members.entry(key).or_insert(default));
    }
}

/// Turns `input-required` into `TASK_STATE_INPUT_REQUIRED`, and the like.
fn spell_out(value: &mut Value, prefix: &str) {
    if let Some(short) = value.as_str().filter(|name| !name.starts_with(prefix)) {
        *value = format!("{prefix}{}", short.to_uppercase().replace('-', "_")).into();
    }
}

fn with_keys(value: Value, rename: fn(&str) -> String) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| with_keys(item, rename)).collect(),
        Value::Object(members) => {
            let renamed = members.into_iter().map(|(key, member)| {
                (
                    rename(&key),
                    if OPAQUE.contains(&key.as_str()) { member } else { with_keys(member, rename) },
                )
            });
            Value::Object(renamed.collect())
        }
        scalar => scalar,
    }
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words
        .filter_map(|word| word.split_at_checked(1))
        .fold(first, |key, (head, tail)| key + &head.to_uppercase() + tail)
}

fn snake_case(key: &str) -> String {
    let spelt = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    key.chars().flat_map(spelt).collect()
}
