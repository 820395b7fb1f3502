//! Turns a complete reply into server-sent events, which the `claude` and `codex` programs ask for.

use serde_json::{Value, json};

use super::ModelApi;

pub(super) fn events(api: ModelApi, body: &Value) -> String {
    let events = if api == ModelApi::Anthropic { anthropic(body) } else { responses(body) };
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}

fn anthropic(body: &Value) -> Vec<Value> {
    let mut message = body.clone();
    let (blocks, stop_reason) =
        (std::mem::replace(&mut message["content"], json!([])), message["stop_reason"].take());
    let mut events = vec![json!({ "type": "message_start", "message": message })];
    for (index, block) in blocks.as_array().into_iter().flatten().enumerate() {
        let mut start = block.clone();
        let mut piece = |key, empty| std::mem::replace(&mut start[key], empty);
        let deltas = match block["type"].as_str() {
            Some("text") => vec![json!({ "type": "text_delta", "text": piece("text", json!("")) })],
            Some("tool_use") => {
                vec![
                    json!({ "type": "input_json_delta", "partial_json": piece("input", json!({})).to_string() }),
                ]
            }
            _ => vec![
                json!({ "type": "thinking_delta", "thinking": piece("thinking", json!("")) }),
                json!({ "type": "signature_delta", "signature": piece("signature", json!("")) }),
            ],
        };
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        events.extend(
            deltas
                .iter()
                .map(|delta| json!({ "type": "content_block_delta", "index": index, "delta": delta })),
        );
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    events.push(
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": body["usage"] }),
    );
    events.push(json!({ "type": "message_stop" }));
    events
}

fn responses(body: &Value) -> Vec<Value> {
    let items = body["output"].as_array().into_iter().flatten();
    let items = items.map(|item| json!({ "type": "response.output_item.done", "item": item }));
    let end = format!("response.{}", body["status"].as_str().unwrap_or_default());
    items.chain([json!({ "type": end, "response": body })]).collect()
}
