//! Puts a step's questions to its model, or answers them from the cache, and records what that took.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use visor_ai::{
    Activity, AiError, Answer, AnswerSchema, Conversation, Models, Question, Redactor, ToolHost, ToolSpec,
    Usage, sent_size,
};
use visor_engine::{Job, LogLevel, StepOutput};
use visor_findings::{Shortfall, UsageTotal};

use super::cache::{Cache, Entry, Lookup, digest};
use super::sessions::Sessions;
use super::subject;
use crate::lock;

/// What the `ai` steps of one run share.
pub(super) struct RunState {
    pub models: Models,
    /// The way to the models for each call of a child workflow, by its run id.
    pub workflows: Mutex<HashMap<u64, Models>>,
    pub sessions: Sessions,
    pub cache: Option<Cache>,
    /// The cache keys of the run so far. One that comes again belongs to a retry or a loop.
    pub asked: Mutex<HashSet<String>>,
}

impl RunState {
    /// The way to the models within the budgets of the run and of every workflow around `job`.
    fn models_for(&self, job: &Job) -> Models {
        let mut workflows = lock(&self.workflows);
        job.callers().iter().fold(self.models.clone(), |outer, caller| {
            workflows.entry(caller.run_id).or_insert_with(|| outer.for_workflow(&caller.workflow)).clone()
        })
    }
}

pub(super) struct Asker<'a> {
    pub job: &'a Job,
    pub question: Question<'a>,
    pub redact: Redactor,
    pub run: Arc<RunState>,
    may_cache: bool,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    activity: Activity,
    reused: usize,
    /// Kept under `--debug` only.
    prompts: Vec<String>,
    replies: Vec<String>,
}

/// What is said to the model in one turn.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    pub context: Option<&'a Arc<str>>,
    pub request: &'a str,
    /// Replaces the step's schema, and does without its completion prompt.
    pub schema: Option<&'a AnswerSchema>,
}

pub(super) struct Reply {
    pub answer: Answer,
    /// What tools showed the model.
    pub tool_outputs: Vec<String>,
}

impl<'a> Asker<'a> {
    pub fn new(
        job: &'a Job,
        question: Question<'a>,
        redact: Redactor,
        run: Arc<RunState>,
        may_cache: bool,
    ) -> Self {
        Self { job, question, redact, run, may_cache, record: Mutex::default() }
    }

    /// Adds `turn` to `conversation`, and carries that on to an answer.
    pub async fn ask(&self, conversation: &mut Conversation, turn: Turn<'_>) -> Result<Reply, AiError> {
        let cached = self.run.cache.clone().zip(self.cache_key(conversation, turn));
        conversation.say(turn.context.cloned(), turn.request);
        if self.job.debug() {
            self.record().prompts.push(format!("{}{}", turn.context.map_or("", |it| it), turn.request));
        }
        let reused = match &cached {
            Some((cache, key)) => self.reuse(cache, key).await,
            None => None,
        };
        let reply = match reused {
            Some(reply) => reply,
            None => self.ask_model(conversation, turn, cached).await?,
        };
        if self.job.debug() {
            self.record().replies.push(reply.answer.text.clone());
        }
        Ok(reply)
    }

    async fn ask_model(
        &self,
        conversation: &mut Conversation,
        turn: Turn<'_>,
        cached: Option<(Cache, String)>,
    ) -> Result<Reply, AiError> {
        let recorder = self.question.tools.map(|tools| Recorder { tools, calls: Mutex::default() });
        let question = Question {
            tools: recorder.as_ref().map(|recorder| recorder as &dyn ToolHost),
            schema: turn.schema.or(self.question.schema),
            follow_up: self.question.follow_up.filter(|_| turn.schema.is_none()),
            ..self.question
        };
        let mut activity = Activity::default();
        let answered = self.run.models_for(self.job).ask(&question, conversation, &mut activity).await;
        // The key stands for a request with tools, and a later run may get the better answer.
        let cached = cached.filter(|_| !activity.lacked_tools);
        self.record().activity.absorb(activity);
        let answer = answered?;
        let calls = recorder.map(|recorder| std::mem::take(&mut *lock(&recorder.calls)));
        let (lookups, tool_outputs) = calls.into_iter().flatten().unzip();
        if let (Some((cache, key)), Some(json)) = (cached, &answer.json) {
            let (entry, redact) = (Entry { answer: json.clone(), lookups }, self.redact.clone());
            if let Ok(Err(error)) = spawn_blocking(move || cache.write(&key, &entry, &redact)).await {
                self.job.log(LogLevel::Info, &format!("The reply could not be cached: {error}."));
            }
        }
        Ok(Reply { answer, tool_outputs })
    }

