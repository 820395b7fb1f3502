//! Translates between A2A 1.0 and the older variant of the protocol, whose keys and values are in snake case.

use ::a2a::{SendMessageResponse, TRANSPORT_PROTOCOL_HTTP_JSON, TRANSPORT_PROTOCOL_JSONRPC, Task};
use regex::{Captures, regex};
use serde_json::{Value, json};
use visor_tools::web::ApiDocument;

/// The keys whose values are the user's or the agent's own data, and are never translated.
const OPAQUE: [&str; 2] = ["data", "metadata"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    JsonRpc,
    Rest,
    /// The older variant, which has the same paths as `Rest` but bodies in snake case.
    SnakeCase,
}

/// A URL at which an agent listens, and the protocol variant that it speaks there.
pub(super) struct AgentInterface {
    pub(super) url: String,
    pub(super) binding: Binding,
    pub(super) tenant: Option<String>,
}

/// Returns the first URL and protocol variant in an agent's self-description that Visor supports.
pub(super) fn interface(card: &ApiDocument) -> Option<AgentInterface> {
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
        Some(AgentInterface { url, binding, tenant })
    })
}

/// Converts an A2A 1.0 request to the older variant.
pub(super) fn in_snake_case(request: Value) -> Value {
    let mut request = with_keys(request, snake_case);
    if let Some(configuration) = request.get_mut("configuration").and_then(Value::as_object_mut) {
        let blocking = configuration.shift_remove("return_immediately") != Some(true.into());
        configuration.insert("blocking".into(), blocking.into());
        request["message"]["role"] = "user".into();
    }
    request
}

/// Parses an agent's answer to a message, in either variant.
pub(super) fn response(answer: Value) -> Result<SendMessageResponse, serde_json::Error> {
    if answer["message"].is_object() && answer["task"].is_null() && answer["status"].is_null() {
        let mut message = with_keys(answer, camel_case)["message"].take();
        complete_message(&mut message);
        return serde_json::from_value(message).map(SendMessageResponse::Message);
    }
    task(answer).map(SendMessageResponse::Task)
}

/// Parses a task in either variant, bare or under the key `task`. Required fields that are missing get
/// defaults, because agents built on Protobuf omit empty ones.
pub(super) fn task(mut answer: Value) -> Result<Task, serde_json::Error> {
    let mut task = with_keys(answer.get_mut("task").map(Value::take).unwrap_or(answer), camel_case);
    fill_in(&mut task, json!({"contextId": ""}));
    if let Some(status) = task.get_mut("status").and_then(Value::as_object_mut) {
        // The timestamp is dropped because agents write it in different formats, and Visor does not need it.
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
            let rename_member = |(key, member): (String, Value)| {
                let is_opaque = OPAQUE.contains(&key.as_str());
                (rename(&key), if is_opaque { member } else { with_keys(member, rename) })
            };
            members.into_iter().map(rename_member).collect()
        }
        scalar => scalar,
    }
}

fn camel_case(key: &str) -> String {
    regex!("_+(.?)").replace_all(key, |found: &Captures| found[1].to_uppercase()).into_owned()
}

fn snake_case(key: &str) -> String {
    regex!("[A-Z]").replace_all(key, "_$0").to_ascii_lowercase()
}
