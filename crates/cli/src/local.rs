//! Runs the configuration on the local change, in a terminal or in a CI job that is not the GitHub Action.

use std::fs;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use indicatif::MultiProgress;
use tracing::Level;
use visor::{
    Change, Environment, Format, Loader, LocalChange, LogReporter, Report, Roots, RunBuilder, RunOptions,
    RunResult, Runtime, Selection, SelectionAdvice, Source, TagFilter, Visor,
};
use visor_findings::StepReport;

use crate::args::{ChangeFlags, RunFlags, SelectionFlags};
use crate::author::author;
use crate::commands::serve;
use crate::keyboard::Keyboard;
use crate::process::{current_dir, visor_builder};
use crate::progress::StepProgressBars;
use crate::signals::SignalWatcher;
use crate::{action, dry_run, environment, fix, loading, output};

const MAX_DIFF_BYTES: u64 = 512 * 1024 * 1024;

/// Runs the configuration that the flags name, else `source`. Returns whether the run passed.
pub async fn run(
    flags: &RunFlags,
    source: Source,
    runtime: &Runtime,
    signals: &SignalWatcher,
    bars: &MultiProgress,
) -> anyhow::Result<bool> {
    ensure!(
        !flags.github.no_publish,
        "--no-publish needs --mode github-actions; a local run publishes nothing"
    );
    let visor = build_visor(flags, runtime, bars)?;
    let source = loading::source(&flags.config, source, &runtime.env);
    if source == Source::Default
        && let Some(own) = own_configuration(visor.root(), &runtime.env)
    {
        tracing::warn!(
            "`visor review` uses the built-in configuration, and ignores {own}; to use that, run `visor` alone"
        );
    }
    let loaded = match visor.load(source).await {
        Ok(loaded) => loaded,
        Err(error) => return loading::show(&error.diagnostics, runtime).map(|()| false),
    };
    if tracing::enabled!(Level::WARN) {
        loading::show(&loaded.warnings, runtime)?;
    }
    for name in ["VISOR_DEBUG_AI_SESSIONS", "VISOR_DEBUG_ARTIFACTS"] {
        if runtime.env.non_empty(name).is_some() {
            tracing::warn!("{name} has no effect; `--debug --output json` shows prompts and replies");
        }
    }
    if runtime.env.non_empty("INPUT_MODE").is_some() {
        tracing::warn!("with `mode: cli`, the Action reads no other input and writes no output");
    }
    tracing::debug!("using {}", loaded.origin);
    serve::warn_of_single_run(&loaded.config);
    let selection = selection(&flags.selection);
    let mut run = with_flags(visor.run(loaded.config).selection(selection.clone()), flags, runtime)?;
    if io::stderr().is_terminal() && !flags.output.quiet {
        run = run.reporter(StepProgressBars::new(bars));
    }
    let (env, secrets) =
        action::sign_in(environment::for_steps(&runtime.env, flags), &flags.github, runtime).await;
    let prepared = run.env(env, secrets).prepare()?;
    flags.output.file.as_deref().map(output::prepare).transpose()?;
    if flags.execution.dry_run {
        return dry_run::write(&prepared.run, &flags.output).map(|()| true);
    }

    let code = prepared.run.code.clone();
    signals.begin()?;
    let result = prepared.start().await;

    let report = report(&result, &selection.roots);
    // JSON and SARIF have no place for notes, and a report in a file may go unread, so they are logged.
    if flags.output.file.is_some() || matches!(flags.output.format, Some(Format::Json | Format::Sarif)) {
        report.notes.iter().for_each(|note| tracing::warn!("{note}"));
    }
    output::write(&report, &flags.output, &*code, runtime)?;
    if flags.execution.fix {
        fix::apply(visor.root(), &result, flags.change.staged.then_some(&*code));
    }
    Ok(result.passed())
}

/// Returns the name of the configuration that a bare `visor` would read, if there is one.
fn own_configuration<'a>(root: &Path, env: &'a Environment) -> Option<&'a str> {
    let exists = |name: &&str| root.join(name).is_file() || Path::new(name).is_file();
    env.non_empty("VISOR_CONFIG_PATH").or_else(|| Loader::FILE_NAMES.into_iter().find(exists))
}

