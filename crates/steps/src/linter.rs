//! The result of a `command` step that has `findings`: a linter's report, narrowed to the change.

mod breakdown;
mod chain;
mod ruff;
mod unsafe_edits;

use std::sync::Arc;

use regex::Regex;
use visor_change::{Change, FileStatus};
use visor_config::{CommandStep, LinterFilter, LinterFindings, LinterFormat};
use visor_engine::{Failure, Job, LogLevel, StepError, StepOutput};
use visor_findings::count;
use visor_findings::linter::{Report, Selection, Site};
use visor_tools::shell::{self, Exit};

use self::breakdown::Ended;
pub(crate) use self::chain::Chain;

/// The linter's findings, or nothing if it failed without reporting any.
///
/// `skipped` is a linter of the command that is known not to have started.
pub(crate) async fn output(
    job: &Job,
    step: &CommandStep,
    settings: LinterFindings,
    exit: &Exit,
    skipped: Option<String>,
) -> Result<Option<StepOutput>, StepError> {
    let report = match Report::read(settings.format, &exit.stdout, &exit.stderr) {
        Ok(report) if exit.code == 0 || !report.is_empty() => report,
        Err(error) if exit.code == 0 || !exit.stdout.trim().is_empty() => {
            let name = format!("{:?}", settings.format).to_lowercase();
            let mut message = format!("cannot read the output as `findings.format: {name}`: {error}");
            if exit.code != 0 {
                message += &format!("; the command {}", exit.failure_text());
            }
            return Err(Failure::execution("command/execution_error", message).into());
        }
        _ => return Ok(None),
    };
    let needs_change = settings.filter != LinterFilter::All && !report.is_empty();
    let subject = if needs_change { Some(job.subject().await) } else { None };
    let unreadable = subject.and_then(|subject| subject.unreadable.as_deref());
    let change = match subject.filter(|_| unreadable.is_none()) {
        Some(subject) => Some(job.as_programs_see(subject.change.clone()).await),
        None => None,
    };
    let asked = match &step.working_directory {
        Some(liquid) => Some(job.render("working_directory", liquid, &job.context()).await?),
        None => None,
    };
    let (dir, env) = shell::dir_and_env(job, "working_directory", asked.as_deref()).await?;
    let site = Site { roots: job.roots().await, working_dir: visor_host::real_path(&dir).unwrap_or(dir) };
    let scope = Scope { site, filter: settings.filter, change };
    let mut selection = scope.select(job, report).await?;
    ruff::add_safe_fixes(job, &step.exec, &scope.site, env.clone(), &mut selection).await;
    if settings.format == LinterFormat::Diff {
        unsafe_edits::remove(job, &step.exec, exit, &scope, env, &mut selection.findings).await?;
    }

    explain(job, &selection, unreadable);
    let mut breakdown = Ended { command: &step.exec, format: settings.format, exit }.breakdown(&selection);
    if breakdown.is_none() {
        breakdown = left_unchecked(job, &step.exec, exit, &scope.site, skipped).await;
    }
    let extra = [("filtered".to_owned(), selection.filtered.into())].into_iter().collect();
    let output =
        StepOutput { findings: selection.findings, paths_from_root: true, extra, ..StepOutput::default() };
    match breakdown {
        Some(cause) => {
            Err(StepError::with_output(Failure::execution("command/execution_error", cause), output))
        }
        None => Ok(Some(output)),
    }
}

/// What narrows a report to the change.
#[derive(Clone)]
struct Scope {
    site: Site,
    filter: LinterFilter,
    change: Option<Arc<Change>>,
}

impl Scope {
    async fn select(&self, job: &Job, report: Report) -> Result<Selection, Failure> {
        let Self { site, filter, change } = self.clone();
        let select = move || report.select(&site, filter, change.as_deref());
        tokio::task::spawn_blocking(select).await.map_err(|error| job.broken("findings", &error))
    }
}

/// Why a command that did not break down has still not checked the change.
async fn left_unchecked(
    job: &Job,
    command: &str,
    exit: &Exit,
    site: &Site,
    skipped: Option<String>,
) -> Option<String> {
    if let Some(linter) = skipped.or_else(|| chain::skipped_by_make(exit, &site.working_dir)) {
        return Some(format!(
            "`{linter}` did not run, since the command stops at the first linter that finds something; \
             give each linter a step of its own"
        ));
    }
    // With this flag, the command passes Ruff files that it is meant to leave out.
    if !exit.stderr.contains("No Python files found") || command.contains("--force-exclude") {
        return None;
    }
    let (root, change) = (site.roots.first()?, &job.subject().await.change);
    let mut present = change.files.iter().filter(|file| file.status != FileStatus::Removed);
    let missed = present
        .find(|file| file.path.ends_with(".py") && root.join(&file.path).starts_with(&site.working_dir))?;
    Some(format!(
        "Ruff found no Python files, although {} changed; check its paths and settings",
        missed.path
    ))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a constant")
}

fn explain(job: &Job, selection: &Selection, unreadable: Option<&str>) {
    if selection.undecided > 0 {
        let cause =
            unreadable.unwrap_or("a path fits several files, or part of the change is too large to list");
        let kept = count(selection.undecided, "finding");
        job.log(LogLevel::Warn, &format!("kept {kept} that `findings.filter` cannot judge: {cause}"));
    }
    if selection.filtered > 0 {
        let left_out = count(selection.filtered, "finding");
        job.log(LogLevel::Info, &format!("left out {left_out} outside the change (`findings.filter`)"));
    }
    if let Some(example) = selection.unknown_paths.first() {
        let left_out = count(selection.unknown_paths.len(), "finding");
        let text = format!(
            "left out {left_out} in files that the repository does not have, such as {example}; \
             if the linter runs in another directory, set `working_directory`"
        );
        job.log(LogLevel::Warn, &text);
    }
}
