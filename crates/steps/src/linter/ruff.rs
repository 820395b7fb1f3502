//! Asks Ruff which of its fixes are safe, because its SARIF, rdjson and patches include unsafe ones unmarked.
//!
//! A fixed list of safe rules would not work: safety depends on the code, the project's settings and Ruff's
//! version.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::Path;

use regex::regex;
use visor_engine::{Failure, LogLevel};
use visor_findings::linter::{LinterFormat, LinterReport, SelectedFindings, Unreadable, without_escapes};
use visor_findings::{Finding, count};
use visor_host::{FileSource, Folder, Process, ProcessEnding, ProcessError, text};
use visor_tools::shell::{Exit, tail};

use super::LinterRun;

/// The arguments with which Ruff lists its findings as JSON, and changes no file whatever its settings.
const CHECK: [&str; 6] =
    ["check", "--no-fix", "--no-fix-only", "--no-cache", "--exit-zero", "--output-format=json"];
const SAFE_PATCH: [&str; 4] = ["check", "--diff", "--no-unsafe-fixes", "--no-cache"];
/// Where a project keeps its own Ruff, which is preferred to the one on the `PATH`.
const IN_VIRTUAL_ENV: [&str; 4] =
    [".venv/bin/ruff", "venv/bin/ruff", ".venv/Scripts/ruff.exe", "venv/Scripts/ruff.exe"];

#[derive(Debug, thiserror::Error)]
enum RuffError {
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
fn may_have_fixed(command: &str, exit: &Exit) -> bool {
    let summary = regex!(r"(?m)^(?:Would fix|Fixed) [0-9]+ error|^Found [0-9]+ errors? \([0-9]+ fixed");
    let silenced = regex!(r"ruff\b.* check\b.*(?: -q\b| -s\b| --quiet| --silent|>)|ruff -.* check\b");
    silenced.is_match(command)
        || [&exit.stdout, &exit.stderr].iter().any(|it| summary.is_match(&without_escapes(it)))
}

/// Returns the patch that Ruff makes for the files of `findings` when it may use only safe fixes.
async fn safe_patch(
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
    Ok(LinterReport::read(&LinterFormat::Diff, &ask(run, command, flags, &fixable).await?, "")?)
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

/// Removes the fixes that may be unsafe, which a patch does not mark. Ruff is run again to learn which of its
/// fixes are safe. Another tool's fixes are all removed if the command has an `--unsafe…` option.
pub(super) async fn remove_unsafe_fixes(
    run: &LinterRun<'_>,
    findings: &mut [Finding],
) -> Result<(), Failure> {
    let command = &with_patch_commands(run.command, &run.dirs.working_dir);
    let mut safe = Vec::new();
    if findings.iter().any(|it| it.replacement.is_some()) && may_have_fixed(command, run.exit) {
        match safe_patch(run, command, findings).await {
            Ok(report) => safe = run.select(report).await?.findings,
            Err(cause) => {
                let text = format!("offers no fix, as Ruff could not be asked which are safe: {cause}");
                run.job.log(LogLevel::Info, &text);
            }
        }
    } else if !command.split_whitespace().any(|word| word.starts_with("--unsafe")) {
        return Ok(());
    }
    let edit = |it: &Finding| (it.file.clone(), it.line, it.replaces, it.replacement.clone());
    let safe: HashSet<_> = safe.iter().map(edit).collect();
    findings.iter_mut().filter(|it| !safe.contains(&edit(it))).for_each(|it| it.replacement = None);
    Ok(())
}

/// Returns `command` followed by the lines with `--diff` from the Makefile or script that it runs in `dir`.
fn with_patch_commands(command: &str, dir: &Path) -> String {
    let scripts = command.split_whitespace().filter_map(|word| match word {
        "make" => Some("Makefile"),
        "just" => Some("justfile"),
        "npm" | "pnpm" | "yarn" => Some("package.json"),
        _ if word.ends_with(".sh") => Some(word),
        _ => None,
    });
    let folder = Folder::new(dir);
    let texts: Vec<_> = scripts.filter_map(|script| folder.read_text(script).ok()).collect();
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| line.contains("--diff"));
    [command].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}
