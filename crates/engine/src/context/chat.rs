//! The `chat_history` filter, which merges the earlier outputs of several steps into one conversation.

use std::sync::Arc;

use serde_json::{Map, Value, json};
use visor_config::Step;
use visor_expr::Filter;

use crate::{Job, timestamp};

pub(super) fn filter(job: &Job, name: &str) -> Option<Filter> {
    let job = (name == "chat_history").then(|| job.clone())?;
    Some(Arc::new(move |_, steps, options| Ok(history(&job, steps, options))))
}

fn history(job: &Job, steps: &[Value], options: &Map<String, Value>) -> Value {
    let options = Value::Object(options.clone());
    let mut messages = Vec::new();
    for (id, name, step) in steps.iter().filter_map(|name| job.config().steps.get_full(name.as_str()?)) {
        let role = role(step, &options);
        let journal = &job.workflow.journal;
        for raw in journal.history_range(id).filter_map(|position| journal.history_item(id, position)) {
            let raw = raw.to_json();
            let (text, ts) = (text(name, &raw, &options["text"]), timestamp::of(&raw).unwrap_or_default());
            messages.push(json!({"step": name, "role": role, "text": text, "ts": ts, "raw": raw}));
        }
    }
    messages.sort_by_key(|message| message["ts"].as_i64());
    if let Some(limit) = options["limit"].as_f64().filter(|limit| *limit > 0.0) {
        messages.drain(..messages.len().saturating_sub(limit as usize));
    }
    if options["direction"] == "desc" {
        messages.reverse();
    }
    messages.into()
}

/// Returns the role, such as `user`, of a step's messages. The filter's options can override the usual one.
fn role<'a>(step: &Step, options: &'a Value) -> &'a str {
    let role_map = options["role_map"].as_str().unwrap_or_default();
    let mut pairs = role_map.split(',').filter_map(|pair| pair.split_once('='));
    let mapped = pairs.find(|(name, _)| name.trim() == step.name).map(|(_, role)| role.trim());
    let roles = &options["roles"];
    let by_step = roles["by_step"][&step.name].as_str();
    let by_type = roles["by_type"][step.kind.type_name()].as_str();
    let configured = mapped.or(by_step).or(by_type);
    configured.or(step.traits.chat_role).or(roles["default"].as_str()).unwrap_or("assistant")
}

/// Returns a message's text: the field chosen for this step, `text`, `content` or the default field,
/// whichever is the first to hold a string. If none does, it returns the whole output.
fn text(step: &str, raw: &Value, fields: &Value) -> String {
    let at = |path: &str| raw.pointer(&format!("/{}", path.replace('.', "/")))?.as_str();
    let paths =
        [fields["by_step"][step].as_str(), Some("text"), Some("content"), fields["default_field"].as_str()];
    paths.into_iter().flatten().find_map(at).or(raw.as_str()).map_or_else(|| raw.to_string(), str::to_owned)
}
