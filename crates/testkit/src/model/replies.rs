//! Builds a successful reply in each provider's format. Each reports 100 input tokens, of which 40 are
//! cached, and 20 output tokens.

use serde_json::{Value, json};

use super::{ModelApi, ModelReply};

/// The signature of the model's reasoning. It is sent with every tool call, and the client must send it back.
pub(super) const SIGNATURE: &str = "c2lnbmVkIHRob3VnaHQ=";
const THOUGHT: &str = "A private thought.";
const REFUSAL: &str = "I cannot help with that.";

struct Call<'a> {
    id: String,
    name: &'a str,
    arguments: &'a Value,
}

struct ReplyParts<'a> {
    reply: &'a ModelReply,
    text: Option<&'a str>,
    calls: Vec<Call<'a>>,
}

impl ReplyParts<'_> {
    /// Picks the stop reason for this reply from a provider's four words for it.
    fn reason(&self, [whole, calls, cut_off, refusal]: [&'static str; 4]) -> &'static str {
        match self.reply {
            ModelReply::Calls(_) => calls,
            ModelReply::CutOff(_) => cut_off,
            ModelReply::Refusal => refusal,
            _ => whole,
        }
    }

    fn is_refusal(&self) -> bool {
        matches!(self.reply, ModelReply::Refusal)
    }
}

pub(super) fn body(api: ModelApi, reply: &ModelReply, serial: usize) -> Value {
    let mut answer = ReplyParts { reply, text: None, calls: Vec::new() };
    match reply {
        ModelReply::Text(text) | ModelReply::CutOff(text) => answer.text = Some(text),
        ModelReply::Calls(calls) => {
            for (index, (name, arguments)) in calls.iter().enumerate() {
                answer.calls.push(Call { id: format!("call_{serial}_{index}"), name, arguments });
            }
        }
        _ => {}
    }
    match api {
        ModelApi::Anthropic => anthropic(&answer, serial),
        ModelApi::Gemini => gemini(&answer),
        ModelApi::Responses => responses(&answer),
        ModelApi::Chat => chat(&answer),
        ModelApi::Bedrock => bedrock(&answer),
    }
}

fn anthropic(answer: &ReplyParts, serial: usize) -> Value {
    let mut content = vec![json!({ "type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE })];
    content.extend(answer.text.map(|text| json!({ "type": "text", "text": text })));
    for Call { id, name, arguments } in &answer.calls {
        content.push(json!({ "type": "tool_use", "id": id, "name": name, "input": arguments }));
    }
    json!({
        "id": format!("msg_{serial}"),
        "type": "message", "role": "assistant", "model": "fake-model", "content": content,
        "stop_reason": answer.reason(["end_turn", "tool_use", "max_tokens", "refusal"]),
        "usage": {
            "input_tokens": 50, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 40,
            "output_tokens": 20,
        },
    })
}

fn gemini(answer: &ReplyParts) -> Value {
    let mut parts = vec![json!({ "text": THOUGHT, "thought": true })];
    parts.extend(answer.text.map(|text| json!({ "text": text })));
    for (index, Call { id, name, arguments }) in answer.calls.iter().enumerate() {
        let mut part = json!({ "functionCall": { "id": id, "name": name, "args": arguments } });
        if index == 0 {
            part["thoughtSignature"] = SIGNATURE.into();
        }
        parts.push(part);
    }
    json!({
        "modelVersion": "fake-model",
        "candidates": [{
            "content": { "role": "model", "parts": parts },
            "finishReason": answer.reason(["STOP", "STOP", "MAX_TOKENS", "SAFETY"]),
        }],
        "usageMetadata": {
            "promptTokenCount": 100, "cachedContentTokenCount": 40,
            "candidatesTokenCount": 15, "thoughtsTokenCount": 5,
        },
    })
}

fn responses(answer: &ReplyParts) -> Value {
    let message = |part| json!({ "type": "message", "role": "assistant", "content": [part] });
    let mut output = vec![json!({ "type": "reasoning", "summary": [], "encrypted_content": SIGNATURE })];
    output.extend(answer.text.map(|text| message(json!({ "type": "output_text", "text": text }))));
    output.extend(answer.is_refusal().then(|| message(json!({ "type": "refusal", "refusal": REFUSAL }))));
    for Call { id, name, arguments } in &answer.calls {
        let arguments = arguments.to_string();
        output.push(json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }));
    }
    let status = answer.reason(["completed", "completed", "incomplete", "completed"]);
    json!({
        "id": "resp_1",
        "object": "response", "model": "fake-model", "status": status, "output": output, "error": null,
        "incomplete_details": (status == "incomplete").then(|| json!({ "reason": "max_output_tokens" })),
        "usage": {
            "input_tokens": 100, "input_tokens_details": { "cached_tokens": 40 }, "output_tokens": 20,
            "total_tokens": 120,
        },
    })
}

fn chat(answer: &ReplyParts) -> Value {
    let mut message = json!({ "role": "assistant", "content": answer.text, "refusal": answer.is_refusal().then_some(REFUSAL) });
    if !answer.calls.is_empty() {
        let calls = answer.calls.iter().map(|Call { id, name, arguments }| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "id": id, "type": "function", "function": function })
        });
        message["tool_calls"] = calls.collect();
    }
    let reason = answer.reason(["stop", "tool_calls", "length", "stop"]);
    json!({
        "object": "chat.completion", "model": "fake-model",
        "choices": [{ "index": 0, "message": message, "finish_reason": reason }],
        "usage": {
            "prompt_tokens": 100, "prompt_tokens_details": { "cached_tokens": 40 }, "completion_tokens": 20,
        },
    })
}

fn bedrock(answer: &ReplyParts) -> Value {
    let mut content =
        vec![json!({ "reasoningContent": { "reasoningText": { "text": THOUGHT, "signature": SIGNATURE } } })];
    content.extend(answer.text.map(|text| json!({ "text": text })));
    for Call { id, name, arguments } in &answer.calls {
        content.push(json!({ "toolUse": { "toolUseId": id, "name": name, "input": arguments } }));
    }
    json!({
        "output": { "message": { "role": "assistant", "content": content } },
        "stopReason": answer.reason(["end_turn", "tool_use", "max_tokens", "guardrail_intervened"]),
        "usage": { "inputTokens": 50, "cacheWriteInputTokens": 10, "cacheReadInputTokens": 40, "outputTokens": 20 },
    })
}
