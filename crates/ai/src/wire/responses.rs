//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{WireFormat, WireReply, WireRequest, arguments, items, joined, stop_reason, string};
use crate::conversation::ChatTurn;
use crate::error::excerpt;
use crate::schema::Dialect;
use crate::{ModelFailure, ToolCall};

pub(super) const FORMAT: WireFormat = WireFormat {
    path: |_| "responses".into(),
    headers: &[],
    dialect: Dialect::OpenAi,
    encode,
    decode,
    usage_key: "usage",
    input_tokens: &["/input_tokens"],
    cached_tokens: &["/input_tokens_details/cached_tokens"],
    cache_write_tokens: &[],
    output_tokens: &["/output_tokens"],
};

fn encode(request: &WireRequest) -> Value {
    // Without `store: false`, OpenAI would keep the user's code for 30 days.
    let mut body = json!({ "model": request.model, "store": false, "instructions": request.system });
    if request.hints {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": false,
            })
        });
        body["tools"] = tools.collect();
        if request.must_answer {
            body["tool_choice"] = "none".into();
        }
    }
    body["input"] = request.turns.iter().flat_map(input).collect();
    if let Some(schema) = &request.schema {
        body["text"]["format"] =
            json!({ "type": "json_schema", "name": "answer", "strict": true, "schema": schema });
    }
    if let Some(max_tokens) = request.max_tokens {
        body["max_output_tokens"] = max_tokens.into();
    }
    body
}

fn decode(body: &Value) -> Result<WireReply, ModelFailure> {
    match (stop_reason(body, "status")?, body["incomplete_details"]["reason"].as_str()) {
        ("completed", _) => {}
        (_, Some("max_output_tokens")) => return Err(ModelFailure::CutOff),
        (_, Some(reason @ "content_filter")) => return Err(ModelFailure::Refused(reason.into())),
        (status, reason) => return Err(ModelFailure::Incomplete(reason.unwrap_or(status).into())),
    }
    let output = |kind: &'static str| items(&body["output"]).filter(move |item| item["type"] == kind);
    let parts = || output("message").flat_map(|message| items(&message["content"]));
    if let Some(refusal) = parts().find(|part| part["type"] == "refusal") {
        return Err(ModelFailure::Refused(excerpt(&string(&refusal["refusal"]))));
    }
    let calls = output("function_call").map(|item| ToolCall {
        id: string(&item["call_id"]),
        name: string(&item["name"]),
        arguments: arguments(&item["arguments"]),
    });
    Ok(WireReply {
        text: parts().filter_map(|part| part["text"].as_str()).collect(),
        calls: calls.collect(),
        raw: body["output"].clone(),
        model: body["model"].as_str().map(str::to_owned),
    })
}

fn input(turn: &ChatTurn) -> Vec<Value> {
    match turn {
        ChatTurn::User { shared, text } => {
            vec![json!({ "role": "user", "content": joined(shared.as_deref(), text) })]
        }
        ChatTurn::Model { raw: Some(raw), .. } => items(&raw.content).cloned().collect(),
        ChatTurn::Model { text, .. } => vec![json!({ "role": "assistant", "content": text })],
        ChatTurn::Results(results) => results
            .iter()
            .map(|result| {
                json!({
                    "type": "function_call_output",
                    "call_id": result.call.id,
                    "output": result.text,
                })
            })
            .collect(),
    }
}
