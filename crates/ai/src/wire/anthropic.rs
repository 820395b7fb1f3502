//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{CLAUDE_MAX_TOKENS, WireFormat, WireReply, WireRequest, items, stop_reason, string};
use crate::conversation::ChatTurn;
use crate::schema::Dialect;
use crate::{ModelFailure, ToolCall};

pub(super) const FORMAT: WireFormat = WireFormat {
    path: |_| "messages".into(),
    // Gateways support this version of the API too.
    headers: &[("anthropic-version", "2023-06-01")],
    dialect: Dialect::Anthropic,
    encode,
    decode,
    usage_key: "usage",
    input_tokens: &["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"],
    cached_tokens: &["/cache_read_input_tokens"],
    cache_write_tokens: &["/cache_creation_input_tokens"],
    output_tokens: &["/output_tokens"],
};

fn encode(request: &WireRequest) -> Value {
    let mut messages: Vec<Value> = request.turns.iter().map(message).collect();
    if request.hints {
        mark_for_caching(request.turns, &mut messages);
    }
    let mut body = json!({
        "model": request.model,
        "max_tokens": request.max_tokens.unwrap_or(CLAUDE_MAX_TOKENS),
        "system": request.system,
    });
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters })
        });
        body["tools"] = tools.collect();
        if request.must_answer {
            body["tool_choice"] = json!({ "type": "none" });
        }
    }
    body["messages"] = messages.into();
    if let Some(schema) = &request.schema {
        body["output_config"] = json!({ "format": { "type": "json_schema", "schema": schema } });
    }
    body
}

fn decode(body: &Value) -> Result<WireReply, ModelFailure> {
    match stop_reason(body, "stop_reason")? {
        "end_turn" | "tool_use" | "stop_sequence" => {}
        "max_tokens" => return Err(ModelFailure::CutOff),
        reason @ "model_context_window_exceeded" => return Err(ModelFailure::TooLong(reason.into())),
        reason @ "refusal" => {
            return Err(ModelFailure::Refused(
                body["stop_details"]["category"].as_str().unwrap_or(reason).into(),
            ));
        }
        other => return Err(ModelFailure::Incomplete(other.into())),
    }
    let blocks = |kind: &'static str| items(&body["content"]).filter(move |block| block["type"] == kind);
    let calls = blocks("tool_use").map(|block| ToolCall {
        id: string(&block["id"]),
        name: string(&block["name"]),
        arguments: block["input"].clone(),
    });
    Ok(WireReply {
        text: blocks("text").filter_map(|block| block["text"].as_str()).collect(),
        calls: calls.collect(),
        raw: body["content"].clone(),
        model: body["model"].as_str().map(str::to_owned),
    })
}

fn message(turn: &ChatTurn) -> Value {
    let block = |text: &str| json!({ "type": "text", "text": text });
    let (role, content) = match turn {
        ChatTurn::User { shared, text } => {
            ("user", shared.as_deref().into_iter().chain([text.as_str()]).map(block).collect())
        }
        ChatTurn::Model { raw: Some(raw), .. } => ("assistant", raw.content.clone()),
        ChatTurn::Model { text, .. } => ("assistant", json!([block(text)])),
        ChatTurn::Results(results) => {
            let blocks = results.iter().map(|result| {
                json!({
                    "type": "tool_result",
                    "tool_use_id": result.call.id,
                    "content": result.text,
                    "is_error": result.is_error,
                })
            });
            ("user", blocks.collect())
        }
    };
    json!({ "role": role, "content": content })
}

/// Asks Anthropic to cache the context that other steps share, and the latest tool results, which the next
/// request repeats.
fn mark_for_caching(turns: &[ChatTurn], messages: &mut [Value]) {
    let marker = json!({ "type": "ephemeral" });
    if let Some(ChatTurn::User { shared: Some(_), .. }) = turns.first() {
        messages[0]["content"][0]["cache_control"] = marker.clone();
    }
    if let Some(ChatTurn::Results(results)) = turns.last() {
        messages[turns.len() - 1]["content"][results.len() - 1]["cache_control"] = marker;
    }
}
