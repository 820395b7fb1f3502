//! The client of one A2A agent. It finds out which variant of the protocol the agent speaks.

use std::time::Duration;

use ::a2a::{
    JsonRpcId, JsonRpcRequest, Message, Part, Role, SendMessageConfiguration, SendMessageRequest,
    SendMessageResponse, Task, TaskState, methods,
};
use serde_json::{Map, Value, json};
use url::Url;
use visor_config::{A2aScheme, A2aStep};
use visor_engine::{Job, LogLevel, StepError};
use visor_tools::web::{ApiDocument, Web, WebCredential, WebError, WebRequest, fill_placeholders, join_url};

use super::wire::{self, AgentInterface, Binding};
use super::{DEFAULT_TIME_LIMIT, failure, request_failure, status_text};
use crate::render_masked;

const CARD_PATH: &str = ".well-known/agent-card.json";
/// The statuses with which a server refuses a request in a protocol variant that it does not know.
const NOT_UNDERSTOOD: [u16; 5] = [400, 404, 405, 415, 422];
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct AgentClient<'a> {
    web: &'a Web,
    step: &'a A2aStep,
    job: &'a Job,
    credential: Option<WebCredential>,
    /// The protocol variants to try, the likeliest first. After the agent has answered, only the one that
    /// worked remains.
    interfaces: Vec<AgentInterface>,
    /// The id of the unfinished task, which has to be canceled if the step ends before it does.
    open_task: Option<String>,
}

impl<'a> AgentClient<'a> {
    pub(super) async fn find(web: &'a Web, step: &'a A2aStep, job: &'a Job) -> Result<Self, StepError> {
        let credential = credential(step, job)?;
        let mut agent = Self { web, step, job, credential, interfaces: Vec::new(), open_task: None };
        if let Some(url) = &step.agent_url {
            agent.interfaces = agent.interfaces_at(&job.env().expand(url)).await.map_err(request_failure)?;
            return Ok(agent);
        }
        let url = job.env().expand(step.agent_card.as_deref().unwrap_or_default());
        let card = agent.card(&url).await.map_err(request_failure)?;
        let problem = "the agent card has no JSONRPC or HTTP+JSON entry in `supportedInterfaces`";
        let unusable =
            || failure(format!("{problem}; `agent_card` is the URL of a card, such as /{CARD_PATH}"));
        agent.interfaces.push(wire::interface(&card).ok_or_else(unusable)?);
        Ok(agent)
    }

    /// Returns how to reach the agent, as its self-description ("agent card") under `url` says. If that names
    /// no address on the same host, returns `url` with each protocol variant, to be tried in turn.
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

    /// Fetches the JSON in which an agent describes itself. The token is sent only if the host demands one,
    /// since a third party may host that file.
    async fn card(&self, url: &str) -> Result<ApiDocument, WebError> {
        match self.web.document(WebRequest::new("GET", url)?, self.job).await {
            Err(error) if error.has_status(&[401, 403]) && self.credential.is_some() => {
                self.web.document(self.with_credential(WebRequest::new("GET", url)?)?, self.job).await
            }
            card => card,
        }
    }

    /// Sends `message`, and answers the agent's questions until the task has ended.
    pub(super) async fn complete(&mut self, mut message: Message) -> Result<SendMessageResponse, StepError> {
        let mut answered = None;
        let mut replies = 0;
        loop {
            let task = match self.send(message).await.map_err(request_failure)? {
                SendMessageResponse::Task(task) => self.poll(task, answered.as_ref()).await?,
                direct => {
                    self.open_task = None;
                    return Ok(direct);
                }
            };
            let problem = match (&task.status.state, &self.step.on_input_required) {
                (TaskState::Completed, _) => return Ok(SendMessageResponse::Task(task)),
                (TaskState::InputRequired, Some(liquid)) if replies < self.step.max_turns => {
                    message = self.reply(&task, liquid).await?;
                    // Without `blocking`, the agent may still show the question that was just answered.
                    answered = if self.step.blocking { None } else { task.status.message };
                    replies += 1;
                    continue;
                }
                (TaskState::InputRequired, Some(_)) => {
                    "the agent still asks for input after `max_turns` replies"
                }
                (TaskState::InputRequired, None) => {
                    "the agent asks for input, and there is no `on_input_required`"
                }
                (TaskState::AuthRequired, _) => "the agent asks for authentication; see `auth`",
                (TaskState::Rejected, _) => "the agent rejected the task",
                (TaskState::Canceled, _) => "the task was canceled",
                _ => "the task failed",
            };
            let detail = status_text(&task).map(|text| format!(": {text}")).unwrap_or_default();
            return Err(failure(format!("{problem}{detail}")));
        }
    }

    /// Polls the task until it has ended, or asks a question other than the one that was already `answered`.
    async fn poll(&mut self, mut task: Task, answered: Option<&Message>) -> Result<Task, StepError> {
        loop {
            self.open_task = if task.status.state.is_terminal() { None } else { Some(task.id.clone()) };
            let is_busy = match task.status.state {
                TaskState::Unspecified | TaskState::Submitted | TaskState::Working => true,
                TaskState::InputRequired => answered.is_some() && task.status.message.as_ref() == answered,
                _ => false,
            };
            if !is_busy {
                return Ok(task);
            }
            tokio::time::sleep(Duration::from_millis(self.step.poll_interval).max(MIN_POLL_INTERVAL)).await;
            let polled =
                self.call(methods::GET_TASK, "GET", "tasks/{id}", json!({"id": task.id}), wire::task);
            task = polled.await.map_err(request_failure)?;
        }
    }

    async fn reply(&self, task: &Task, liquid: &str) -> Result<Message, StepError> {
        let context = self.job.context().with("task", json!(task)).with("question", json!(status_text(task)));
        let text = render_masked(self.job, "on_input_required", liquid, &context).await?;
        Ok(Message {
            task_id: Some(task.id.clone()),
            context_id: Some(task.context_id.clone()).filter(|id| !id.is_empty()),
            ..Message::new(Role::User, vec![Part::text(text)])
        })
    }

    async fn send(&mut self, message: Message) -> Result<SendMessageResponse, WebError> {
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

    /// Asks the agent to stop. The step has already ended, so a refusal is only logged.
    pub(super) async fn cancel_open_task(&self) {
        let Some(id) = &self.open_task else { return };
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
            WebCredential::Header(auth.header_name.clone().unwrap_or("X-API-Key".into()), token)
        }
    }))
}
