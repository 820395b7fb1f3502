//! Gets one reply from a route: within the concurrency limit, with retries, then from the fallbacks.

use std::sync::{Arc, OnceLock};

use reqwest::Client;
use serde_json::Value;
use tokio::sync::Semaphore;
use visor_config::Config;

use crate::account::Account;
use crate::conversation::{RawTurn, Turn};
use crate::features::Features;
use crate::route::Target;
use crate::size::BYTES_PER_TOKEN;
use crate::span::RequestSpan;
use crate::transport::{self, Rejection};
use crate::wire::Request;
use crate::{Activity, AiError, Cause, Conversation, Failure, Question, ToolSpec, retry, shortened};

/// The way to every model: one connection pool, and one limit on simultaneous requests.
#[derive(Clone)]
pub struct Models {
    /// Made on first use, since it loads the system's certificates.
    client: Arc<OnceLock<Result<Client, String>>>,
    pub(crate) slots: Arc<Semaphore>,
    pub(crate) account: Arc<Account>,
}

impl Models {
    /// Lets at most `max_concurrency` requests be in flight, over all clones.
    pub fn new(max_concurrency: Option<usize>) -> Self {
        let slots = max_concurrency.unwrap_or(usize::MAX).clamp(1, Semaphore::MAX_PERMITS);
        let account = Arc::new(Account::new(&Config::default()));
        Self { client: Arc::default(), slots: Arc::new(Semaphore::new(slots)), account }
    }

    /// The same way for one run, whose clones share the `budget` and the `prices` of `config`.
    pub fn for_run(&self, config: &Config) -> Self {
        Self { account: Arc::new(Account::new(config)), ..self.clone() }
    }

    /// The same way for a child workflow, which is held to the `budget` of `workflow` as well as to this one.
    pub fn for_workflow(&self, workflow: &Config) -> Self {
        Self { account: Arc::new(Account::within(self.account.clone(), workflow)), ..self.clone() }
    }

    fn client(&self) -> Result<&Client, AiError> {
        self.client.get_or_init(transport::new_client).as_ref().map_err(|cause| {
            AiError::Setting(format!("cannot set up HTTPS: {cause}. Check the system's CA certificates"))
        })
    }
}

/// One question's place on its route. Once a model is given up, later rounds go straight to the next.
pub(crate) struct Caller<'a> {
    models: &'a Models,
    question: &'a Question<'a>,
    tools: Vec<ToolSpec>,
    current: usize,
    features: Features,
    failures: Vec<Failure>,
    /// The size of the last request.
    bytes_sent: usize,
}

impl<'a> Caller<'a> {
    pub fn new(models: &'a Models, question: &'a Question<'a>) -> Self {
        let tools = question.tools.map(|host| host.specs()).unwrap_or_default();
        Self {
            models,
            question,
            tools,
            current: 0,
            features: Features::ALL,
            failures: Vec::new(),
            bytes_sent: 0,
        }
    }

    /// By how many bytes the next request may be longer than the last.
    pub fn room(&self) -> usize {
        self.question.max_input_bytes().saturating_sub(self.bytes_sent)
    }

    /// The model's next turn, which has text or tool calls.
    pub async fn next_turn(
        &mut self,
        conversation: &Conversation,
        must_answer: bool,
        activity: &mut Activity,
    ) -> Result<Turn, AiError> {
        if let Some(agent) = &self.question.route.agent {
            return agent.next_turn(self.models, conversation, activity).await;
        }
        let (client, route) = (self.models.client()?, self.question.route);
        let (mut attempts, mut total) = (0, 0);
        loop {
            let target = &route.targets[self.current];
            let rejection = match self.attempt(client, target, conversation, must_answer, activity).await {
                Ok(turn) => return Ok(turn),
                Err(rejection) => rejection,
            };
            let (name, cause) = (target.provider.profile().name, &rejection.cause);
            activity.setbacks.push(format!("{name}: {cause}"));
            if let Some(feature) = self.features.drop_refused(cause) {
                tracing::warn!(
                    "{name} ({}) does not accept {feature}, so Visor asks without: {cause}",
                    target.model
                );
                continue;
            }
            (attempts, total) = (attempts + 1, total + 1);
            let has_budget = total < route.max_total_attempts;
            match retry::wait(&route.retry, &rejection, attempts) {
                Some(wait) if has_budget && attempts <= target.max_retries => {
                    tracing::info!("{name}: {cause}. Trying again in {wait:.1?}.");
                    tokio::time::sleep(wait).await;
                }
                _ if has_budget && self.current + 1 < route.targets.len() => {
                    let failure = self.failure(rejection.cause, attempts);
                    tracing::warn!("{failure} Falling back to {}.", route.targets[self.current + 1].model);
                    self.failures.push(failure);
                    (self.current, self.features, attempts) = (self.current + 1, Features::ALL, 0);
                }
                _ => return Err(self.give_up(rejection.cause, attempts)),
            }
        }
    }

