//! Asks Ruff which of its fixes are safe, because its SARIF, rdjson and patches include unsafe ones unmarked.
//!
//! A fixed list of safe rules would not work: safety depends on the code, the project's settings and Ruff's
//! version.

use std::collections::BTreeSet;
use std::ffi::OsString;

use regex::regex;
use visor_engine::LogLevel;
use visor_findings::linter::{LinterFormat, LinterReport, SelectedFindings, Unreadable, without_escapes};
use visor_findings::{Finding, count};
use visor_host::{Process, ProcessEnding, ProcessError, text};
use visor_tools::shell::{Exit, tail};

use super::LinterRun;

/// The arguments with which Ruff lists its findings as JSON, and changes no file whatever its settings.
const CHECK: [&str; 6] =
    ["check", "--no-fix", "--no-fix-only", "--no-cache", "--exit-zero", "--output-format=json"];
const SAFE_PATCH: [&str; 4] = ["check", "--diff", "--no-unsafe-fixes", "--no-cache"];
/// Where a project keeps its own Ruff, which is preferred to the one on the `PATH`.
const IN_VIRTUAL_ENV: [&str; 4] =
    [".venv/bin/ruff", "venv/bin/ruff", ".venv/Scripts/ruff.exe", "venv/Scripts/ruff.exe"];

/// Why Ruff could not be asked.
#[derive(Debug, thiserror::Error)]
pub(super) enum RuffError {
    #[error("the command gives it settings of its own, with `--config`")]
    OwnConfig,
    #[error(transparent)]
    NotStarted(#[from] ProcessError),
    #[error("{}", tail(stderr.trim()))]
    Failed { stderr: String },
    #[error(transparent)]
    Patch(#[from] Unreadable),
}

/// Gives the findings of `selection` the fixes that Ruff calls safe.
pub(super) async fn add_safe_fixes(run: &LinterRun<'_>, selection: &mut SelectedFindings) {
    let Some(root) = run.dirs.roots.first() else { return };
    if selection.unrated.is_empty() {
        return;
    }
    let findings: Vec<_> = selection.unrated.iter().map(|fix| &fix.finding).collect();
    let rules: BTreeSet<_> = findings.iter().map(|it| format!("--extend-select={}", it.rule_id)).collect();
    let flags = CHECK.into_iter().map(String::from).chain(rules).collect();
    match ask(run, run.command, flags, &findings).await {
        Ok(ratings) => selection.add_fixes_rated_safe(&ratings, root),
        Err(cause) => {
            let findings = count(findings.len(), "finding");
            let text =
                format!("offers no fix for {findings}, as Ruff could not be asked which are safe: {cause}");
            run.job.log(LogLevel::Info, &text);
        }
    }
}

/// True if the patch that `command` printed may hold the fixes of `ruff check`, and not only formatting.
pub(super) fn may_have_fixed(command: &str, exit: &Exit) -> bool {
    let summary = regex!(r"(?m)^(?:Would fix|Fixed) [0-9]+ error|^Found [0-9]+ errors? \([0-9]+ fixed");
    let silenced = regex!(r"ruff\b.* check\b.*(?: -q\b| -s\b| --quiet| --silent|>)|ruff -.* check\b");
    silenced.is_match(command)
        || [&exit.stdout, &exit.stderr].iter().any(|it| summary.is_match(&without_escapes(it)))
}

/// Returns the patch that Ruff makes for the files of `findings` when it may use only safe fixes.
pub(super) async fn safe_patch(
    run: &LinterRun<'_>,
    command: &str,
    findings: &[Finding],
) -> Result<LinterReport, RuffError> {
    let rule_flag = regex!(
        r#"(--(?:(?:extend-)?(?:select|ignore|fixable|unfixable)|target-version|line-length))[ =]+["']?([\w,]+)"#
    );
    let rules = rule_flag.captures_iter(command).map(|flag| format!("{}={}", &flag[1], &flag[2]));
    let flags = SAFE_PATCH.into_iter().map(String::from).chain(rules).collect();
    let fixable: Vec<_> = findings.iter().filter(|it| it.replacement.is_some()).collect();
    Ok(LinterReport::read(LinterFormat::Diff, &ask(run, command, flags, &fixable).await?, "")?)
}

/// Runs Ruff with `flags` on the files of `findings`, set up as in `command`, and returns what it prints.
async fn ask(
    run: &LinterRun<'_>,
    command: &str,
    flags: Vec<String>,
    findings: &[&Finding],
) -> Result<String, RuffError> {
    if command.contains("--config") {
        return Err(RuffError::OwnConfig);
    }
    let dir = &run.dirs.working_dir;
    let root = run.dirs.roots.first().unwrap_or(dir);
    let files: BTreeSet<_> = findings.iter().map(|it| root.join(&it.file).into_os_string()).collect();
    let modes = ["--isolated", "--preview"].into_iter().filter(|flag| command.contains(flag));
    let args = flags.into_iter().map(OsString::from).chain(files).chain(modes.map(OsString::from));
    let folders = dir.ancestors().take_while(|dir| dir.starts_with(root));
    let own = folders.flat_map(|dir| IN_VIRTUAL_ENV.map(|path| dir.join(path))).find(|path| path.is_file());
    // With this variable, Ruff would write its answer over the step's report instead of printing it.
    let env = run.env.without(|name| name == "RUFF_OUTPUT_FILE");
    let ruff = Process::program(own.unwrap_or("ruff".into()), args).dir(dir).env(env);
    let output = ruff.run(run.job.cancellation()).await?;
    match output.ending {
        ProcessEnding::Exited(0 | 1) => Ok(text(&output.stdout)),
        _ => Err(RuffError::Failed { stderr: text(&output.stderr) }),
    }
}
