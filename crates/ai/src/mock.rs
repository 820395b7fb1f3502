//! The `mock` provider: offline, always answers, and finds nothing.

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::conversation::ChatTurn;
use crate::schema::resolve;
use crate::{AiError, AskOptions, Conversation, Model, ModelActivity, ModelAnswer, ModelKind};

pub(crate) const MOCK: &str = "mock";
const TEXT: &str = "This is the mock provider's answer. No model was asked.";
/// The most JSON values in an answer. A schema may be recursive, or demand a huge list.
const MAX_VALUES: usize = 200;

pub(crate) struct MockModel;

#[async_trait]
impl Model for MockModel {
    fn kind(&self) -> ModelKind {
        ModelKind::Mock
    }

    fn name(&self) -> &str {
        MOCK
    }

    async fn ask(
        &self,
        options: &AskOptions<'_>,
        conversation: &mut Conversation,
        activity: &mut ModelActivity,
    ) -> Result<ModelAnswer, AiError> {
        let answer = match options.schema {
            Some(schema) => least_value(&schema.json, &schema.json, &mut { MAX_VALUES }).into(),
            None => ModelAnswer { text: TEXT.to_owned(), ..ModelAnswer::default() },
        };
        conversation.turns.push(ChatTurn::plain_reply(answer.text.clone()));
        activity.provider = MOCK;
        activity.model = MOCK.to_owned();
        Ok(answer)
    }
}

/// Returns the smallest value that `schema` allows. Only the common keywords are considered.
fn least_value(schema: &Value, root: &Value, budget: &mut usize) -> Value {
    let Some(left) = budget.checked_sub(1) else { return Value::Null };
    *budget = left;
    let schema = resolve(schema, root);
    let first_at = |pointers: &[&str]| pointers.iter().find_map(|pointer| schema.pointer(pointer));
    if let Some(given) = first_at(&["/const", "/default", "/enum/0", "/examples/0"]) {
        return given.clone();
    }
    if schema["type"].is_null()
        && let Some(branch) = first_at(&["/anyOf/0", "/oneOf/0", "/allOf/0"])
    {
        return least_value(branch, root, budget);
    }
    let bound = |keyword: &str| schema[keyword].as_u64().and_then(|bound| usize::try_from(bound).ok());
    match first_at(&["/type/0", "/type"]).and_then(Value::as_str) {
        Some("string") => {
            let length =
                TEXT.len().max(bound("minLength").unwrap_or(0)).min(bound("maxLength").unwrap_or(10_000));
            TEXT.chars().cycle().take(length).collect::<String>().into()
        }
        Some("integer" | "number") => first_at(&["/minimum"]).cloned().unwrap_or(json!(0)),
        Some("boolean") => false.into(),
        Some("null") => Value::Null,
        Some("array") => {
            let length = bound("minItems").unwrap_or(0).min(MAX_VALUES);
            (0..length).map(|_| least_value(&schema["items"], root, budget)).collect()
        }
        _ => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required.map(|name| (name, least_value(&schema["properties"][name], root, budget))).collect()
        }
    }
}
