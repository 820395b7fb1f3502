//! Bedrock's Converse API.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{CLAUDE_MAX_TOKENS, WireFormat, WireReply, WireRequest, items, stop_reason, string};
use crate::conversation::ChatTurn;
use crate::schema::Dialect;
use crate::{ModelFailure, ToolCall};

/// A model id may be an ARN, whose `:` and `/` must stay inside one segment of the path.
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) const FORMAT: WireFormat = WireFormat {
    path: |model| format!("model/{}/converse", utf8_percent_encode(model, SEGMENT)),
    headers: &[],
    dialect: Dialect::Anthropic,
    encode,
    decode,
    usage_key: "usage",
    input_tokens: &["/inputTokens", "/cacheReadInputTokens", "/cacheWriteInputTokens"],
    cached_tokens: &["/cacheReadInputTokens"],
    cache_write_tokens: &["/cacheWriteInputTokens"],
    output_tokens: &["/outputTokens"],
};

fn encode(request: &WireRequest) -> Value {
    let is_claude = request.model.contains("anthropic.");
    let mut body = json!({ "system": [{ "text": request.system }] });
    // Converse cannot forbid tool calls, so `must_answer` relies on the message that tells the model to stop.
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let input = json!({ "json": tool.parameters });
            json!({
                "toolSpec": { "name": tool.name, "description": tool.description, "inputSchema": input },
            })
        });
        body["toolConfig"]["tools"] = tools.collect();
    }
    let is_cached = |index: usize, turn: &ChatTurn| {
        let is_last_round = matches!(turn, ChatTurn::Results(_)) && index + 1 == request.turns.len();
        request.hints && is_claude && (index == 0 || is_last_round)
    };
    let turns = request.turns.iter().enumerate();
    body["messages"] = turns.map(|(index, turn)| message(turn, is_cached(index, turn))).collect();
    if let Some(schema) = &request.schema {
        let structure = json!({ "jsonSchema": { "name": "answer", "schema": schema.to_string() } });
        body["outputConfig"]["textFormat"] = json!({ "type": "json_schema", "structure": structure });
    }
    if let Some(max_tokens) = request.max_tokens.or(is_claude.then_some(CLAUDE_MAX_TOKENS)) {
        body["inferenceConfig"]["maxTokens"] = max_tokens.into();
    }
    body
}

fn decode(body: &Value) -> Result<WireReply, ModelFailure> {
    match stop_reason(body, "stopReason")? {
        "end_turn" | "tool_use" | "stop_sequence" => {}
        "max_tokens" => return Err(ModelFailure::CutOff),
        reason @ "model_context_window_exceeded" => return Err(ModelFailure::TooLong(reason.into())),
        reason @ ("guardrail_intervened" | "content_filtered") => {
            return Err(ModelFailure::Refused(reason.into()));
        }
        other => return Err(ModelFailure::Incomplete(other.into())),
    }
    let content = &body["output"]["message"]["content"];
    let calls = items(content).filter_map(|block| block.get("toolUse")).map(|call| ToolCall {
        id: string(&call["toolUseId"]),
        name: string(&call["name"]),
        arguments: call["input"].clone(),
    });
    Ok(WireReply {
        text: items(content).filter_map(|block| block["text"].as_str()).collect(),
        calls: calls.collect(),
        raw: content.clone(),
        model: None,
    })
}

fn message(turn: &ChatTurn, is_cached: bool) -> Value {
    let block = |text: &str| json!({ "text": text });
    let cache_point = is_cached.then(|| json!({ "cachePoint": { "type": "default" } }));
    let (role, content) = match turn {
        ChatTurn::User { shared: Some(shared), text } => {
            ("user", [Some(block(shared)), cache_point, Some(block(text))].into_iter().flatten().collect())
        }
        ChatTurn::User { text, .. } => ("user", json!([block(text)])),
        ChatTurn::Model { raw: Some(raw), .. } => ("assistant", raw.content.clone()),
        ChatTurn::Model { text, .. } => ("assistant", json!([block(text)])),
        ChatTurn::Results(results) => {
            let blocks = results.iter().map(|result| {
                json!({
                    "toolResult": { "toolUseId": result.call.id, "content": [block(&result.text)] },
                })
            });
            ("user", blocks.chain(cache_point).collect())
        }
    };
    json!({ "role": role, "content": content })
}
