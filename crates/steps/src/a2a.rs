//! The `a2a` step: sends a task to another agent over the Agent2Agent protocol, and waits for the result.

mod agent;
mod answer;
mod wire;

use std::time::Duration;

use ::a2a::{Message, Part, Role, SendMessageResponse, Task, TaskState};
use async_trait::async_trait;
use serde_json::{Value, json};
use visor_config::A2aStep;
use visor_engine::{Job, Provider, StepError, StepOutput};
use visor_tools::json::strings_in;
use visor_tools::web::{Web, WebError};

use self::agent::AgentClient;
use crate::render_masked;

const RULE: &str = "a2a/error";
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Runs `a2a` steps.
pub struct A2a(pub Web);

#[async_trait]
impl Provider for A2a {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, A2a)?;
        let message = Message::new(Role::User, parts(step, job).await?);
        let agent = AgentClient::find(&self.0, step, job).await?;
        let mut exchange = TaskExchange { agent, step, job, open_task: None };
        let answer = job.cancellation().run_until_cancelled(exchange.complete(message)).await;
        let answer = answer.unwrap_or_else(|| Err(failure("the step was stopped")));
        if let Some(id) = &exchange.open_task {
            exchange.agent.cancel(id).await;
        }
        answer::output(answer?, job).await
    }

    fn time_limit(&self, asked: Option<Duration>) -> Option<Duration> {
        asked.or(Some(DEFAULT_TIME_LIMIT))
    }
}

fn failure(message: impl Into<String>) -> StepError {
    StepError::execution(RULE, message)
}

fn request_failure(error: WebError) -> StepError {
    error.into_step_error(RULE)
}

async fn parts(step: &A2aStep, job: &Job) -> Result<Vec<Part>, StepError> {
    let context = job.context();
    let mut parts = vec![Part::text(render_masked(job, "message", &step.message, &context).await?)];
    for (name, value) in &step.data {
        let mut value = value.clone();
        for text in strings_in(&mut value) {
            *text = render_masked(job, "data", text, &context).await?;
        }
        let parsed = value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let mut part = Part::data(parsed.unwrap_or(value)).with_media_type("application/json");
        part.metadata = Some([("key".to_owned(), json!(name))].into());
        parts.push(part);
    }
    for file in &step.files {
        let part = Part::url(job.render("files", &file.url, &context).await?);
        parts.push(Part { media_type: file.media_type.clone(), filename: file.filename.clone(), ..part });
    }
    Ok(parts)
}

/// The conversation with the agent about one task.
struct TaskExchange<'a> {
    agent: AgentClient<'a>,
    step: &'a A2aStep,
    job: &'a Job,
    /// The id of the unfinished task, which has to be canceled if the step ends before it does.
    open_task: Option<String>,
}

impl TaskExchange<'_> {
    async fn complete(&mut self, mut message: Message) -> Result<SendMessageResponse, StepError> {
        let mut answered = None;
        let mut replies = 0;
        loop {
            let task = match self.agent.send(message).await.map_err(request_failure)? {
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
            let detail = answer::status_text(&task).map(|text| format!(": {text}")).unwrap_or_default();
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
            task = self.agent.task(&task.id).await.map_err(request_failure)?;
        }
    }

    async fn reply(&self, task: &Task, liquid: &str) -> Result<Message, StepError> {
        let context =
            self.job.context().with("task", json!(task)).with("question", json!(answer::status_text(task)));
        let text = render_masked(self.job, "on_input_required", liquid, &context).await?;
        Ok(Message {
            task_id: Some(task.id.clone()),
            context_id: Some(task.context_id.clone()).filter(|id| !id.is_empty()),
            ..Message::new(Role::User, vec![Part::text(text)])
        })
    }
}
