//! Takes the unsafe fixes out of the findings that a patch gave.

use std::collections::HashSet;
use std::path::Path;

use visor_engine::{Failure, Job, LogLevel};
use visor_findings::Finding;
use visor_findings::linter::{LinterFormat, Report};
use visor_host::{Environment, FileSource, Folder};
use visor_tools::shell::Exit;

use super::{Scope, ruff};

/// A patch does not say which of its edits are unsafe. Of Ruff's, those stay that it also makes when it
/// may use only safe fixes. Of another tool's, none stays if the command asks for unsafe ones.
pub(super) async fn remove(
    job: &Job,
    command: &str,
    exit: &Exit,
    scope: &Scope,
    env: Environment,
    findings: &mut [Finding],
) -> Result<(), Failure> {
    let command = &with_patch_commands(command, &scope.site.working_dir);
    let mut safe = Vec::new();
    if findings.iter().any(|it| it.replacement.is_some()) && ruff::may_have_fixed(command, exit) {
        let patch = ruff::safe_patch(job, command, &scope.site, env, findings).await;
        match patch
            .and_then(|patch| Report::read(LinterFormat::Diff, &patch, "").map_err(|it| it.to_string()))
        {
            Ok(report) => safe = scope.select(job, report).await?.findings,
            Err(cause) => {
                job.log(
                    LogLevel::Info,
                    &format!("offers no fix, as Ruff could not be asked which are safe: {cause}"),
                );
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

/// `command`, and the lines that ask for a patch in the Makefile or the script that it runs in `dir`.
fn with_patch_commands(command: &str, dir: &Path) -> String {
    let scripts = command.split_whitespace().filter_map(|word| match word {
        "make" => Some("Makefile"),
        "just" => Some("justfile"),
        "npm" | "pnpm" | "yarn" => Some("package.json"),
        _ => word.ends_with(".sh").then_some(word),
    });
    let folder = Folder::new(dir);
    let texts: Vec<_> = scripts.filter_map(|script| folder.read_text(script).ok()).collect();
    let lines = texts.iter().flat_map(|text| text.lines()).filter(|line| line.contains("--diff"));
    [command].into_iter().chain(lines).collect::<Vec<_>>().join("\n")
}
