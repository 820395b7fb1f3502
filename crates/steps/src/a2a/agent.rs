//! The client of one A2A agent. It finds out which variant of the protocol the agent speaks.

use std::time::Duration;

use ::a2a::{
    JsonRpcId, JsonRpcRequest, Message, SendMessageConfiguration, SendMessageRequest, SendMessageResponse,
    Task, methods,
};
use serde_json::{Map, Value, json};
use url::Url;
use visor_config::{A2aScheme, A2aStep};
use visor_engine::{Job, LogLevel, StepError};
use visor_tools::web::{ApiDocument, Web, WebCredential, WebError, WebRequest, fill_placeholders, join_url};

use super::wire::{self, AgentInterface, Binding};
use super::{DEFAULT_TIME_LIMIT, failure, request_failure};

const CARD_PATH: &str = ".well-known/agent-card.json";
/// The statuses with which a server refuses a request in a protocol variant that it does not know.
const NOT_UNDERSTOOD: [u16; 5] = [400, 404, 405, 415, 422];
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct AgentClient<'a> {
    web: &'a Web,
    step: &'a A2aStep,
    job: &'a Job,
    credential: Option<WebCredential>,
    /// The protocol variants to try, the likeliest first. After the agent has answered, only the one that
    /// worked remains.
    interfaces: Vec<AgentInterface>,
}

impl<'a> AgentClient<'a> {
    pub(super) async fn find(web: &'a Web, step: &'a A2aStep, job: &'a Job) -> Result<Self, StepError> {
        let mut agent = Self { web, step, job, credential: credential(step, job)?, interfaces: Vec::new() };
        agent.interfaces = match &step.agent_url {
            Some(url) => agent.interfaces_at(&job.env().expand(url)).await.map_err(request_failure)?,
            None => vec![agent.interface_on_card(step.agent_card.as_deref().unwrap_or_default()).await?],
        };
        Ok(agent)
    }

    async fn interface_on_card(&self, url: &str) -> Result<AgentInterface, StepError> {
        let card = self.card(&self.job.env().expand(url)).await.map_err(request_failure)?;
        wire::interface(&card).ok_or_else(|| {
            let problem = "the agent card has no JSONRPC or HTTP+JSON entry in `supportedInterfaces`";
            failure(format!("{problem}; `agent_card` is the URL of a card, such as /{CARD_PATH}"))
        })
    }

    /// Returns the interface from the agent card below `url`, if it is on the same host. Otherwise returns
    /// one for each protocol variant, to be tried in turn.
    async fn interfaces_at(&self, url: &str) -> Result<Vec<AgentInterface>, WebError> {
        let listed = match self.card(&join_url(url, CARD_PATH)?).await {
            Ok(card) => wire::interface(&card),
            Err(error @ (WebError::Connection { .. } | WebError::Timeout { .. })) => return Err(error),
            // An agent need not publish a card, so other errors are ignored.
            Err(_) => None,
        };
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let at_url = |binding| AgentInterface { url: url.to_owned(), binding, tenant: None };
        Ok(match listed {
            Some(listed) if origin(&listed.url) == origin(url) => vec![listed],
            _ => [Binding::SnakeCase, Binding::Rest, Binding::JsonRpc].map(at_url).into(),
        })
    }

    /// Fetches an agent card. The token is sent only if the host demands one, since the card may be hosted by
    /// a third party.
    async fn card(&self, url: &str) -> Result<ApiDocument, WebError> {
        match self.web.document(WebRequest::new("GET", url)?, self.job).await {
            Err(error) if error.has_status(&[401, 403]) && self.credential.is_some() => {
                self.web.document(self.with_credential(WebRequest::new("GET", url)?)?, self.job).await
            }
            card => card,
        }
    }

