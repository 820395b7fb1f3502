//! The result of a `command` step that has `findings`: a linter's report, narrowed to the change.

mod breakdown;
mod ruff;

use visor_config::{CommandStep, LinterFilter, LinterFindings, LinterFormat};
use visor_engine::{Failure, Job, LogLevel, StepError, StepOutput};
use visor_findings::count;
use visor_findings::linter::{Filter, Format, Report, Selection, Site};

use self::breakdown::Ended;
use crate::shell::Exit;

/// The linter's findings, or nothing if it failed without reporting any.
pub(crate) async fn output(
    job: &Job,
    step: &CommandStep,
    settings: LinterFindings,
    exit: &Exit,
) -> Result<Option<StepOutput>, StepError> {
    let report = match Report::read(format(settings.format), &exit.stdout, &exit.stderr) {
        Ok(report) if exit.code == 0 || !report.is_empty() => report,
        Err(error) if exit.code == 0 || !exit.stdout.trim().is_empty() => {
            let name = format!("{:?}", settings.format).to_lowercase();
            let mut message = format!("cannot read the output as `findings.format: {name}`: {error}");
            if exit.code != 0 {
                message += &format!("; the command {}", exit.complaint());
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
    let (mut dir, env) = job.program_setting().await?;
    if let Some(liquid) = &step.working_directory {
        dir.push(job.render("working_directory", liquid, &job.context()).await?.trim());
    }
    let site = Site { roots: job.roots().await, working_dir: visor_host::real_path(&dir).unwrap_or(dir) };
    let select = move || (report.select(&site, filter(settings.filter), change.as_deref()), site);
    let (mut selection, site) =
        tokio::task::spawn_blocking(select).await.map_err(|error| job.broken("findings", &error))?;
    ruff::add_safe_fixes(job, &step.exec, &site, env, &mut selection).await;
    // A patch does not say which of its changes are the unsafe ones that the command asked for.
    if settings.format == LinterFormat::Diff
        && step.exec.split_whitespace().any(|it| it.starts_with("--unsafe"))
    {
        selection.findings.iter_mut().for_each(|finding| finding.replacement = None);
    }

    explain(job, &selection, unreadable);
    let breakdown = Ended { command: &step.exec, format: settings.format, exit }.breakdown(&selection);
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

fn format(format: LinterFormat) -> Format {
    match format {
        LinterFormat::Sarif => Format::Sarif,
        LinterFormat::Checkstyle => Format::Checkstyle,
        LinterFormat::Rdjson => Format::Rdjson,
        LinterFormat::Rdjsonl => Format::Rdjsonl,
        LinterFormat::Eslint => Format::Eslint,
        LinterFormat::Cargo => Format::Cargo,
        LinterFormat::Gcc => Format::Gcc,
        LinterFormat::Diff => Format::Diff,
    }
}

fn filter(filter: LinterFilter) -> Filter {
    match filter {
        LinterFilter::Added => Filter::Added,
        LinterFilter::DiffContext => Filter::DiffContext,
        LinterFilter::File => Filter::File,
        LinterFilter::All => Filter::All,
    }
}
