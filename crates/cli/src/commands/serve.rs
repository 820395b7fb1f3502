//! `visor serve`, also called `visor schedule start`: takes webhooks and runs schedules until a signal comes.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use tracing::{error, info, warn};
use visor::{
    Config, Diagnostic, Level, Loaded, Project, Redactor, Secrets, Source, Strictness, WorkspaceSettings,
};
use visor_server::{Address, HttpListener, Pipeline, RunStore, Workers};

use crate::args::ConfigFlags;
use crate::database::{self, DatabaseFlags};
use crate::logging::ServerLogFlags;
use crate::process::current_dir;
use crate::signals::SignalWatcher;
use crate::{CliProcess, loading, output};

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

/// Returns whether the server started, once it has stopped.
pub async fn run(flags: ServeFlags, process: &CliProcess, signals: &SignalWatcher) -> anyhow::Result<bool> {
    // Steps must not reach the server's database, and runs must not share one workspace.
    let env = Secrets::ExceptNames(&[database::VARIABLE, WORKSPACE_NAME]).filter(&process.env);
    let dir = current_dir()?;
    let project = Project::open(&dir, env);
    let Some(Loaded { config, origin, .. }) = load(&project, &flags.config, process).await else {
        return Ok(false);
    };
    ensure!(
        config.has_server() || config.has_schedules(),
        "there is nothing to serve in {origin}; add an `http_input` step, or give a step a `schedule`, \
         and see that neither is switched off by `enabled: false`"
    );
    let config = Arc::new(config);
    let address = Address { host: flags.host, port: flags.port };
    let listens = config.has_server() || address.host.is_some() || address.port.is_some();
    let bind = || HttpListener::bind(config.clone(), &address, &process.env, &process.redactor);
    let listener = listens.then(bind).transpose()?;
    let location = match flags.database.given(process)? {
        Some(location) => location,
        None => database::default_location(&project, &origin.to_string(), &process.env)?,
    };
    let store = RunStore::open(&location).await?;
    info!("serving {origin}; runs are stored in {location}");

    signals.begin()?;
    if let Some(listener) = listener.as_ref().filter(|_| address.port == Some(0)) {
        output::print(io::stdout(), &format!("{}\n", listener.url()))?;
    }
    let workers = Workers::start(&store, pipeline(config, project, &dir, process)).await?;
    let answered = until_stopped(listener, workers, &store, process).await;
    store.close().await;
    answered.context("the server failed")?;
    info!("stopped");
    Ok(true)
}

/// Warns that a configuration with webhooks or schedules needs `visor serve` for them.
pub fn warn_of_single_run(config: &Config) {
    let undone = match (config.has_server(), config.has_schedules()) {
        (true, true) => "takes no webhooks and keeps no schedules",
        (true, false) => "takes no webhooks",
        (false, true) => "keeps no schedules",
        (false, false) => return,
    };
    warn!("this run happens once, and {undone}; `visor serve` does");
}

/// The configuration, unless it is invalid. Its problems go to the log, which may be JSON.
async fn load(project: &Project, flags: &ConfigFlags, process: &CliProcess) -> Option<Loaded> {
    let log = |diagnostic: &Diagnostic| {
        let text = diagnostic.to_string();
        let text = Redactor::redact_patterns(&text);
        if diagnostic.level == Level::Error { error!("{text}") } else { warn!("{text}") }
    };
    let loaded = loading::load(project, flags, Source::Discover, Strictness::Run, process).await;
    let mut loaded = loaded.inspect_err(|error| error.diagnostics.iter().for_each(log)).ok()?;
    loaded.warnings.iter().for_each(log);
    if loaded.config.workspace.name.take().is_some() || process.env.non_empty(WORKSPACE_NAME).is_some() {
        warn!("the workspace's name has no effect in a server, where each run needs a workspace of its own");
    }
    Some(loaded)
}

fn pipeline(config: Arc<Config>, project: Project, dir: &Path, process: &CliProcess) -> Pipeline {
    let env = &process.env;
    Pipeline {
        workspaces: WorkspaceSettings::default().resolve(&config, env, dir).base,
        config,
        project,
        engine: process.runtime().engine(),
        zone: env.non_empty("TZ").map(str::to_owned),
        cache: env.cache_dir(),
    }
}

/// Answers requests until a signal comes or the listener fails. Then waits for open requests and running runs.
async fn until_stopped(
    listener: Option<HttpListener>,
    workers: Workers,
    store: &RunStore,
    process: &CliProcess,
) -> io::Result<()> {
    let stop = &process.cancel;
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
