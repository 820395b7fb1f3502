//! Checks a request against the rules that its provider enforces.

use serde_json::Value;

use super::replies::SIGNATURE;
use super::{FakeModel, ModelApi, ModelRequest, sigv4};

/// The result of a check. The error is the message for the server's HTTP 400 reply.
type Checked = Result<(), String>;

pub(super) fn is_authorised(request: &ModelRequest, body: &[u8]) -> bool {
    let has = |name, value: &str| request.headers.get(name).is_some_and(|sent| sent == value);
    let has_bearer = has("authorization", &format!("Bearer {}", FakeModel::KEY));
    match request.api {
        ModelApi::Anthropic => has("x-api-key", FakeModel::KEY) || has_bearer,
        ModelApi::Gemini => has("x-goog-api-key", FakeModel::KEY),
        ModelApi::Responses | ModelApi::Chat => has_bearer,
        ModelApi::Bedrock => has_bearer || sigv4::verify(request, body) == Some(true),
    }
}

pub(super) fn check(request: &ModelRequest) -> Checked {
    if request.is_streamed() {
        // The vendors' programs use more of their APIs than these rules know.
        return Ok(());
    }
    let body = &request.body;
    let (history, known) = match request.api {
        ModelApi::Anthropic => ("messages", "model max_tokens system tools tool_choice output_config"),
        ModelApi::Gemini => ("contents", "systemInstruction tools toolConfig generationConfig store"),
        ModelApi::Responses => {
            ("input", "model instructions tools tool_choice text store include max_output_tokens")
        }
        ModelApi::Chat => ("messages", "model tools tool_choice response_format store max_completion_tokens"),
        ModelApi::Bedrock => ("messages", "system toolConfig outputConfig inferenceConfig"),
    };
    for key in body.as_object().into_iter().flat_map(|fields| fields.keys()) {
        require(key == history || known.split(' ').any(|name| name == key), &format!("unknown field {key}"))?;
    }
    let turns = body[history].as_array().filter(|turns| !turns.is_empty()).ok_or("there is no input")?;
    match request.api {
        ModelApi::Anthropic => {
            require(request.headers.contains_key("anthropic-version"), "anthropic-version is required")?;
            require(
                body["max_tokens"].as_u64().is_some_and(|max| max <= 21_300),
                "max_tokens is not usable",
            )?;
            let markers = nodes(body).iter().filter(|node| node.get("cache_control").is_some()).count();
            require(markers <= 4, "more than 4 cache markers")?;
            check_alternation(turns, "assistant")?;
        }
        ModelApi::Gemini => check_alternation(turns, "model")?,
        ModelApi::Bedrock => check_alternation(turns, "assistant")?,
        ModelApi::Responses => require(body["store"] == false, "the conversation would be retained")?,
        ModelApi::Chat => {}
    }
    check_calls(request, &body[history])?;
    request.schema().map_or(Ok(()), |schema| check_output_rules(request.api, &schema))
}

fn check_alternation(turns: &[Value], model: &str) -> Checked {
    let alternates =
        turns.iter().zip(["user", model].iter().cycle()).all(|(turn, role)| turn["role"] == *role);
    require(alternates && turns.len() % 2 == 1, "turns must alternate, from the user to the user")?;
    let has_blank = turns.iter().flat_map(nodes).any(|node| node["text"] == "");
    require(!has_blank, "a text block is blank")
}

/// Checks that each earlier tool call has one result, a tool that is still declared, and its signature.
fn check_calls(request: &ModelRequest, history: &Value) -> Checked {
    let (call, result) = match request.api {
        ModelApi::Anthropic => (("/input", "/id"), ("/content", "/tool_use_id")),
        ModelApi::Gemini => {
            (("/functionCall", "/functionCall/id"), ("/functionResponse/response", "/functionResponse/id"))
        }
        ModelApi::Responses => (("/arguments", "/call_id"), ("/output", "/call_id")),
        ModelApi::Chat => (("/function", "/id"), ("/content", "/tool_call_id")),
        ModelApi::Bedrock => {
            (("/toolUse", "/toolUse/toolUseId"), ("/toolResult/content", "/toolResult/toolUseId"))
        }
    };
    let all = nodes(history);
    let ids = |(marker, id): (&str, &str)| -> Vec<&Value> {
        all.iter().filter_map(|node| node.pointer(marker).and(node.pointer(id))).collect()
    };
    let calls = ids(call);
    require(calls == ids(result), "calls and results do not pair up")?;
    require(
        calls.is_empty() || !request.tools().is_empty(),
        "the history has calls to undeclared functions",
    )?;
    let is_signed = request.api == ModelApi::Chat || all.iter().any(|node| **node == SIGNATURE);
    require(calls.is_empty() || is_signed, "the signature was not sent back")
}

fn check_output_rules(api: ModelApi, root: &Value) -> Checked {
    require(api == ModelApi::Gemini || root["type"] == "object", "the root must be an object")?;
    let forbidden: &[&str] = match api {
        ModelApi::Anthropic | ModelApi::Bedrock => {
            &["oneOf", "not", "minimum", "maximum", "minLength", "maxItems"]
        }
        ModelApi::Gemini => &["const", "pattern", "minLength", "not", "allOf"],
        ModelApi::Responses | ModelApi::Chat => &["oneOf", "not", "allOf"],
    };
    for node in nodes(root).into_iter().filter(|node| node["type"].is_string() || node["type"].is_array()) {
        for keyword in forbidden {
            require(node.get(keyword).is_none(), &format!("{keyword} is not allowed"))?;
        }
        let Some(properties) = node["properties"].as_object() else { continue };
        require(api == ModelApi::Gemini || node["additionalProperties"] == false, "an object is open")?;
        if matches!(api, ModelApi::Responses | ModelApi::Chat) {
            let required = node["required"].as_array().map_or(0, Vec::len);
            require(required == properties.len(), "every property must be required")?;
        }
    }
    Ok(())
}

fn require(holds: bool, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// Returns `value` and every value inside it, in document order.
pub(super) fn nodes(value: &Value) -> Vec<&Value> {
    let inner: Vec<&Value> = match value {
        Value::Array(items) => items.iter().flat_map(nodes).collect(),
        Value::Object(fields) => fields.values().flat_map(nodes).collect(),
        _ => Vec::new(),
    };
    std::iter::once(value).chain(inner).collect()
}
