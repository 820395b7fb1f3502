//! `visor __node-sdk`: serves one call of the npm package's SDK, which starts it.

mod channel;
mod request;
mod result;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use visor::{Diagnostic, Format, Level, LoadError, Loaded, LocalChange, LogReporter, Visor, VisorBuilder};

use self::channel::NodeCaller;
use self::request::{NodeRequest, NodeRunOptions};
use self::result::Executions;
use crate::args::OutputFlags;
use crate::author::author;
use crate::signals::SignalWatcher;
use crate::{CliProcess, output};

/// Goes up when either end changes in a way that the other would misread.
const PROTOCOL: u32 = 1;

#[derive(clap::Args)]
pub struct NodeFlags {
    #[arg(long)]
    protocol: u32,
    /// These set the level of logging.
    #[command(flatten)]
    pub output: OutputFlags,
}

/// Why a call rejects.
enum NodeError {
    Config(LoadError),
    Options(String),
    Program(String),
}

impl From<anyhow::Error> for NodeError {
    fn from(error: anyhow::Error) -> Self {
        Self::Program(format!("{error:#}"))
    }
}

pub async fn run(flags: NodeFlags, process: &CliProcess) -> anyhow::Result<bool> {
    let refusal = match serve(&flags, process).await {
        Ok(value) => {
            let mut message = json!({"type": "result"});
            message["value"] = value;
            return channel::send(&message).map(|()| true);
        }
        Err(refusal) => refusal,
    };
    let (code, message, diagnostics) = match refusal {
        NodeError::Config(error) => ("INVALID_CONFIG", error.to_string(), error.diagnostics),
        NodeError::Options(message) => ("INVALID_OPTIONS", message, Vec::new()),
        NodeError::Program(message) => ("BINARY_FAILED", message, Vec::new()),
    };
    let diagnostics: Vec<_> = diagnostics.iter().map(|diagnostic| located(diagnostic, process)).collect();
    let message = process.redact(&message);
    channel::send(&json!({"type": "error", "code": code, "message": message, "diagnostics": diagnostics}))?;
    Ok(false)
}

async fn serve(flags: &NodeFlags, process: &CliProcess) -> Result<Value, NodeError> {
    if flags.protocol != PROTOCOL {
        let version = env!("CARGO_PKG_VERSION");
        return Err(NodeError::Program(format!("Visor {version} needs the same version of its npm package")));
    }
    let caller = NodeCaller::default();
    let request: NodeRequest = serde_json::from_str(&caller.listen(&process.cancel).await?)
        .map_err(|error| NodeError::Options(format!("the options cannot be read: {error}")))?;
    if !request.cwd.is_dir() {
        return Err(NodeError::Options(format!("`cwd` is not a directory: {}", request.cwd.display())));
    }
    let provenance = request.provenance();
    let home = builder(&provenance.cwd, flags, process).allow_remote(provenance.allowed_remote).build();
    let loading = process.cancel.run_until_cancelled(load(&home, &request, process));
    let loaded = loading.await.ok_or_else(|| NodeError::Program("the call was cancelled".to_owned()))??;
    let Some(options) = &request.run else { return Ok(request.editable(loaded, home.root())) };

    let visor = builder(&request.cwd, flags, process).cache(process.env.cache_dir());
    let visor = if options.answers_questions { visor.respondent(caller) } else { visor }.build();
    run_steps(&visor, loaded, options, &request.cwd, flags, process).await
}

fn builder(dir: &Path, flags: &NodeFlags, process: &CliProcess) -> VisorBuilder {
    let debug = if flags.output.debug { "true" } else { "false" };
    process.visor(dir, process.env.with([("VISOR_DEBUG", debug)]))
}

async fn load(visor: &Visor, request: &NodeRequest, process: &CliProcess) -> Result<Loaded, NodeError> {
    let source = request.source(process.env.non_empty("VISOR_CONFIG_PATH"));
    let loaded = visor.load(source).await.map_err(NodeError::Config)?;
    if request.strict == Some(true) && !loaded.warnings.is_empty() {
        let mut diagnostics = loaded.warnings;
        diagnostics.iter_mut().for_each(|diagnostic| diagnostic.level = Level::Error);
        return Err(NodeError::Config(LoadError { diagnostics }));
    }
    for warning in &loaded.warnings {
        let text = process.redact(&warning.to_string());
        channel::send(&json!({"type": "warning", "text": text, "diagnostic": located(warning, process)}))?;
    }
    Ok(loaded)
}

async fn run_steps(
    visor: &Visor,
    loaded: Loaded,
    options: &NodeRunOptions,
    cwd: &Path,
    flags: &NodeFlags,
    process: &CliProcess,
) -> Result<Value, NodeError> {
    let format = options.format.as_deref().map(str::parse::<Format>).transpose();
    let format = format.map_err(|error| NodeError::Options(error.to_string()))?;
    let selection = options.selection(&loaded.config)?;
    let executions = Arc::new(Mutex::new(Executions::default()));
    let recorder = executions.clone();
    let prepared = visor
        .run(loaded.config)
        .selection(selection)
        .change(options.base.clone().map_or(LocalChange::Usual, LocalChange::Since))
        .code_context(true)
        .message(options.message.clone())
        .author(author(&process.env))
        .inputs(options.inputs.clone().unwrap_or_default())
        .max_parallelism(options.max_parallelism)
        .fail_fast(options.fail_fast == Some(true))
        .timeout(options.timeout_ms.map(Duration::from_millis))
        .debug(flags.output.debug)
        .reporter(LogReporter)
        .on_execution(move |it| recorder.lock().record(&it))
        .cancel_on(process.cancel.clone())
        .prepare()
        .map_err(|error| NodeError::Options(error.to_string()))?;

    // Read before a step can edit the files.
    let subject = tokio::task::block_in_place(|| prepared.run.subject.get().clone());
    let (plan, code) = (prepared.run.plan.clone(), prepared.run.code.clone());
    SignalWatcher::new(&process.cancel).begin().map_err(anyhow::Error::from)?;
    let outcome = prepared.start().await;

    let executions = std::mem::take(&mut *executions.lock());
    let mut value = result::describe(&outcome, &plan, executions);
    value["repositoryInfo"] =
        result::repository(&subject, visor.has_repository(), cwd, |it| process.redact(it));
    if let Some(format) = format {
        value["report"] = output::as_text(&outcome.report(), format, &*code, process).into();
    }
    Ok(value)
}

fn located(diagnostic: &Diagnostic, process: &CliProcess) -> Value {
    let mut shown = diagnostic.clone();
    std::iter::once(&mut shown.message).chain(&mut shown.help).for_each(|text| *text = process.redact(text));
    json!(shown)
}
