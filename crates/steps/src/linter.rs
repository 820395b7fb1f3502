//! For a `command` step with `findings`: reads the linter's report, and narrows it to the change.

mod base;
mod chain;
mod malfunction;
mod report;
mod ruff;

use std::sync::Arc;

use visor_change::{Change, FileStatus};
use visor_config::{CommandStep, LinterFilter, LinterFindings, LinterFormat};
use visor_engine::{Failure, Job, LogLevel, StepError, StepOutput};
use visor_findings::count;
use visor_findings::linter::{LinterDirs, LinterReport, SelectedFindings};
use visor_host::Environment;
use visor_tools::shell::{self, Exit};

pub(crate) use self::chain::LinterChain;
use crate::command::RULE;

const DID_NOT_CHECK: &str = "the linter did not check the change";

/// A linter's command that has ended, with what is needed to judge its report.
struct LinterRun<'a> {
    job: &'a Job,
    command: &'a str,
    settings: &'a LinterFindings,
    /// The filter to apply. It differs from that of `settings` if `new` has no base to compare with.
    filter: LinterFilter,
    exit: &'a Exit,
    dirs: LinterDirs,
    env: Environment,
    /// The change to narrow the report to. `None` if it is not needed, or could not be read.
    change: Option<Arc<Change>>,
}

/// Returns the linter's findings, or `None` if it failed without reporting any.
///
/// `skipped` names a linter in the command that is known not to have started.
pub(crate) async fn output(
    job: &Job,
    step: &CommandStep,
    settings: &LinterFindings,
    exit: &Exit,
    skipped: Option<String>,
) -> Result<Option<StepOutput>, StepError> {
    let Some(mut report) = report::read(&settings.format, exit)? else { return Ok(None) };
    let (dirs, env) = dirs_and_env(job, step).await?;
    let mut filter = settings.filter;
    if filter == LinterFilter::New && !report.is_empty() {
        (report, filter) = base::mark_old_findings(job, step, settings, &dirs, report).await?;
    }
    let (mut change, mut unreadable) = (None, None);
    if filter != LinterFilter::All && !report.is_empty() {
        let subject = job.subject().await;
        match &subject.unreadable {
            Some(cause) => unreadable = Some(cause.to_string()),
            None => change = Some(job.as_programs_see(subject.change.clone()).await),
        }
    }
    let run = LinterRun { job, command: &step.exec, settings, filter, exit, dirs, env, change };
    let mut selection = run.select(report).await?;
    ruff::add_safe_fixes(&run, &mut selection).await;
    if settings.format == LinterFormat::Diff {
        ruff::remove_unsafe_fixes(&run, &mut selection.findings).await?;
    }

    log_left_out(job, &selection, filter, unreadable.as_deref());
    let mut problem = run.malfunction(&selection);
    if problem.is_none() {
        problem = run.left_unchecked(skipped).await;
    }
    let extra = [("filtered".to_owned(), selection.filtered.into())].into_iter().collect();
    let output =
        StepOutput { findings: selection.findings, paths_from_root: true, extra, ..StepOutput::default() };
    match problem {
        Some(cause) => Err(StepError::with_output(Failure::execution(RULE, cause), output)),
        None => Ok(Some(output)),
    }
}

/// Returns where the step's command ran, and with which environment.
async fn dirs_and_env(job: &Job, step: &CommandStep) -> Result<(LinterDirs, Environment), StepError> {
    let (dir, env) =
        shell::rendered_dir_and_env(job, step.working_directory.as_deref(), &job.context()).await?;
    Ok((
        LinterDirs { roots: job.roots().await, working_dir: visor_host::real_path(&dir).unwrap_or(dir) },
        env,
    ))
}

/// Does `work`, which reads files, on a thread that may block.
async fn blocking<T: Send + 'static>(
    job: &Job,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| job.invalid_key("findings", &error))
}

impl LinterRun<'_> {
    async fn select(&self, report: LinterReport) -> Result<SelectedFindings, Failure> {
        let (dirs, filter, change) = (self.dirs.clone(), self.filter, self.change.clone());
        blocking(self.job, move || report.select(&dirs, filter, change.as_deref())).await
    }

    /// Returns a message if the command ran properly, but part of the change still went unchecked.
    async fn left_unchecked(&self, skipped: Option<String>) -> Option<String> {
        let dir = &self.dirs.working_dir;
        if let Some(linter) = skipped.or_else(|| chain::skipped_by_make(self.exit, dir)) {
            return Some(format!(
                "`{linter}` did not run, since the command stops at the first linter that finds something; \
                 give each linter a step of its own"
            ));
        }
        // With `--force-exclude`, Ruff is expected to skip files, and may rightly find none to check.
        if !self.exit.stderr.contains("No Python files found") || self.command.contains("--force-exclude") {
            return None;
        }
        let (root, change) = (self.dirs.roots.first()?, &self.job.subject().await.change);
        let mut paths = change.files.iter().filter(|it| it.status != FileStatus::Removed).map(|it| &it.path);
        let missed = paths.find(|path| path.ends_with(".py") && root.join(path).starts_with(dir))?;
        Some(format!("Ruff found no Python files, although {missed} changed; check its paths and settings"))
    }
}

/// Tells the user how many findings `findings.filter` left out, or kept because it could not judge them.
fn log_left_out(job: &Job, selection: &SelectedFindings, filter: LinterFilter, unreadable: Option<&str>) {
    if selection.undecided > 0 {
        let cause =
            unreadable.unwrap_or("a path fits several files, or part of the change is too large to list");
        let kept = count(selection.undecided, "finding");
        job.log(LogLevel::Warn, &format!("kept {kept} that `findings.filter` cannot judge: {cause}"));
    }
    if selection.filtered > 0 {
        let left_out = count(selection.filtered, "finding");
        let why = if filter == LinterFilter::New { "that the base has too" } else { "outside the change" };
        job.log(LogLevel::Info, &format!("left out {left_out} {why} (`findings.filter`)"));
    }
    if let Some(example) = selection.unknown_paths.first().filter(|_| filter != LinterFilter::New) {
        let left_out = count(selection.unknown_paths.len(), "finding");
        let text = format!(
            "left out {left_out} in files that the repository does not have, such as {example}; \
             if the linter runs in another directory, set `working_directory`"
        );
        job.log(LogLevel::Warn, &text);
    }
}
