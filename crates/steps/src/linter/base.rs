//! For `filter: new`: lints the base of the change, and marks the findings that it has too.

mod cache;

use std::sync::Arc;

use visor_change::{BaseCommit, Change};
use visor_config::{CommandStep, LinterFilter, LinterFindings};
use visor_engine::{Failure, Job, LogLevel, StepError, SubjectKind};
use visor_findings::linter::{BaseComparison, FindingOutline, LinterDirs, LinterReport};
use visor_host::{FileSource, Folder};
use visor_tools::shell::ShellCommand;

use self::cache::BaseCache;
use super::{LinterRun, blocking, dirs_and_env, report};

/// What the linter found in the base. If it malfunctioned there, the findings may be incomplete.
#[derive(Default)]
struct BaseFindings {
    findings: Vec<FindingOutline>,
    problem: Option<String>,
}

/// The code before and after the change, as the linter sees it.
#[derive(Clone)]
struct CodeVersions {
    base: Arc<dyn FileSource>,
    head: Arc<dyn FileSource>,
    change: Arc<Change>,
}

/// Marks the findings of `report` that the base has too. Returns it with the filter to apply, which is another
/// than `new` if there is no base. If the base cannot be linted, nothing is marked, so no finding is lost.
pub(super) async fn mark_old_findings(
    job: &Job,
    step: &CommandStep,
    settings: &LinterFindings,
    dirs: &LinterDirs,
    report: LinterReport,
) -> Result<(LinterReport, LinterFilter), StepError> {
    let subject = job.subject().await;
    let base = match &subject.base_commit {
        Some(Ok(base)) => base.clone(),
        Some(Err(cause)) => {
            warn_of_old_findings(job, cause);
            return Ok((report, LinterFilter::New));
        }
        None if subject.kind == SubjectKind::Tree => return Ok((report, LinterFilter::All)),
        None => {
            job.log(LogLevel::Warn, "the change has no base commit, so `filter: new` works as `added` does");
            return Ok((report, LinterFilter::Added));
        }
    };
    let head: Arc<dyn FileSource> = Arc::new(Folder::new(dirs.roots.first().unwrap_or(&dirs.working_dir)));
    let change = job.as_programs_see(subject.change.clone()).await;
    let (mut report, findings) = outlined(job, report, dirs).await?;
    let (mut is_old, mut problems) = (vec![false; findings.len()], Vec::new());
    for commit in [base].into_iter().chain(subject.merged_commit.clone()) {
        let base = match commit.repository.files_at(&commit.id) {
            Ok(files) => files,
            Err(error) => {
                problems.push(error.to_string());
                continue;
            }
        };
        let versions = CodeVersions { base, head: head.clone(), change: change.clone() };
        let open = findings.iter().zip(&is_old).filter(|(_, is_old)| !**is_old);
        let open: Vec<_> = open.map(|(finding, _)| finding.clone()).collect();
        if versions.compare(job, move |comparison| comparison.are_all_in_new_code(&open)).await? {
            continue;
        }
        let in_base = findings_in_base(&job.at_base(commit.clone()), step, settings, &commit).await?;
        problems.extend(in_base.problem);
        let own = findings.clone();
        let found =
            versions.compare(job, move |comparison| comparison.find_old(&own, &in_base.findings)).await?;
        is_old.iter_mut().zip(found).for_each(|(is_old, is_found)| *is_old |= is_found);
    }
    if let Some(cause) = problems.first().filter(|_| is_old.contains(&false)) {
        warn_of_old_findings(job, cause);
    }
    report.mark_old(&is_old);
    Ok((report, LinterFilter::New))
}

fn warn_of_old_findings(job: &Job, cause: &str) {
    let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
    let name = job.full_name();
    job.note(&format!("`{name}` could not lint the base, so it may show findings that are not new: {cause}"));
}

impl CodeVersions {
    async fn compare<T: Send + 'static>(
        &self,
        job: &Job,
        work: impl FnOnce(&mut BaseComparison) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let Self { base, head, change } = self.clone();
        blocking(job, move || work(&mut BaseComparison::new(&*base, &*head, &change))).await
    }
}

/// Returns the cached findings of `base`, or else lints it. `job` is the one that runs programs there.
async fn findings_in_base(
    job: &Job,
    step: &CommandStep,
    settings: &LinterFindings,
    base: &BaseCommit,
) -> Result<BaseFindings, StepError> {
    let cache = BaseCache::of(job, step, settings, base).await;
    if let Some(cache) = cache.clone()
        && let Some(findings) = blocking(job, move || cache.read()).await?
    {
        job.log(LogLevel::Info, &format!("the findings of the base, {:.7}, come from the cache", base.id));
        return Ok(BaseFindings { findings, problem: None });
    }
    job.report_progress("linting the base");
    job.log(LogLevel::Info, &format!("linting the base, {:.7}, to tell which findings are new", base.id));
    let found = match lint(job, step, settings).await {
        Ok(found) => found,
        Err(StepError::Failed { failure, .. }) if !job.cancellation().is_cancelled() => {
            BaseFindings { problem: Some(failure.message), ..BaseFindings::default() }
        }
        Err(error) => return Err(error),
    };
    if let Some(cache) = cache.filter(|_| found.problem.is_none()) {
        let findings = found.findings.clone();
        if let Err(error) = blocking(job, move || cache.write(&findings)).await? {
            job.log(LogLevel::Debug, &format!("the base's findings are not cached: {error}"));
        }
    }
    Ok(found)
}

async fn lint(job: &Job, step: &CommandStep, settings: &LinterFindings) -> Result<BaseFindings, StepError> {
    let (stdin, dir) = (step.stdin.as_deref(), step.working_directory.as_deref());
    let exec = &job.with_workspace_folders(&step.exec).await?;
    let exit = ShellCommand { exec, stdin, dir, ..ShellCommand::default() }.run(job, &job.context()).await?;
    let Some(report) = report::read(&settings.format, &exit)? else {
        return Ok(BaseFindings { problem: Some(exit.failure_text()), ..BaseFindings::default() });
    };
    let (dirs, env) = dirs_and_env(job, step).await?;
    let (report, findings) = outlined(job, report, &dirs).await?;
    let filter = LinterFilter::All;
    let run = LinterRun { job, command: &step.exec, settings, filter, exit: &exit, dirs, env, change: None };
    Ok(BaseFindings { findings, problem: run.malfunction(&run.select(report).await?) })
}

async fn outlined(
    job: &Job,
    report: LinterReport,
    dirs: &LinterDirs,
) -> Result<(LinterReport, Vec<FindingOutline>), Failure> {
    let dirs = dirs.clone();
    let outline = move || {
        let findings = report.outlines(&dirs);
        (report, findings)
    };
    blocking(job, outline).await
}
