//! Removes the unsafe fixes from findings that were read from a patch.

use std::collections::HashSet;
use std::path::Path;

use visor_engine::{Failure, LogLevel};
use visor_findings::Finding;
use visor_host::{FileSource, Folder};

use super::{LinterRun, ruff};

/// Removes the fixes that may be unsafe, which a patch does not mark. Ruff is run again to learn which of its
/// fixes are safe. Another tool's fixes are all removed if the command has an `--unsafe…` option.
pub(super) async fn remove(run: &LinterRun<'_>, findings: &mut [Finding]) -> Result<(), Failure> {
    let command = &with_patch_commands(run.command, &run.dirs.working_dir);
    let mut safe = Vec::new();
    if findings.iter().any(|it| it.replacement.is_some()) && ruff::may_have_fixed(command, run.exit) {
        match ruff::safe_patch(run, command, findings).await {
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
