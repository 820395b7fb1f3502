//! The command line: the subcommands, and the flags that several of them share.
//!
//! The doc comments of commands and flags are the text of `--help`.

mod overwriting;
mod parser;
mod paths;
mod recording;
mod repair;

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use clap::{Parser, Subcommand, ValueEnum};
use visor::{
    Environment, Event, EventFilter, FailLevel, Format, ModelRecording, NotReviewed, RunOptions,
    WorkspaceSettings,
};

pub use self::overwriting::refuse_overwriting;
pub use self::parser::{CommandLine, RepairCall, definition, parse};
pub use self::recording::RecordingFlags;
pub use self::repair::RepairArgs;
use crate::commands;
use crate::commands::serve::ScheduleCommand;

const OTHER_FORMS_HELP: &str =
    "Paths after `visor` or `visor review` limit the run to those files, folders or globs.

In a temporary clone (see `visor fix --help`):
  visor review <PULL REQUEST>  Review a pull request
  visor debug <URL OR TEXT>    Find the cause of a problem
  visor fix <ISSUE>            Fix an issue, and open a pull request";

/// Reviews a change and automates the work around it, as a YAML pipeline of AI and deterministic steps.
#[derive(Parser)]
#[command(name = "visor", version, args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(after_help = OTHER_FORMS_HELP, override_usage = "visor [OPTIONS] [PATH]...\n       visor <COMMAND>")]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<CliCommand>,
    #[command(flatten)]
    pub run: RunFlags,
}

// `parser::definition` adds the repair commands to these.
#[derive(Subcommand)]
pub enum CliCommand {
    /// Check the configuration and report every mistake in it
    #[command(alias = "lint")]
    Validate(commands::validate::ValidateFlags),
    /// Say which models and credentials a run would use, and try each with a tiny request
    Doctor(commands::doctor::DoctorFlags),
    /// Review the local change with the built-in configuration
    #[command(alias = "code-review", after_help = OTHER_FORMS_HELP, args_override_self = true)]
    Review(Box<RunFlags>),
    /// Run the YAML test suites of a configuration
    Test(commands::test::TestFlags),
    /// Measure the review on changes with known defects, such as those that later commits fixed
    Eval(Box<commands::eval::EvalFlags>),
    /// Write a configuration and a workflow for this repository
    Init(commands::init::InitFlags),
    /// Rewrite old spellings in the configuration
    Migrate(commands::migrate::MigrateFlags),
    /// Show what an event would run, and why not the rest
    Plan(commands::plan::PlanFlags),
    /// Print the configuration with everything that it extends
    Config(commands::config::PrintConfigFlags),
    /// Print the JSON Schema of the configuration
    Schema,
    /// Print completions for a shell
    Completions(commands::completions::CompletionsFlags),
    /// Take webhooks and run schedules
    Serve(commands::serve::ServeFlags),
    /// Run the server: `visor schedule start` is the same as `visor serve`
    #[command(subcommand)]
    Schedule(ScheduleCommand),
    /// List the runs of the server, or show one
    Runs(commands::runs::RunsFlags),
    #[command(name = "__node-sdk", hide = true)]
    Node(commands::node::NodeFlags),
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TextOrJson {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Configuration")]
pub struct ConfigFlags {
    /// The configuration file [default: visor.yaml or .visor.yaml, else the built-in one]
    #[arg(long = "config", value_name = "PATH")]
    pub path: Option<PathBuf>,
    /// URL prefixes from which `extends` and `imports` may load, separated by commas
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',', value_parser = trimmed)]
    pub allowed_remote_patterns: Vec<String>,
    /// Refuse every URL in `extends` and `imports`
    #[arg(long)]
    pub no_remote_extends: bool,
}

#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub selection: SelectionFlags,
    #[command(flatten)]
    pub change: ChangeFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub config: ConfigFlags,
    #[command(flatten)]
    pub execution: ExecutionFlags,
    #[command(flatten)]
    pub recording: RecordingFlags,
    #[command(flatten)]
    pub workspace: WorkspaceFlags,
    #[command(flatten)]
    pub github: GithubFlags,
}

