//! The `script` step, whose output is the value of its JavaScript, and the functions that a script can call:
//! `fetch`, `bash`, `github` and its tools.
//!
//! The JavaScript thread blocks during a call, while the step's own future does the work. Dropping that
//! future therefore stops the call too.

use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};
use visor_config::{GithubOp, Role, ScriptStep, read_returned};
use visor_engine::{Job, Provider, SkipReason, StepError, StepOutput};
use visor_expr::{Context, Data};
use visor_host::Process;
use visor_tools::json::{plain_text, plain_texts};
use visor_tools::web::{WebError, WebRequest};
use visor_tools::{CallableTool, Toolbox, Tools, bash, error_text, mcp, shell, tool_error};

use crate::GithubProvider;

pub struct Script;

#[async_trait]
impl Provider for Script {
    async fn run(&self, job: &Job) -> Result<StepOutput, StepError> {
        let step = crate::step_keys!(job, Script)?;
        let context = job.context_with_secrets().with("memory", job.memory_in(step.namespace.clone()));
        let functions = ScriptFunctions::new(job, step, &context).await?;
        let (context, calls) = functions.added_to(context);
        let turn = job.memory().turn_for(&step.content, job.cancellation()).await;
        let evaluated = tokio::select! {
            evaluated = job.eval("content", &step.content, &context) => evaluated,
            Some(reason) = functions.serve(calls, turn) => return Err(reason.into()),
        };
        match evaluated {
            Ok(Some(value)) if job.step().role == Role::Reviewer && !job.step().for_each => {
                crate::stdout::with_findings(job, value, "script")
            }
            Ok(Some(value)) => Ok(StepOutput::data(value)),
            Ok(None) => Ok(StepOutput::undefined()),
            Err(mut failure) => {
                failure.message += advice(&failure.message);
                Err(StepError::with_output(failure, StepOutput::data(Value::Null)))
            }
        }
    }
}

#[derive(Clone)]
enum Function {
    Fetch,
    Bash,
    Github,
    CallTool,
    ListTools,
    Tool(String),
}

/// A call that JavaScript is waiting on.
struct PendingCall {
    function: Function,
    arguments: Vec<Value>,
    reply: oneshot::Sender<Value>,
}

struct ScriptFunctions<'a> {
    tools: &'a Tools,
    job: &'a Job,
    step: &'a ScriptStep,
    toolbox: Toolbox,
}

impl<'a> ScriptFunctions<'a> {
    async fn new(job: &'a Job, step: &'a ScriptStep, context: &Context) -> Result<Self, StepError> {
        let tools = Tools::of(job)?;
        let mut references = step.tools.clone();
        if let Some(code) = &step.tools_js {
            let value = job.eval("tools_js", code, context).await?.unwrap_or_default();
            let listed: Vec<_> =
                read_returned(&value).map_err(|error| job.invalid_key("tools_js", &error))?;
            references.extend(listed);
        }
        let own = tools.resolve(&references, job).await?.into_iter();
        let served: Vec<_> =
            step.mcp_servers.iter().map(|(name, server)| tools.server_tools(name, server, job)).collect();
        let served = try_join_all(served).await?.into_iter().flatten();
        Ok(Self { tools, job, step, toolbox: Toolbox::new(own.chain(served), job) })
    }

    /// Adds the functions to `context`, and also returns the receiver of their calls for [`Self::serve`].
    fn added_to(&self, mut context: Context) -> (Context, mpsc::UnboundedReceiver<PendingCall>) {
        let built_in = [
            ("fetch", Function::Fetch, self.step.enable_fetch),
            ("bash", Function::Bash, self.step.enable_bash),
            ("github", Function::Github, self.github().is_some()),
            ("callTool", Function::CallTool, true),
            ("listTools", Function::ListTools, true),
        ];
        let enabled = built_in.into_iter().filter(|(.., is_enabled)| *is_enabled);
        let built_in = enabled.map(|(name, function, _)| (name.to_owned(), function));
        let tools =
            self.toolbox.iter().map(|(name, _)| (name.replace('-', "_"), Function::Tool(name.clone())));
        let (sender, calls) = mpsc::unbounded_channel();
        for (name, function) in built_in.chain(tools) {
            // A tool does not replace a variable of the same name, but `callTool` still reaches it.
            if context.get(&name).is_some() {
                continue;
            }
            let sender = sender.clone();
            let wait = move |arguments: &[Value]| {
                let (reply, replied) = oneshot::channel();
                let call = PendingCall { function: function.clone(), arguments: arguments.to_vec(), reply };
                let value = sender.send(call).ok().and_then(|()| replied.blocking_recv().ok());
                value.map(Some).ok_or_else(|| "the step has ended".to_owned())
            };
            context = context.with(&name, Data::function(wait));
        }
        (context, calls)
    }

    /// Answers the script's calls. Returns a reason to skip the step if a call needs something that this run
    /// forbids.
    ///
    /// `turn` is the script's lock on the memory. It is released during each call, because the call may
    /// be slow or may start a workflow that needs the same lock.
    async fn serve(
        &self,
        mut calls: mpsc::UnboundedReceiver<PendingCall>,
        mut turn: Option<Box<dyn Send>>,
    ) -> Option<SkipReason> {
        loop {
            let call = calls.recv().await?;
            drop(turn);
            let value = match self.answer(&call.function, &call.arguments).await {
                Ok(value) => value,
                Err(StepError::Skipped(reason)) => return Some(reason),
                Err(error) => format!("ERROR: {}", error_text(error)).into(),
            };
            turn = self.job.memory().turn_for(&self.step.content, self.job.cancellation()).await;
            // Sending fails only if the script has been stopped, and then the answer is not needed.
            let _ = call.reply.send(value);
        }
    }