    pub(super) async fn send(&mut self, message: Message) -> Result<SendMessageResponse, WebError> {
        let configuration = Some(SendMessageConfiguration {
            accepted_output_modes: Some(self.step.accepted_output_modes.clone()),
            return_immediately: Some(!self.step.blocking),
            task_push_notification_config: None,
            history_length: None,
        });
        let request = json!(SendMessageRequest { message, configuration, metadata: None, tenant: None });
        let mut first_refusal = None;
        loop {
            let sent =
                self.call(methods::SEND_MESSAGE, "POST", "message:send", request.clone(), wire::response);
            match sent.await {
                Err(error) if error.has_status(&NOT_UNDERSTOOD) && self.interfaces.len() > 1 => {
                    first_refusal.get_or_insert(error);
                    self.interfaces.remove(0);
                }
                Err(error) if error.has_status(&[404, 405]) => return Err(first_refusal.unwrap_or(error)),
                outcome => {
                    self.interfaces.truncate(1);
                    return outcome;
                }
            }
        }
    }

    pub(super) async fn task(&self, id: &str) -> Result<Task, WebError> {
        self.call(methods::GET_TASK, "GET", "tasks/{id}", json!({"id": id}), wire::task).await
    }

    /// Asks the agent to stop. The step has already ended, so a refusal is only logged.
    pub(super) async fn cancel(&self, id: &str) {
        let asked =
            self.call(methods::CANCEL_TASK, "POST", "tasks/{id}:cancel", json!({"id": id}), wire::task);
        if !matches!(tokio::time::timeout(CANCEL_TIMEOUT, asked).await, Ok(Ok(_))) {
            self.job.log(LogLevel::Debug, "the agent did not confirm that it canceled the task");
        }
    }

    /// Performs the operation that JSON-RPC calls `name`, and that REST reaches by `method` and `path`.
    async fn call<T>(
        &self,
        name: &str,
        method: &str,
        path: &str,
        mut params: Value,
        read: fn(Value) -> Result<T, serde_json::Error>,
    ) -> Result<T, WebError> {
        let AgentInterface { url, binding, tenant } = &self.interfaces[0];
        let (method, url, body) = if *binding == Binding::JsonRpc {
            if let Some(tenant) = tenant {
                params["tenant"] = json!(tenant);
            }
            ("POST", url.clone(), json!(JsonRpcRequest::new(JsonRpcId::Number(1), name, Some(params))))
        } else {
            let path = if tenant.is_some() { format!("{{tenant}}/{path}") } else { path.to_owned() };
            let mut values =
                Map::from_iter([("id".into(), params["id"].clone()), ("tenant".into(), json!(tenant))]);
            let url = join_url(url, &fill_placeholders(&path, &mut values)?)?;
            (method, url, if *binding == Binding::SnakeCase { wire::in_snake_case(params) } else { params })
        };
        let mut request = self.with_credential(WebRequest::new(method, &url)?)?;
        if *binding != Binding::SnakeCase {
            request = request.header(::a2a::SVC_PARAM_VERSION, ::a2a::VERSION)?;
        }
        if request.takes_body() {
            request = request.encoded(&body);
        }
        let request = request.timeout(self.job.asked_time_limit().or(Some(DEFAULT_TIME_LIMIT)));
        let reply = self.web.send(request, self.job).await?;
        let mut answer = reply.json()?;
        if !answer["error"].is_null() {
            return Err(reply.unexpected("an error"));
        }
        let answer = answer.get_mut("result").map(Value::take).unwrap_or(answer);
        read(answer).map_err(|_| reply.unexpected("something other than an A2A task or message"))
    }

    fn with_credential(&self, request: WebRequest) -> Result<WebRequest, WebError> {
        let Some(credential) = &self.credential else { return Ok(request) };
        request.with_credential(credential, self.job)
    }
}

fn credential(step: &A2aStep, job: &Job) -> Result<Option<WebCredential>, StepError> {
    let Some(auth) = &step.auth else { return Ok(None) };
    let unset = || failure(format!("`auth.token_env` names {}, which is not set", auth.token_env));
    let token = job.env().non_empty(&auth.token_env).ok_or_else(unset)?.to_owned();
    Ok(Some(match auth.scheme {
        A2aScheme::Bearer => WebCredential::Bearer(token),
        A2aScheme::ApiKey => {
            WebCredential::api_key("header", auth.header_name.as_deref().unwrap_or("X-API-Key"), token)
        }
    }))
}