    /// Stands for all that the answer depends on, but for what tools return.
    fn cache_key(&self, conversation: &Conversation, turn: Turn) -> Option<String> {
        let Question { route, schema, follow_up, max_rounds, max_tokens, max_input_tokens, .. } =
            self.question;
        let identity = route.identity().filter(|_| self.may_cache && self.run.cache.is_some())?;
        let step = (self.job.full_name(), self.job.item());
        Some(digest(&[
            env!("CARGO_PKG_VERSION"),
            &identity,
            &format!("{:?}", (step, follow_up, max_rounds, max_tokens, max_input_tokens)),
            &self.tool_specs(),
            &turn.schema.or(schema)?.json().to_string(),
            conversation.system(),
            turn.context.map_or("", |context| subject::without_date(context)),
            turn.request,
        ]))
    }

    /// The cached reply, if each of its tool calls still gives the same result.
    async fn reuse(&self, cache: &Cache, key: &str) -> Option<Reply> {
        if !lock(&self.run.asked).insert(key.to_owned()) || self.job.attempt() > 1 {
            return None;
        }
        let (cache, key) = (cache.clone(), key.to_owned());
        let entry = spawn_blocking(move || cache.read(&key)).await.ok()??;
        let mut tool_outputs = Vec::new();
        for lookup in entry.lookups {
            let (Ok(output) | Err(output)) = self.question.tools?.call(&lookup.tool, &lookup.arguments).await;
            if digest(&[&output]) != lookup.digest {
                return None;
            }
            tool_outputs.push(output);
        }
        self.record().reused += 1;
        Some(Reply {
            answer: Answer { text: entry.answer.to_string(), json: Some(entry.answer) },
            tool_outputs,
        })
    }

    /// The bytes that the tools and the schema add to each request, at most.
    pub fn overhead(&self) -> usize {
        const WIRE_FORMAT: usize = 1000;
        let schema = self.question.schema.map_or(0, |schema| sent_size(&schema.json().to_string()));
        WIRE_FORMAT + schema + self.tool_specs().len() + self.question.follow_up.map_or(0, sent_size)
    }

    fn tool_specs(&self) -> String {
        let specs = self.question.tools.map(ToolHost::specs).unwrap_or_default();
        specs.iter().map(|spec| json!([spec.name, spec.description, spec.parameters]).to_string()).collect()
    }

    /// Stands for the models that may answer.
    pub fn reviewer(&self) -> String {
        digest(&[&self.question.route.describe()])[..16].to_owned()
    }

    /// Adds to `output` what the answers took and what they lacked. A failed step has that too.
    pub fn finish(&self, output: &mut StepOutput) {
        let Record { activity, reused, prompts, replies } = std::mem::take(&mut *self.record());
        if reused > 0 {
            self.job.log(LogLevel::Info, "Replies came from the cache. To ask again, use --no-cache.");
        }
        let Usage { requests, input_tokens, cached_tokens, output_tokens, cost_usd, .. } = activity.usage;
        output.usage = Some(UsageTotal { requests, input_tokens, cached_tokens, output_tokens, cost_usd });
        let route = self.question.route;
        if route.is_mock() {
            output.completeness.add(Shortfall::Mock, "the provider or the model is `mock`");
        } else if self.job.step().role == visor_config::Role::Reviewer && activity.lacked_tools {
            output.completeness.add(Shortfall::NoTools, "the model's server does not accept tools");
            output.reviewer = None;
        } else if self.job.step().role == visor_config::Role::Reviewer
            && self.question.tools.is_none()
            && !route.is_program()
        {
            output.completeness.add(Shortfall::NoTools, "the step's tools are switched off");
        }

        let extra = &mut output.extra;
        extra.extend(activity.exit_code.map(|code| ("exitCode".to_owned(), json!(code))));
        if self.job.debug() {
            let calls = activity.tool_calls.iter();
            let calls = calls.map(|call| json!({ "name": call.name, "arguments": call.arguments }));
            let debug = json!({
                "provider": activity.provider,
                "model": activity.model,
                "processingTime": activity.duration.as_millis(),
                "prompt": prompts.join("\n"),
                "rawResponse": (!replies.is_empty()).then(|| replies.join("\n")),
                "toolCalls": calls.collect::<Value>(),
                "errors": activity.setbacks,
            });
            extra.insert("debug".to_owned(), debug);
        }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        lock(&self.record)
    }
}

/// Tools that note each call and its output.
struct Recorder<'a> {
    tools: &'a dyn ToolHost,
    calls: Mutex<Vec<(Lookup, String)>>,
}

#[async_trait]
impl ToolHost for Recorder<'_> {
    fn specs(&self) -> Vec<ToolSpec> {
        self.tools.specs()
    }

    async fn call(&self, name: &str, arguments: &Value) -> Result<String, String> {
        let outcome = self.tools.call(name, arguments).await;
        let (Ok(output) | Err(output)) = &outcome;
        let lookup =
            Lookup { tool: name.to_owned(), arguments: arguments.clone(), digest: digest(&[output]) };
        lock(&self.calls).push((lookup, output.clone()));
        outcome
    }
}