    /// The error for ending on `cause`, after whatever failed before.
    pub fn give_up(&mut self, cause: Cause, attempts: u32) -> AiError {
        if let Some(agent) = &self.question.route.agent {
            return agent.failed(cause);
        }
        let failure = self.failure(cause, attempts);
        self.failures.push(failure);
        AiError::Failed(std::mem::take(&mut self.failures))
    }

    fn failure(&self, cause: Cause, attempts: u32) -> Failure {
        let target = &self.question.route.targets[self.current];
        Failure { provider: target.provider, model: target.model.clone(), attempts, cause }
    }

    async fn attempt(
        &mut self,
        client: &Client,
        target: &Target,
        conversation: &Conversation,
        must_answer: bool,
        activity: &mut Activity,
    ) -> Result<Turn, Rejection> {
        let format = target.api.format();
        let tools = if self.features.tools { &self.tools[..] } else { &[] };
        let schema = self.question.schema.filter(|_| self.features.native_schema);
        let schema = schema.and_then(|schema| schema.reduced(format.dialect()));
        (self.features.native_schema, self.features.tools) = (schema.is_some(), !tools.is_empty());

        let _warm_ups = self.models.account.take_turn(&target.model, schema.as_ref(), conversation).await;
        let _slot = self.models.slots.acquire().await;
        let body = format
            .encode(&Request {
                model: &target.model,
                system: &conversation.system,
                turns: &conversation.turns_for(target.api, &target.model, !tools.is_empty()),
                tools,
                must_answer,
                schema,
                max_tokens: self.question.max_tokens,
                hints: self.features.hints,
            })
            .to_string();
        (activity.provider, activity.model) = (target.provider.profile().name, target.model.clone());
        let body = self.send(client, target, body, activity).await?;

        let reply = format.decode(&body)?;
        if reply.calls.is_empty() && reply.text.trim().is_empty() {
            return Err(Cause::Empty.into());
        }
        activity.lacked_tools |= !self.features.tools && !self.tools.is_empty();
        activity.model = reply.model.unwrap_or_else(|| target.model.clone());
        tracing::debug!(
            provider = activity.provider,
            model = activity.model,
            calls = reply.calls.len(),
            "model replied"
        );
        let raw = RawTurn { api: target.api, model: target.model.clone(), content: reply.raw };
        Ok(Turn::Model { text: reply.text, calls: reply.calls, raw: Some(raw) })
    }

    /// Sends a request that is within the input limit and the budget, and charges it.
    async fn send(
        &mut self,
        client: &Client,
        target: &Target,
        body: String,
        activity: &mut Activity,
    ) -> Result<Value, Rejection> {
        let bytes_sent = body.len();
        if bytes_sent > self.question.max_input_bytes() {
            let tokens = bytes_sent / BYTES_PER_TOKEN;
            return Err(
                Cause::TooLong(format!("its {tokens} or so tokens are over `ai.max_input_tokens`")).into()
            );
        }
        let account = &self.models.account;
        let price =
            self.question.price.filter(|_| self.current == 0).or_else(|| account.price(&target.model));
        let reservation = account.reserve(bytes_sent, price).await?;
        self.bytes_sent = bytes_sent;
        activity.usage.requests += 1;
        let span = RequestSpan::begin(target.provider.profile().name, &target.model);
        let fewest_tokens = shortened::fewest_tokens(&body);
        let posted = transport::post(client, target, body.into_bytes()).await;
        let body = posted.inspect_err(|rejection| span.failed(&rejection.cause))?;
        let mut usage = target.api.format().usage(&body);
        usage.cost_usd = price.map(|price| usage.cost_at(price));
        span.used(usage);
        reservation.settle(usage);
        activity.usage += usage;
        if shortened::was_cut(usage.input_tokens, bytes_sent, fewest_tokens) {
            return Err(Cause::Shortened { counted: usage.input_tokens }.into());
        }
        Ok(body)
    }
}
