//! Puts one step's questions to its model, or answers them from the cache, and logs what happened.

use std::io;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use visor_ai::{
    AiError, AnswerSchema, AskOptions, Conversation, Model, ModelActivity, ModelAnswer, ModelKind,
    ModelTools, ToolOutput, ToolSpec, sent_size,
};

use super::cache::{CachedReply, CachedToolCall, StepCache, digest};
use crate::prompt::PromptContext;

/// The most bytes that a wire format adds to a request.
const WIRE_FORMAT_BYTES: usize = 1000;

/// A model together with one step's options and cache.
pub struct ModelClient<'a> {
    pub model: &'a dyn Model,
    pub options: AskOptions<'a>,
    pub cache: Option<StepCache>,
    /// If true, every prompt and reply is kept in the log, for `--debug`.
    pub keeps_texts: bool,
    pub log: Mutex<ClientLog>,
}

/// What happened in all of a client's questions, including those that failed.
#[derive(Default)]
pub struct ClientLog {
    pub activity: ModelActivity,
    /// How many replies came from the cache.
    pub cache_hits: usize,
    /// Why replies could not be written to the cache.
    pub cache_errors: Vec<io::Error>,
    /// Why requests to verify findings failed. Those findings are kept, and marked as unverified.
    pub verification_errors: Vec<AiError>,
    pub prompts: Vec<String>,
    pub replies: Vec<String>,
}

/// An answer, with the tool results that the model saw before it gave it.
pub struct ClientReply {
    pub answer: ModelAnswer,
    pub tool_outputs: Vec<String>,
}

impl<'a> ModelClient<'a> {
    /// Returns a client with no cache.
    pub fn new(model: &'a dyn Model, options: AskOptions<'a>) -> Self {
        Self { model, options, cache: None, keeps_texts: false, log: Mutex::default() }
    }

    /// Adds `context` and `message` to `conversation`, and returns the model's answer.
    pub async fn ask(
        &self,
        conversation: &mut Conversation,
        context: Option<&PromptContext>,
        message: &str,
    ) -> Result<ClientReply, AiError> {
        self.ask_with(self.options, conversation, context, message).await
    }

    /// Asks a question of our own in a fresh conversation. `schema` replaces the step's schema, and the
    /// step's follow-up is not sent.
    pub(crate) async fn ask_aside(
        &self,
        system_prompt: &str,
        context: &PromptContext,
        message: &str,
        schema: &AnswerSchema,
    ) -> Result<ClientReply, AiError> {
        let options = AskOptions { schema: Some(schema), follow_up: None, ..self.options };
        self.ask_with(options, &mut Conversation::new(system_prompt), Some(context), message).await
    }

    /// Returns the most bytes that the tools, the schema and the wire format add to a request.
    pub fn overhead_bytes(&self) -> usize {
        let schema = self.options.schema.map_or(0, |schema| sent_size(&schema.json().to_string()));
        WIRE_FORMAT_BYTES + schema + self.tool_specs().len() + self.options.follow_up.map_or(0, sent_size)
    }

    /// Returns a hash of the models that may answer. A review builds on an earlier one only if it is the
    /// same.
    pub fn reviewer_id(&self) -> String {
        digest(&[&self.model.identity()])[..16].to_owned()
    }

    async fn ask_with(
        &self,
        options: AskOptions<'_>,
        conversation: &mut Conversation,
        context: Option<&PromptContext>,
        message: &str,
    ) -> Result<ClientReply, AiError> {
        let key = self.cache_key(&options, conversation.system(), context, message);
        conversation.say(context.map(|context| context.text.clone()), message);
        if self.keeps_texts {
            self.log.lock().prompts.push(format!("{}{message}", context.map_or("", |context| &context.text)));
        }
        let reply = match self.cached_reply(key.as_deref()).await {
            Some(reply) => reply,
            None => self.ask_model(options, conversation, key).await?,
        };
        if self.keeps_texts {
            self.log.lock().replies.push(reply.answer.text.clone());
        }
        Ok(reply)
    }

    async fn ask_model(
        &self,
        options: AskOptions<'_>,
        conversation: &mut Conversation,
        key: Option<String>,
    ) -> Result<ClientReply, AiError> {
        let recorder = options.tools.map(|tools| RecordingTools { tools, calls: Mutex::default() });
        let options = AskOptions { tools: recorder.as_ref().map(|it| it as &dyn ModelTools), ..options };
        let mut activity = ModelActivity::default();
        let result = self.model.ask(&options, conversation, &mut activity).await;
        // An answer for which the server refused the tools is not cached, as a later run may get a better
        // one.
        let is_worth_caching = !activity.lacked_tools;
        self.log.lock().activity.merge(activity);
        let answer = result?;
        let (lookups, tool_outputs) = recorder.into_iter().flat_map(|it| it.calls.into_inner()).unzip();
        if is_worth_caching && let (Some(cache), Some(key), Some(json)) = (&self.cache, key, &answer.json) {
            let written = cache.write(key, CachedReply { answer: json.clone(), lookups }).await;
            self.log.lock().cache_errors.extend(written.err());
        }
        Ok(ClientReply { answer, tool_outputs })
    }

    /// Returns a hash of everything that the answer depends on except tool results, or `None` if the answer
    /// is not to be cached.
    fn cache_key(
        &self,
        options: &AskOptions,
        system_prompt: &str,
        context: Option<&PromptContext>,
        message: &str,
    ) -> Option<String> {
        if self.model.kind() != ModelKind::Live {
            return None;
        }
        let AskOptions { follow_up, max_rounds, max_tokens, max_input_tokens, .. } = self.options;
        Some(digest(&[
            env!("CARGO_PKG_VERSION"),
            &self.model.identity(),
            &format!(
                "{:?}",
                (&self.cache.as_ref()?.step, follow_up, max_rounds, max_tokens, max_input_tokens)
            ),
            &self.tool_specs(),
            &options.schema?.json().to_string(),
            system_prompt,
            context.map_or("", PromptContext::without_date),
            message,
        ]))
    }

    /// Returns the cached reply, provided that each of its tool calls still gives the same result.
    async fn cached_reply(&self, key: Option<&str>) -> Option<ClientReply> {
        let cached = self.cache.as_ref()?.read(key?).await?;
        let mut tool_outputs = Vec::new();
        for call in cached.lookups {
            let output = self.options.tools?.call(&call.tool, &call.arguments).await.text;
            if digest(&[&output]) != call.digest {
                return None;
            }
            tool_outputs.push(output);
        }
        self.log.lock().cache_hits += 1;
        Some(ClientReply { answer: cached.answer.into(), tool_outputs })
    }

    fn tool_specs(&self) -> String {
        let specs = self.options.tools.map(ModelTools::specs).unwrap_or_default();
        specs.iter().map(|spec| json!([spec.name, spec.description, spec.parameters]).to_string()).collect()
    }
}

/// Passes calls on to `tools`, and keeps each call with its output.
struct RecordingTools<'a> {
    tools: &'a dyn ModelTools,
    calls: Mutex<Vec<(CachedToolCall, String)>>,
}

#[async_trait]
impl ModelTools for RecordingTools<'_> {
    fn specs(&self) -> Vec<ToolSpec> {
        self.tools.specs()
    }

    async fn call(&self, name: &str, arguments: &Value) -> ToolOutput {
        let output = self.tools.call(name, arguments).await;
        let call = CachedToolCall {
            tool: name.to_owned(),
            arguments: arguments.clone(),
            digest: digest(&[&output.text]),
        };
        self.calls.lock().push((call, output.text.clone()));
        output
    }
}
