//! `visor __node-sdk`: the npm package starts this hidden command once for each call of its SDK.

mod channel;
mod request;
mod result;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use visor::{Diagnostic, Format, Level, LoadError, Loaded, LocalChange, LogReporter, Runtime, Visor};

use self::channel::NodeCaller;
use self::request::{NodeRequest, NodeRunOptions};
use self::result::Executions;
use crate::args::OutputFlags;
use crate::author::author;
use crate::output;
use crate::process::visor_builder;
use crate::signals::SignalWatcher;

/// The version of the messages. Raise it here and in the npm package when one would misread the other.
const PROTOCOL: u32 = 1;

#[derive(clap::Args)]
pub struct NodeFlags {
    #[arg(long)]
    protocol: u32,
    /// These set the level of logging.
    #[command(flatten)]
    pub output: OutputFlags,
}

/// Why the call's promise is rejected. Each variant is one `code` of the JavaScript error.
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

pub async fn run(flags: NodeFlags, runtime: &Runtime) -> anyhow::Result<bool> {
    let error = match serve(&flags, runtime).await {
        Ok(value) => {
            let mut message = json!({"type": "result"});
            message["value"] = value;
            return channel::send(&message).map(|()| true);
        }
        Err(error) => error,
    };
    let (code, message, diagnostics) = match error {
        NodeError::Config(error) => ("INVALID_CONFIG", error.to_string(), error.diagnostics),
        NodeError::Options(message) => ("INVALID_OPTIONS", message, Vec::new()),
        NodeError::Program(message) => ("BINARY_FAILED", message, Vec::new()),
    };
    let diagnostics: Vec<_> = diagnostics.iter().map(|it| masked_json(it, runtime)).collect();
    let message = runtime.redactor.redact(&message);
    channel::send(&json!({"type": "error", "code": code, "message": message, "diagnostics": diagnostics}))?;
    Ok(false)
}

async fn serve(flags: &NodeFlags, runtime: &Runtime) -> Result<Value, NodeError> {
    if flags.protocol != PROTOCOL {
        let version = env!("CARGO_PKG_VERSION");
        return Err(NodeError::Program(format!("Visor {version} needs the same version of its npm package")));
    }
    let caller = NodeCaller::default();
    let request: NodeRequest = serde_json::from_str(&caller.listen(&runtime.cancel).await?)
        .map_err(|error| NodeError::Options(format!("the options cannot be read: {error}")))?;
    if !request.cwd.is_dir() {
        return Err(NodeError::Options(format!("`cwd` is not a directory: {}", request.cwd.display())));
    }
    let provenance = request.provenance();
    let env = runtime.env.with([("VISOR_DEBUG", if flags.output.debug { "true" } else { "false" })]);
    // The configuration is loaded from its original directory, which may not be the one that it runs in.
    let loader =
        visor_builder(&provenance.cwd, env.clone(), runtime).allow_remote(provenance.allowed_remote).build();
    let loading = runtime.cancel.run_until_cancelled(load(&loader, &request, runtime));
    let loaded = loading.await.ok_or_else(|| NodeError::Program("the call was cancelled".to_owned()))??;
    let Some(options) = &request.run else { return Ok(request.config_object(loaded, loader.root())) };

    let visor = visor_builder(&request.cwd, env, runtime).cache(runtime.env.cache_dir());
    let visor = if options.answers_questions { visor.respondent(caller) } else { visor }.build();
    run_steps(&visor, loaded, options, &request.cwd, flags, runtime).await
}

async fn load(visor: &Visor, request: &NodeRequest, runtime: &Runtime) -> Result<Loaded, NodeError> {
    let source = request.source(runtime.env.non_empty("VISOR_CONFIG_PATH"));
    let loaded = visor.load(source).await.map_err(NodeError::Config)?;
    if request.strict == Some(true) && !loaded.warnings.is_empty() {
        let mut diagnostics = loaded.warnings;
        diagnostics.iter_mut().for_each(|diagnostic| diagnostic.level = Level::Error);
        return Err(NodeError::Config(LoadError { diagnostics }));
    }
    for warning in &loaded.warnings {
        let text = runtime.redactor.redact(&warning.to_string());
        let diagnostic = masked_json(warning, runtime);
        channel::send(&json!({"type": "warning", "text": text, "diagnostic": diagnostic}))?;
    }
    Ok(loaded)
}

async fn run_steps(
    visor: &Visor,
    loaded: Loaded,
    options: &NodeRunOptions,
    cwd: &Path,
    flags: &NodeFlags,
    runtime: &Runtime,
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
        .author(author(&runtime.env))
        .inputs(options.inputs.clone().unwrap_or_default())
        .max_parallelism(options.max_parallelism)
        .fail_fast(options.fail_fast == Some(true))
        .timeout(options.timeout_ms.map(Duration::from_millis))
        .debug(flags.output.debug)
        .reporter(LogReporter)
        .on_execution(move |it| recorder.lock().record(&it))
        .cancel_on(runtime.cancel.clone())
        .prepare()
        .map_err(|error| NodeError::Options(error.to_string()))?;

    // The change is read lazily, so it is read now, before a step can edit the files.
    let subject = tokio::task::block_in_place(|| prepared.run.subject.get().clone());
    let (plan, code) = (prepared.run.plan.clone(), prepared.run.code.clone());
    SignalWatcher::new(&runtime.cancel).begin().map_err(anyhow::Error::from)?;
    let outcome = prepared.start().await;

    let executions = std::mem::take(&mut *executions.lock());
    let mut value = result::describe(&outcome, &plan, executions);
    value["repositoryInfo"] = result::repository(&subject, visor.has_repository(), cwd, &runtime.redactor);
    if let Some(format) = format {
        value["report"] = output::as_text(&outcome.report(), format, &*code, runtime).into();
    }
    Ok(value)
}

fn masked_json(diagnostic: &Diagnostic, runtime: &Runtime) -> Value {
    let mut masked = diagnostic.clone();
    masked.message = runtime.redactor.redact(&masked.message);
    masked.help = masked.help.map(|help| runtime.redactor.redact(&help));
    json!(masked)
}