fn build_visor(flags: &RunFlags, runtime: &Runtime, bars: &MultiProgress) -> anyhow::Result<Visor> {
    let mut visor = visor_builder(&current_dir()?, runtime.env.clone(), runtime)
        .allow_remote(&flags.config.allowed_remote_patterns)
        .forbid_remote(flags.config.no_remote_extends);
    if let Some(keyboard) = Keyboard::attended(&runtime.env, bars) {
        visor = visor.respondent(keyboard);
    }
    Ok(visor.build())
}

pub fn selection(flags: &SelectionFlags) -> Selection {
    let roots = match &flags.checks[..] {
        [] => Roots::Untagged,
        names if names.iter().any(|name| name == "all") => Roots::All,
        names => Roots::Named(names.to_vec()),
    };
    let non_empty =
        |tags: &Option<Vec<String>>| tags.iter().flatten().filter(|tag| !tag.is_empty()).cloned().collect();
    let tags = (flags.tags.is_some() || flags.exclude_tags.is_some())
        .then(|| TagFilter { include: non_empty(&flags.tags), exclude: non_empty(&flags.exclude_tags) });
    let advice = SelectionAdvice {
        for_tagged_steps: Some("Run them with --check all or --tags."),
        for_joined_names: Some("name each step with a --check of its own"),
    };
    Selection { roots, tags, event: flags.event.clone().unwrap_or_default(), advice }
}

fn change(flags: &ChangeFlags) -> anyhow::Result<LocalChange> {
    if flags.staged {
        return Ok(LocalChange::Staged { since: flags.base.clone() });
    }
    let Some(path) = &flags.diff else {
        return Ok(flags.base.clone().map_or(LocalChange::Usual, LocalChange::Since));
    };
    let name = if path == "-" { "standard input".into() } else { path.to_string_lossy() };
    let read = || -> anyhow::Result<Change> {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(fs::File::open(path)?) };
        let mut bytes = Vec::new();
        let length = source.take(MAX_DIFF_BYTES + 1).read_to_end(&mut bytes)?;
        ensure!(length as u64 <= MAX_DIFF_BYTES, "it is larger than the limit of 512 MB");
        Ok(Change::parse_diff(&bytes)?)
    };
    read().map(LocalChange::Given).with_context(|| format!("cannot read the diff from {name}"))
}

fn with_flags(run: RunBuilder, flags: &RunFlags, runtime: &Runtime) -> anyhow::Result<RunBuilder> {
    let ChangeFlags { enable_code_context, disable_code_context, .. } = flags.change;
    let cache = if flags.execution.no_cache { None } else { runtime.env.cache_dir() };
    Ok(run
        .change(change(&flags.change)?)
        .paths(&flags.change.paths)
        .code_context((enable_code_context || disable_code_context).then_some(!disable_code_context))
        .options(RunOptions { cache, ..flags.options() })
        .message(flags.execution.message.as_deref().map(message).transpose()?)
        .author(author(&runtime.env))
        .cancel_on(runtime.cancel.clone())
        .reporter(LogReporter))
}

/// Returns the text of `--message`, or the file's text if the value has a slash and names an existing file.
fn message(text: &str) -> anyhow::Result<String> {
    if !text.contains('/') || !Path::new(text).is_file() {
        return Ok(text.to_owned());
    }
    fs::read(text).map(|bytes| visor_host::text(&bytes)).with_context(|| format!("cannot read {text}"))
}

/// Returns the report of `result`. With `--check`, a step that ran only as a dependency is left out, unless
/// it has findings or was incomplete. What it spent then counts for the first step that was named.
fn report(result: &RunResult, roots: &Roots) -> Report {
    let mut report = result.report();
    let Roots::Named(names) = roots else { return report };
    let is_left_out = |step: &StepReport| {
        !names.contains(&step.name) && step.issues.is_empty() && step.completeness.is_empty()
    };
    let left_out: Vec<_> = report.steps.extract_if(.., |step| is_left_out(step)).collect();
    for step in left_out {
        let Some(usage) = &step.usage else { continue };
        match report.steps.iter_mut().find(|step| names.contains(&step.name)) {
            Some(named) => usage.add_to(&mut named.usage),
            None => report.steps.push(step),
        }
    }
    report
}
