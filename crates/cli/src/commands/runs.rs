//! `visor runs`: lists what the server has run, or shows one run.

use anyhow::Context;
use serde_json::{Value, json};
use visor::{Runtime, Strictness};
use visor_findings::visible;
use visor_server::{DatabaseLocation, RunRecord, RunStatus, RunStore};

use crate::args::{ConfigFlags, TextOrJson};
use crate::database::{self, DatabaseFlags};
use crate::process::current_project;
use crate::{loading, output};

const TIME: &str = "%Y-%m-%d %H:%M:%S";

#[derive(clap::Args)]
pub struct RunsFlags {
    /// Show this run, with its results
    #[arg(conflicts_with_all = ["status", "limit"])]
    id: Option<String>,
    /// List only the runs with this status: queued, running, passed, failed or abandoned
    #[arg(long)]
    status: Option<RunStatus>,
    /// How many of the latest runs to list
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Use json for scripts
    #[arg(short, long, value_enum, default_value_t = TextOrJson::Text, value_name = "FORMAT")]
    output: TextOrJson,
    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    config: ConfigFlags,
}

pub async fn run(flags: RunsFlags, runtime: &Runtime) -> anyhow::Result<bool> {
    let store = RunStore::open_existing(&location(&flags, runtime).await?).await?;
    let text = look_up(&flags, &store).await;
    store.close().await;
    output::print(&text?).map(|()| true)
}

async fn location(flags: &RunsFlags, runtime: &Runtime) -> anyhow::Result<DatabaseLocation> {
    if let Some(location) = flags.database.given(runtime)? {
        return Ok(location);
    }
    let project = current_project(runtime)?;
    let loaded = loading::load(&project, &flags.config, Strictness::Run, runtime).await;
    if let Err(error) = &loaded {
        loading::show(&error.diagnostics, runtime)?;
    }
    let loaded = loaded.ok().context("the configuration is invalid; correct it, or pass --database")?;
    database::default_location(project.root(), &loaded.origin, &runtime.env)
}

async fn look_up(flags: &RunsFlags, store: &RunStore) -> anyhow::Result<String> {
    let is_json = flags.output == TextOrJson::Json;
    let Some(id) = &flags.id else {
        let runs = store.runs(flags.status, flags.limit).await?;
        return Ok(if is_json { format!("{:#}\n", json!(runs)) } else { list(&runs) });
    };
    let run = store.run(id).await?;
    let run = run.with_context(|| format!("there is no run `{id}`; it may have been pruned"))?;
    Ok(if is_json { format!("{:#}\n", json!(run)) } else { details(&run) })
}

fn list(runs: &[RunRecord]) -> String {
    if runs.is_empty() {
        return "No runs.\n".to_owned();
    }
    let mut rows = vec![["ID", "STATUS", "QUEUED (UTC)", "TOOK", "SOURCE"].map(String::from)];
    rows.extend(runs.iter().map(|run| {
        let queued = run.created_at.format(TIME).to_string();
        let took = duration(run).unwrap_or_default();
        [run.id.clone(), run.status.to_string(), queued, took, run.source.clone()]
    }));
    columns(&rows)
}

fn details(run: &RunRecord) -> String {
    let facts = [
        ("Run", Some(run.id.clone())),
        ("Status", Some(run.status.to_string())),
        ("Event", Some(run.event.to_string())),
        ("Source", Some(run.source.clone())),
        ("Due", run.scheduled_for.map(|time| format!("{} UTC", time.format(TIME)))),
        ("Queued", Some(format!("{} UTC", run.created_at.format(TIME)))),
        ("Attempts", Some(run.attempts.to_string())),
        ("Took", duration(run)),
        ("Error", run.error.clone()),
    ];
    let facts: Vec<_> = facts.into_iter().filter_map(|(name, fact)| Some([name.to_owned(), fact?])).collect();
    let groups = run.result.iter().filter_map(Value::as_object).flat_map(|groups| groups.values());
    columns(&facts) + &groups.filter_map(Value::as_array).flatten().map(step).collect::<String>()
}

/// Formats one step of a stored result: its name and status, then its error or output, indented.
fn step(result: &Value) -> String {
    let text = |key: &str| result[key].as_str().unwrap_or_default();
    let output = if text("content").is_empty() { result.get("output") } else { None };
    let output = output.map(|output| output.as_str().map_or_else(|| format!("{output:#}"), str::to_owned));
    let texts = [text("skipReason"), text("error"), text("content"), output.as_deref().unwrap_or_default()];
    let lines = texts.iter().flat_map(|text| text.lines()).map(|line| format!("  {}\n", visible(line)));
    format!("\n{}: {}\n{}", visible(text("checkName")), text("status"), lines.collect::<String>())
}

fn duration(run: &RunRecord) -> Option<String> {
    Some(format!("{:.1} s", (run.finished_at? - run.started_at?).as_seconds_f64()))
}

/// Formats rows as aligned columns. Only the last column can hold users' text, so only it is escaped.
fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = row.iter().zip(widths).take(N - 1).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}{}\n", padded.collect::<String>(), visible(&row[N - 1].replace('\n', " ")))
    };
    rows.iter().map(line).collect()
}