impl RunFlags {
    /// Returns the settings that mean the same in a local run and in Action mode.
    pub fn options(&self) -> RunOptions {
        let Self { execution, workspace, output, .. } = self;
        let here = workspace.workspace_here.then(|| ".visor-workspaces".to_owned());
        RunOptions {
            max_parallelism: execution.max_parallelism.map(NonZeroUsize::get),
            fail_fast: execution.fail_fast,
            fail_on: execution.fail_on,
            not_reviewed: execution.no_ai.then_some(NotReviewed::NoAi),
            timeout: execution.timeout.map(|millis| Duration::from_millis(millis.get())),
            debug: output.debug,
            workspace: WorkspaceSettings {
                base: workspace.workspace_path.clone().or(here),
                name: workspace.workspace_name.clone(),
                project: workspace.workspace_project_name.clone(),
                keep: workspace.keep_workspace,
            },
            ..RunOptions::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Steps")]
pub struct SelectionFlags {
    /// Run this step and its dependencies; repeat it for more, or say `all`
    #[arg(short, long = "check", value_name = "STEP")]
    pub checks: Vec<String>,
    /// Of the tagged steps, run those with one of these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',', value_parser = trimmed)]
    pub tags: Option<Vec<String>>,
    /// Leave out the steps with one of these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',', value_parser = trimmed)]
    pub exclude_tags: Option<Vec<String>>,
    /// Run the steps of this event, or `all` [default: pr_updated for a code review, else all]
    #[arg(long, value_name = "EVENT", value_parser = event)]
    pub event: Option<EventFilter>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The change")]
pub struct ChangeFlags {
    /// Review what changed since the merge base with this revision [default: the default branch]
    #[arg(long, value_name = "REF", conflicts_with = "diff")]
    pub base: Option<String>,
    /// Review what is staged: steps see exactly what would be committed
    #[arg(long, alias = "cached", conflicts_with = "diff")]
    pub staged: bool,
    /// The files, folders or globs that the run is limited to. `args/paths.rs` reads them.
    #[arg(skip)]
    pub paths: Vec<PathBuf>,
    /// Review this unified diff instead of the working tree; `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub diff: Option<PathBuf>,
    /// Give steps the text of the change even if no step is a code review
    #[arg(long, visible_alias = "analyze-branch-diff")]
    pub enable_code_context: bool,
    /// Give prompts and templates the names of the changed files only
    #[arg(long)]
    pub disable_code_context: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// table, json, markdown or sarif [default: table]
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
    /// Write the report to this file instead of standard output
    #[arg(long = "output-file", value_name = "PATH")]
    pub file: Option<PathBuf>,
    /// Log everything, and add prompts and replies to JSON results
    #[arg(long)]
    pub debug: bool,
    /// Log when steps start, and what commands write to standard error
    #[arg(short, long)]
    pub verbose: bool,
    /// Log only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub struct ExecutionFlags {
    /// How many steps run at once [default: the configuration's, else 3]
    #[arg(long, value_name = "N")]
    max_parallelism: Option<NonZeroUsize>,
    /// Apply the findings' fixes to your files, where the text still matches
    #[arg(long)]
    pub fix: bool,
    /// Print the steps and an estimate of their cost, and run none
    #[arg(long)]
    pub dry_run: bool,
    /// Leave out the steps that ask a model
    #[arg(long)]
    pub no_ai: bool,
    /// Fail on findings of this severity or worse: critical, error, warning, info or none
    #[arg(long, value_name = "LEVEL", value_parser = fail_level)]
    fail_on: Option<FailLevel>,
    /// Reuse no earlier review, nor a linter's findings in the base, and keep nothing
    #[arg(long)]
    pub no_cache: bool,
    /// Stop at the first failure
    #[arg(long)]
    pub fail_fast: bool,
    /// The longest that any step may take, in milliseconds
    #[arg(long, value_name = "MS")]
    timeout: Option<NonZeroU64>,
    /// Text, or a file of it, that answers `human-input` steps and is `conversation.current.text`
    #[arg(long, value_name = "TEXT")]
    pub message: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Workspace")]
pub struct WorkspaceFlags {
    /// Keep the copy of the project in which programs ran
    #[arg(long)]
    pub keep_workspace: bool,
    /// The folder that holds workspaces
    #[arg(long, value_name = "PATH", conflicts_with = "workspace_here")]
    pub workspace_path: Option<String>,
    /// Put workspaces in .visor-workspaces under the current directory
    #[arg(long)]
    pub workspace_here: bool,
    /// The workspace's folder name [default: one made from the current directory]
    #[arg(long, value_name = "NAME")]
    pub workspace_name: Option<String>,
    /// The project's folder name within the workspace
    #[arg(long, value_name = "NAME")]
    pub workspace_project_name: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "GitHub")]
pub struct GithubFlags {
    /// Run locally, or handle a GitHub Actions event [default: VISOR_MODE, the `mode` input, else cli]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,
    /// The same as --mode cli
    #[arg(long)]
    cli: bool,
    /// In Action mode, print what would be published and write nothing to GitHub
    #[arg(long)]
    pub no_publish: bool,
    /// A token for GitHub [default: GITHUB_TOKEN or GH_TOKEN]
    #[arg(long, value_name = "TOKEN")]
    pub github_token: Option<String>,
    /// Sign in as this GitHub App [default: GITHUB_APP_ID]
    #[arg(long, value_name = "ID")]
    pub github_app_id: Option<String>,
    /// The App's private key, or its path [default: GITHUB_APP_PRIVATE_KEY]
    #[arg(long, value_name = "PEM", allow_hyphen_values = true)]
    pub github_private_key: Option<String>,
    /// The App's installation [default: GITHUB_APP_INSTALLATION_ID, else it is looked up]
    #[arg(long, value_name = "ID")]
    pub github_installation_id: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Mode {
    Cli,
    #[value(alias = "github")]
    GithubActions,
}

impl Args {
    /// Returns the mode from the first of `--mode`, `--cli`, `VISOR_MODE` and the Action's `mode` input
    /// that is set. A subcommand always runs locally.
    pub fn mode(&self, env: &Environment) -> anyhow::Result<Mode> {
        if let Some(mode) = self.run.github.mode {
            return Ok(mode);
        }
        if self.run.github.cli || self.command.is_some() {
            return Ok(Mode::Cli);
        }
        let name = env.non_empty("VISOR_MODE").or(env.non_empty("INPUT_MODE")).unwrap_or("cli");
        Mode::from_str(name, true).map_err(|_| anyhow!("unknown mode `{name}`: use cli or github-actions"))
    }

    /// Starts or reads the recording that the command line names.
    pub fn recording(&self, mode: Mode, env: &Environment) -> anyhow::Result<Option<ModelRecording>> {
        let RunFlags { recording, output, .. } = &self.run;
        match &self.command {
            None if mode == Mode::GithubActions => recording.or_variables(env).open(output.file.as_deref()),
            None => recording.open(output.file.as_deref()),
            Some(CliCommand::Review(flags)) => flags.recording.open(flags.output.file.as_deref()),
            Some(CliCommand::Eval(flags)) => flags.recording.open(flags.output.file.as_deref()),
            Some(_) => Ok(None),
        }
    }
}

fn trimmed(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(text.trim().to_owned())
}

fn fail_level(name: &str) -> anyhow::Result<FailLevel> {
    name.trim().parse().map_err(|_| anyhow!("use {}", FailLevel::NAMES))
}

/// Parses the value of `--event`: the name of an event, or `all`.
pub fn event(name: &str) -> anyhow::Result<EventFilter> {
    if name == "all" {
        return Ok(EventFilter::Any);
    }
    let advice = |_| anyhow!("use {} or all", event_names().collect::<Vec<_>>().join(", "));
    name.parse().map(EventFilter::Only).map_err(advice)
}

/// Returns the names of the events that `--event` suggests in errors and completions.
pub fn event_names() -> impl Iterator<Item = &'static str> {
    Event::all().filter(|event| !event.is_chat()).map(Event::as_str)
}
