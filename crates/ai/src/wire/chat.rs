//! OpenAI's Chat Completions, which gateways and local servers also speak.

use serde_json::{Value, json};

use super::{WireFormat, WireReply, WireRequest, arguments, items, joined, stop_reason, string};
use crate::conversation::ChatTurn;
use crate::error::excerpt;
use crate::schema::Dialect;
use crate::{ModelFailure, ToolCall};

pub(super) const FORMAT: WireFormat = WireFormat {
    path: |_| "chat/completions".into(),
    headers: &[],
    dialect: Dialect::OpenAi,
    encode,
    decode,
    usage_key: "usage",
    input_tokens: &["/prompt_tokens"],
    cached_tokens: &["/prompt_tokens_details/cached_tokens"],
    cache_write_tokens: &[],
    output_tokens: &["/completion_tokens"],
};

fn encode(request: &WireRequest) -> Value {
    let mut body = json!({ "model": request.model });
    if request.hints {
        body["store"] = false.into();
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| json!({ "type": "function", "function": tool }));
        body["tools"] = tools.collect();
        if request.must_answer {
            body["tool_choice"] = "none".into();
        }
    }
    let system = json!({ "role": "system", "content": request.system });
    body["messages"] = std::iter::once(system).chain(request.turns.iter().flat_map(messages)).collect();
    if let Some(schema) = &request.schema {
        let json_schema = json!({ "name": "answer", "strict": true, "schema": schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": json_schema });
    }
    if let Some(max_tokens) = request.max_tokens {
        body["max_completion_tokens"] = max_tokens.into();
    }
    body
}

fn decode(body: &Value) -> Result<WireReply, ModelFailure> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    match stop_reason(choice, "finish_reason")? {
        "stop" | "tool_calls" => {}
        "length" => return Err(ModelFailure::CutOff),
        reason @ "content_filter" => return Err(ModelFailure::Refused(reason.into())),
        other => return Err(ModelFailure::Incomplete(other.into())),
    }
    if let Some(refusal) = message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        return Err(ModelFailure::Refused(excerpt(refusal)));
    }
    let text = match &message["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => string(content),
    };
    let calls = items(&message["tool_calls"]).map(|call| ToolCall {
        id: string(&call["id"]),
        name: string(&call["function"]["name"]),
        arguments: arguments(&call["function"]["arguments"]),
    });
    Ok(WireReply {
        text: without_reasoning(&text).to_owned(),
        calls: calls.collect(),
        raw: message.clone(),
        model: body["model"].as_str().map(str::to_owned),
    })
}

/// Removes the `<think>` block of reasoning that local servers leave at the start of an answer.
fn without_reasoning(text: &str) -> &str {
    let answer = text.trim_start().strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    answer.map_or(text, |(_, answer)| answer)
}

fn messages(turn: &ChatTurn) -> Vec<Value> {
    match turn {
        ChatTurn::User { shared, text } => {
            vec![json!({ "role": "user", "content": joined(shared.as_deref(), text) })]
        }
        ChatTurn::Model { raw: Some(raw), .. } => vec![raw.content.clone()],
        ChatTurn::Model { text, .. } => vec![json!({ "role": "assistant", "content": text })],
        ChatTurn::Results(results) => results
            .iter()
            .map(|result| json!({ "role": "tool", "tool_call_id": result.call.id, "content": result.text }))
            .collect(),
    }
}
