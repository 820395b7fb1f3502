//! `visor serve`, also called `visor schedule start`: takes webhooks and runs schedules until a signal comes.

use std::io;
use std::sync::Arc;

use anyhow::{Context, ensure};
use tracing::{error, info, warn};
use visor::{
    CancellationToken, Config, Diagnostic, Level, Loaded, Project, Redactor, Runtime, Secrets, Strictness,
    WorkspaceSettings,
};
use visor_server::{HttpListener, Pipeline, RunStore, Workers};

use crate::args::ConfigFlags;
use crate::database::{self, DatabaseFlags};
use crate::logging::ServerLogFlags;
use crate::process::current_dir;
use crate::signals::SignalWatcher;
use crate::{loading, output};

const WORKSPACE_NAME: &str = "VISOR_WORKSPACE_NAME";

#[derive(clap::Args)]
pub struct ServeFlags {
    /// The address to listen on [default: http_server.host, else 0.0.0.0 with auth and 127.0.0.1 without]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<String>,
    /// The port; 0 takes a free one and prints the URL [default: http_server.port, else 8080]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    pub log: ServerLogFlags,
    #[command(flatten)]
    config: ConfigFlags,
}

#[derive(clap::Subcommand)]
pub enum ScheduleCommand {
    /// The same as `visor serve`
    Start(ServeFlags),
}

/// Serves until a signal comes. Returns false if the configuration is invalid.
pub async fn run(flags: ServeFlags, runtime: &Runtime, signals: &SignalWatcher) -> anyhow::Result<bool> {
    // Steps get neither environment variable: they must not reach the server's database, and a fixed
    // workspace name would make all runs share one workspace.
    let env = Secrets::ExceptNames(&[database::VARIABLE, WORKSPACE_NAME]).filter(&runtime.env);
    let dir = current_dir()?;
    let project = Project::open(&dir, env);
    let Some(Loaded { config, origin, .. }) = load(&project, &flags.config, runtime).await else {
        return Ok(false);
    };
    ensure!(
        config.has_server() || config.has_schedules(),
        "there is nothing to serve in {origin}; add an `http_input` step, or give a step a `schedule`, \
         and see that neither is switched off by `enabled: false`"
    );
    let config = Arc::new(config);
    let listens = config.has_server() || flags.host.is_some() || flags.port.is_some();
    let bind = || HttpListener::bind(config.clone(), flags.host.as_deref(), flags.port, runtime);
    let listener = listens.then(bind).transpose()?;
    let location = match flags.database.given(runtime)? {
        Some(location) => location,
        None => database::default_location(project.root(), &origin, &runtime.env)?,
    };
    let store = RunStore::open(&location).await?;
    info!("serving {origin}; runs are stored in {location}");

    signals.begin()?;
    if flags.port == Some(0)
        && let Some(listener) = &listener
    {
        output::print(&format!("{}\n", listener.url()))?;
    }
    let pipeline = Pipeline {
        workspaces: WorkspaceSettings::default().resolve(&config, &runtime.env, &dir).base,
        config,
        project,
        env: runtime.env.clone(),
        engine: runtime.engine(),
    };
    let workers = Workers::start(&store, pipeline).await?;
    let answered = until_stopped(listener, workers, &store, &runtime.cancel).await;
    store.close().await;
    answered.context("the server failed")?;
    info!("stopped");
    Ok(true)
}

/// Warns, in a local run, that the configuration's webhooks and schedules work only under `visor serve`.
pub fn warn_of_single_run(config: &Config) {
    let limitation = match (config.has_server(), config.has_schedules()) {
        (true, true) => "takes no webhooks and keeps no schedules",
        (true, false) => "takes no webhooks",
        (false, true) => "keeps no schedules",
        (false, false) => return,
    };
    warn!("this run happens once, and {limitation}; `visor serve` does");
}

/// Loads the configuration, or returns `None` if it is invalid. Diagnostics are logged instead of printed,
/// so that they are JSON if the log is.
async fn load(project: &Project, flags: &ConfigFlags, runtime: &Runtime) -> Option<Loaded> {
    let log = |diagnostic: &Diagnostic| {
        let text = diagnostic.to_string();
        let text = Redactor::redact_patterns(&text);
        if diagnostic.level == Level::Error { error!("{text}") } else { warn!("{text}") }
    };
    let loaded = loading::load(project, flags, Strictness::Run, runtime).await;
    let mut loaded = loaded.inspect_err(|error| error.diagnostics.iter().for_each(log)).ok()?;
    loaded.warnings.iter().for_each(log);
    if loaded.config.workspace.name.take().is_some() || runtime.env.non_empty(WORKSPACE_NAME).is_some() {
        warn!("the workspace's name has no effect in a server, where each run needs a workspace of its own");
    }
    Some(loaded)
}

/// Answers requests until a signal comes or the listener fails. Then waits for the work under way.
async fn until_stopped(
    listener: Option<HttpListener>,
    workers: Workers,
    store: &RunStore,
    stop: &CancellationToken,
) -> io::Result<()> {
    let answer = async {
        let Some(listener) = listener else { return Ok(()) };
        listener.serve(store, stop).await.inspect_err(|_| stop.cancel())
    };
    let work = async {
        stop.cancelled().await;
        info!("stopping, once the runs under way have finished");
        workers.drain().await;
    };
    tokio::join!(answer, work).0
}