    async fn answer(&self, function: &Function, arguments: &[Value]) -> Result<Value, StepError> {
        match function {
            Function::Fetch => self.fetch(options("url", arguments)?).await.map_err(tool_error),
            Function::Bash => self.bash(options("command", arguments)?).await,
            Function::Github => {
                let GithubCall { op, values } = options("op", arguments)?;
                let values: Vec<_> = plain_texts(&values).collect();
                let github =
                    self.github().ok_or_else(|| tool_error("there is nothing on GitHub to act on"))?;
                let performed = github.perform(self.job, op, &values, &self.step.content).await;
                // If writes to GitHub are switched off, the script gets an error instead of being skipped.
                performed.map_err(|error| tool_error(error_text(error)))?;
                Ok(json!({ "success": true, "op": op.as_str() }))
            }
            Function::CallTool => {
                self.call_tool(&arguments.first().map(plain_text).unwrap_or_default(), arguments.get(1)).await
            }
            Function::Tool(name) => self.call_tool(name, arguments.first()).await,
            Function::ListTools => Ok(self.toolbox.iter().map(|(name, tool)| describe(name, tool)).collect()),
        }
    }

    async fn call_tool(&self, name: &str, args: Option<&Value>) -> Result<Value, StepError> {
        let unknown = || tool_error(format!("there is no tool `{name}`; list it under the step's `tools`"));
        let tool = self.toolbox.get(name).ok_or_else(unknown)?;
        let args = match args {
            None | Some(Value::Null) => Map::new(),
            Some(Value::Object(args)) => args.clone(),
            Some(_) => return Err(tool_error(format!("`{name}` takes one object of arguments"))),
        };
        let result = tool.call(args, self.job).await?;
        Ok(if tool.speaks_mcp { mcp::first_text(result) } else { result })
    }

    async fn fetch(&self, call: FetchCall) -> Result<Value, WebError> {
        let mut request = WebRequest::new(call.method.as_deref().unwrap_or("GET"), &call.url)?;
        for (name, value) in &call.headers {
            request = request.header(name, &plain_text(value))?;
        }
        if let Some(body) = &call.body {
            request = request.text_or_encoded(body);
        }
        self.tools.web.send_any_status(request.timeout(time_limit(call.timeout)), self.job).await?.value()
    }

    async fn bash(&self, call: BashCall) -> Result<Value, StepError> {
        let (dir, env) = shell::dir_and_env(self.job, "cwd", call.cwd.as_deref()).await?;
        let env = env.with(call.env.iter().map(|(name, value)| (name, plain_text(value))));
        let limit = time_limit(call.timeout).unwrap_or(bash::DEFAULT_TIME_LIMIT);
        let exit = shell::run(self.job, Process::shell(call.command).dir(dir).env(env), limit).await?;
        Ok(json!({ "stdout": exit.stdout, "stderr": exit.stderr, "exitCode": exit.code }))
    }

    fn github(&self) -> Option<&GithubProvider> {
        self.job.provider::<GithubProvider>().filter(|github| github.thread().is_ok())
    }
}

#[derive(Deserialize)]
struct FetchCall {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, Value>,
    body: Option<Value>,
    timeout: Option<u64>,
}

#[derive(Deserialize)]
struct BashCall {
    command: String,
    cwd: Option<String>,
    #[serde(default)]
    env: IndexMap<String, Value>,
    timeout: Option<u64>,
}

#[derive(Deserialize)]
struct GithubCall {
    op: GithubOp,
    #[serde(default, alias = "value")]
    values: Value,
}

/// Parses the arguments of a script's call as named options. A leading string, as in `f("…", {…})`, becomes
/// the option that `main` names.
fn options<T: DeserializeOwned>(main: &str, arguments: &[Value]) -> Result<T, StepError> {
    let mut fields = arguments.iter().find_map(Value::as_object).cloned().unwrap_or_default();
    if let Some(value) = arguments.first().filter(|value| value.is_string()) {
        fields.insert(main.to_owned(), value.clone());
    }
    T::deserialize(fields).map_err(|error| tool_error(format!("bad arguments: {error}")))
}

fn describe(name: &str, tool: &CallableTool) -> Value {
    json!({ "name": name, "description": tool.description, "inputSchema": tool.input_schema })
}

fn time_limit(millis: Option<u64>) -> Option<Duration> {
    millis.filter(|&millis| millis > 0).map(Duration::from_millis)
}

/// Returns advice to append to a script's error, if it called a function that the step has not enabled.
fn advice(error: &str) -> &'static str {
    let advice = [
        (" fetch is not defined", "; set `enable_fetch: true` on the step"),
        (" bash is not defined", "; set `enable_bash: true` on the step"),
        (" github is not defined", "; it exists only in a run on a pull request or issue"),
    ];
    advice.into_iter().find(|(sign, _)| error.contains(sign)).map_or("", |(_, advice)| advice)
}
