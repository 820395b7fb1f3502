//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{WireFormat, WireReply, WireRequest, items, stop_reason, string};
use crate::conversation::{ChatTurn, ToolResult};
use crate::schema::Dialect;
use crate::{ModelFailure, ToolCall};

pub(super) const FORMAT: WireFormat = WireFormat {
    path: |model| format!("models/{}:generateContent", model.strip_prefix("models/").unwrap_or(model)),
    headers: &[],
    dialect: Dialect::Gemini,
    encode,
    decode,
    usage_key: "usageMetadata",
    input_tokens: &["/promptTokenCount"],
    cached_tokens: &["/cachedContentTokenCount"],
    cache_write_tokens: &[],
    output_tokens: &["/candidatesTokenCount", "/thoughtsTokenCount"],
};

fn encode(request: &WireRequest) -> Value {
    let mut body = json!({ "systemInstruction": { "parts": [{ "text": request.system }] } });
    // Without `store: false`, Google keeps every request of a paid project in its logs.
    if request.hints {
        body["store"] = false.into();
    }
    if !request.tools.is_empty() {
        let declarations = request.tools.iter().map(|tool| {
            json!({
                "name": tool.name,
                "description": tool.description,
                "parametersJsonSchema": tool.parameters,
            })
        });
        body["tools"] = json!([{ "functionDeclarations": declarations.collect::<Value>() }]);
        if request.must_answer {
            body["toolConfig"] = json!({ "functionCallingConfig": { "mode": "NONE" } });
        }
    }
    body["contents"] = request.turns.iter().map(content).collect();
    if let Some(schema) = &request.schema {
        body["generationConfig"] =
            json!({ "responseMimeType": "application/json", "responseJsonSchema": schema });
    }
    if let Some(max_tokens) = request.max_tokens {
        body["generationConfig"]["maxOutputTokens"] = max_tokens.into();
    }
    body
}

fn decode(body: &Value) -> Result<WireReply, ModelFailure> {
    if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
        return Err(ModelFailure::Refused(format!("the prompt was blocked: {reason}")));
    }
    let candidate = &body["candidates"][0];
    match stop_reason(candidate, "finishReason")? {
        "STOP" => {}
        "MAX_TOKENS" => return Err(ModelFailure::CutOff),
        reason @ ("SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII"
        | "MODEL_ARMOR") => return Err(ModelFailure::Refused(reason.into())),
        other => return Err(ModelFailure::Incomplete(other.into())),
    }
    let parts = &candidate["content"]["parts"];
    let calls = items(parts).filter_map(|part| part.get("functionCall")).map(|call| ToolCall {
        id: string(&call["id"]),
        name: string(&call["name"]),
        arguments: call.get("args").cloned().unwrap_or_else(|| json!({})),
    });
    Ok(WireReply {
        text: items(parts)
            .filter(|part| part["thought"] != true)
            .filter_map(|part| part["text"].as_str())
            .collect(),
        calls: calls.collect(),
        raw: parts.clone(),
        model: body["modelVersion"].as_str().map(str::to_owned),
    })
}

fn content(turn: &ChatTurn) -> Value {
    let part = |text: &str| json!({ "text": text });
    let (role, parts) = match turn {
        ChatTurn::User { shared, text } => {
            ("user", shared.as_deref().into_iter().chain([text.as_str()]).map(part).collect())
        }
        ChatTurn::Model { raw: Some(raw), .. } => ("model", raw.content.clone()),
        ChatTurn::Model { text, .. } => ("model", json!([part(text)])),
        ChatTurn::Results(results) => ("user", results.iter().map(function_response).collect()),
    };
    json!({ "role": role, "parts": parts })
}

fn function_response(result: &ToolResult) -> Value {
    let field = if result.is_error { "error" } else { "output" };
    let mut response = json!({ "name": result.call.name, "response": { field: result.text } });
    if !result.call.id.is_empty() {
        response["id"] = result.call.id.as_str().into();
    }
    json!({ "functionResponse": response })
}
